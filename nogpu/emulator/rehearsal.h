// Finds races and reads of unwritten memory with no help from the compiler.
//
// A right kernel gives the same bits whatever the order of its threads and blocks, and whatever shared
// memory held at first. So some blocks are run again from the same inputs, with those things varied.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "schedulers.h"
#include "symbols.h"

namespace mlp::emulator {

inline thread_local bool rehearsing = false;

// The most that the order of its atomics can change, for the launch that is running.
inline std::atomic<OrderChanges> orderChanges{OrderChanges::kNothing};

inline void noteOrderChanges(OrderChanges changes) {
  for (OrderChanges known = orderChanges; known < changes;)
    orderChanges.compare_exchange_weak(known, changes);
}

// A kernel's printf prints nothing while one of these lives.
struct Silence {
  Silence() { rehearsing = true; }
  ~Silence() { rehearsing = false; }
};

// As floats these are 0.75, 1e36 and 0. A maximum hides the usual NaN, and a product hides a number.
constexpr uint8_t kOtherFillings[] = {0x3f, 0x7b, 0};

// Starts the block with its shared memory filled and guarded, and returns that memory.
inline std::vector<Region> startFilled(const Launch& launch, uint64_t index, uint8_t filling,
                                       Block& block = ownBlock()) {
  block.start(launch, index, filling);
  std::vector<Region> shared = sharedArrays();
  shared.push_back(block.dynamicSharedRegion());
  for (const Region& array : shared) {
    array.resetGuards();
    std::memset(array.first, filling, array.bytes);
  }
  return shared;
}

// What GPUs are free to choose.
struct Conditions {
  uint64_t threadOrder = 0;  // see Block::runInOrder
  bool blocksBackwards = false;
  uint8_t filling = 0xff;
};

// Runs the blocks, and names the last thread to change the word at `address`; empty if none does.
inline std::string runAndFindWriter(const Launch& launch, const std::vector<int>& blocks,
                                    Conditions conditions, const char* address) {
  const Silence silence;
  std::string writer;
  for (size_t i = 0; i < blocks.size(); ++i) {
    startFilled(launch, blocks[conditions.blocksBackwards ? blocks.size() - 1 - i : i], conditions.filling);
    char last[4] = {};
    if (address != nullptr) std::memcpy(last, address, sizeof last);
    ownBlock().runInOrder(conditions.threadOrder, [&] {
      if (address == nullptr || std::memcmp(last, address, sizeof last) == 0) return;
      std::memcpy(last, address, sizeof last);
      writer = ownBlock().whoRan();
    });
  }
  return writer;
}

// The contents of some regions, as words.
using Snapshot = std::vector<std::vector<float>>;

inline Snapshot snapshotOf(const std::vector<Region>& regions) {
  Snapshot contents;
  for (const Region& region : regions) {
    contents.emplace_back(ceilDiv(region.bytes, 4));
    std::memcpy(contents.back().data(), region.first, region.bytes);
  }
  return contents;
}

inline void restore(const std::vector<Region>& regions, const Snapshot& contents) {
  for (size_t i = 0; i < regions.size(); ++i)
    std::memcpy(regions[i].first, contents[i].data(), regions[i].bytes);
}

struct WordOfSnapshot {
  size_t output;
  size_t word;
};

// Far more than the rounding of any sum that is added up in another order.
inline float roundingAllowance(const std::vector<float>& values) {
  float largest = 0;
  for (const float value : values)
    largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
  return largest / 100 + 1e-4F;
}

// With `rounds`, atomics have added in any order.
inline std::optional<WordOfSnapshot> firstDifference(const Snapshot& one, const Snapshot& other,
                                                     bool rounds) {
  for (size_t output = 0; output < one.size(); ++output) {
    const std::vector<float>& a = one[output];
    const std::vector<float>& b = other[output];
    if (std::memcmp(a.data(), b.data(), 4 * a.size()) == 0) continue;
    const float allowed = rounds ? roundingAllowance(a) : 0;
    for (size_t word = 0; word < a.size(); ++word) {
      const bool same = a[word] == b[word] || (std::isnan(a[word]) && std::isnan(b[word]));
      if (!same && !(std::fabs(a[word] - b[word]) <= allowed)) return WordOfSnapshot{output, word};
    }
  }
  return std::nullopt;
}

class Rehearsal {
 public:
  // `before` is what the `outputs` held before the launch. With `rounds`, atomics add in any order.
  Rehearsal(const Launch& launch, const std::vector<Region>& outputs, const Snapshot& before, bool rounds)
      : launch_(launch), outputs_(outputs), before_(before), rounds_(rounds) {
    const int count = int(launch.grid.count());
    for (int index = 0; index < count; ++index) {
      if (index == kBlocksAtEachEnd) index = std::max(index, count - kBlocksAtEachEnd);
      blocks_.push_back(index);
    }
  }

  // Throws if the result depends on the conditions. `missedLane` is a shuffle that may be to blame.
  void run(const std::string& missedLane) const {
    const Snapshot usual = resultOf({});
    for (const Conditions other :
         {Conditions{1, true, kOtherFillings[0]}, Conditions{seededOrder(0), false, kOtherFillings[1]},
          Conditions{seededOrder(1), false, kOtherFillings[2]}}) {
      if (!firstDifference(usual, resultOf(other), rounds_)) continue;
      const Conditions filled{0, false, other.filling};
      requireSame(filled, {other.threadOrder, false, other.filling},
                  "the order in which the block's threads run; a __syncthreads() is missing, or two threads "
                  "write the same place");
      requireSame(filled, {0, other.blocksBackwards, other.filling},
                  "the order in which blocks run; blocks cannot wait for each other, and need atomicAdd to "
                  "share an output");
      if (!missedLane.empty()) throw Failure(missedLane);
      requireSame({}, filled, "shared memory that nothing has written; it does not start as zeros");
    }
  }

 private:
  static constexpr int kBlocksAtEachEnd = 5;

  uint64_t seededOrder(int index) const { return randomBits(launch_.grid.count(), index); }

  Snapshot resultOf(Conditions conditions) const {
    writerOf(conditions, nullptr);
    return snapshotOf(outputs_);
  }

  std::string writerOf(Conditions conditions, const char* address) const {
    restore(outputs_, before_);
    return runAndFindWriter(launch_, blocks_, conditions, address);
  }

  void requireSame(Conditions one, Conditions other, const char* cause) const {
    const Snapshot a = resultOf(one);
    const Snapshot b = resultOf(other);
    const std::optional<WordOfSnapshot> place = firstDifference(a, b, rounds_);
    if (!place) return;
    const char* address = outputs_[place->output].first + 4 * place->word;
    std::string writer = writerOf(other, address);
    if (writer.empty()) writer = writerOf(one, address);
    throw Error(Fault::kFailed, format("%s: it writes %.9g or %.9g to %s, depending on %s", writer.c_str(),
                                       a[place->output][place->word], b[place->output][place->word],
                                       outputs_[place->output].describe(address).c_str(), cause));
  }

  const Launch& launch_;
  const std::vector<Region>& outputs_;
  const Snapshot& before_;
  bool rounds_;
  std::vector<int> blocks_;
};

}  // namespace mlp::emulator
