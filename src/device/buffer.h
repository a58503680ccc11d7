// An array in a device's memory that frees itself.
#pragma once

#include <memory>
#include <vector>

#include "../base/matrix.h"
#include "device.h"

namespace mlp {

template <class T>
class Buffer {
 public:
  Buffer() = default;

  // Starts as zeros.
  Buffer(Device& device, size_t count)
      : memory_(count > 0 ? static_cast<T*>(device.allocate(count * sizeof(T))) : nullptr, Release{&device}),
        count_(count) {
    clear();
  }

  Buffer(Device& device, const std::vector<T>& values) : Buffer(device, values.size()) { write(values); }

  T* data() const { return memory_.get(); }
  size_t size() const { return count_; }
  Matrix<T> matrix(int rows, int cols, size_t first = 0) const { return {data() + first, rows, cols}; }

  void clear() {
    if (count_ > 0) device().fillBytes(data(), 0, count_ * sizeof(T));
  }

  void write(const std::vector<T>& values, size_t first = 0) {
    if (!values.empty()) device().startCopy(data() + first, values.data(), values.size() * sizeof(T));
  }

  // Waits for the work already launched.
  std::vector<T> read(size_t first, size_t count) const {
    std::vector<T> values(count);
    if (count > 0) device().copy(values.data(), data() + first, count * sizeof(T));
    return values;
  }

  std::vector<T> read() const { return read(0, count_); }

 private:
  struct Release {
    Device* device;
    void operator()(T* memory) const { device->release(memory); }
  };

  Device& device() const { return *memory_.get_deleter().device; }

  std::unique_ptr<T, Release> memory_;
  size_t count_ = 0;
};

// A few results that kernels write straight to the host, which spares a short call the wait for a copy.
template <class T>
class Readout {
 public:
  Readout(Device& device, size_t count)
      : memory_(static_cast<T*>(device.allocateOnHost(count * sizeof(T))), Release{&device}), count_(count) {}

  size_t size() const { return count_; }
  Matrix<T> matrix(int rows, int cols) const { return {memory_.get(), rows, cols}; }

  // Waits for the work already launched.
  std::vector<T> read(size_t count) const {
    memory_.get_deleter().device->synchronize();
    return {memory_.get(), memory_.get() + count};
  }

 private:
  struct Release {
    Device* device;
    void operator()(T* memory) const { device->releaseOnHost(memory); }
  };

  std::unique_ptr<T, Release> memory_;
  size_t count_;
};

// The same numbers as another type.
template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  return std::vector<To>(values.begin(), values.end());
}

}  // namespace mlp
