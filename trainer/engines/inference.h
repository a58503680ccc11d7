// A trained network's outputs, by the fastest means on the device.
#pragma once

#include <vector>

#include "capabilities.h"
#include "engines.h"

namespace mlp {

// rows x outputs, the same bits on every device. A model trained in float16 runs in float32, from its
// master weights. Float64 runs on the CPU. No row's result depends on any other row.
inline std::vector<double> networkOutputs(DeviceData& data, const Network& network,
                                          const std::vector<double>& weights, Precision precision) {
  Device& device = data.device();
  const bool float64 = precision == Precision::kF64;
  const std::vector<Capability> needs = needsOf(network);
  if (device.isGpu() && !float64 && data.host().rows > 0 && !lackedBy(Variant::kGraph, needs))
    return graphOutputs(data, network, weights, device.gpu());
  if (const auto lacked = lackedBy(Variant::kSimd, needs))
    throw deviceError(format("the simd engine cannot predict with this model: it has no %s", lacked->name));
  return simdOutputs(device.threads(), data.host(), network, weights, float64);
}

}  // namespace mlp
