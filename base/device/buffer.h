// An array in a device's memory that frees itself.
#pragma once

#include <memory>
#include <vector>

#include "../matrix.h"
#include "device.h"

namespace mlp {

template <class T>
class Buffer {
 public:
  Buffer() = default;

  // Starts as zeros.
  Buffer(Device& device, size_t count, Memory where = Memory::kDevice)
      : memory_(count > 0 ? static_cast<T*>(device.backend().allocate(count * sizeof(T), where)) : nullptr,
                Release{&device, where}),
        count_(count) {
    clear();
  }

  Buffer(Device& device, const std::vector<T>& values) : Buffer(device, values.size()) { write(values); }

  T* data() const { return memory_.get(); }
  size_t size() const { return count_; }
  Matrix<T> matrix(int rows, int cols, size_t first = 0) const { return {data() + first, rows, cols}; }

  void clear() { fillBytes(0, 0, count_); }

  void fillBytes(int value, size_t first, size_t count) {
    if (count > 0) device().backend().fillBytes(data() + first, value, count * sizeof(T));
  }

  void write(const std::vector<T>& values, size_t first = 0) {
    if (!values.empty())
      device().backend().startCopy(data() + first, values.data(), values.size() * sizeof(T));
  }

  // Waits for the work already launched.
  std::vector<T> read(size_t first, size_t count) const {
    if (memory_.get_deleter().where == Memory::kPinnedHost) {
      device().synchronize();
      return {data() + first, data() + first + count};
    }
    std::vector<T> values(count);
    if (count > 0) device().copy(values.data(), data() + first, count * sizeof(T));
    return values;
  }

  std::vector<T> read() const { return read(0, count_); }

 private:
  struct Release {
    Device* device;
    Memory where;
    void operator()(T* memory) const { device->backend().release(memory, where); }
  };

  Device& device() const { return *memory_.get_deleter().device; }

  std::unique_ptr<T, Release> memory_;
  size_t count_ = 0;
};

// The same numbers as another type.
template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  return std::vector<To>(values.begin(), values.end());
}

}  // namespace mlp
