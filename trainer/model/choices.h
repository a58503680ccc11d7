// The alternatives that device code switches on.
#pragma once

#include <cstdint>

#include "base/compiler.h"

namespace mlp {

enum class Activation : uint8_t { kRelu, kTanh, kSigmoid, kGelu, kIdentity, kCount };
enum class Loss : uint8_t { kCrossEntropy, kMse, kBrier, kBce, kMae, kHuber, kPoisson, kQuantile, kCount };
enum class Optimizer : uint8_t { kSgd, kAdamW, kLbfgs, kCount };

constexpr double kAdamBeta2 = 0.999;
constexpr double kAdamEpsilon = 1e-8;

// Code that tests for some alternatives and takes the last for granted says static_assert(areAll(...)),
// naming those that it handles. A new alternative then stops the build there, and is never mistaken for the
// last.
template <class Enum, class... Others>
MLP_HOST_DEVICE constexpr bool areAll(Enum first, Others... others) {
  return ((1U << int(first)) | ... | (1U << int(others))) == (1U << int(Enum::kCount)) - 1;
}

}  // namespace mlp
