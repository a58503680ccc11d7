// The runtime's errors, and what it says of the device.

#include <cstdlib>
#include <cstring>
#include <optional>

#include "../checks/host_watch.h"
#include "../emulator/printing.h"
#include "call.h"

namespace mlp::emulator {
namespace {

thread_local cudaError_t lastError = cudaSuccess;
thread_local const Caller* callBeingServed = nullptr;

// The last failure of this thread's calls.
struct Explained {
  cudaError_t code = cudaSuccess;
  Caller caller;
  std::string cause;
};
Explained& lastFailure() {
  static thread_local auto* failure = new Explained;
  return *failure;
}

// How many calls have returned a kernel's fault, less those whose result the program dropped.
int looksAtFault = 0;

unsigned deviceFlags = cudaDeviceMapHost;
cudaFuncCache cachePreference = cudaFuncCachePreferNone;
size_t limits[] = {1024, 8650752, 8 << 20, 0, 2048, 64, 0};  // in the order of cudaLimit

void atExit() {
  if (mode() == Mode::kCheck && !unseenFailure().empty()) exitWithMistake(unseenFailure());
  if (mode() == Mode::kCheck && !runtimeState().faultText.empty() && looksAtFault <= 0)
    exitWithMistake(runtimeState().faultText + ", and the program never looks at that");
  if (printed().isWaiting())
    printNote(
        "warning: what a kernel printed is lost, as on a GPU; call cudaDeviceSynchronize() before the end");
}

cudaError_t failCall(const Failure& failure, const Caller& caller) {
  const auto explain = [&] { return caller.text() + ": " + failure.what(); };
  if (mode() == Mode::kThrow)
    throw Error(Fault::kFailed, caller.kernel != nullptr ? failure.what() : explain());
  if (mode() == Mode::kCheck) {
    if (failure.kind == Failure::kMistake) exitWithMistake(explain());
    lastFailure() = {failure.code, caller, failure.what()};
  }
  looksAtFault += int(failure.code == runtimeState().stickyError);
  return lastError = failure.code;
}

cudaError_t lookAt(cudaError_t error) {
  const std::lock_guard<std::recursive_mutex> lock(runtimeState().mutex);
  if (error == cudaSuccess) return error;
  unseenFailure().clear();
  looksAtFault += int(error == runtimeState().stickyError);
  return error;
}

void hearHost(Event event, const void* address, size_t bytes, const void* code, bool isVolatile) {
  const std::lock_guard<std::recursive_mutex> lock(runtimeState().mutex);
  try {
    hostWatch().hear(event, static_cast<const char*>(address), bytes, code, isVolatile);
  } catch (const Failure& mistake) {
    exitWithMistake(mistake.what());
  }
}

void requireLimit(cudaLimit limit) {
  require(size_t(limit) < std::size(limits) && limit != cudaLimitDevRuntimeSyncDepth,
          "there is no such limit", cudaErrorUnsupportedLimit);
}

}  // namespace

RuntimeState& runtimeState() {
  static RuntimeState* const state = (std::atexit(atExit), hostListener = hearHost, new RuntimeState);
  return *state;
}

cudaError_t serve(const std::function<void()>& work, bool needsDevice, const Caller& caller) {
  const std::lock_guard<std::recursive_mutex> lock(runtimeState().mutex);
  callBeingServed = &caller;
  try {
    if (needsDevice) requireSoundDevice();
    work();
    return cudaSuccess;
  } catch (const Failure& failure) {
    return failCall(failure, caller);
  } catch (const Error& error) {
    if (mode() == Mode::kThrow) throw;
    exitWithMistake(caller.text() + ": " + error.what());
  }
}

const Caller& currentCaller() { return *callBeingServed; }

void ignore(cudaError_t result) {
  if (result == cudaSuccess || mode() != Mode::kCheck || result != lastFailure().code) return;
  const std::lock_guard<std::recursive_mutex> lock(runtimeState().mutex);
  looksAtFault -= int(result == runtimeState().stickyError);
  if (result == runtimeState().stickyError || !unseenFailure().empty()) return;
  unseenFailure() =
      format("%s fails with %s, and the program never looks at that: %s", lastFailure().caller.text().c_str(),
             cudaGetErrorName(result), lastFailure().cause.c_str());
}

void require(bool condition, const char* cause, cudaError_t code) {
  if (!condition) throw Failure(cause, code, Failure::kMayBeHandled);
}

void requireDevice(int device) { require(device == 0, "there is only device 0", cudaErrorInvalidDevice); }

void requireSoundDevice() {
  const RuntimeState& state = runtimeState();
  if (state.stickyError != cudaSuccess)
    throw Failure(state.faultText, state.stickyError, Failure::kMayBeHandled);
}

void tellProfiler(HostCall call, size_t bytes, const void* to, const void* from) {
  if (profiler != nullptr) profiler->note(call, bytes, to, from);
}

static cudaDeviceProp emulatedCard() {
  cudaDeviceProp card{};
  std::snprintf(card.name, sizeof card.name, "NVIDIA H100 (emulated)");
  card.totalGlobalMem = kDeviceBytes;
#define MLP_FILL(name, number, field, value) card.field = value;
  MLP_DEVICE_ATTRIBUTES(MLP_FILL)
#undef MLP_FILL
  return card;
}

cudaError_t describeDevice(cudaDeviceProp* card, int device) {
  const auto work = [&] {
    requireDevice(device);
    answer(card, emulatedCard());
  };
  return serve(work, false, Caller::here("cudaGetDeviceProperties"));
}

}  // namespace mlp::emulator

