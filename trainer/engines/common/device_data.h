// A dataset on a device. It is uploaded once, when first needed, however many engines use it.
//
// Kernels read dense rows of scaled features. Where one-hot features or sparse rows would make those too
// large to keep, an engine works on a window instead: a DeviceData that holds only the rows of the steps that
// it is about to run.
#pragma once

#include <memory>
#include <tuple>

#include "base/half.h"
#include "../../model/dataset.h"
#include "base/device/buffer.h"
#include "../../ops/loss.h"

namespace mlp {

// Whether rows that are not stored dense are all expanded at once. kAuto does so where a GPU has ample room.
enum class Expansion : uint8_t { kAuto, kWhole, kWindow };

// A copy on a device of some cells on the host.
struct UploadedCells {
  const void* from = nullptr;
  Buffer<char> copy;
};

// It uses the device's threads, and waits for the copy.
UploadedCells uploadCells(Device& device, const void* cells, size_t bytes);

class DeviceData {
 public:
  DeviceData(Device& device, const Dataset& dataset, Expansion expansion = Expansion::kAuto)
      : device_(device), host_(dataset), expansion_(expansion) {}

  Device& device() const { return device_; }
  const Dataset& host() const { return host_; }

  // Keeps cells that were uploaded ahead of time, if they turn out to be the dataset's. Else it frees them.
  void offer(UploadedCells early);

  // Rows are padded with zeros to whole 16-wide tiles.
  int pitch() const { return roundUp(host_.features, 16); }

  // The scaled features. They travel as they are stored, so images cross the bus as bytes, and categories as
  // indices. T is Half, float or double.
  template <class T>
  Matrix<const T> features();

  // T is float or double.
  template <class T>
  Targets<T> targets();

  // These come to the device with the targets. Each is null if the dataset has none.
  template <class T>
  const T* rowWeights() const {
    return std::get<Buffer<T>>(rowWeights_).data();
  }
  template <class T>
  const T* quantiles() const {
    return std::get<Buffer<T>>(quantiles_).data();
  }

  // How many rows a window should hold, at that many bytes a feature; or 0 if none is needed.
  int windowRows(size_t featureBytes) const;

  // A window with room for that many rows. It must not outlive this.
  std::unique_ptr<DeviceData> window(int rows);

  // For a window: its row i becomes the dataset's row order[i], in each type that has been asked for. The
  // addresses stay the same.
  void show(const int* order, int count);

  // For dense rows: the first `count` take these cells in place of their own. Returns their features. It does
  // not wait, so pinned cells must stay as they are until the device has been synchronised.
  Matrix<const float> replaceCells(const void* cells, int count);

  // Where those cells then lie on the device, unscaled.
  const void* replacedCells() const;

 private:
  struct StoredRows;

  int rows() const { return whole_ != nullptr ? windowRows_ : host_.rows; }
  size_t targetsPerRow() const { return host_.targets.empty() ? 0 : host_.targets.size() / host_.rows; }

  template <class T>
  void scale(const StoredRows& stored, const int* order, int count);
  template <class T>
  void gatherTargets(const int* order, int count);

  Device& device_;
  const Dataset& host_;
  Expansion expansion_;
  std::tuple<Buffer<Half>, Buffer<float>, Buffer<double>> features_;
  std::tuple<Buffer<float>, Buffer<double>> targets_, rowWeights_, quantiles_;
  Buffer<int> labels_;
  UploadedCells early_;                 // until the features are made of them
  std::shared_ptr<StoredRows> stored_;  // kept only for windows, and for replaceCells
  DeviceData* whole_ = nullptr;         // that this is a window on
  int windowRows_ = 0;
};

}  // namespace mlp
