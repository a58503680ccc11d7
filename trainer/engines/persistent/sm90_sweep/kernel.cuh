// The sm90_sweep persistent kernel. layout.h says who owns what. X is the batch, H the hidden values, dH and
// dY the deltas at those and at the outputs, and each ‖ a barrier of the model's cluster. One step of a
// block:
//
//   first warpgroup    | X·W1 | H·W2 ‖ the loss ‖ dH | Xᵀ·dH, update W1  | the same for the last few inputs |
//   second warpgroup   | X·W1 | H·W2 ‖ the loss ‖ dH | Hᵀ·dY, update W2  | Xᵀ·dH, update W1                 |
#pragma once

#include "backward.cuh"
#include "forward.cuh"

namespace mlp::persistent::sm90_sweep {

// x is the strip, and y the model. A step begins with an arrival at the cluster's barrier outstanding. It is
// a template so that code for an older card leaves its body out.
template <class SweepArguments>
__global__ void __launch_bounds__(kThreads, 1) trainSm90Sweep(MLP_GRID_CONSTANT SweepArguments all) {
  static_assert(sizeof(Shared) <= 227 << 10, "what sm_90 grants");
  if constexpr (kCodeCapability >= 90) {
    StepContext{all, 0}.fetch();
    cpAsyncWaitAll();
    clusterArrive<false>();
    MLP_NO_UNROLL
    for (int index = 0; index < all.steps; ++index) {
      __syncthreads();
      const StepContext ctx{all, index};
      ctx.reach(kStepBegun);
      StepContext{all, index + 1}.fetch();
      ForwardPass{ctx}.takeHidden();
      ctx.reach(kForwardDone);
      ForwardPass{ctx}.takeOutputs();
      ctx.reach(kRowsDone);
      BackwardPass{ctx}.run();
      ctx.reach(kStepDone);
      clusterArrive<false>();
    }
    clusterWait();
  }
}

}  // namespace mlp::persistent::sm90_sweep
