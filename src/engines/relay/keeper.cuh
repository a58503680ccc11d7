// A crew keeps the head's parameters for 16 units. A thread owns the weights from one unit to two outputs.
// The first 16 threads also own the units' biases, and in the first such crew the next 16 own the outputs'.

struct Keeper {
  const Site& site;
  const int local = member() % kTileUnits;
  const int unit = site.tile * kTileUnits + local;
  const int output = member() / kTileUnits * 2;
  const bool ownsBias = output == 0 || (output == 2 && site.tile == 0);
  Parameters<3> own{};

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    own.transfer<kSave>(site, [&](int n) MLP_INLINE_LAMBDA {
      if (n < 2) return site.model.last.weight(unit, output + n);
      return !ownsBias ? -1 : output == 0 ? site.model.first.biasOf(unit) : site.model.last.biasOf(local);
    });
  }

  __device__ __forceinline__ void update(int index) {
    const UpdateRates<float> rates = site.step(index).rates;
    collectHistory(index);
    multiplyBlock();
    crewBarrier(kAmongFinishers, kCrew);
    float gradient[3] = {};
    MLP_UNROLL
    for (int block = 0; block < kRows / 32; ++block) {
      const Shared::History& history = site.shared.history[block];
      if (block >= site.sumBlocks) break;
      gradient[0] += history.weightSums[output][local];
      gradient[1] += history.weightSums[output + 1][local];
      gradient[2] += history.biasSums[member() % 32];
    }
    // Padding has no gradient, and stays zero. So must a bias that the network lacks.
    if (!site.model.first.bias) gradient[2] = 0;
    own.update(site, rates, gradient);
  }

  // For step `index`. The finishers have all answered the edition before it.
  __device__ __forceinline__ void publish(int index) const {
    eachPlace(index, [&](uint32_t* place, int n) MLP_INLINE_LAMBDA { post<1>(place, {{own.weights[n]}}); });
    withdraw(index - 1);
  }

  __device__ __forceinline__ void withdraw(int index) const {
    eachPlace(index, [](uint32_t* place, int) MLP_INLINE_LAMBDA { blank<1>(place); });
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void eachPlace(int index, Visit visit) const {
    Edition& edition = site.edition(index);
    MLP_UNROLL
    for (int n = 0; n < 2; ++n) {
      visit(edition.forward[unit % 32 / 4][unit / 32 * kUsualOutputs + output + n] + unit % 4, n);
      visit(edition.backward[output / 2][unit / 2] + 2 * n + unit % 2, n);
    }
    if (ownsBias) visit(output == 0 ? edition.hiddenBias + unit : edition.outputBias + local, 2);
  }

  // A warp collects one block of 32 rows, and four lanes share a row. A short batch has its blocks twice.
  __device__ __forceinline__ void collectHistory(int index) const {
    const uint32_t posted = cycleCount();
    const Boxes boxes{site.task.pages};
    const int first = member() % 4 * 4, firstUnit = site.tile * kTileUnits + first;
    const uint32_t* from[4][3];
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int row = (member() / 32 & (site.sumBlocks - 1)) * 32 + 8 * i + member() % 32 / 4;
      from[i][0] = boxes.hidden(row, firstUnit).after(index);
      from[i][1] = boxes.deltas(site.side(), row, firstUnit).after(index);
      from[i][2] = boxes.outputDeltas(row, first).after(index);
    }
    crewBarrier(kAmongFinishers, kCrew);  // the last step's sums have been read
    pauseSince(posted, kCyclesToHistory);
    auto& rows = site.shared.history[member() / 32].rows;
    collect<12, 4>([&](int i) { return from[i / 3][i % 3]; },
                   [&](const Quad(&got)[12]) MLP_INLINE_LAMBDA {
                     MLP_UNROLL
                     for (int i = 0; i < 12; ++i)
                       storePacked(rows[i % 3][i / 3 * 8] + member() % 32 * 4, got[i]);
                   });
    __syncwarp();
  }

  // The warp's block of the sums. A lane takes four units by two outputs, and one bias.
  __device__ __forceinline__ void multiplyBlock() const {
    Shared::History& history = site.shared.history[member() / 32];
    const LaneGrid lane(member() % 32);
    const float* hidden = history.rows[0][0] + 4 * lane.across;
    const float* outputDeltas = history.rows[2][0] + 2 * lane.down;
    const float* deltas = history.rows[1 + member() % 32 / kTileUnits][0] + local;
    Quad sums[2] = {};
    float biasSum = 0;
    MLP_UNROLL
    for (int row = 0; row < 32; ++row) {
      const Quad values = loadQuad(hidden + row * kTileUnits);
      const auto factors = loadPacked<2>(outputDeltas + row * kTileUnits);
      addOuterProduct<2, 1>(
          sums, [&](int i) { return factors[i]; }, &values);
      biasSum += deltas[row * kTileUnits];
    }
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) storePacked(history.weightSums[2 * lane.down + i] + 4 * lane.across, sums[i]);
    history.biasSums[member() % 32] = biasSum;
  }
};
