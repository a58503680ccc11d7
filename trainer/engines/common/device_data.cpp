// Uploads a dataset's stored cells, and scales them on the device.

#include "device_data.h"

#include <variant>

#include "run_work.h"

namespace mlp {

template <class T>
Matrix<const T> DeviceData::features() {
  auto& scaled = std::get<Buffer<T>>(features_);
  if (scaled.size() > 0) return scaled.matrix(host_.rows, pitch());

  scaled = Buffer<T>(device_, size_t(host_.rows) * pitch());
  const Buffer<double> offsets(device_, host_.offsets);
  const Buffer<double> divisors(device_, host_.divisors);
  const auto upload = [&](const auto& cells) {
    using Stored = typename std::decay_t<decltype(cells)>::value_type;
    const Buffer<Stored> stored(device_, cells);
    runOnEntries(device_, "scaleCellsKernel", host_.rows, host_.features,
                 ScaleCells<Stored, T>{stored.matrix(host_.rows, host_.features), offsets.data(),
                                       divisors.data(), scaled.matrix(host_.rows, pitch())});
    device_.synchronize();
  };
  std::visit(upload, host_.cells);
  return scaled.matrix(host_.rows, pitch());
}

template Matrix<const Half> DeviceData::features<Half>();
template Matrix<const float> DeviceData::features<float>();
template Matrix<const double> DeviceData::features<double>();

}  // namespace mlp
