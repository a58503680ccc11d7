// The two crews that keep the block's tile. The parameters are in registers, where their gradient lands, and
// the forward product reads a copy of the weights in shared memory.
//
// Shared memory cannot feed a thread that has fewer than 16 sums. The forward product has too few for two
// crews, so one leads with it alone, while the other fetches the next batch and then collects the deltas.
// Both take the backward product.

// The batch has up to kSumBlocks blocks of 32 rows: two or four.
template <int kSumBlocks>
struct Multiplier {
  // Going forward, a thread has one row of each block, by four units. Going backward, it has one block of the
  // rows, for kInputs inputs by kSumBlocks units. It owns one of those, and the lanes with the other blocks
  // the rest.
  static constexpr int kInputs = 7;

  const Site& site;
  const bool leads;
  const LaneGrid lane{int(member() % 32)};
  const int block = member() / 16 % 2 + (kSumBlocks == 4 ? member() / 8 % 2 * 2 : 0);
  const int firstUnit =
      8 * leads + (member() / 2 % 2 + (kSumBlocks == 2 ? member() / 8 % 2 * 2 : 0)) * kSumBlocks;
  Parameters<kInputs> own{};
  Slots<2> sumsBoxes[kSumBlocks]{};
  Slots<4> deltasBoxes[kSumBlocks]{};  // a step behind, until they are needed
  StepClock clock{site.task.cycles != nullptr};

  __device__ __forceinline__ void run() {
    const Fetcher fetcher{site};
    if (!leads) fetcher.fetch(0);
    findBoxes();
    transfer<false>();
    fetcher.await(0);

    const float* features = site.shared.features[0][0];
    MLP_NO_UNROLL
    for (int index = 0; index < site.task.steps; ++index) {
      if (leads) clock.reach(resident::kStepBegun);
      share();
      if (leads) {
        crewBarrier(kWeightsHere, 2 * kCrew);
        forward(features);
        clock.reach(resident::kForwardDone);
      } else {
        crewArrive(kWeightsHere, 2 * kCrew);
        fetcher.fetch(index + 1);
      }
      const UpdateRates<float> rates = site.step(index).rates;
      const float* next = site.shared.features[unsigned(index + 1) % kBatches][0];
      if (leads) {
        fetcher.await(index + 1);  // for both crews
      } else {
        collectDeltas();
        clock.reach(resident::kLastDeltas);
      }
      crewBarrier(kDeltasHere, 2 * kCrew);

      float gradient[kInputs] = {};
      if (site.depth > 64) {
        backward<kInputs>(features, gradient);
      } else {
        backward<4>(features, gradient);
      }
      own.update(site, rates, gradient);
      if (leads) clock.reach(resident::kStepDone);
      features = next;
    }
    transfer<true>();
    if (member() == 0 && blockIdx.x == 0) clock.addTo(site.task.cycles);
  }

 private:
  __device__ int firstRow() const { return member() / 32 * 8 + lane.down; }
  __device__ int ownUnit() const { return firstUnit + block; }

  // A quad of the slice's first 64 inputs, a pair of the next 32, and one of the last 16.
  __device__ static int inputOf(int i) {
    const int group = member() / 32 * 4 + member() / 4 % 2 * 2 + member() % 2;
    return i < 4 ? 4 * group + i : i < 6 ? 60 + 2 * group + i : 96 + group;
  }

