// Runs a whole launch, and traces as many of its blocks as a budget allows.
//
// The others only count their steps. The traced blocks'
// counts are scaled up by those, so a few long rows or a slow corner of a picture are not missed.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <mutex>
#include <queue>
#include <vector>

#include "../emulator/grid.h"
#include "estimate.h"
#include "lockstep.h"

namespace mlp::analysis {

// The steps of a block's warps, each as many as its lane with most.
struct BlockSteps {
  float sum = 0;
  float longest = 0;
};

// The sums of the traced blocks.
class Sample {
 public:
  int64_t blocks = 0;
  double effort = 0;  // what tracing them cost, in events
  size_t sharedBytes = 0;

  void add(const BlockTrace& block, BlockSteps steps) {
    ++blocks;
    sharedBytes = std::max(sharedBytes, block.sharedBytes());
    for (const auto& [address, site] : block.sites) addTo(sites_[site.call], site.counts);
    for (const auto& [place, cycles] : block.atomics.cycles) {
      queues_[place].sum += cycles;
      queues_[place].most = std::max(queues_[place].most, cycles);
    }

    double traced = 0;
    Slowest slowest;
    for (const BlockTrace::Warp& warp : block.warps) {
      addTo(work_, warp.trace.work);
      effort += 16 + warp.events + (warp.trace.work.loadedSectors + warp.trace.work.storedSectors) / 8;
      traced += warp.steps;
      slowest = std::max(slowest, Slowest{cyclesAlone(warp.trace.work), double(warp.steps), warp.trace.work});
    }
    steps_ += traced;
    slowest_ = std::max(slowest_, slowest);
    addTo(slowestOfEach_, slowest.work);
    double longest = 0;
    for (const BlockTrace::Warp& warp : block.warps) longest = std::max<double>(longest, warp.steps);
    longest_ = std::max(longest_, longest);
    longestOfEach_ += longest;

    isCutShort_ |= traced < steps.sum;
    for (const auto& [buffer, use] : block.buffers) buffers_[buffer].add(use);
  }

  // Fills in the kernel's counts and work, for blocks that took `all` steps. Returns its use of `global`.
  BufferUses describe(Kernel& kernel, const std::vector<BlockSteps>& all, const std::vector<Region>& global,
                      const Card& card) const {
    double steps = 0, longest = 0, longestOfEach = 0;
    for (const BlockSteps& block : all) {
      steps += block.sum;
      longest = std::max<double>(longest, block.longest);
      longestOfEach += block.longest;
    }
    const double scale = steps / steps_;
    kernel.sharedBytes = sharedBytes;
    for (const auto& [call, counts] : sites_) addTo(kernel.lines[call->line], counts, scale);
    for (auto& [line, counts] : kernel.lines) {
      Counts::forEachMember(
          [&own = counts](const char*, double Counts::*member) { own.*member = std::round(own.*member); });
      addTo(kernel.counts, counts);
    }

    BufferUses uses;
    for (const auto& [buffer, traced] : buffers_) {
      BufferUse& use = uses[buffer];
      use.add(traced, scale);
      // Where the trace ended early, the range is not known.
      if (isCutShort_) use.end = std::max(use.end, uintptr_t(global[buffer].end()));
      kernel.distinctBytes += use.distinct(use.loadedSectors * kSectorBytes);
    }
    Work work = scaled(work_, scale);
    const double spared = sharedInL1(uses, multiprocessorsUsed(kernel, card), l1Bytes(kernel, card));
    for (double Work::*member : {&Work::loadedLines, &Work::loadedSectors})
      work.*member *= std::max(1 - spared / std::max(scale * work_.loadedSectors, 1.0), 0.0);

    kernel.busiestMultiprocessor = scaled(work, mostOnOneMultiprocessor(kernel, all, card) / steps);
    kernel.slowestWarp = scaled(slowest_.work, longest / longest_);
    kernel.typicalWarp = scaled(slowestOfEach_, longestOfEach / longestOfEach_ / double(all.size()));
    // A place that only one traced block came to is that block's own, and the others will not add to it.
    const double each = scale * double(blocks) / double(all.size()),
                 others = double(all.size() - 1) / double(std::max<int64_t>(blocks - 1, 1));
    for (const auto& [place, queue] : queues_)
      kernel.atomicQueue =
          std::max(kernel.atomicQueue, each * (queue.most + (queue.sum - queue.most) * others));
    return uses;
  }

 private:
  struct Slowest {
    double cycles = -1;
    double steps = 0;
    Work work{};

    bool operator<(const Slowest& other) const {
      return std::tie(cycles, steps, work.loadedSectors) <
             std::tie(other.cycles, other.steps, other.work.loadedSectors);
    }
  };

  struct Queue {
    double sum = 0;
    double most = 0;  // from one block
  };

