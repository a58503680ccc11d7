// A launch by <<<>>>, with the checks that explain a learner's mistakes.
//
// Every launch has the guards of its buffers checked. The costly checks come once for each kernel, shape
// and set of buffers, so a training loop pays for them in its first step only.
#pragma once

#include <atomic>
#include <numeric>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "crash.h"
#include "reach.h"
#include "rehearsal.h"
#include "watch.h"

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
    // A rehearsal could not undo a write to the host's memory.
    orderChanges = reach_.writesToHost ? OrderChanges::kAnything : OrderChanges::kNothing;
  }

  void run() {
    static thread_local std::unordered_set<uint64_t> passed;
    catchCrashes();
    requireSharedFits(launch_, 0);
    if (passed.count(key_) != 0) {
      runFast(launch_);
      return requireGuardsIntact();
    }
    Snapshot before = snapshotOf(reach_.writable);
    runWatched(before);
    requireGuardsIntact();
    if (orderChanges != OrderChanges::kAnything) rehearse(std::move(before));
    passed.insert(key_);
  }

 private:
  // Which two accesses are seen to race depends on how the cores take the blocks. So then the blocks run
  // again in order, and that run has the last word.
  void runWatched(const Snapshot& before) {
    if (accessesAreReported && !onlyVolatilesMatter) cells_.emplace(reach_.writable, launch_.grid.count());
    try {
      forEachBlock(launch_, [this](int index) { runBlock(index); });
    } catch (const Error&) {
      if (!cells_ || !cells_->raced) throw;
      restore(reach_.writable, before);
      cells_.emplace(reach_.writable, launch_.grid.count());
      const Silence silence;
      for (int index = 0; index < int(launch_.grid.count()); ++index) runBlock(index);
    }
    cells_.reset();
  }

  void rehearse(Snapshot before) {
    // A large __device__ array that this kernel leaves alone is not worth copying to and fro.
    std::vector<Region> outputs = reach_.writable;
    for (size_t i = outputs.size(); i-- > reach_.writableArguments;) {
      if (std::memcmp(outputs[i].first, before[i].data(), outputs[i].bytes) != 0) continue;
      outputs.erase(outputs.begin() + ptrdiff_t(i));
      before.erase(before.begin() + ptrdiff_t(i));
    }
    const Snapshot after = snapshotOf(outputs);
    Rehearsal(launch_, outputs, before, orderChanges == OrderChanges::kRounding).run([this] {
      if (undefined_.what.empty()) return std::string();
      const std::string where =
          undefined_.code != nullptr ? sourceLine(undefined_.code) + ", which nothing has written" : "";
      return undefined_.what + where + ", and the result depends on that value" + undefined_.advice;
    });
    restore(outputs, after);
  }

  void runBlock(int index) {
    const std::vector<Region> shared = startFilled(launch_, index, 0xff);
    Block& block = ownBlock();
    std::optional<Watch> watch;
    if (accessesAreReported && !onlyVolatilesMatter) watch.emplace(block, index, reach_.all, *cells_, shared);
    block.runInOrder(0, [&] {
      if (const std::string race = watch ? watch->settle() : ""; !race.empty()) throw block.report(race);
    });
    if (watch && watch->unwrittenRead().code != nullptr) noteUndefined(index, watch->unwrittenRead());
    if (!block.missedLane().empty())
      noteUndefined(index, {block.missedLane() + ", which takes no part in it"});
    watch.reset();

    size_t used = 0;
    for (const Region& array : shared) {
      requireGuardIntact(array, {index});
      if (&array != &shared.back() && wasWritten(array)) used += array.bytes;
    }
    requireSharedFits(launch_, used);
  }

  static bool wasWritten(const Region& array) {
    return array.first[0] != char(0xff) || std::memcmp(array.first, array.first + 1, array.bytes - 1) != 0;
  }

  void noteUndefined(int index, const Watch::UnwrittenRead& read) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (index >= undefinedBlock_) return;
    undefinedBlock_ = index;
    undefined_ = read;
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
    std::string writer = runAndFindWriter(launch_, blocks, {}, damage - uintptr_t(damage) % 4);
    for (const Region& buffer : reach_.all) buffer.resetGuards();
    if (writer.empty()) writer = format("kernel %s", launch_.kernel);
    throw Error(Fault::kFailed, writer + ": writes out of bounds: " + region.describe(damage));
  }

  const Launch& launch_;
  Reach reach_;
  uint64_t key_ = 0;
  std::optional<GlobalCells> cells_;
  std::mutex mutex_;
  Watch::UnwrittenRead undefined_;
  int undefinedBlock_ = INT_MAX;
};

}  // namespace mlp::emulator
