// The warps that keep the head: all the weights after W1, in tiles of 16 units by 16 outputs, and the biases.
//
// Blocks that keep the same tile update it alike, and save the same bits. A step's update is made during the
// next step, while the epilogue warps wait for their sums.
#pragma once

#include "gemm.cuh"

namespace mlp::persistent::sm90_f16 {

template <class Config>
struct HeadOptimizer {
  // The warps take the tiles of a row of Shared::head in rounds. W3's has a round to itself.
  static constexpr int kRounds = Config::kUnitTiles / Config::kEpilogueWarps + Config::kDeep;
  // Entry 4j + e is the weight from unit g + 8 (e / 2) to output 8j + 2t + e % 2. The last is a bias:
  // of H's unit g + 8t in lanes t = 0 and 1, and of output g + 8 (t - 2) in the others.
  static constexpr int kCount = 9;

  const BlockContext<Config>& ctx;
  float weights[kRounds][kCount] = {}, first[kRounds][kCount] = {}, second[kRounds][kCount] = {};

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    MLP_UNROLL
    for (int r = 0; r < kRounds && hasTile(r); ++r) {
      const LayerPlace& layer = isW3(r) ? ctx.task.last : ctx.task.second;
      const int unit = isW3(r) ? 16 * slice() : ctx.group * Config::kUnits + 16 * tile(r);
      const int output = isW3(r) ? 0 : 16 * slice();
      const int ofUnit = isW3(r) ? -1 : ctx.model.first.biasOf(unit + biased());
      const int bias = t() < 2 ? ofUnit : layer.biasOf(output + biased());
      MLP_UNROLL
      for (int n = 0; n < kCount; ++n) {
        const int index = n < kCount - 1 ? layer.weight(unit + unitOf(n), output + outputOf(n)) : bias;
        ctx.template transfer<kSave>(index, weights[r][n], first[r][n], second[r][n]);
      }
    }
  }

  // Applies the gradient of the step before `index`, and publishes the weights for that one.
  __device__ __forceinline__ void prepare(int index) {
    MLP_UNROLL
    for (int r = 0; r < kRounds && hasTile(r); ++r) {
      if (index > 0) update(r, index - 1);
      if (index < ctx.turn.steps) publish(r);
    }
  }

  // Passes on what the epilogue warps have no time for: the history to the group, and the losses if they
  // multiply.
  __device__ __forceinline__ void shareHistory(int index) const {
    constexpr unsigned kHiddenBytes = Config::kEpilogueWarps * sizeof(SwizzledTile);
    constexpr unsigned kOutputBytes = Config::kOwnRows * sizeof(ctx.shared.outputDeltas[0]);
    constexpr unsigned kAllBytes = (Config::kSide - 1) * (Config::kUnitChains * kHiddenBytes + kOutputBytes) +
                                   (Config::kDeep ? 2 * sizeof ctx.shared.secondHidden : 0);
    namedBarrierSync(kHistoryLeft, kHeadThreads<Config>);
    asyncProxyFence();
    if (lane() == 0) {
      if (tile(0) == 0) mbarrierExpectBytes(ctx.barrier(kHistory), kAllBytes);
      MLP_NO_UNROLL
      for (int step = Config::kEpilogueWarps - tile(0); step < Config::kSide;
           step += Config::kEpilogueWarps) {
        const int to = ctx.after(ctx.split, step);
        const auto copy = [&](const void* own, unsigned bytes) MLP_INLINE_LAMBDA {
          tmaCopyToCluster(ctx.remote(ctx.group, to, own), own, bytes,
                           ctx.remote(ctx.group, to, ctx.barrier(kHistory)));
        };
        MLP_UNROLL
        for (int c = 0; c < Config::kUnitChains; ++c)
          copy(&ctx.shared.hidden[c][ctx.split * Config::kEpilogueWarps], kHiddenBytes);
        copy(ctx.shared.outputDeltas[ctx.split * Config::kOwnRows], kOutputBytes);
      }
    }
    if (!Config::kSpecialized && tile(0) == 0 && lane() < Config::kOwnRows)
      ctx.report(index, ctx.split * Config::kOwnRows + lane(), ctx.shared.losses[lane()]);
    __syncwarp();
  }

