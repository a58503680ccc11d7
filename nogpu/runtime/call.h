// What every call of the runtime goes through. A failure is thrown inside, and here becomes an error code, a
// report, or an exception for the caller.
#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "../checks/reports.h"
#include "../checks/timeline.h"
#include "../emulator/reach.h"
#include "api.h"

namespace mlp::emulator {

using namespace emulated;  // its types and codes

constexpr size_t kDeviceBytes = size_t(80) << 30;

struct RuntimeState {
  std::recursive_mutex mutex;             // the runtime serves one call at a time
  cudaError_t fault = cudaSuccess;        // of a kernel; the host learns of it when it next waits
  cudaError_t stickyError = cudaSuccess;  // from then on, every call that needs the device returns it
  std::string faultText;
};

RuntimeState& runtimeState();

// Runs `work` as the call that the program made. One that only asks about the card needs no sound device.
cudaError_t serve(const std::function<void()>& work, bool needsDevice = true,
                  const Caller& caller = Caller::here());
const Caller& currentCaller();

// Fails the call that is being served, unless the condition holds.
void require(bool condition, const char* cause, cudaError_t code = cudaErrorInvalidValue);
void requireDevice(int device);
void requireSoundDevice();

// Gives the caller its answer.
template <class T, class Value>
void answer(T* place, Value value) {
  require(place != nullptr, "its pointer for the result is null");
  *place = T(value);
}

// Puts the call that is being served at the end of a stream.
Operation enqueue(cudaStream_t stream);

// The host waits for that much work, and then sees what it printed and whether it crashed.
void waitFor(const Clock& work);
void waitForDevice();

void tellProfiler(HostCall call, size_t bytes = 0, const void* to = nullptr, const void* from = nullptr);
void freeAllMemory();
Region variableAt(const SymbolArgument& symbol);

// A launcher of the capstone cannot touch device memory, except through the runtime.
struct MemoryOpen {
  MemoryOpen() { allocations().open(true); }
  ~MemoryOpen() { allocations().open(false); }
};

}  // namespace mlp::emulator
