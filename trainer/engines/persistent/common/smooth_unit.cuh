// A hidden unit whose activation is not ReLU.
#pragma once

#include "../../../device/kernel_code.h"
#include "../../../ops/activation.h"

namespace mlp::persistent {

// It is called, not inlined: a persistent kernel's step must fit the instruction cache.
__device__ __attribute__((noinline)) inline Activated<float> smoothUnit(Activation activation, float z) {
  return activateWithSlope(activation, z);
}

}  // namespace mlp::persistent