 private:
  __device__ __forceinline__ void update(int r, int index) {
    const UpdateRates<float> rates = ctx.staged(index).step.rates;
    Shared<Config>& shared = ctx.shared;
    const uint32_t ones = packHalves(1, 1);
    Quad sums[4] = {};  // two of weights, the units' biases, and the outputs'
    if (r == 0) mbarrierWait(ctx.barrier(kHistory), index);
    if (r == 0 && Config::kSpecialized) mbarrierWait(ctx.barrier(kDeltas), index);
    MLP_UNROLL
    for (int k = 0; k < kRows / 16; ++k) {
      const Fragment hidden = isW3(r) ? transposed(shared.secondHidden, k) : transposed(shared.hidden, r, k);
      const Fragment outputs =
          transposed(Config::kDeep && !isW3(r) ? shared.secondDeltas : shared.outputDeltas, k);
      mma(sums[0], hidden, outputs[0], outputs[2]);
      mma(sums[1], hidden, outputs[1], outputs[3]);
      if (!isW3(r)) mma(sums[2], transposed(shared.deltas, r, k), ones, ones);
      mma(sums[3], outputs, ones, ones);
    }
    const float ofBias =
        t() < 2 ? (t() == 0 ? sums[2][0] : sums[2][2]) : (t() == 2 ? sums[3][0] : sums[3][2]);
    sums[2][0] = ctx.model.first.bias ? ofBias : 0.0F;
    const auto gradient = [&](int n) MLP_INLINE_LAMBDA {
      return exact::mul(sums[n / 4][n % 4], ctx.model.lossUnscale);
    };
    if (ctx.adam()) {
      MLP_UNROLL
      for (int n = 0; n < kCount; ++n)
        approxAdamUpdate(rates, gradient(n), weights[r][n], first[r][n], second[r][n]);
    } else {
      MLP_UNROLL
      for (int n = 0; n < kCount; ++n) sgdUpdate(rates, gradient(n), weights[r][n], first[r][n]);
    }
  }

  // Leaves the tile where the epilogue warps read it: in a deep config, those of the whole group.
  __device__ __forceinline__ void publish(int r) const {
    HeadTile& own = ctx.shared.head[slice()][tile(r)];
    MLP_UNROLL
    for (int n = 0; n < kCount - 1; n += 2)
      own.at(unitOf(n), t() % 2)[outputOf(n) / 4] = packHalves(weights[r][n], weights[r][n + 1]);
    if (t() >= 2) own.bias[biased()] = weights[r][kCount - 1];
    if (t() < 2 && !isW3(r)) ctx.shared.hiddenBias[16 * tile(r) + biased()] = weights[r][kCount - 1];
    __syncwarp();
    if (r == kRounds - 1 - Config::kDeep) namedBarrierArrive(kHeadReady, kHeadThreads<Config>);
    if constexpr (Config::kDeep) {
      const MbarrierName ready = isW3(r) ? kW3Ready : kW2Ready;
      const Routes<Config> routes(ctx, true, own.parts + lane(), ready);
      routes.sendToAll(own.parts[lane()]);
      if (lane() < 4) routes.sendToAll(loadQuad(own.bias + 4 * lane()), sizeof own.parts);
      ctx.arrive(ready, (Config::kSide - 1) * sizeof own);
    }
  }

  // The A fragment for 16 columns by rows 16k .. 16k + 15: of the round's units, or of a slice.
  __device__ static Fragment transposed(SwizzledTile (*panels)[kRows / 8], int r, int k) {
    return loadMatrices<true>(
        panels[tile(r) / 2][2 * k + lane() / 16].at(lane() % 8, tile(r) % 2 * 2 + lane() / 8 % 2));
  }
  __device__ static Fragment transposed(Pair (*rows)[4], int k) {
    return loadMatrices<true>(rows[16 * k + lane() / 16 * 8 + lane() % 8][lane() / 8 % 2 * 2]);
  }

  __device__ int slice() const { return Config::kDeep ? ctx.split : 0; }
  __device__ static unsigned tile(int r) { return r * Config::kEpilogueWarps + roleWarp<Config>(); }
  __device__ static bool isW3(int r) { return Config::kDeep && r == kRounds - 1; }
  __device__ static bool hasTile(int r) { return !isW3(r) || tile(0) == 0; }
  __device__ static int unitOf(int n) { return g() + n / 2 % 2 * 8; }
  __device__ static int outputOf(int n) { return n / 4 * 8 + 2 * t() + n % 2; }
  __device__ static int biased() { return g() + t() % 2 * 8; }
};

}  // namespace mlp::persistent::sm90_f16