  // The first wave of blocks is dealt out in turn. Each later block goes where there is room first.
  static double mostOnOneMultiprocessor(const Kernel& kernel, const std::vector<BlockSteps>& all,
                                        const Card& card) {
    std::vector<double> loads(card.multiprocessors);
    const size_t wave = std::min(all.size(), loads.size() * blocksAtOnce(kernel, card));
    for (size_t block = 0; block < wave; ++block) loads[block % loads.size()] += all[block].sum;
    double most = *std::max_element(loads.begin(), loads.end());
    std::priority_queue least(std::greater<>(), std::move(loads));
    for (size_t block = wave; block < all.size(); ++block) {
      const double load = least.top() + all[block].sum;
      least.pop();
      least.push(load);
      most = std::max(most, load);
    }
    return most;
  }

  std::map<const Instruction*, Counts> sites_;
  std::unordered_map<uintptr_t, Queue> queues_;
  BufferUses buffers_;
  Work work_;
  double steps_ = 0;
  Slowest slowest_;
  double longest_ = 0;
  Work slowestOfEach_;
  double longestOfEach_ = 0;
  bool isCutShort_ = false;
};

class Sampler {
 public:
  Sample sample;
  std::vector<BlockSteps> steps;

  // `budget` is in events; with none, no block is traced.
  Sampler(const Setting& setting, double budget)
      : steps(setting.launch.grid.count()), setting_(setting), budget_(budget), isTraced_(steps.size()) {
    emulator::Residents(setting.launch, [&](emulator::Block& block, int index) {
      return std::make_unique<Runner>(*this, block, index);
    }).run(&emulator::everyCore());
  }

 private:
  class Runner {
   public:
    Runner(Sampler& sampler, emulator::Block& block, int index)
        : sampler_(sampler), block_(block), index_(index), counted_(sampler.setting_.launch.block.count()) {
      block.start(sampler.setting_.launch, index, 0);
      isAwaited_ = sampler.traces(index);
      if (isAwaited_) trace_ = std::make_unique<BlockTrace>(sampler.setting_, block, counted_);
    }

    ~Runner() {
      emulator::listener = nullptr;
      Steps::stopCounting();
      settle();
    }

    bool advance() {
      emulator::listener = trace_.get();
      counted_.startCounting();
      const bool goesOn = trace_ ? trace_->advance() : block_.advance();
      Steps::stopCounting();
      if (block_.hasSpun()) settle();  // it may be waiting for a block that has yet to start
      if (goesOn) return true;
      BlockSteps& steps = sampler_.steps[index_];
      for (int warp = 0; warp < counted_.warps(); ++warp) {
        const auto most = float(counted_.ofWarp(warp));
        steps.sum += most;
        steps.longest = std::max(steps.longest, most);
      }
      if (!trace_) return false;
      const std::lock_guard<std::mutex> lock(sampler_.mutex_);
      sampler_.sample.add(*trace_, steps);
      return false;
    }

   private:
    void settle() { sampler_.awaited_ -= int(std::exchange(isAwaited_, false)); }

    Sampler& sampler_;
    emulator::Block& block_;
    int index_;
    Steps counted_;
    std::unique_ptr<BlockTrace> trace_;
    bool isAwaited_ = false;
  };

  // Each part of the grid is planned once the traced blocks before it have ended, so that the plan does not
  // depend on the cores.
  bool traces(int64_t index) {
    while (budget_ > 0 && index >= planned_) {
      if (awaited_ > 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
      const std::lock_guard<std::mutex> lock(mutex_);
      if (index >= planned_ && awaited_ == 0) planPart();
    }
    return isTraced_[index] != 0;
  }

  // The first block shows what one costs. The last is traced too, as it marks the end of each buffer's range.
  // In between, one is traced in each of some equal strata, at a place that no period of the data can match.
  void planPart() {
    const auto blocks = int64_t(steps.size());
    const int64_t parts = std::clamp<int64_t>(blocks / 64, 1, 8);
    const int64_t first = planned_, count = 1 + (blocks - 1) * part_++ / parts - first;
    const double affordable =
        sample.blocks == 0 ? 1 : budget_ * double(sample.blocks) / sample.effort / double(parts);
    const auto traced =
        int64_t(std::min(std::max(affordable, double(first + count == blocks)), double(count)));
    for (int64_t i = 0; i < traced; ++i) {
      const int64_t start = first + count * i / traced, end = first + count * (i + 1) / traced;
      isTraced_[end == blocks ? end - 1 : start + mix(start) % (end - start)] = 1;
    }
    awaited_ += traced;
    planned_ += count;
  }

  const Setting& setting_;
  double budget_;
  std::vector<uint8_t> isTraced_;
  int64_t part_ = 0;
  std::atomic<int64_t> planned_{0};  // blocks
  std::atomic<int64_t> awaited_{0};
  std::mutex mutex_;
};

}  // namespace mlp::analysis
