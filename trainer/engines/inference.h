// A trained network's outputs, by the fastest means on the device.
#pragma once

#include <utility>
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

// The same for one piece of dense rows after another, in memory that is taken once. On a GPU the cells are
// pinned, and each host thread has a CUDA stream of its own. So with a thread for each of several of these,
// the copies of some pieces overlap the kernels of others.
class InferenceStream {
 public:
  // `form` has the size, the type of cell and the scaling of the largest piece. The weights must outlast the
  // calls.
  InferenceStream(Device& device, Dataset form, const Network& network, const std::vector<double>& weights,
                  Precision precision)
      : piece_(std::move(form)),
        data_(device, piece_),
        network_(network),
        weights_(weights),
        precision_(precision) {
    if (!predictsOnGpu(device, network, precision)) return;
    const size_t bytes = std::visit([](const auto& all) { return all.size() * sizeof all[0]; }, piece_.cells);
    pinnedCells_ = Buffer<char>(device, bytes, Memory::kPinnedHost);
    staging_ =
        Buffer<float>(device, size_t(piece_.rows) * roundUp(network.outputs(), 4), Memory::kPinnedHost);
    forward_ = makeGraphForward(device, network, weights, piece_.rows, device.gpu());
    device.synchronize();  // the pinned memory is being cleared
  }

  // Where the next piece goes, row-major.
  void* cells() {
    return forward_ ? pinnedCells_.data()
                    : std::visit([](auto& all) -> void* { return all.writable().data(); }, piece_.cells);
  }

  std::vector<double> outputs(int rows) {
    if (!forward_) {
      piece_.rows = rows;
      return networkOutputs(data_, network_, weights_, precision_);
    }
    std::vector<double> found(size_t(rows) * network_.outputs());
    forward_(data_.replaceCells(pinnedCells_.data(), rows), staging_.data(), found.data());
    return found;
  }

 private:
  Dataset piece_;
  DeviceData data_;
  const Network& network_;
  const std::vector<double>& weights_;
  Precision precision_;
  Buffer<char> pinnedCells_;
  Buffer<float> staging_;
  GraphForward forward_;  // empty on the CPU
};

}  // namespace mlp
