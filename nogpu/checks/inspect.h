// A program's launch, with whichever checks its build allows.
//
// Where the compiler reports accesses, it is watched. Elsewhere it is rehearsed, and the guards are checked.
#pragma once

#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <unordered_set>
#include <vector>

#include "../emulator/crash.h"
#include "watched_launch.h"

namespace mlp::emulator {

class Inspection {
 public:
  Inspection(const Launch& launch, const Argument* arguments, size_t count)
      : launch_(launch), reach_(launch, arguments, count) {
    for (const uint64_t part : {uint64_t(uintptr_t(launch.body)), uint64_t(uintptr_t(launch.function)),
                                launch.grid.count(), launch.block.count(), uint64_t(launch.sharedBytes)}) {
      key_ = mix(key_ + part);
    }
    for (size_t i = 0; i < count; ++i) key_ = mix(key_ + arguments[i].extent);
    for (const Region& buffer : reach_.all) key_ = buffer.isScratch ? key_ : mix(key_ + buffer.serial);
  }

  // Inside a larger program, each launch of an audited call is watched. Any other gets the costly checks once
  // for each kernel, shape and set of buffers, so a training loop pays for them in its first step only.
  void runHosted() {
    static thread_local std::unordered_set<uint64_t> passed;
    const bool isNew = passed.count(key_) == 0;
    if (accessesAreWatched() && (isNew || allocations().keptApart())) {
      WatchedLaunch(launch_, reach_.all, nullptr).run();
      requireGuardsIntact();
    } else {
      isNew && !launch_.isCooperative ? runRehearsed() : runGuarded();
    }
    passed.insert(key_);
  }

  void runGuarded() const {
    runFast(launch_);
    requireGuardsIntact();
  }

 private:
  void runRehearsed() {
    // A rehearsal could not undo a write to the host's memory.
    orderChanges = reach_.writesToHost ? OrderChanges::kAnything : OrderChanges::kNothing;
    Snapshot before = snapshotOf(reach_.writable);
    Residents(launch_, [this](Block& block, int index) {
      return std::make_unique<GuardedBlock>(*this, block, index);
    }).run(&everyCore());
    requireGuardsIntact();
    if (orderChanges != OrderChanges::kAnything) rehearse(std::move(before));
  }

  // A block whose shared memory is filled before it runs, and whose guards are checked afterwards.
  struct GuardedBlock {
    Inspection& inspection;
    Block& block;
    int index;
    std::vector<Region> shared;

    GuardedBlock(Inspection& whole, Block& own, int number)
        : inspection(whole),
          block(own),
          index(number),
          shared(startFilled(whole.launch_, number, 0xff, own)) {}

    bool advance() {
      if (block.advanceInOrder(0, [] {})) return true;
      if (!block.missedLane().empty()) inspection.noteMissedLane(index, block.missedLane());
      size_t used = 0;
      for (const Region& array : shared) {
        inspection.requireGuardIntact(array, {index});
        if (&array != &shared.back() && wasWritten(array)) used += array.bytes;
      }
      requireSharedFits(inspection.launch_, used);
      return false;
    }
  };

  void rehearse(Snapshot before) {
    // A large __device__ array that this kernel leaves alone is not worth copying to and fro.
    std::vector<Region> outputs = reach_.writable;
    for (size_t i = outputs.size(); i-- > reach_.writableArguments;) {
      if (std::memcmp(outputs[i].first, before[i].data(), outputs[i].bytes) != 0) continue;
      outputs.erase(outputs.begin() + ptrdiff_t(i));
      before.erase(before.begin() + ptrdiff_t(i));
    }
    const Snapshot after = snapshotOf(outputs);
    Rehearsal(launch_, outputs, before, orderChanges == OrderChanges::kRounding).run(missedLane_);
    restore(outputs, after);
  }

  static bool wasWritten(const Region& array) {
    return array.first[0] != char(0xff) || std::memcmp(array.first, array.first + 1, array.bytes - 1) != 0;
  }

  void noteMissedLane(int index, const std::string& shuffle) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (index >= missedLaneBlock_) return;
    missedLaneBlock_ = index;
    missedLane_ = shuffle + ", which takes no part in it, and the result depends on that value";
  }

  void requireGuardsIntact() const {
    for (const Region& buffer : reach_.all) {
      if (buffer.damage() == nullptr) continue;
      std::vector<int> blocks(launch_.grid.count());
      std::iota(blocks.begin(), blocks.end(), 0);
      requireGuardIntact(buffer, blocks);
    }
  }

  // Finds who disturbed a guard by mending it and running the blocks again.
  void requireGuardIntact(const Region& region, const std::vector<int>& blocks) const {
    const char* damage = region.damage();
    if (damage == nullptr) return;
    for (const Region& buffer : reach_.all) buffer.resetGuards();
    std::string writer =
        launch_.isCooperative ? "" : runAndFindWriter(launch_, blocks, {}, damage - uintptr_t(damage) % 4);
    for (const Region& buffer : reach_.all) buffer.resetGuards();
    if (writer.empty()) writer = format("kernel %s", launch_.kernel);
    throw Failure(writer + ": writes out of bounds: " + region.describe(damage));
  }

  const Launch& launch_;
  Reach reach_;
  uint64_t key_ = 0;
  std::mutex mutex_;
  std::string missedLane_;
  int missedLaneBlock_ = INT_MAX;
};

// A program of its own has every launch watched, or as many of each kernel as NOGPU_WATCH says.
inline void runChecked(const Launch& launch, const Argument* arguments, size_t count,
                       const Operation& operation) {
  static const char* const limit = std::getenv("NOGPU_WATCH");
  static auto* launches = new std::map<std::pair<const void*, const void*>, uint64_t>;
  if (limit != nullptr && *limit != '\0' &&
      (*launches)[identityOf(launch)]++ >= std::strtoull(limit, nullptr, 10))
    return Inspection(launch, arguments, count).runGuarded();
  WatchedLaunch(launch, {}, &operation).run();
}

}  // namespace mlp::emulator
