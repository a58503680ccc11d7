// Uploads a dataset as it is stored, and expands and scales it on the device.

#include "device_data.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "run_work.h"
#include "step_ops.h"

namespace mlp {

// CUDA copies pageable memory through a pinned buffer on one thread, at a fraction of the bus's speed. For a
// large array, several threads each do that for their own pieces, on their own streams.
UploadedCells uploadCells(Device& device, const void* cells, size_t bytes) {
  constexpr size_t kPiece = 1 << 18;  // pinning a megabyte takes as long as copying 15
  const int team = int(std::min<size_t>(std::min(device.threads().size(), 8), bytes / (64 * kPiece)));
  UploadedCells uploaded{cells, Buffer<char>(device, bytes)};
  char* to = uploaded.copy.data();
  const char* from = static_cast<const char*>(cells);
  if (!device.isGpu() || team < 2) {
    device.copy(to, from, bytes);
    return uploaded;
  }
  const Buffer<char> pinned(device, team * kPiece, Memory::kPinnedHost);
  device.synchronize();  // both ends are being cleared
  device.threads().forEach(team, [&](int member) {
    device.backend().attachThread();
    char* own = pinned.data() + member * kPiece;
    for (size_t at = member * kPiece; at < bytes; at += team * kPiece) {
      const size_t size = std::min(kPiece, bytes - at);
      std::copy_n(from + at, size, own);
      device.copy(to + at, own, size);
    }
  });
  return uploaded;
}

struct DeviceData::StoredRows {
  Buffer<char> cells;
  Buffer<int> categories;
  Buffer<int64_t> rowStarts;
  Buffer<int> entryColumns;
  Buffer<FeatureSource> sources;
  Buffer<double> offsets, divisors;

  StoredRows(Device& device, const Dataset& data, UploadedCells early = {})
      : categories(device, data.categories),
        rowStarts(device, data.sparse.starts),
        entryColumns(device, data.sparse.columns),
        sources(device, sourcesOf(data)),
        offsets(device, data.offsets),
        divisors(device, data.divisors) {
    const auto upload = [&](const auto& stored) {
      cells = early.from != nullptr
                  ? std::move(early.copy)
                  : uploadCells(device, stored.data(), stored.size() * sizeof stored[0]).copy;
    };
    std::visit(upload, data.cells);
  }

