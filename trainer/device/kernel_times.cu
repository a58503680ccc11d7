// The timing of kernel_times.h, by CUDA events.

#include "kernel_times.h"

#include <chrono>
#include <thread>

#include "base/device/device.h"
#include "base/device/launch.h"

namespace mlp {

#ifdef __CUDACC__

// While it lives, an event follows each launch of this thread.
class KernelClock {
 public:
  // The GPU is held back while the host queues its launches. Otherwise this would time the host.
  KernelClock() {
    const auto pause = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
    checkCuda(cudaLaunchHostFunc(gpuStream(), pause, nullptr), "timing kernels");
    mark_("");
    launchContext.afterLaunch = &mark_;
  }
  KernelClock(const KernelClock&) = delete;
  KernelClock& operator=(const KernelClock&) = delete;

  ~KernelClock() {
    launchContext.afterLaunch = nullptr;
    for (const Mark& mark : marks_) cudaEventDestroy(mark.event);
  }

  std::vector<KernelTime> times() const {
    checkCuda(cudaEventSynchronize(marks_.back().event), "timing kernels");
    std::vector<KernelTime> times;
    for (size_t i = 1; i < marks_.size(); ++i) {
      float milliseconds = 0;
      checkCuda(cudaEventElapsedTime(&milliseconds, marks_[i - 1].event, marks_[i].event), "timing kernels");
      times.push_back({marks_[i].kernel, 1e3 * milliseconds});
    }
    return times;
  }

 private:
  struct Mark {
    const char* kernel;
    cudaEvent_t event;
  };

  std::vector<Mark> marks_;
  std::function<void(const char*)> mark_ = [this](const char* kernel) {
    cudaEvent_t event = nullptr;
    checkCuda(cudaEventCreate(&event), "timing kernels");
    marks_.push_back({kernel, event});
    checkCuda(cudaEventRecord(event, gpuStream()), "timing kernels");
  };
};

std::vector<KernelTime> timeKernels(const std::function<void()>& work) {
  const KernelClock clock;
  work();
  return clock.times();
}

#else

std::vector<KernelTime> timeKernels(const std::function<void()>& /*work*/) { return {}; }

#endif

}  // namespace mlp
