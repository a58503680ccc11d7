// The one seam to the hardware: a GPU, or the CPU with the emulator standing in for one.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "../error.h"
#include "../isa.h"
#include "../threads.h"
#include "backend.h"

namespace mlp {

struct DeviceRequest {
  enum Kind : uint8_t { kAuto, kCpu, kGpu };
  Kind kind = kAuto;
  int ordinal = 0;
  int threads = 0;          // 0 for every core that the container allows
  const char* whyCpu = "";  // if `auto` has been settled as kCpu
};

// What the launches of this CPU thread share, on either side of the seam.
struct LaunchContext {
  ThreadPool* threads = nullptr;  // where emulated blocks run
  int64_t launches = 0;
  int64_t scratchBuffers = 0;  // that launchers have taken with cudaMalloc, and not freed
  const std::function<void(const char* kernel)>* afterLaunch = nullptr;  // for timing each kernel
};
inline thread_local LaunchContext launchContext;

// Whether this process has paid for opening a GPU, which later Devices then need not.
inline std::atomic<bool> gpuWasOpened{false};

class Device {
 public:
  explicit Device(const DeviceRequest& request = {}) : threads_(request.threads), whyNoGpu_(request.whyCpu) {
    try {
      if (request.kind != DeviceRequest::kCpu) backend_ = openGpu(request.ordinal, gpu_);
    } catch (const Error& error) {
      if (request.kind == DeviceRequest::kGpu)
        throw deviceError(std::string("cannot use a GPU: ") + error.what());
      whyNoGpu_ = error.what();
      gpu_ = {};
    }
    isGpu_ = backend_ != nullptr;
    if (isGpu_) gpuWasOpened = true;
    if (!isGpu_) backend_ = openEmulator();
  }

  bool isGpu() const { return isGpu_; }
  const GpuInfo& gpu() const { return gpu_; }
  ThreadPool& threads() { return threads_; }

  std::string name() const { return isGpu_ ? gpu_.name : "CPU"; }

  std::string description() const {
    if (isGpu_) {
      return format("GPU: %s (compute capability %d.%d), %d SMs", gpu_.name.c_str(), gpu_.capability / 10,
                    gpu_.capability % 10, gpu_.multiprocessors);
    }
    return format("CPU: %d thread%s, %s", threads_.size(), threads_.size() == 1 ? "" : "s",
                  isaName(bestIsa())) +
           (whyNoGpu_.empty() ? "" : " (using the CPU because " + whyNoGpu_ + ")");
  }

  const Backend& backend() const { return *backend_; }
  size_t freeBytes() const { return backend_->freeBytes(); }
  void synchronize() const { backend_->synchronize(); }

  // Copies in either direction, after the work already launched, and waits.
  void copy(void* to, const void* from, size_t bytes) const {
    if (bytes > 0) backend_->startCopy(to, from, bytes);
    synchronize();
  }

  // Points this thread's launches at this device, and says whether it is a GPU.
  bool select() {
    launchContext.threads = &threads_;
    return isGpu_;
  }

 private:
  ThreadPool threads_;
  std::unique_ptr<Backend> backend_;
  GpuInfo gpu_;
  bool isGpu_ = false;
  std::string whyNoGpu_;  // if `auto` took the CPU
};

}  // namespace mlp
