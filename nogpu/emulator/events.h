// What a kernel does, told as it happens to whoever listens: the search for races, or `make analyze`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "calls.h"

namespace mlp::emulator {

enum class Event : uint8_t {
  kRead,
  kWrite,
  kAtomicAdd,  // of floats
  kAtomic,     // any other
  kCopyStart,  // an asynchronous copy's two ends, at the place that it writes
  kCopyEnd,
  // The rest have no address.
  kFence,
  kBarrier,
  kWarpCall,
  kTensorProduct,
  kUnrolled,  // a loop begins, of which `bytes` turns are laid out at once
  kBranch,    // a run of straight code begins
};

struct Signal {
  Scope scope = Scope::kDevice;
  bool overwrites = false;  // an atomic that makes no use of the old value
};

class Listener {
 public:
  // Called by a kernel's thread, just before the event. `code` is where in the program that is.
  virtual void hear(Event event, const void* address, size_t bytes, const void* code) = 0;

  // The same for an access by which threads may signal each other: an atomic, or a volatile load or store.
  // A fence comes here too.
  virtual void hearSignal(Event event, const void* address, size_t bytes, const void* code,
                          Signal /*signal*/) {
    hear(event, address, bytes, code);
  }

  virtual void turnBegins() {}  // under Block::advanceInOrder

  // Threads that have met go on.
  virtual void barrierOpens() {}
  virtual void gridBarrierOpens() {}
  virtual void lanesHaveMet(int /*warp*/, uint32_t /*lanes*/) {}
  virtual ~Listener() = default;
};

inline thread_local Listener* listener = nullptr;
inline thread_local bool insideAtomic = false;
inline bool accessesAreReported = false;  // whether the kernels were compiled to call hooks.cpp

// The host's own accesses matter only near memory that CUDA knows. This has a flag for each 64 KB of
// addresses, and whoever sets one has set `hostListener`.
constexpr int kHostZoneBits = 16;
inline bool hostZones[1 << 22];
inline void (*hostListener)(Event event, const void* address, size_t bytes, const void* code,
                            bool isVolatile) = nullptr;

MLP_INLINE void tellHostListener(Event event, const void* address, size_t bytes, const void* code,
                                 bool isVolatile = false) {
  if (hostZones[(uintptr_t(address) >> kHostZoneBits) % sizeof hostZones] && !insideKernel())
    hostListener(event, address, bytes, code, isVolatile);
}

// For a load or a store, by a kernel or by the host.
#define MLP_REPORT_ACCESS(event, address, bytes)                                          \
  (::mlp::emulator::listener != nullptr                                                   \
       ? MLP_REPORT(event, address, bytes)                                                \
       : ::mlp::emulator::tellHostListener(::mlp::emulator::Event::event, address, bytes, \
                                           __builtin_return_address(0)))

// For a function that a kernel calls.
#define MLP_REPORT(event, address, bytes)                                               \
  (__builtin_expect(::mlp::emulator::listener == nullptr, 1)                            \
       ? void()                                                                         \
       : ::mlp::emulator::listener->hear(::mlp::emulator::Event::event, address, bytes, \
                                         __builtin_return_address(0)))

enum class HostCall : uint8_t { kAllocate, kFree, kFill, kCopyOnDevice, kCopyToDevice, kCopyToHost, kWait };

// Takes over a program's launches, and is told what else their launchers do.
class Profiler {
 public:
  virtual void run(const Launch& launch, const Argument* arguments, size_t count) = 0;
  // `to` and `from` are the device memory that a fill or a copy writes and reads, or null.
  virtual void note(HostCall call, size_t bytes, const void* to, const void* from) = 0;
  // The estimated time of all the device's work so far: what an event records under `analyze`.
  virtual double microsecondsSoFar() const = 0;
  virtual ~Profiler() = default;
};

inline Profiler* profiler = nullptr;

}  // namespace mlp::emulator