namespace emulated {

using emulator::answer;
using emulator::require;
using emulator::requireDevice;
using emulator::serve;

cudaError_t cudaGetLastError() { return emulator::lookAt(std::exchange(emulator::lastError, cudaSuccess)); }
cudaError_t cudaPeekAtLastError() { return emulator::lookAt(emulator::lastError); }

const char* cudaGetErrorName(cudaError_t error) {
#define MLP_NAME(name, number, words) \
  if (error == name) return #name;
  MLP_CUDA_ERRORS(MLP_NAME)
#undef MLP_NAME
  return "unrecognized error code";
}

const char* cudaGetErrorString(cudaError_t error) {
#define MLP_WORDS(name, number, words) \
  if (error == name) return words;
  MLP_CUDA_ERRORS(MLP_WORDS)
#undef MLP_WORDS
  return cudaGetErrorName(error);
}

cudaError_t cudaGetDeviceCount(int* count) {
  return serve([&] { answer(count, 1); }, false);
}
cudaError_t cudaGetDevice(int* device) {
  return serve([&] { answer(device, 0); }, false);
}
cudaError_t cudaSetDevice(int device) {
  return serve([&] { requireDevice(device); }, false);
}
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* /*wanted*/) { return cudaGetDevice(device); }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
cudaError_t cudaRuntimeGetVersion(int* version) {
  return serve([&] { answer(version, 13000); }, false);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const auto work = [&] {
    requireDevice(device);
    static const cudaDeviceProp card = emulator::emulatedCard();
#define MLP_READ(name, number, field, unused) \
  if (attribute == number) return answer(value, card.field);
    MLP_DEVICE_ATTRIBUTES(MLP_READ)
#undef MLP_READ
    require(false, "there is no such attribute");
  };
  return serve(work, false);
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return serve([&] {
    require(flags < 256, "there are no such flags");
    emulator::deviceFlags = flags | cudaDeviceMapHost;
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return serve([&] { answer(flags, emulator::deviceFlags); });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return serve([&] {
    emulator::requireLimit(limit);
    require(limit != cudaLimitStackSize || value <= 512 << 10, "a thread has at most 512 KB of stack");
    emulator::limits[limit] = value;
    emulator::heapLimit = emulator::limits[cudaLimitMallocHeapSize];
  });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return serve([&] {
    emulator::requireLimit(limit);
    answer(value, emulator::limits[limit]);
  });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return serve([&] { emulator::cachePreference = preference; });
}
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* preference) {
  return serve([&] { answer(preference, emulator::cachePreference); });
}

// Since Maxwell a bank has four bytes, whatever is asked.
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig /*banks*/) {
  return serve([] {});
}
cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) {
  return serve([&] { answer(banks, cudaSharedMemBankSizeFourByte); });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return serve([&] {
    requireDevice(device | peer);
    answer(can, 0);
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
  return serve([&] {
    requireDevice(peer);
    require(false, "a device is not its own peer", cudaErrorPeerAccessUnsupported);
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return serve([&] {
    requireDevice(peer);
    require(false, "a device is not its own peer", cudaErrorPeerAccessNotEnabled);
  });
}

cudaError_t cudaDeviceSynchronize() { return serve(emulator::waitForDevice); }

// After a kernel's fault, not even this gives the process a device again.
cudaError_t cudaDeviceReset() {
  const auto work = [] {
    emulator::RuntimeState& state = emulator::runtimeState();
    emulator::printed().show();
    if (state.fault != cudaSuccess) {
      state.fault = state.stickyError = cudaErrorDevicesUnavailable;
      return;
    }
    emulator::waitForDevice();
    if (emulator::mode() != emulator::Mode::kThrow) emulator::freeAllMemory();
  };
  return serve(work, false);
}

}  // namespace emulated
