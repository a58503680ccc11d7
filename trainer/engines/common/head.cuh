// What the persistent kernels' heads (head.h) share on the device.
#pragma once

#include "../../device/ptx/primitives.cuh"
#include "../../ops/team.cuh"
#include "head.h"

namespace mlp {

// Consecutive factors of a sum of products, in registers.
template <int kCount>
struct Terms {
  Quad quads[kCount / 4];

  __device__ __forceinline__ explicit Terms(const float* first) {
    MLP_UNROLL
    for (int i = 0; i < kCount / 4; ++i) quads[i] = loadQuad(first + 4 * i);
  }
};

}  // namespace mlp
