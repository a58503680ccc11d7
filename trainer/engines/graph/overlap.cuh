// How the launches of a step overlap, by programmatic dependent launch.
//
// A kernel starts once the one before it has passed its own wait. So before it waits, it may read whatever
// that one does not write.
#pragma once

#include "../../device/ptx/primitives.cuh"
#include "chain.h"

namespace mlp::graph {

// The launches of a step's gradients do not depend on each other, so all but the first run `beside` the one
// before. They start once the first has waited for the deltas, and so need not wait themselves.
__device__ __forceinline__ void awaitInputs(bool beside) {
  beside ? launchDependents() : gridDependencyWait();
}

// But the next step waits for the last of them alone, which thus may not end before the others.
__device__ __forceinline__ void outlastPredecessor(bool beside) {
  if (beside && blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y) gridDependencyWait();
}

// For a launch that runs beside another, and so must fit in what that one leaves.
constexpr int kAnySpare = 32;

// Blocks that start early crowd onto whichever multiprocessors have room first, and leave others idle. So
// each asks for so much shared memory that no multiprocessor can take more than its share of them, and
// `spare` more.
template <auto kKernel, class Argument>
void launchEvenly(const char* name, Chain& chain, dim3 grid, dim3 block, size_t sharedBytes,
                  const Argument& argument, int spare = 0) {
  constexpr int64_t kReserved = 1024;  // by CUDA, for each block
  const int64_t share = ceilDiv(int64_t(grid.x) * grid.y * grid.z, chain.gpu.multiprocessors) + spare;
  const int64_t tooMuch =
      (int64_t(chain.gpu.sharedBytesPerBlock) + kReserved) / (share + 1) - kReserved + 128;
  const bool early = chain.nextIsEarly();
  if (early) sharedBytes = greater(int64_t(sharedBytes), tooMuch);
  launchDependent<kKernel>(name, early, grid, block, sharedBytes, argument);
}

}  // namespace mlp::graph
