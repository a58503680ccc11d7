// One block's view of one step. See layout.h.
#pragma once

#include "layout.h"

namespace mlp::persistent::sm90_sweep {

__device__ inline int warpgroup() { return warpIndex() / 4; }

// Whatever the compiler finds to be the same in every step, it keeps in registers, which the products need.
// sharedNow and readyNow hide that from it.
struct StepContext {
  const Arguments& all;
  const int index;

  const Model& model = all.model;
  Shared& shared = *reinterpret_cast<Shared*>(sharedNow());
  const int left = readyNow(blockIdx.x * kSide);  // the strip's first unit
  float* const parameters = all.state.weights.row(blockIdx.y);
  const Step<float>& step = shared.steps[index % 2];
  const int* const order = shared.orders[index % 2];

  __device__ bool isRelu() const { return model.activation == Activation::kRelu; }
  __device__ bool isPlain() const { return __all_sync(~0U, isRelu() && !step.dropout.active()); }
  __device__ graph::Rows features() const { return {all.strips.product.a, 0}; }
  __device__ graph::Rows firstWeights() const { return {all.strips.product.out, int(blockIdx.y)}; }

  // A row past the batch's end has the last one's inputs, and gets deltas of zero.
  __device__ int datasetRow(int row) const { return order[lesser(row, step.rows - 1)]; }

  // Starts to copy the step's settings and rows.
  __device__ __forceinline__ void fetch() const {
    if (index >= all.steps) return;
    if (int(threadIdx.x) < all.schedule.batch)
      cpAsync4(&shared.orders[index % 2][threadIdx.x], all.schedule.rows(blockIdx.y, index) + threadIdx.x);
    cpAsyncByBlock(shared.steps[index % 2], all.schedule.step(blockIdx.y, index));
  }

  __device__ void reach(Milestone milestone) const {
    if (all.cycles != nullptr && threadIdx.x + blockIdx.x + blockIdx.y == 0)
      atomicAdd(all.cycles + milestone, cycleCount());
    __syncwarp();
  }
};

}  // namespace mlp::persistent::sm90_sweep
