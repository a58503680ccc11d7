// Ctrl-C: an exit with code 130, or first a chance to save.
#pragma once

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "error.h"

namespace mlp {

inline void exitOnInterrupt() {
  std::signal(SIGINT, [](int) { _exit(int(Exit::kInterrupted)); });
}

// While one exists, Ctrl-C, or the SIGTERM of a batch system, is only noted. A second Ctrl-C exits.
class DeferredInterrupt {
 public:
  DeferredInterrupt() : onInterrupt_(std::signal(SIGINT, note)), onTerminate_(std::signal(SIGTERM, note)) {}
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt() {
    std::signal(SIGINT, onInterrupt_);
    std::signal(SIGTERM, onTerminate_);
  }

  static bool arrived() { return arrivals_ > 0; }

 private:
  static void note(int number) {
    if (++arrivals_ > 1 && number == SIGINT) _exit(int(Exit::kInterrupted));
  }

  static inline std::atomic<int> arrivals_{0};
  void (*onInterrupt_)(int);
  void (*onTerminate_)(int);
};

}  // namespace mlp
