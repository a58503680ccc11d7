// One warp keeps the head's weights for 16 units, those units' biases, and the outputs' biases.
//
// Every block of a group keeps the same numbers, and updates them alike. A step's update is made during the
// next step, while the epilogue warps wait for their sums.
#pragma once

#include "gemm.cuh"

namespace mlp::persistent::sm90_f16 {

template <class Config>
struct HeadOptimizer {
  // Entry 4j + e is the weight from unit g + 8 (e / 2) to output 8j + 2t + e % 2. The last is a bias:
  // of unit g + 8t in lanes t = 0 and 1, and of output g + 8 (t - 2) in the others.
  static constexpr int kCount = 9;

  const BlockContext<Config>& ctx;
  float weights[kCount] = {};
  float first[kCount] = {};
  float second[kCount] = {};

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    if (kSave && ctx.split != 0) return;
    const int firstUnit = ctx.group * Config::kUnits;
    MLP_UNROLL
    for (int n = 0; n < kCount - 1; ++n) {
      ctx.template transfer<kSave>(ctx.model.last.weight(firstUnit + unitOf(n), outputOf(n)), weights[n],
                                   first[n], second[n]);
    }
    if (kSave && t() >= 2 && firstUnit + tile() != 0) return;
    const int bias = t() < 2 ? ctx.model.first.biasOf(firstUnit + 16 * tile() + biased())
                             : ctx.model.last.biasOf(biased());
    ctx.template transfer<kSave>(bias, weights[kCount - 1], first[kCount - 1], second[kCount - 1]);
  }

  __device__ __forceinline__ void update(int index) {
    const UpdateRates<float> rates = ctx.staged(index).step.rates;
    const uint32_t ones = packHalves(1, 1);
    Quad sums[4] = {};  // two of weights, the units' biases, and the outputs'
    mbarrierWait(ctx.barrier(kHistory), index);
    if (Config::kSpecialized) mbarrierWait(ctx.barrier(kDeltas), index);
    MLP_UNROLL
    for (int k = 0; k < kRows / 16; ++k) {
      const Fragment hidden = loadTransposed(ctx.shared.hidden, k);
      const Fragment outputs = ldmatrix<true>(reinterpret_cast<const Half*>(
          ctx.shared.outputDeltas[16 * k + lane() / 16 * 8 + lane() % 8] + lane() / 8 % 2 * 2));
      mma(sums[0], hidden, outputs[0], outputs[2]);
      mma(sums[1], hidden, outputs[1], outputs[3]);
      mma(sums[2], loadTransposed(ctx.shared.deltas, k), ones, ones);
      mma(sums[3], outputs, ones, ones);
    }
    const float ofBias =
        t() < 2 ? (t() == 0 ? sums[2][0] : sums[2][2]) : (t() == 2 ? sums[3][0] : sums[3][2]);
    const auto gradient = [&](int n) MLP_INLINE_LAMBDA {
      return exact::mul(n < kCount - 1         ? sums[n / 4][n % 4]
                        : ctx.model.first.bias ? ofBias
                                               : 0.0F,
                        ctx.model.lossUnscale);
    };
    if (ctx.adam()) {
      MLP_UNROLL
      for (int n = 0; n < kCount; ++n) approxAdamUpdate(rates, gradient(n), weights[n], first[n], second[n]);
    } else {
      MLP_UNROLL
      for (int n = 0; n < kCount; ++n) sgdUpdate(rates, gradient(n), weights[n], first[n]);
    }
  }

  // Leaves the weights where the epilogue warps read them.
  __device__ __forceinline__ void publishHead() const {
    MLP_UNROLL
    for (int n = 0; n < kCount - 1; n += 2) {
      const auto pair = exact::bitCast<Packed<Half, 2>>(packHalves(weights[n], weights[n + 1]));
      storePacked(ctx.shared.headByUnit[unitOf(n)] + outputOf(n), pair);
      ctx.shared.headByOutput[outputOf(n)][unitOf(n)] = pair[0];
      ctx.shared.headByOutput[outputOf(n) + 1][unitOf(n)] = pair[1];
    }
    if (t() < 2) ctx.shared.hiddenBias[16 * tile() + biased()] = weights[kCount - 1];
    if (t() >= 2 && tile() == 0) ctx.shared.outputBias[biased()] = weights[kCount - 1];
    __syncwarp();
    namedBarrierArrive(kHeadReady, kHeadThreads<Config>);
  }

  // Passes on what the epilogue warps have no time for: the history to the group, and the losses if they
  // multiply.
  __device__ __forceinline__ void shareHistory(int index) const {
    constexpr unsigned kHiddenBytes = Config::kEpilogueWarps * sizeof(SwizzledTile);
    constexpr unsigned kOutputBytes = Config::kOwnRows * sizeof(ctx.shared.outputDeltas[0]);
    namedBarrierSync(kHistoryLeft, kHeadThreads<Config>);
    asyncProxyFence();
    if (lane() == 0) {
      if (tile() == 0)
        mbarrierExpectBytes(ctx.barrier(kHistory),
                            (Config::kSide - 1) * (Config::kChains * kHiddenBytes + kOutputBytes));
      MLP_NO_UNROLL
      for (int step = Config::kEpilogueWarps - tile(); step < Config::kSide; step += Config::kEpilogueWarps) {
        const int to = ctx.after(ctx.split, step);
        const auto copy = [&](const void* own, unsigned bytes) MLP_INLINE_LAMBDA {
          tmaCopyToCluster(ctx.remote(ctx.group, to, own), own, bytes,
                           ctx.remote(ctx.group, to, ctx.barrier(kHistory)));
        };
        MLP_UNROLL
        for (int c = 0; c < Config::kChains; ++c)
          copy(&ctx.shared.hidden[c][ctx.split * Config::kEpilogueWarps], kHiddenBytes);
        copy(ctx.shared.outputDeltas[ctx.split * Config::kOwnRows], kOutputBytes);
      }
    }
    if (!Config::kSpecialized && tile() == 0 && lane() < Config::kOwnRows)
      ctx.report(index, ctx.split * Config::kOwnRows + lane(), ctx.shared.losses[lane()]);
    __syncwarp();
  }

 private:
  // The A fragment for the warp's 16 units by 16 rows.
  __device__ static Fragment loadTransposed(SwizzledTile (*panels)[kRows / 8], int rowTile) {
    SwizzledTile& panel = panels[tile() / 2][2 * rowTile + lane() / 16];
    return ldmatrix<true>(
        reinterpret_cast<const Half*>(&panel.at(lane() % 8, tile() % 2 * 2 + lane() / 8 % 2)));
  }

  __device__ static unsigned tile() { return roleWarp<Config>(); }
  __device__ static int unitOf(int n) { return 16 * tile() + g() + n / 2 % 2 * 8; }
  __device__ static int outputOf(int n) { return n / 4 * 8 + 2 * t() + n % 2; }
  __device__ static int biased() { return g() + t() % 2 * 8; }
};

}  // namespace mlp::persistent::sm90_f16
