// The runtime's streams and events.

#include <algorithm>
#include <cmath>
#include <set>

#include "../emulator/printing.h"
#include "call.h"

namespace emulated {

struct CUstream_st {
  size_t number = 0;  // in the timeline
  unsigned flags = 0;
  int priority = 0;
};

struct CUevent_st {
  unsigned flags = 0;
  bool isRecorded = false;
  emulator::Clock work{};
  double microseconds = NAN;
};

}  // namespace emulated

namespace mlp::emulator {
namespace {

constexpr int kGreatestPriority = -5;

// The streams and events that exist. One that is destroyed keeps its address, so no later one is taken for
// it.
std::set<const void*>& handles() {
  static auto* all = new std::set<const void*>;
  return *all;
}

template <class Handle>
Handle& existing(Handle* handle, const char* kind) {
  if (handles().count(handle) > 0) return *handle;
  throw Failure(format("its %s was never created, or has been destroyed", kind),
                cudaErrorInvalidResourceHandle,
                handle == nullptr ? Failure::kMayBeHandled : Failure::kMistake);
}

const CUstream_st& streamOf(cudaStream_t stream) {
  static const CUstream_st legacy{};
  if (stream == nullptr || stream == cudaStreamLegacy) return legacy;
  if (stream != cudaStreamPerThread) return existing(stream, "stream");
  static thread_local const CUstream_st own{timeline().open(true)};
  return own;
}

const Clock& endOf(cudaStream_t stream) { return timeline().endOf(streamOf(stream).number); }

void createStream(cudaStream_t* stream, unsigned flags, int priority) {
  require(flags <= cudaStreamNonBlocking, "there are no such flags");
  answer(stream, nullptr);
  *stream = new CUstream_st{timeline().open(flags == 0), flags, std::clamp(priority, kGreatestPriority, 0)};
  handles().insert(*stream);
}

void createEvent(cudaEvent_t* event, unsigned flags) {
  require(flags < 2 * cudaEventInterprocess, "there are no such flags");
  answer(event, nullptr);
  handles().insert(*event = new CUevent_st{flags});
}

void recordEvent(cudaEvent_t event, cudaStream_t stream) {
  CUevent_st& known = existing(event, "event");
  known = {known.flags, true, endOf(stream), profiler != nullptr ? profiler->microsecondsSoFar() : NAN};
}

void waitForEvent(cudaEvent_t event) { waitFor(existing(event, "event").work); }

// A callback may wake the host's other threads, so they too count as having waited. They may call CUDA
// meanwhile.
cudaError_t callBack(cudaStream_t stream, const std::function<void()>& callback,
                     const Caller& caller = Caller::here()) {
  const cudaError_t error = serve([&] { timeline().hostWaits(enqueue(stream).clock); }, true, caller);
  if (error == cudaSuccess && runtimeState().fault == cudaSuccess) callback();
  return error;
}

}  // namespace

Operation enqueue(cudaStream_t stream) {
  return timeline().enqueue(streamOf(stream).number, currentCaller());
}

void waitFor(const Clock& work) {
  timeline().hostWaits(work);
  printed().show();
  runtimeState().stickyError = runtimeState().fault;
  requireSoundDevice();
}

void waitForDevice() {
  tellProfiler(HostCall::kWait);
  waitFor(timeline().endOfAll());
}

}  // namespace mlp::emulator

namespace emulated {

using emulator::answer;
using emulator::existing;
using emulator::serve;

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return serve([&] { emulator::createStream(stream, 0, 0); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return serve([&] { emulator::createStream(stream, flags, 0); });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return serve([&] { emulator::createStream(stream, flags, priority); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return serve([&] {
    emulator::timeline().close(existing(stream, "stream").number);
    emulator::handles().erase(stream);
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return serve([&] { answer(flags, emulator::streamOf(stream).flags); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return serve([&] { answer(priority, emulator::streamOf(stream).priority); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return serve([&] {
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = emulator::kGreatestPriority;
  });
}

// The one attribute is a hint to the L2 cache.
cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaLaunchAttributeID /*attribute*/,
                                   const cudaLaunchAttributeValue* /*value*/) {
  return serve([&] { emulator::streamOf(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return serve([&] {
    emulator::tellProfiler(emulator::HostCall::kWait);
    emulator::waitFor(emulator::endOf(stream));
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return serve([&] { emulator::waitFor(emulator::endOf(stream)); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return serve([&] {
    emulator::timeline().streamWaits(emulator::streamOf(stream).number, existing(event, "event").work);
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return emulator::callBack(stream, [&] { function(data); });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned /*flags*/) {
  return emulator::callBack(stream, [&] { callback(stream, cudaSuccess, data); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) {
  return serve([&] { emulator::createEvent(event, flags); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return serve([&] { emulator::createEvent(event, flags); });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return serve([&] {
    existing(event, "event") = {};
    emulator::handles().erase(event);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return serve([&] { emulator::recordEvent(event, stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return serve([&] { emulator::recordEvent(event, stream); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return serve([&] {
    emulator::tellProfiler(emulator::HostCall::kWait);
    emulator::waitForEvent(event);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return serve([&] { emulator::waitForEvent(event); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  return serve([&] {
    for (const CUevent_st* event : {&existing(start, "event"), &existing(stop, "event")}) {
      emulator::require(event->isRecorded && (event->flags & cudaEventDisableTiming) == 0,
                        "an event was never recorded, or has no timing", cudaErrorInvalidResourceHandle);
    }
    answer(milliseconds, (stop->microseconds - start->microseconds) / 1000);
    static bool noted = false;
    if (std::isnan(*milliseconds) && emulator::mode() != emulator::Mode::kThrow &&
        !std::exchange(noted, true))
      emulator::printNote(
          "the time between events is NaN, since a CPU's says nothing of a GPU's; `nogpu analyze` estimates "
          "it");
  });
}

}  // namespace emulated
