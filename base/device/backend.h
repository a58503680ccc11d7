// Where a Device's memory and launches go: to the CUDA runtime (gpu.cu), or to the emulator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace mlp {

// Kernels can write pinned host memory, which spares a few results the wait for a copy.
enum class Memory : uint8_t { kDevice, kPinnedHost };

// What a guard zone around a buffer holds. As a float it is a signalling NaN, so even `x += 0` changes it.
constexpr uint32_t kGuardWord = 0xffa5a5a5;

class Backend {
 public:
  virtual ~Backend() = default;

  virtual size_t freeBytes() const = 0;
  virtual void* allocate(size_t bytes, Memory where) const = 0;  // aligned to 256 bytes
  virtual void release(void* memory, Memory where) const = 0;

  // These two follow the work already launched, and do not wait. A host source may be reused at once.
  virtual void startCopy(void* to, const void* from, size_t bytes) const = 0;
  virtual void fillBytes(void* to, int value, size_t bytes) const = 0;
  virtual void synchronize() const = 0;

  // Lets the calling thread use the device, which another thread may have opened.
  virtual void attachThread() const {}

  // Only the emulator guards each allocation, and names it in messages.
  virtual size_t guardBytes() const { return 0; }
  virtual void setName(void* /*memory*/, const std::string& /*name*/, size_t /*bytesSkipped*/) const {}

  // Calls a learner's host function, and waits for what it launches.
  virtual void runLauncher(const std::function<void()>& launcher) const = 0;
};

struct GpuInfo {
  std::string name;
  int capability = 0;      // 90 for compute capability 9.0
  int codeCapability = 0;  // what the code that runs on it was compiled for; may be lower
  int multiprocessors = 0;
  size_t sharedBytesPerBlock = 0;  // the most that a kernel may ask for
  bool cooperative = false;
  // How many run at once, with a whole multiprocessor for each block. Zero unless the code is for sm_90a.
  int clustersOf8 = 0, clustersOf16 = 0;
};

int gpuCount();

// Makes a GPU current and describes it, or throws the reason why this build cannot use it.
std::unique_ptr<Backend> openGpu(int ordinal, GpuInfo& gpu);

void countClusters(GpuInfo& gpu);
std::unique_ptr<Backend> openEmulator();

}  // namespace mlp
