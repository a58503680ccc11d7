// A Buffer for judging kernels: it has its exact size, starts as NaN, and lies between guard zones.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/device/buffer.h"

namespace mlp::course {

template <class T>
class GuardedBuffer {
 public:
  // It begins `skew` elements past a 256-byte boundary.
  GuardedBuffer(Device& device, size_t count, std::string name = "a buffer", size_t skew = 0)
      : device_(&device),
        count_(count),
        margin_(skew + (device.isGpu() ? kGpuGuardBytes / sizeof(T) : 0)),  // the CPU guards every allocation
        storage_(device, count + 2 * margin_ - skew),
        name_(std::move(name)) {
    if (device.isGpu()) {
      const std::vector<uint32_t> guard(kGpuGuardBytes / 4, kGuardWord);
      device.copy(storage_.data() + skew, guard.data(), kGpuGuardBytes);
      device.copy(data() + count, guard.data(), kGpuGuardBytes);
    } else if (count > 0) {
      device.backend().setName(storage_.data(), name_, skew * sizeof(T));
    }
    storage_.fillBytes(0xff, margin_, count);
  }

  GuardedBuffer(Device& device, const std::vector<T>& values, std::string name = "a buffer")
      : GuardedBuffer(device, values.size(), std::move(name)) {
    write(values);
  }

  T* data() const { return storage_.data() + margin_; }
  size_t size() const { return count_; }
  Matrix<T> matrix(int rows, int cols) const { return {data(), rows, cols}; }

  void write(const std::vector<T>& values) { storage_.write(values, margin_); }
  std::vector<T> read() const { return storage_.read(margin_, count_); }

  // Describes a write into a guard zone; empty if there was none. Waits for the work already launched.
  std::string damage() const {
    static_assert(sizeof(T) % 4 == 0, "the guards are compared a word at a time");
    if (storage_.size() == 0) return "";
    const size_t bytes = device_->isGpu() ? kGpuGuardBytes : device_->backend().guardBytes();
    std::vector<uint32_t> guard(bytes / 4);
    for (const ptrdiff_t start : {ptrdiff_t(count_), -ptrdiff_t(bytes / sizeof(T))}) {
      device_->copy(guard.data(), data() + start, bytes);
      for (size_t word = 0; word < guard.size(); ++word) {
        if (guard[word] == kGuardWord) continue;
        return format("a write out of bounds, to element %td of %s (size %zu)",
                      start + ptrdiff_t(word * 4 / sizeof(T)), name_.c_str(), count_);
      }
    }
    return "";
  }

 private:
  static constexpr size_t kGpuGuardBytes = 128 << 10;

  Device* device_;
  size_t count_;
  size_t margin_;
  Buffer<T> storage_;
  std::string name_;
};

}  // namespace mlp::course
