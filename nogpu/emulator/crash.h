// Turns a crash inside a kernel into an error that names the thread, and a launcher's touch of device memory
// into one that names the element. Any other crash goes on as it would.
#pragma once

#include <csetjmp>
#include <csignal>
#include <functional>

#include "allocations.h"
#include "block.h"

namespace mlp::emulator {

inline struct sigaction earlierActions[NSIG];

// Where runOnHost goes on after its launcher has touched device memory.
inline thread_local sigjmp_buf* afterHostAccess = nullptr;
inline thread_local const void* hostAccess = nullptr;

inline std::string describeFault(const void* address) {
  std::vector<Region> near;
  if (const std::optional<Region> region = allocations().around(address)) {
    if (region->freedBy != nullptr) return region->describe(address) + ", which has been freed";
    near.push_back(*region);
  }
  return describeStray(near, address);
}

// A kernel holds no lock, so this may do what a signal handler usually must not.
inline void onCrash(int signal, siginfo_t* crash, void* /*registers*/) {
  if (runningBlock == nullptr) {
    if (afterHostAccess != nullptr && crash->si_code > 0 && allocations().around(crash->si_addr)) {
      hostAccess = crash->si_addr;
      siglongjmp(*afterHostAccess, 1);
    }
    sigaction(signal, &earlierActions[signal], nullptr);
    if (crash->si_code <= 0) raise(signal);  // it was sent; a fault comes again by itself
    return;
  }
  runningBlock->failIfDoomed();
  if (signal == SIGFPE) runningBlock->fail("crashed: it divides an integer by zero");
  if (signal == SIGILL || signal == SIGTRAP) {
    runningBlock->fail("crashed: it traps, or uses a null pointer", emulated::cudaErrorLaunchFailure,
                       Failure::kMayBeHandled);
  }
#ifdef SI_KERNEL
  if (crash->si_code == SI_KERNEL) {
    runningBlock->fail("crashed: it uses a misaligned vector or a wild pointer, or overruns a local array",
                       emulated::cudaErrorIllegalAddress);
  }
#endif
  runningBlock->fail("crashed: it reads or writes out of bounds: " + describeFault(crash->si_addr),
                     emulated::cudaErrorIllegalAddress);
}

inline void catchCrashes() {
  static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action {};
    action.sa_sigaction = onCrash;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;  // the handler does not return, so nothing would unblock it
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP})
      sigaction(signal, &action, &earlierActions[signal]);
  });
}

// Runs a launcher with device memory out of its reach, as it is on a GPU.
inline void runOnHost(const std::function<void()>& launcher) {
  catchCrashes();
  sigjmp_buf escape;
  const struct Scope {
    explicit Scope(sigjmp_buf* target) {
      afterHostAccess = target;
      allocations().keepApart(true);
    }
    ~Scope() {
      allocations().keepApart(false);
      afterHostAccess = nullptr;
    }
  } scope(&escape);
  if (sigsetjmp(escape, 0) == 0) return launcher();
  throw Error(
      Fault::kFailed,
      "the host function touches " + describeFault(hostAccess) +
          ", which is in device memory, and crashes on a GPU; use a kernel, cudaMemset or cudaMemcpy");
}

}  // namespace mlp::emulator
