// Turns a crash inside a kernel into an error that names the thread. Any other crash goes on as it would.
#pragma once

#include <csignal>

#include "block.h"

namespace mlp::emulator {

inline struct sigaction earlierActions[NSIG];

inline std::string explainFault(const void* address) {
  std::vector<Region> near;
  if (const std::optional<Region> region = allocations().around(address)) near.push_back(*region);
  return "crashed: it reads or writes out of bounds: " + describeStray(near, address);
}

// A kernel holds no lock, so this may do what a signal handler usually must not.
inline void onCrash(int signal, siginfo_t* crash, void* /*registers*/) {
  if (runningBlock == nullptr) {
    sigaction(signal, &earlierActions[signal], nullptr);
    if (crash->si_code <= 0) raise(signal);  // it was sent; a fault comes again by itself
    return;
  }
  if (signal == SIGFPE) runningBlock->fail("crashed: it divides an integer by zero");
  if (signal == SIGILL || signal == SIGTRAP) runningBlock->fail("crashed: it traps, or uses a null pointer");
  runningBlock->fail(explainFault(crash->si_addr));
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

}  // namespace mlp::emulator
