// From a launch's work to its time. docs/analysis.md says how the costs were found, and what they leave out.
#pragma once

#include <cmath>

#include "cards.h"

namespace mlp::analysis {

constexpr double kLaunchMicroseconds = 2.2;  // even an empty kernel takes this, in a stream of others

// In a kernel with barriers, a load is most likely part of a tile's copy, with its own index and guards.
inline double instructionsIn(const Work& work) {
  const double perRequest = work.barriers > 0 ? 13 : 3.7;
  return work.multiplies + perRequest * work.globalRequests + work.sharedRequests + 14 * work.warps;
}

// The cycles that a warp would take with a multiprocessor to itself.
inline double cyclesAlone(const Work& warp) {
  return 470 * warp.farWaits + 73 * warp.earlyWaits + 42 * warp.nearWaits + 67 * warp.barriers +
         32 * warp.warpCalls + 1.4 * instructionsIn(warp) + 1.13 * (warp.wavefronts + warp.lines);
}

// What a launch must wait for, in cycles. These overlap, though not fully.
struct Limits {
  double waiting;
  double arithmetic;
  double memoryPipe;  // which shared memory and the L1 cache share
  double farTraffic;

  Limits(const Kernel& kernel, const Card& card) {
    const Work& busiest = kernel.busiestMultiprocessor;
    const int64_t waves = ceilDiv(kernel.blocks(), int64_t(card.multiprocessors) * card.blocksAtOnce(kernel));
    waiting = double(waves) * cyclesAlone(kernel.slowestWarp);
    arithmetic = 0.8 * instructionsIn(busiest) * 32 / card.floatLanes;
    memoryPipe = 1.2 * busiest.wavefronts + 0.8 * busiest.lines;
    farTraffic = 1.25 * busiest.farSectors + 4 * kernel.mostAtomicsOnASector;
  }

  double cycles() const {
    return std::hypot(std::hypot(waiting, arithmetic), std::hypot(memoryPipe, farTraffic));
  }

  const char* largest() const {
    const double most = std::max({waiting, arithmetic, memoryPipe, farTraffic});
    if (most == waiting) return "one warp's chain of waits";
    if (most == arithmetic) return "the number of instructions";
    return most == memoryPipe ? "the passes through shared memory and the L1 cache"
                              : "the traffic to the L2 cache";
  }
};

inline double microseconds(const Kernel& kernel, const Card& card) {
  return kLaunchMicroseconds + Limits(kernel, card).cycles() / (1000 * card.gigahertz);
}

inline double microseconds(const Step& step, const Card& card) {
  double total = 0;
  for (const Kernel& kernel : step.kernels) total += microseconds(kernel, card);
  for (const HostWork& call : step.hostCalls) total += call.microseconds;
  return total;
}

}  // namespace mlp::analysis
