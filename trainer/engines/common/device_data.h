// A dataset on a device. It is uploaded once, when first needed, however many engines use it.
#pragma once

#include <tuple>

#include "base/half.h"
#include "../../model/dataset.h"
#include "base/device/buffer.h"
#include "../../ops/loss.h"

namespace mlp {

class DeviceData {
 public:
  DeviceData(Device& device, const Dataset& dataset) : device_(device), host_(dataset) {}

  Device& device() const { return device_; }
  const Dataset& host() const { return host_; }

  // Rows are padded with zeros to whole 16-wide tiles.
  int pitch() const { return roundUp(host_.features, 16); }

  // The scaled features. They travel as they are stored, so images cross the bus as bytes.
  // T is Half, float or double.
  template <class T>
  Matrix<const T> features();

  template <class T>
  Targets<T> targets() {
    auto& values = std::get<Buffer<T>>(targets_);
    if (labels_.size() == 0) labels_ = Buffer<int>(device_, host_.labels);
    if (values.size() == 0)
      values = Buffer<T>(device_, converted<T>(host_.labels.empty() ? host_.targets : host_.classWeights));
    return {labels_.data(), values.data()};
  }

 private:
  Device& device_;
  const Dataset& host_;
  std::tuple<Buffer<Half>, Buffer<float>, Buffer<double>> features_;
  std::tuple<Buffer<float>, Buffer<double>> targets_;
  Buffer<int> labels_;
};

}  // namespace mlp
