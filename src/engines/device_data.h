// A dataset on a device. It is uploaded once, when first needed, however many engines use it.
#pragma once

#include <tuple>
#include <variant>

#include "../base/half.h"
#include "../data/dataset.h"
#include "../device/buffer.h"
#include "../ops/loss.h"

#define MLP_DEVICE_CODE "../engines/device_data.cuh"
#include "../device/compile_twice.h"

namespace mlp {

class DeviceData {
 public:
  DeviceData(Device& device, const Dataset& dataset) : device_(device), host_(dataset) {}

  Device& device() const { return device_; }
  const Dataset& host() const { return host_; }

  // Rows are padded with zeros to whole 16-wide tiles.
  int pitch() const { return roundUp(host_.features, 16); }

  // The scaled features. They travel as they are stored, so images cross the bus as bytes.
  template <class T>
  Matrix<const T> features() {
    auto& scaled = std::get<Buffer<T>>(features_);
    if (scaled.size() == 0) {
      scaled = Buffer<T>(device_, size_t(host_.rows) * pitch());
      const Buffer<double> offsets(device_, host_.offsets);
      const Buffer<double> divisors(device_, host_.divisors);
      std::visit(
          [&](const auto& cells) {
            const Buffer stored(device_, cells);
            MLP_ON(device_, scaleCells(stored.matrix(host_.rows, host_.features), offsets.data(),
                                       divisors.data(), scaled.matrix(host_.rows, pitch())));
            device_.synchronize();
          },
          host_.cells);
    }
    return scaled.matrix(host_.rows, pitch());
  }

  template <class T>
  Targets<T> targets() {
    auto& values = std::get<Buffer<T>>(targets_);
    if (labels_.size() == 0) labels_ = Buffer<int>(device_, host_.labels);
    if (values.size() == 0) values = Buffer<T>(device_, converted<T>(host_.targets));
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
