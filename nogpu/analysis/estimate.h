// From a launch's work to its time. docs/analysis.md says how the costs were found, and what they leave out.
#pragma once

#include <array>
#include <cmath>

#include "cards.h"
#include "counts.h"

namespace mlp::analysis {

constexpr double kLaunchMicroseconds = 2.1;  // even an empty kernel takes this, in a stream of others

inline int blocksAtOnce(const Kernel& kernel, const Card& card) {
  return std::max(card.blocksAtOnce(kernel.warpsPerBlock(), kernel.sharedBytes), 1);
}

inline int multiprocessorsUsed(const Kernel& kernel, const Card& card) {
  return int(std::min<int64_t>(kernel.blocks(), card.multiprocessors));
}

inline int64_t waves(const Kernel& kernel, const Card& card) {
  return ceilDiv(kernel.blocks(), int64_t(card.multiprocessors) * blocksAtOnce(kernel, card));
}

// The share of the card's places for warps that the launch fills.
inline double occupancy(const Kernel& kernel, const Card& card) {
  const int64_t blocks =
      std::min(kernel.blocks(), int64_t(card.multiprocessors) * blocksAtOnce(kernel, card));
  return double(blocks * kernel.warpsPerBlock()) / (card.multiprocessors * card.mostWarps);
}

// What shared memory leaves of the L1 cache.
inline double l1Bytes(const Kernel& kernel, const Card& card) {
  return 1024.0 * card.l1Kilobytes -
         double(blocksAtOnce(kernel, card) * (kernel.sharedBytes + card.reservedSharedBytes()));
}

inline double dramMicroseconds(double bytes, const Card& card) {
  return bytes / (0.9e3 * card.gigabytesPerSecond);
}

// The cycles that a warp would take with a multiprocessor to itself. `dramCycles` is what DRAM adds to a
// wait.
inline double cyclesAlone(const Work& warp, double dramCycles = 0) {
  return std::hypot(warp.chain + dramCycles * warp.farWaits,
                    1.2 * warp.instructions + 2.5 * (warp.wavefronts + warp.cachePasses));
}

// What a launch must wait for, in cycles. Each has a unit of its own, so they overlap, though not fully.
class Limits {
 public:
  struct Limit {
    const char* key;
    const char* title;
    double cycles;
  };

  static constexpr int kL2 = 5;
  std::array<Limit, 9> all;

  Limits(const Kernel& kernel, const Card& card) {
    const Work& work = kernel.busiestMultiprocessor;
    // A warp waits for the slowest of the loads that it has in flight.
    const double dramCycles = 540 * std::min(2 * kernel.dram.missShare, 1.0);
    const double turnover = 110 + 9 * kernel.warpsPerBlock();  // until the next block runs in one's place
    const double waiting =
        cyclesAlone(kernel.slowestWarp, dramCycles) +
        double(waves(kernel, card) - 1) * (cyclesAlone(kernel.typicalWarp, dramCycles) + turnover);
    const double dramBytes = kernel.dram.readBytes + kernel.dram.writtenBytes + kernel.dram.scatteredBytes;
    const double loads = std::max(0.9 * work.loadedSectors, 1.75 * work.loadedLines);
    const double stores = std::max(1.95 * work.storedSectors, 3.2 * work.storedLines);
    all = {
        {{"latency", "one warp's chain of waits", waiting},
         {"instructions", "the number of instructions",
          (work.instructions + 8 * work.warps) * std::max(0.26, 24.0 / card.floatLanes)},
         {"float64", "the rate of float64 arithmetic", work.doubles * 32 / card.doubleLanes},
         {"special_functions", "the rate of divisions, roots and other special functions", 2 * work.specials},
         {"l1", "the passes through shared memory and the L1 cache",
          work.wavefronts + work.cachePasses + work.barriers + work.warpCalls},
         {"l2", "the traffic to the L2 cache", std::max(loads, stores)},
         {"dram", "the bandwidth of the card's memory",
          1000 * card.gigahertz * dramMicroseconds(dramBytes, card)},
         {"atomics", "the atomics that queue for one place", kernel.atomicQueue},
         {"blocks", "the rate at which blocks can be started",
          130.0 * double(kernel.blocks() - 1) / card.multiprocessors}}};
  }

  // The L2 cache and DRAM are stages of one pipeline, so only the slower counts.
  double cycles() const {
    double sum = -std::pow(std::min(all[kL2].cycles, all[kL2 + 1].cycles), 2);
    for (const Limit& limit : all) sum += limit.cycles * limit.cycles;
    return std::sqrt(sum);
  }

  const Limit& largest() const {
    return *std::max_element(all.begin(), all.end(),
                             [](const Limit& a, const Limit& b) { return a.cycles < b.cycles; });
  }
};

inline double microseconds(const Kernel& kernel, const Card& card) {
  return kLaunchMicroseconds + Limits(kernel, card).cycles() / (1000 * card.gigahertz);
}

}  // namespace mlp::analysis
