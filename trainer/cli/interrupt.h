// A chance to save before Ctrl-C ends the process.
#pragma once

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "base/exit.h"

namespace mlp {

// While one exists, Ctrl-C, or the SIGTERM of a batch system, is only noted. A second Ctrl-C exits,
// unless it comes at once: `timeout` and some other wrappers deliver each signal twice.
class DeferredInterrupt {
 public:
  DeferredInterrupt() : onInterrupt_(std::signal(SIGINT, note)), onTerminate_(std::signal(SIGTERM, note)) {}
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt() {
    std::signal(SIGINT, onInterrupt_);
    std::signal(SIGTERM, onTerminate_);
  }

  static bool arrived() { return arrivedAt_ != 0; }

 private:
  static void note(int number) {
    const time_t now = std::time(nullptr);
    if (!arrived()) arrivedAt_ = now;
    if (number == SIGINT && now - arrivedAt_ >= 2) _exit(int(Exit::kInterrupted));
  }

  static inline std::atomic<time_t> arrivedAt_{0};
  void (*onInterrupt_)(int);
  void (*onTerminate_)(int);
};

}  // namespace mlp
