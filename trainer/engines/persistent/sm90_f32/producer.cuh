// A warpgroup copies the block's K split of a batch to shared memory, a step ahead. A warp owns 32 rows.
//
// On sm_90a the blocks form clusters of two with one K split, and each multicasts half of the rows to both.
// That halves what L2 must deliver. The other block may still be in the step before, which is why there are
// three batches.
#pragma once

#include "context.cuh"

namespace mlp::persistent::sm90_f32 {

struct Producer {
  const BlockContext& ctx;

  __device__ __forceinline__ void fetch(unsigned index) const {
    const Arguments& all = ctx.task;
    if (int(index) >= all.steps) return;
    Mbarrier* barrier = ctx.shared.barriers + index % kBatches;
    const unsigned bytes = ctx.depth * sizeof(float);
    const int top = __shfl_sync(~0U, groupThread(), 0);
    if (electOne()) mbarrierExpectBytes(barrier, top < all.schedule.batch ? 32 * bytes : 0);
    if (top >= all.schedule.batch) return;
    const unsigned row =
        int(groupThread()) < all.schedule.batch ? all.schedule.rows(all.modelIndex, index)[groupThread()] : 0;
    const float* split = all.features.data + ctx.split * ctx.model.splitDepth;
    float* rows = ctx.shared.features[index % kBatches][top / 32];
    // Each copy is the warp's, and not a lane's. That takes the fewest instructions.
    const bool multicast = kIsSm90a && all.multicast;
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

  __device__ __forceinline__ void await(unsigned index) const {
    if (int(index) < ctx.task.steps) mbarrierWait(ctx.shared.barriers + index % kBatches, index / kBatches);
  }
};

}  // namespace mlp::persistent::sm90_f32
