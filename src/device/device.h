// The one seam to the hardware: a GPU, or the CPU with the emulator standing in for one.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

#include "../base/console.h"
#include "../base/isa.h"
#include "../base/threads.h"
#include "emulator/memory.h"
#include "gpu.h"

namespace mlp {

struct DeviceRequest {
  enum Kind : uint8_t { kAuto, kCpu, kGpu };
  Kind kind = kAuto;
  int ordinal = 0;
  int threads = 0;  // 0 for every core that the container allows
};

// What the launches of this CPU thread share, on either side of the seam.
struct LaunchContext {
  ThreadPool* threads = nullptr;  // where emulated blocks run
  int64_t launches = 0;
};
inline thread_local LaunchContext launchContext;

class Device {
 public:
  explicit Device(const DeviceRequest& request = {}) : threads_(request.threads) {
    if (request.kind == DeviceRequest::kCpu) return;
    try {
      gpu_ = openGpu(request.ordinal);
      isGpu_ = true;
    } catch (const Error& error) {
      if (request.kind == DeviceRequest::kGpu)
        throw deviceError(std::string("cannot use a GPU: ") + error.what());
      whyNoGpu_ = error.what();
    }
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

  // On the CPU this is a guess: half of the machine's memory.
  size_t freeBytes() const {
#ifdef __CUDACC__
    if (isGpu_) {
      size_t free = 0;
      size_t total = 0;
      checkCuda(cudaMemGetInfo(&free, &total), "asking for the GPU's free memory");
      return free;
    }
#endif
    return size_t(sysconf(_SC_PHYS_PAGES)) / 2 * size_t(sysconf(_SC_PAGESIZE));
  }

  // Aligned to 256 bytes on both sides. Use a Buffer rather than calling this.
  void* allocate(size_t bytes) const {
#ifdef __CUDACC__
    if (isGpu_) {
      void* memory = nullptr;
      checkCuda(cudaMalloc(&memory, bytes), format("taking %.1f MB on the GPU", bytes / 1e6).c_str());
      return memory;
    }
#endif
    return emulator::allocations().allocate(bytes);
  }

  // Memory of the host's that kernels can write. Use a Readout rather than calling this.
  void* allocateOnHost(size_t bytes) const {
#ifdef __CUDACC__
    if (isGpu_) {
      void* memory = nullptr;
      checkCuda(cudaMallocHost(&memory, bytes), format("pinning %.1f MB for the GPU", bytes / 1e6).c_str());
      return memory;
    }
#endif
    return allocate(bytes);
  }

  void releaseOnHost(void* memory) const {
#ifdef __CUDACC__
    if (isGpu_) return void(cudaFreeHost(memory));
#endif
    release(memory);
  }

  void release(void* memory) const {
#ifdef __CUDACC__
    if (isGpu_) return void(cudaFree(memory));
#endif
    emulator::allocations().release(memory);
  }

  // Copies in either direction, after the work already launched, and waits.
  void copy(void* to, const void* from, size_t bytes) const {
    startCopy(to, from, bytes);
    synchronize();
  }

  // The same without the wait. An ordinary host source may be reused at once: CUDA stages it.
  void startCopy(void* to, const void* from, size_t bytes) const {
    if (bytes == 0) return;
#ifdef __CUDACC__
    if (isGpu_) return checkCuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpuStream()), "copying");
#endif
    std::memcpy(to, from, bytes);
  }

  void fillBytes(void* to, int value, size_t bytes) const {
    if (bytes == 0) return;
#ifdef __CUDACC__
    if (isGpu_) return checkCuda(cudaMemsetAsync(to, value, bytes, gpuStream()), "filling memory");
#endif
    std::memset(to, value, bytes);
  }

  void synchronize() const {
#ifdef __CUDACC__
    if (isGpu_) checkCuda(cudaStreamSynchronize(gpuStream()), "running a kernel");
#endif
  }

  // Points this thread's launches at this device, and says whether it is a GPU.
  bool select() {
    launchContext.threads = &threads_;
    return isGpu_;
  }

 private:
  ThreadPool threads_;
  GpuInfo gpu_;
  bool isGpu_ = false;
  std::string whyNoGpu_;  // if `auto` took the CPU
};

}  // namespace mlp

// Calls the form of a device function that suits the device: see compile_twice.h.
#ifdef __CUDACC__
#define MLP_ON(device, ...) ((device).select() ? ::mlp::gpu::__VA_ARGS__ : ::mlp::emulated::__VA_ARGS__)
#else
#define MLP_ON(device, ...) ((device).select(), ::mlp::emulated::__VA_ARGS__)
#endif
