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

// Under nvcc, a using-directive would leave these ambiguous with CUDA's own.
using namespace emulated;  // for what is a macro there
using emulated::cudaDeviceProp, emulated::cudaErrorAssert, emulated::cudaErrorCooperativeLaunchTooLarge,
    emulated::cudaErrorIllegalAddress, emulated::cudaErrorInvalidDevice,
    emulated::cudaErrorInvalidDeviceFunction, emulated::cudaErrorInvalidMemcpyDirection,
    emulated::cudaErrorInvalidPitchValue, emulated::cudaErrorInvalidResourceHandle,
    emulated::cudaErrorInvalidSymbol, emulated::cudaErrorInvalidValue, emulated::cudaErrorMemoryAllocation,
    emulated::cudaErrorUnsupportedLimit, emulated::cudaError_t, emulated::cudaEvent_t, emulated::cudaExtent,
    emulated::cudaFuncCache, emulated::cudaFuncCachePreferNone, emulated::cudaGetErrorName,
    emulated::cudaLimit, emulated::cudaLimitDevRuntimeSyncDepth, emulated::cudaMemLocation,
    emulated::cudaMemLocationTypeDevice, emulated::cudaMemcpy3DParms, emulated::cudaMemcpyDefault,
    emulated::cudaMemcpyDeviceToDevice, emulated::cudaMemcpyDeviceToHost, emulated::cudaMemcpyHostToDevice,
    emulated::cudaMemcpyHostToHost, emulated::cudaMemcpyKind, emulated::cudaPitchedPtr, emulated::cudaPos,
    emulated::cudaStream_t, emulated::cudaSuccess, emulated::CUevent_st, emulated::CUstream_st;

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
