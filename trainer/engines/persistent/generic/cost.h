// The cost model by which plans are compared: cycles of one SM, fitted to an H100's clock readings. A wrong
// estimate costs only speed: all plans give the same bits. docs/performance.md says how near it comes.
#pragma once

#include <algorithm>

#include "workspace.h"

namespace mlp::persistent::generic {

// More than the clock makes, since a block's tasks overlap a little.
constexpr double kCyclesPerMicrosecond = 2100;

struct CostModel {
  static constexpr double kBarrier = 2400;        // from the last arrival until all have seen it
  static constexpr double kPoll = 400;            // from a store until a load can find it
  static constexpr double kTask = 400;            // its start, and its fetches' trip to L2
  static constexpr double kOperation = 200;       // the least that any takes
  static constexpr double kWithoutOverlap = 1.2;  // a lone block has no wait in which to fetch
  static constexpr double kSumSquares = 2500, kClipFactor = 800;
  static constexpr int kCacheBytesPerSm = 300 << 10;  // of L2

  double bytesPerCycle;  // that an SM gets from L2, while the others ask too

  // An SM's own link limits a few blocks, and L2 many. State that outgrows L2 comes from device memory
  // instead.
  static CostModel on(const GpuInfo& gpu, int blocks, size_t parameters) {
    const bool spills = 16 * parameters > size_t(gpu.multiprocessors) * kCacheBytesPerSm;
    return {std::min(48.0, (spills ? 15.0 : 28.0) * gpu.multiprocessors / blocks)};
  }

  // A row costs at least a lookup in L1. A poll waits for eight packets before it asks for more.
  double fetch(Kind kind, const ThreadGrid& grid, int rows) const {
    const int rowBytes = greater(grid.cols.value * (kind == Kind::kGatherTargets ? 4 : kPacketBytes), 56);
    const double trips = kind == Kind::kPollFew ? 1100.0 * ceilDiv(rows, 8 * grid.rowStep) - 600 : 0;
    return 250 + std::max(trips, rows * double(rowBytes) / bytesPerCycle);
  }

  // A float32 product is bound by its instructions, by shared memory, or by one warp's wait for its loads.
  static double floatProduct(Form form, int threadRows, int items, int splits, int terms, int segmentTerms) {
    const int warps = ceilDiv(items, 32), rounds = ceilDiv(warps, kWarps), loads = threadRows + 4;
    const int segments = ceilDiv(ceilDiv(terms, segmentTerms), splits);
    const int turns = segments * lesser(segmentTerms, terms) / 4;
    const double instructions = 16 * threadRows + 2 * loads;
    const double turn = std::max(
        {instructions * 1.3 * ceilDiv(warps, 4), 2.7 * warps * loads, rounds * (instructions * 1.55 + 20)});
    const double bias = form == Form::kGradient && warps >= kWarps ? 200 + 30 * turns : 0;
    return 150 + rounds * (150 + segments * (100 + 25 * threadRows)) + turns * turn + bias;
  }

  static double thinProduct(int items, int terms) {
    return kOperation + ceilDiv(items, kThreads) * (200 + terms / 32 * 400 + terms % 32 * 20);
  }
  static double thinUnits(int units, int splits) {
    return ceilDiv(units, kThreads) * (splits > 1 ? 380 : 230);
  }

  static double halfProduct(int side, int items, int terms) {
    const int rounds = ceilDiv(items, kWarps);
    const double turn =
        side == 16 ? std::max(9.0 * items, 45.0 * rounds) : std::max(18.0 * items, 110.0 * rounds);
    return 250 + rounds * (side == 16 ? 550 : 900) + terms / 16.0 * turn;
  }

  double partialSum(int sums) const { return 300 + 4.0 * sums / bytesPerCycle; }
  static double addParts(int parts, int cols) { return 250 + 8 * parts * ceilDiv(cols, kThreads); }

  // A pass over a tile's quads, which adds up their splits and then spends `cycles` on each.
  static double pass(const ThreadGrid& grid, int rows, int splits, double cycles) {
    return 300 + ceilDiv(rows, grid.rowStep) * (cycles + (splits == 1   ? 0
                                                          : splits <= 4 ? 110
                                                                        : 170 * ceilDiv(splits - 1, 7)));
  }

  static double pass(const ThreadGrid& grid, int rows, int splits, Kind kind, bool smooth = false) {
    if (kind == Kind::kActivate) return pass(grid, rows, splits, smooth ? 1500 : 520);
    return pass(grid, rows, splits, kind == Kind::kStoreTile ? 100 : 210);
  }

  // Each weight and moment is read and written, through L2 unless the workspace is in shared memory.
  double update(const ThreadGrid& grid, int rows, int splits, bool adam, bool inShared) const {
    const double bytes = 2.0 * (adam ? 3 : 2) * kPacketBytes * rows * grid.cols.value;
    return std::max(pass(grid, rows, splits, adam ? 480 : 270), inShared ? 0 : bytes / bytesPerCycle);
  }

  static double loss(int rows, int lanesPerRow, Loss loss) {
    const double byThread = loss == Loss::kMse ? 900 : 1700, byLanes = loss == Loss::kMse ? 1000 : 1100;
    return 300 + (lanesPerRow == 1 ? byThread : byLanes) * ceilDiv(rows * lanesPerRow, kThreads);
  }

  // Writing a block's share of the exchange buffer. Polled halves go out twice, in half sectors; and a buffer
  // that outgrows L2 goes through device memory.
  double publish(const Workspace& space, int blocks) const {
    const double bytes = double(space.exchangeBytes()) / blocks;
    return bytes * (bytes > kCacheBytesPerSm || (space.polled() && space.isHalf()) ? 4 : 1) / bytesPerCycle;
  }
};

}  // namespace mlp::persistent::generic
