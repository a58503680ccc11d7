// A warpgroup copies the block's K split of the batch to shared memory, ahead of its use. A piece is the rows
// of one pass, and a warp owns 32 of them.
//
// On sm_90a, if a step has one turn, the blocks form clusters of two. Two with the same K split each
// multicast half of the rows to both, which halves what L2 must deliver. The other block may still be in the
// step before, which is why there is room for three pieces.
#pragma once

#include "context.cuh"

namespace mlp::persistent::sm90_f32 {

template <class Config>
struct Producer {
  const BlockContext<Config>& ctx;

  __device__ const float* features(unsigned piece) const {
    return ctx.shared.features[piece % Config::kPieces][0];
  }

  __device__ __forceinline__ void fetch(unsigned piece) const {
    const Arguments& all = ctx.task;
    const int index = int(piece / Config::kPasses), above = int(piece % Config::kPasses) * kRows;
    if (index >= all.steps) return;
    Mbarrier* barrier = ctx.shared.barriers + piece % Config::kPieces;
    const unsigned bytes = ctx.depth * sizeof(float);
    const int top = __shfl_sync(~0U, groupThread(), 0), left = all.schedule.batch - above;
    if (electOne()) mbarrierExpectBytes(barrier, top < left ? 32 * bytes : 0);
    if (top >= left) return;
    const unsigned row =
        int(groupThread()) < left ? all.schedule.rows(all.modelIndex, index)[above + groupThread()] : 0;
    const float* split = all.features.data + ctx.split * ctx.model.splitDepth;
    float* rows = ctx.shared.features[piece % Config::kPieces][top / 32];
    // Each copy is the warp's, and not a lane's. That takes the fewest instructions.
    const bool multicast = kIsSm90a && Config::kTurns == 1 && all.multicast && ctx.isPaired;
    MLP_NO_UNROLL
    for (int first = multicast ? blockIdx.x % 2 * 8 : 0; first < 32; first += multicast ? 16 : 8) {
      unsigned sources[8];
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) sources[i] = __shfl_sync(~0U, row, first + i);
      if (!electOne()) continue;
      const auto copyEight = [&](auto copy) MLP_INLINE_LAMBDA {
        MLP_UNROLL
        for (int i = 0; i < 8; ++i)
          copy(rows + (first + i) * kFeaturePitch,
               split + uint64_t(sources[i]) * unsigned(all.features.cols));
      };
      if (multicast) {
        copyEight([&](float* to, const float* from) { tmaLoadMulticast(to, from, bytes, barrier); });
      } else {
        copyEight([&](float* to, const float* from) { tmaLoad(to, from, bytes, barrier); });
      }
    }
  }

  __device__ __forceinline__ void await(unsigned piece) const {
    if (int(piece / Config::kPasses) < ctx.task.steps)
      mbarrierWait(ctx.shared.barriers + piece % Config::kPieces, piece / Config::kPieces);
  }
};

}  // namespace mlp::persistent::sm90_f32
