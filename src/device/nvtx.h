// Named ranges for a profiler's timeline. Without the NVTX header they do nothing.
#pragma once

#if defined(__CUDACC__) && __has_include(<nvtx3/nvToolsExt.h>) && !defined(MLP_NO_NVTX)
#include <nvtx3/nvToolsExt.h>
#define MLP_NVTX
#endif

namespace mlp {

#ifdef MLP_NVTX

constexpr bool kHasNvtx = true;

// nsys matches --nvtx-capture against registered strings only, so every name is one.
class RangeName {
 public:
  explicit RangeName(const char* text) {
    event_.version = NVTX_VERSION;
    event_.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    event_.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event_.message.registered = nvtxDomainRegisterStringA(nullptr, text);
  }
  void push() const { nvtxDomainRangePushEx(nullptr, &event_); }
  static void pop() { nvtxDomainRangePop(nullptr); }

 private:
  nvtxEventAttributes_t event_{};
};

#else

constexpr bool kHasNvtx = false;

class RangeName {
 public:
  explicit RangeName(const char* /*text*/) {}
  void push() const {}
  static void pop() {}
};

#endif

class ScopedRange {
 public:
  explicit ScopedRange(const RangeName& name) { name.push(); }
  ScopedRange(const ScopedRange&) = delete;
  ScopedRange& operator=(const ScopedRange&) = delete;
  ~ScopedRange() { RangeName::pop(); }
};

}  // namespace mlp
