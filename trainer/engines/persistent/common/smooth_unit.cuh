// A hidden unit whose activation is not ReLU.
#pragma once

#include "../../../device/kernel_code.h"
#include "../../../ops/activation.h"

namespace mlp::persistent {

struct SmoothUnit {
  float value;
  float slope;  // the activation's derivative
};

// It is called, not inlined: a persistent kernel's step must fit the instruction cache.
__device__ __attribute__((noinline)) inline SmoothUnit smoothUnit(Activation activation, float z) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu));
  if (activation == Activation::kGelu)
    return {activate(Activation::kGelu, z), activateBackward(Activation::kGelu, z, 1.0F)};
  const float value = activation == Activation::kTanh ? hyperbolicTangent(z) : sigmoid(z);
  return {value, slopeFromValue(activation, value)};
}

}  // namespace mlp::persistent