  __device__ __forceinline__ void findBoxes() {
    const Boxes boxes{site.task.pages};
    const int unit = site.tile * kTileUnits;
    MLP_UNROLL
    for (int i = 0; i < kSumBlocks; ++i) {
      const int row = 32 * i + firstRow();
      sumsBoxes[i] = boxes.sums(site.shared.sides[row], row, site.slice, unit + 4 * lane.across);
      deltasBoxes[i] = {boxes.deltas(site.side(), 32 * i + member() / 4, unit + member() % 4 * 4).after(-1)};
    }
  }

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    own.template transfer<kSave>(site, [&](int i) MLP_INLINE_LAMBDA {
      return inputOf(i) < site.depth
                 ? site.model.first.weight(site.slice * site.model.sliceDepth + inputOf(i),
                                           site.tile * kTileUnits + ownUnit())
                 : -1;
    });
  }

  __device__ __forceinline__ void share() const {
    MLP_UNROLL
    for (int i = 0; i < kInputs; ++i) {
      const int first = i < 4 ? 0 : i < 6 ? 4 : 6;
      const unsigned input = inputOf(first);
      site.shared.weights[input / 4][(input % 4 + i - first) * kTileUnits + ownUnit()] = own.weights[i];
    }
  }

  // Posts features x weights. The loop loads its next operands before it uses the present ones.
  __device__ __forceinline__ void forward(const float* features) {
    const float* x = features + firstRow() * kFeaturePitch;
    const float* w = site.shared.weights[0] + 4 * lane.across;

    Quad inputs[2][kSumBlocks], factors[2][4];
    const auto load = [&](int group) MLP_INLINE_LAMBDA {
      factors[group % 2][0] = loadInTurn<4>(w + group * kGroupPitch);
      MLP_UNROLL
      for (int i = 0; i < kSumBlocks; ++i)
        inputs[group % 2][i] = loadInTurn<4>(x + i * kBlockPitch + 4 * group);
      MLP_UNROLL
      for (int k = 1; k < 4; ++k)
        factors[group % 2][k] = loadInTurn<4>(w + group * kGroupPitch + k * kTileUnits);
    };
    load(0);

    Quad sums[kSumBlocks] = {};
    int left = site.depth;
    MLP_NO_UNROLL
    do {
      MLP_UNROLL
      for (int group = 0; group < 4; ++group) {
        load(group + 1);
        MLP_UNROLL
        for (int k = 0; k < 4; ++k) {
          addOuterProduct<kSumBlocks, 1>(
              sums, [&](int i) { return inputs[group % 2][i][k]; }, &factors[group % 2][k]);
        }
      }
      x += 16;
      w += 4 * kGroupPitch;
    } while ((left -= 16) > 0);

    // Neighbours change places. A sum then lies in another bank of the registers than its weights.
    MLP_UNROLL
    for (int i = 0; i < kSumBlocks; ++i)
      post(sumsBoxes[i].now, Quad{{sums[i][1], sums[i][0], sums[i][3], sums[i][2]}});
    if (site.hasRow()) crewArrive(kSumsDue, 2 * kCrew);
    crewArrive(kDeltasDue, 2 * kCrew);
    MLP_UNROLL
    for (int i = 0; i < kSumBlocks; ++i) sumsBoxes[i].advance();
  }

  // Four threads share a row of each block. Unit u goes to place u ^ block, so that every thread finds its
  // own unit first.
  __device__ __forceinline__ void collectDeltas() {
    MLP_UNROLL
    for (int i = 0; i < kSumBlocks; ++i) deltasBoxes[i].advance();
    crewBarrier(kDeltasDue, 2 * kCrew);
    pauseSince(cycleCount(), kCyclesToDeltas<kSumBlocks>);
    collect<kSumBlocks, 4>(
        [&](int i) { return deltasBoxes[i].now; },
        [&](const Quad(&got)[kSumBlocks]) MLP_INLINE_LAMBDA {
          MLP_UNROLL
          for (int i = 0; i < kSumBlocks; ++i) {
            const Quad& q = got[i];
            storePacked(site.shared.deltas[i] + 4 * member(), Quad{{q[i], q[1 ^ i], q[2 ^ i], q[3 ^ i]}});
          }
        });
    if (site.hasRow()) crewArrive(kTidyingDue, 2 * kCrew);
  }

  // features^T x deltas, for the thread's first kUsed inputs.
  template <int kUsed>
  __device__ __forceinline__ void backward(const float* features, float (&gradient)[kInputs]) const {
    static_assert(sumBlock(kRows) == 32);
    constexpr int kRowsAtOnce = 8;
    const float* x = features + block * kBlockPitch;
    const float* d = site.shared.deltas[block] + firstUnit;
    Quad fours[2];
    Packed<float, 2> twos[2] = {};
    Packed<float, 1> ones[2] = {};
    Packed<float, kSumBlocks> factors[2], sums[kUsed] = {};
    const auto load = [&](int row) MLP_INLINE_LAMBDA {
      factors[row % 2] = loadInTurn<kSumBlocks>(d + row * kTileUnits);
      fours[row % 2] = loadInTurn<4>(x + row * kFeaturePitch + inputOf(0));
      if constexpr (kUsed == 4) return;
      twos[row % 2] = loadInTurn<2>(x + row * kFeaturePitch + inputOf(4));
      ones[row % 2] = loadInTurn<1>(x + row * kFeaturePitch + inputOf(6));
    };
    load(0);

    MLP_NO_UNROLL
    for (int top = 0; top < 32;
         top += kRowsAtOnce, x += kRowsAtOnce * kFeaturePitch, d += kRowsAtOnce * kTileUnits) {
      MLP_UNROLL
      for (int row = 0; row < kRowsAtOnce; ++row) {
        load(row + 1);
        MLP_UNROLL
        for (int n = 0; n < kUsed * kSumBlocks; ++n) {  // in the order of addOuterProduct
          const int i = n / kSumBlocks, j = i % 2 == 0 ? n % kSumBlocks : kSumBlocks - 1 - n % kSumBlocks;
          const float input = i < 4 ? fours[row % 2][i % 4] : i < 6 ? twos[row % 2][i % 2] : ones[row % 2][0];
          sums[i][j] = exact::fma(input, factors[row % 2][j], sums[i][j]);
        }
      }
    }
    MLP_UNROLL
    for (int i = 0; i < kUsed; ++i) gradient[i] = addBlocks(sums[i]);
  }

  // The own unit's sum over the blocks, in ascending order. The first two may change places.
  __device__ __forceinline__ float addBlocks(const Packed<float, kSumBlocks>& sums) const {
    const float mine = sums[0], next = __shfl_xor_sync(~0U, sums[1], 16);
    if constexpr (kSumBlocks == 2) {
      return mine + next;
    } else {
      const float across = __shfl_xor_sync(~0U, sums[2], 8), last = __shfl_xor_sync(~0U, sums[3], 24);
      const float early = block < 2 ? mine + next : across + last;
      const float a = block < 2 ? across : mine, b = block < 2 ? last : next;
      return early + (block % 2 == 0 ? a : b) + (block % 2 == 0 ? b : a);
    }
  }
};
