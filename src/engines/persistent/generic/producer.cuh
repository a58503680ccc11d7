// The producers' role: to bring in what a step needs before it needs it.
#pragma once

#include "context.cuh"

namespace mlp::persistent::generic {

template <class Config>
struct Producer {
  using Sizes = typename Config::Sizes;
  using Word = typename Sizes::Word;

  const BlockContext<Config>& ctx;

  // The settings and targets of step `index`, and the dataset's rows for the step after it.
  __device__ __forceinline__ void stage(int index) const {
    const Arguments<Sizes>& all = ctx.arguments;
    if (index >= all.steps) return;
    stageRows(index + 1);
    const int row = ctx.firstRow() + groupThread();
    if (groupThread() < ctx.layout.head.rows && row < all.schedule.batch) {
      ctx.staged(index).targets[groupThread()] =
          all.targets.row(all.schedule.rows(ctx.modelIndex, index)[row], ctx.model.last.outputs);
    }
    if (groupThread() == kProducers - 1) ctx.staged(index).step = all.schedule.step(ctx.modelIndex, index);
  }

  __device__ __forceinline__ void stageRows(int index) const {
    const Arguments<Sizes>& all = ctx.arguments;
    if (index >= all.steps || ctx.tiles == 0) return;
    MLP_NO_UNROLL
    for (int row = groupThread(); row < ctx.layout.rowPitch; row += kProducers) {
      if (row < all.schedule.batch)
        ctx.staged(index).rows[row] = all.schedule.rows(ctx.modelIndex, index)[row];
    }
  }

  // Starts to copy the block's K split of a batch. TMA takes a row at a time from
  // each thread; without one, a warp copies a row together.
  __device__ __forceinline__ void fetchFeatures(int index) const {
    using Feature = typename Sizes::Feature;
    const Arguments<Sizes>& all = ctx.arguments;
    if (index >= all.steps || ctx.tiles == 0) return;
    const Feature* split = all.features.data + ctx.split * ctx.model.splitDepth;
    const auto source = [&](int row) {
      return split + uint64_t(unsigned(ctx.staged(index).rows[row])) * unsigned(all.features.cols);
    };
    const auto target = [&](int row) { return ctx.features(index) + row * Sizes::kFeaturePitch; };

    if constexpr (kHasTma) {
      const unsigned bytes = ctx.depth * sizeof(Feature);
      mbarrierExpectBytes(ctx.tmaBarrier(),
                          ceilDiv(unsigned(all.schedule.batch - groupThread()), kProducers) * bytes);
      MLP_NO_UNROLL
      for (int row = groupThread(); row < all.schedule.batch; row += kProducers) {
        tmaLoad(target(row), source(row), bytes, ctx.tmaBarrier());
      }
    } else {
      const int column = groupThread() % 32 * int(16 / sizeof(Feature));
      if (column >= ctx.depth) return;
      for (int row = groupThread() / 32; row < all.schedule.batch; row += kProducers / 32)
        cpAsync16(target(row) + column, source(row) + column);
    }
  }

  // Waits for all of that batch.
  __device__ __forceinline__ void finishFetch(int index) const {
    if constexpr (kHasTma) {
      if (index < ctx.arguments.steps && ctx.tiles > 0) mbarrierWait(ctx.tmaBarrier(), index);
    } else {
      cpAsyncWaitAll();
    }
  }
};

}  // namespace mlp::persistent::generic
