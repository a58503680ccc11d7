// One warp keeps the head's weights for 16 units, those units' biases, and the outputs' biases.
//
// Every block of a group keeps the same numbers, and updates them alike. A step's update is made during the
// next step, while the finishers wait for their sums.

template <class F>
struct Keeper {
  // Entry 4j + e is the weight from unit g + 8 (e / 2) to output 8j + 2t + e % 2. The last is a bias:
  // of unit g + 8t in lanes t = 0 and 1, and of output g + 8 (t - 2) in the others.
  static constexpr int kCount = 9;

  const Site<F>& site;
  float weights[kCount] = {};
  float first[kCount] = {};
  float second[kCount] = {};

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    if (kSave && site.slice != 0) return;
    const int firstUnit = site.group * F::kUnits;
    MLP_UNROLL
    for (int n = 0; n < kCount - 1; ++n) {
      site.template transfer<kSave>(site.model.last.weight(firstUnit + unitOf(n), outputOf(n)), weights[n],
                                    first[n], second[n]);
    }
    if (kSave && t() >= 2 && firstUnit + tile() != 0) return;
    const int bias = t() < 2 ? site.model.first.biasOf(firstUnit + 16 * tile() + biased())
                             : site.model.last.biasOf(biased());
    site.template transfer<kSave>(bias, weights[kCount - 1], first[kCount - 1], second[kCount - 1]);
  }

  __device__ __forceinline__ void update(int index) {
    const UpdateRates<float> rates = site.staged(index).step.rates;
    const uint32_t ones = packHalves(1, 1);
    Quad sums[4] = {};  // two of weights, the units' biases, and the outputs'
    awaitBytes(site.counter(kHistory), index);
    if (F::kRoomy) awaitBytes(site.counter(kDeltas), index);
    MLP_UNROLL
    for (int k = 0; k < kRows / 16; ++k) {
      const Fragment hidden = loadTransposed(site.shared.hidden, k);
      const Fragment outputs = loadMatrices<true>(reinterpret_cast<const Half*>(
          site.shared.outputDeltas[16 * k + lane() / 16 * 8 + lane() % 8] + lane() / 8 % 2 * 2));
      multiplyAdd(sums[0], hidden, outputs[0], outputs[2]);
      multiplyAdd(sums[1], hidden, outputs[1], outputs[3]);
      multiplyAdd(sums[2], loadTransposed(site.shared.deltas, k), ones, ones);
      multiplyAdd(sums[3], outputs, ones, ones);
    }
    const float ofBias =
        t() < 2 ? (t() == 0 ? sums[2][0] : sums[2][2]) : (t() == 2 ? sums[3][0] : sums[3][2]);
    const auto gradient = [&](int n) MLP_INLINE_LAMBDA {
      return exact::mul(n < kCount - 1          ? sums[n / 4][n % 4]
                        : site.model.first.bias ? ofBias
                                                : 0.0F,
                        site.model.lossUnscale);
    };
    if (site.adam()) {
      MLP_UNROLL
      for (int n = 0; n < kCount; ++n) roughAdamUpdate(rates, gradient(n), weights[n], first[n], second[n]);
    } else {
      MLP_UNROLL
      for (int n = 0; n < kCount; ++n) sgdUpdate(rates, gradient(n), weights[n], first[n]);
    }
  }

  // Leaves the weights where the finishers read them.
  __device__ __forceinline__ void publish() const {
    MLP_UNROLL
    for (int n = 0; n < kCount - 1; n += 2) {
      const auto pair = exact::bitCast<Packed<Half, 2>>(packHalves(weights[n], weights[n + 1]));
      storePacked(site.shared.headByUnit[unitOf(n)] + outputOf(n), pair);
      site.shared.headByOutput[outputOf(n)][unitOf(n)] = pair[0];
      site.shared.headByOutput[outputOf(n) + 1][unitOf(n)] = pair[1];
    }
    if (t() < 2) site.shared.hiddenBias[16 * tile() + biased()] = weights[kCount - 1];
    if (t() >= 2 && tile() == 0) site.shared.outputBias[biased()] = weights[kCount - 1];
    __syncwarp();
    crewArrive(kHeadReady, kHeadThreads<F>);
  }

  // Passes on what the finishers have no time for: the history to the group, and the losses if they multiply.
  __device__ __forceinline__ void relay(int index) const {
    constexpr unsigned kHiddenBytes = F::kFinishers * sizeof(Panel);
    constexpr unsigned kOutputBytes = F::kOwnRows * sizeof(site.shared.outputDeltas[0]);
    crewBarrier(kHistoryLeft, kHeadThreads<F>);
    handOverToEngines();
    if (lane() == 0) {
      if (tile() == 0)
        expectBytes(site.counter(kHistory), (F::kSide - 1) * (F::kChains * kHiddenBytes + kOutputBytes));
      MLP_NO_UNROLL
      for (int step = F::kFinishers - tile(); step < F::kSide; step += F::kFinishers) {
        const int to = site.after(site.slice, step);
        const auto copy = [&](const void* own, unsigned bytes) MLP_INLINE_LAMBDA {
          sendBulk(site.far(site.group, to, own), own, bytes,
                   site.far(site.group, to, site.counter(kHistory)));
        };
        MLP_UNROLL
        for (int c = 0; c < F::kChains; ++c)
          copy(&site.shared.hidden[c][site.slice * F::kFinishers], kHiddenBytes);
        copy(site.shared.outputDeltas[site.slice * F::kOwnRows], kOutputBytes);
      }
    }
    if (!F::kRoomy && tile() == 0 && lane() < F::kOwnRows)
      site.report(index, site.slice * F::kOwnRows + lane(), site.shared.losses[lane()]);
    __syncwarp();
  }

 private:
  // The A fragment for the warp's 16 units by 16 rows.
  __device__ static Fragment loadTransposed(Panel (*panels)[kRows / 8], int rowTile) {
    Panel& panel = panels[tile() / 2][2 * rowTile + lane() / 16];
    return loadMatrices<true>(
        reinterpret_cast<const Half*>(&panel.at(lane() % 8, tile() % 2 * 2 + lane() / 8 % 2)));
  }

  __device__ static unsigned tile() { return crewWarp<F>(); }
  __device__ static int unitOf(int n) { return 16 * tile() + g() + n / 2 % 2 * 8; }
  __device__ static int outputOf(int n) { return n / 4 * 8 + 2 * t() + n % 2; }
  __device__ static int biased() { return g() + t() % 2 * 8; }
};
