// Counts each thread's steps: the runs of straight code that it enters. That is cheap enough for every block.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "../emulator/block.h"
#include "../emulator/events.h"

namespace mlp::analysis {

// Of one block.
class Steps {
 public:
  explicit Steps(size_t threads) : counts_(roundUp(threads, emulator::kWarpSize)) {}

  // While the block runs on this core, and not once another does.
  void startCounting() { running = {counts_.data(), 0, 0}; }
  static void stopCounting() {
    if (running.counts != nullptr) turnTo(0);
    running = {};
  }

  int warps() const { return int(counts_.size()) / emulator::kWarpSize; }

  // A warp takes about as many as its lane with most.
  uint32_t ofWarp(int warp) const {
    if (running.counts != nullptr) turnTo(0);
    const auto first = counts_.begin() + emulator::kWarpSize * warp;
    return *std::max_element(first, first + emulator::kWarpSize);
  }

  // Returns whether a kernel's thread has taken the step: the program's host code comes here too.
  static MLP_INLINE bool count() {
    if (running.counts == nullptr || emulator::runningBlock == nullptr || emulator::insideAtomic)
      return false;
    if (const int thread = emulator::runningBlock->threadNumber(); thread != running.thread) turnTo(thread);
    ++running.unrecorded;
    return true;
  }

 private:
  // Adding to a fixed address takes a third of the time of adding to the thread's own count.
  struct Running {
    uint32_t* counts;
    int thread;
    uint32_t unrecorded;
  };
  static inline thread_local Running running{};

  static MLP_INLINE void turnTo(int thread) {
    running.counts[running.thread] += running.unrecorded;
    running.thread = thread;
    running.unrecorded = 0;
  }

  std::vector<uint32_t> counts_;
};

}  // namespace mlp::analysis

// -fsanitize-coverage=trace-pc makes the compiler call this wherever a run of straight code begins.
extern "C" __attribute__((used)) inline void __sanitizer_cov_trace_pc() {
  if (mlp::analysis::Steps::count()) MLP_REPORT(kBranch, nullptr, 0);
}
