// Lays batches out as the tensor cores read them, before the launch that trains on them.
//
// A block's K split then comes in with one request to TMA. Gathering the rows there, with the SM's
// own loads, would hold up its exchanges for a third of the step.
#pragma once

#include "context.cuh"

namespace mlp::persistent::sm90_f16 {

// A block owns one column of swizzled tiles (x) of one batch (y) of one turn (z), and four threads share a
// row.
template <class Config>
__global__ void __launch_bounds__(4 * kRows) layOutBatches(MLP_GRID_CONSTANT Arguments<Config> all) {
  const Turn& turn = all.turns[blockIdx.z];
  if (int(blockIdx.y) >= turn.steps) return;
  Batch<Config>& batch = all.batches(blockIdx.z, blockIdx.y);
  const int place = threadIdx.x / 4;
  const int row =
      place < all.schedule.batch ? all.schedule.rows(turn.model, turn.first + blockIdx.y)[place] : 0;
  const int split = blockIdx.x / Config::kColumns, column = blockIdx.x % Config::kColumns;
  const int within = 32 * column + 8 * t();
  const int input = split * Config::kDepth + within;
  if (within < Config::kDepth && input < all.features.cols) {
    batch.features[split][column][place / 8].at(place % 8, t()) =
        exact::bitCast<Fragment>(loadPacked<8>(&all.features(row, input)));
  }
  if (blockIdx.x == 0 && t() == 0)
    batch.targets[place] = all.targets.labels != nullptr ? all.targets.labels[row] : row;
}

// One thread brings in what a step needs, a step or two before it does.
template <class Config>
struct Producer {
  static constexpr int kAhead = Config::kBatches - 1;

  const BlockContext<Config>& ctx;
  int next = 0;  // the batch

  __device__ __forceinline__ void fetch(int index) {
    const Arguments<Config>& all = ctx.task;
    if (index >= ctx.turn.steps) return;
    const Batch<Config>& batch = all.batches(blockIdx.y, next);
    next = next + 1 < all.batches.cols ? next + 1 : 0;
    auto& features = ctx.shared.features[unsigned(index) % Config::kBatches];
    Mbarrier* barrier = ctx.barrier(kFeatures + unsigned(index) % Config::kBatches);
    Staged& staged = ctx.staged(index);
    constexpr unsigned kTargetBytes = Config::kOwnRows * sizeof(int);
    const bool multiplies = ctx.split < ctx.splits;
    mbarrierExpectBytes(barrier, (multiplies ? sizeof features : 0) + kTargetBytes + sizeof staged.step);
    if (multiplies) tmaLoad(features, batch.features[ctx.split], sizeof features, barrier);
    tmaLoad(staged.targets, batch.targets + ctx.split * Config::kOwnRows, kTargetBytes, barrier);
    tmaLoad(&staged.step, &all.schedule.step(ctx.turn.model, ctx.turn.first + index), sizeof staged.step,
            barrier);
  }

  // For any warp.
  __device__ static void await(const BlockContext<Config>& ctx, unsigned index) {
    if (int(index) < ctx.turn.steps)
      mbarrierWait(ctx.barrier(kFeatures + index % Config::kBatches), index / Config::kBatches);
  }
};

}  // namespace mlp::persistent::sm90_f16