  static std::vector<FeatureSource> sourcesOf(const Dataset& data) {
    std::vector<FeatureSource> sources(data.features);
    int column = 0;
    for (const int feature : data.featuresOfCells()) sources[feature] = {column++, -1};
    for (column = 0; column < int(data.oneHots.size()); ++column) {
      const OneHot run = data.oneHots[column];
      for (int category = 0; category < run.count; ++category)
        sources[run.first + category] = {column, category};
    }
    return sources;
  }
};

void DeviceData::offer(UploadedCells early) {
  const auto areOurs = [&](const auto& stored) {
    return early.from == stored.data() && early.copy.size() == stored.size() * sizeof stored[0];
  };
  if (std::visit(areOurs, host_.cells)) early_ = std::move(early);
}

template <class T>
void DeviceData::scale(const StoredRows& stored, const int* order, int count) {
  const auto& scaled = std::get<Buffer<T>>(features_);
  if (scaled.size() == 0) return;
  const auto run = [&](const auto& cells) {
    using Stored = typename std::decay_t<decltype(cells)>::value_type;
    const ScaleCells<Stored, T> work{
        {reinterpret_cast<const Stored*>(stored.cells.data()), host_.rows, host_.cellsPerRow()},
        stored.categories.matrix(host_.rows, int(host_.oneHots.size())),
        host_.sparse.isUsed() ? stored.rowStarts.data() : nullptr,
        stored.entryColumns.data(),
        stored.sources.data(),
        stored.offsets.data(),
        stored.divisors.data(),
        order,
        scaled.matrix(count, pitch())};
    runOnEntries(device_, "scaleCellsKernel", count, host_.features, work);
  };
  std::visit(run, host_.cells);
}

template <class T>
Matrix<const T> DeviceData::features() {
  auto& scaled = std::get<Buffer<T>>(features_);
  if (scaled.size() == 0) {
    scaled = Buffer<T>(device_, size_t(rows()) * pitch());
    if (whole_ == nullptr) {
      const StoredRows stored(device_, host_, std::exchange(early_, {}));
      scale<T>(stored, nullptr, rows());
      device_.synchronize();
    }
  }
  return scaled.matrix(rows(), pitch());
}

template <class T>
Targets<T> DeviceData::targets() {
  auto& values = std::get<Buffer<T>>(targets_);
  const bool labelled = !host_.labels.empty(), isWindow = whole_ != nullptr;
  if (labelled && labels_.size() == 0)
    labels_ = isWindow ? Buffer<int>(device_, rows()) : Buffer<int>(device_, host_.labels);
  if (values.size() == 0) {
    values = isWindow && !labelled
                 ? Buffer<T>(device_, rows() * targetsPerRow())
                 : Buffer<T>(device_, converted<T>(labelled ? host_.classWeights : host_.targets));
  }
  if (auto& weights = std::get<Buffer<T>>(rowWeights_); weights.size() == 0 && !host_.rowWeights.empty())
    weights = isWindow ? Buffer<T>(device_, rows()) : Buffer<T>(device_, converted<T>(host_.rowWeights));
  if (auto& levels = std::get<Buffer<T>>(quantiles_); levels.size() < host_.quantiles.size())
    levels = Buffer<T>(device_, converted<T>(host_.quantiles));
  return {labels_.data(), values.data()};
}

int DeviceData::windowRows(size_t featureBytes) const {
  if (host_.isDense() || expansion_ == Expansion::kWhole) return 0;
  const size_t rowBytes = pitch() * featureBytes;
  if (!device_.isGpu()) return int(ceilDiv(size_t(16) << 20, rowBytes));
  const size_t free = device_.freeBytes();
  const size_t held = featureBytes == sizeof(double) ? std::get<Buffer<double>>(features_).size()
                                                     : std::get<Buffer<float>>(features_).size();
  if (expansion_ == Expansion::kAuto && (held > 0 || host_.rows * rowBytes <= free / 4)) return 0;
  return int(ceilDiv(std::clamp<size_t>(free / 8, 1, size_t(256) << 20), rowBytes));
}

std::unique_ptr<DeviceData> DeviceData::window(int rows) {
  if (!stored_) stored_ = std::make_shared<StoredRows>(device_, host_);
  auto part = std::make_unique<DeviceData>(device_, host_);
  part->whole_ = this;
  part->windowRows_ = rows;
  return part;
}

template <class T>
void DeviceData::gatherTargets(const int* order, int count) {
  const Targets<T> all = whole_->targets<T>();
  const int width = int(targetsPerRow());
  StepOps<T>::gatherRows(device_, {all.values, host_.rows, width}, all.labels, order,
                         std::get<Buffer<T>>(targets_).matrix(count, width), labels_.data());
  if (host_.rowWeights.empty()) return;
  StepOps<T>::gatherRows(device_, {whole_->rowWeights<T>(), host_.rows, 1}, nullptr, order,
                         std::get<Buffer<T>>(rowWeights_).matrix(count, 1), nullptr);
}

void DeviceData::show(const int* order, int count) {
  scale<Half>(*whole_->stored_, order, count);
  scale<float>(*whole_->stored_, order, count);
  scale<double>(*whole_->stored_, order, count);
  if (std::get<Buffer<double>>(targets_).size() + std::get<Buffer<double>>(rowWeights_).size() > 0) {
    gatherTargets<double>(order, count);
  } else if (std::get<Buffer<float>>(targets_).size() + labels_.size() > 0) {
    gatherTargets<float>(order, count);
  }
}

Matrix<const float> DeviceData::replaceCells(const void* cells, int count) {
  auto& scaled = std::get<Buffer<float>>(features_);
  if (!stored_) stored_ = std::make_shared<StoredRows>(device_, host_);
  if (scaled.size() == 0) scaled = Buffer<float>(device_, size_t(rows()) * pitch());
  device_.backend().startCopy(stored_->cells.data(), cells, stored_->cells.size() / host_.rows * count);
  scale<float>(*stored_, nullptr, count);
  return scaled.matrix(count, pitch());
}

const void* DeviceData::replacedCells() const { return stored_->cells.data(); }

template Matrix<const Half> DeviceData::features<Half>();
template Matrix<const float> DeviceData::features<float>();
template Matrix<const double> DeviceData::features<double>();
template Targets<float> DeviceData::targets<float>();
template Targets<double> DeviceData::targets<double>();

}  // namespace mlp
