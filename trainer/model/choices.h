// The alternatives that device code switches on.
#pragma once

#include <cstdint>

namespace mlp {

enum class Activation : uint8_t { kRelu, kTanh, kSigmoid, kGelu };
enum class Loss : uint8_t { kCrossEntropy, kMse, kBrier, kBce };
enum class Optimizer : uint8_t { kSgd, kAdamW };

}  // namespace mlp
