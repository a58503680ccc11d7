// A trained network's outputs, by the fastest means on the device.
#pragma once

#include <vector>

#include "capabilities.h"
#include "engines.h"

namespace mlp {

// A model trained in float16 runs in float32, from its master weights. Float64 runs on the CPU.
inline bool predictsOnGpu(const Device& device, const Network& network, Precision precision) {
  const std::vector<Capability> needs = needsOf(network);
  if (device.isGpu() && precision != Precision::kF64 && !lackedBy(Variant::kGraph, needs)) return true;
  if (const auto lacked = lackedBy(Variant::kSimd, needs))
    throw deviceError(format("the simd engine cannot predict with this model: it has no %s", lacked->name));
  return false;
}

// rows x outputs, the same bits on every device. No row's result depends on any other row.
inline std::vector<double> networkOutputs(DeviceData& data, const Network& network,
                                          const std::vector<double>& weights, Precision precision) {
  Device& device = data.device();
  if (predictsOnGpu(device, network, precision) && data.host().rows > 0)
    return graphOutputs(data, network, weights, device.gpu());
  return simdOutputs(device.threads(), data.host(), network, weights, precision == Precision::kF64);
}

}  // namespace mlp
