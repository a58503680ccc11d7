// A launch of a textbook kernel, with the checks that explain a learner's mistakes.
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
#include "grid.h"
#include "rehearsal.h"
#include "watch.h"

namespace mlp::emulator {

class Inspection;
inline thread_local Inspection* inspecting = nullptr;

class Inspection {
 public:
  Inspection(const Launch& launch, const Argument* arguments, size_t count) : launch_(launch) {
    for (const uint64_t part : {uint64_t(uintptr_t(launch.body)), launch.grid.count(), launch.block.count(),
                                uint64_t(launch.sharedBytes)}) {
      key_ = mix(key_ + part);
    }
    for (size_t i = 0; i < count; ++i) note(arguments[i], i + 1);
  }

  void run() {
    static thread_local std::unordered_set<uint64_t> passed;
    catchCrashes();
    requireSharedFits(0);
    if (passed.count(key_) != 0) {
      runFast(launch_);
      return requireGuardsIntact();
    }
    const Snapshot before = snapshotOf(outputs_);
    forEachBlock(launch_, [this](int index) { runBlock(index); });
    requireGuardsIntact();
    if (orderChanges_ != OrderChanges::kAnything) {
      const Snapshot after = snapshotOf(outputs_);
      Rehearsal(launch_, outputs_, before, orderChanges_ == OrderChanges::kRounding).run([this] {
        return undefined_.code != nullptr
                   ? undefined_.what + sourceLine(undefined_.code) + ", which nothing has written"
                   : undefined_.what;
      });
      restore(outputs_, after);
    }
    passed.insert(key_);
  }

  // A rehearsal could not undo an atomic on a __device__ variable, so there is none after one.
  void noteAtomic(const void* address, OrderChanges changes) {
    static const Image image = findImage();
    if (image.memory.holds(address)) changes = OrderChanges::kAnything;
    for (OrderChanges known = orderChanges_; known < changes;)
      orderChanges_.compare_exchange_weak(known, changes);
  }

 private:
  static constexpr size_t kMostSharedBytes = 48 << 10;

  // Finds the allocations that an argument points into.
  void note(const Argument& argument, size_t position) {
    key_ = mix(key_ + argument.extent);
    for (size_t at = 0; at + sizeof(void*) <= argument.size; at += sizeof(void*)) {
      const void* pointer = nullptr;
      std::memcpy(static_cast<void*>(&pointer), static_cast<const char*>(argument.bytes) + at,
                  sizeof pointer);
      std::optional<Region> region = allocations().around(pointer);
      // Nor could it undo a write to the host's memory.
      if (!region && pointer != nullptr && argument.isPointer && !argument.readOnly)
        orderChanges_ = OrderChanges::kAnything;
      if (!region) continue;
      key_ = mix(key_ + region->serial);
      if (region->name == kUnnamed) region->name = format("the buffer of argument %zu", position);
      buffers_.push_back(*region);
      if (!argument.readOnly && region->bytes > 0) outputs_.push_back(*region);
    }
  }

  void requireSharedFits(size_t staticBytes) const {
    if (launch_.sharedBytes <= kMostSharedBytes && staticBytes <= kMostSharedBytes - launch_.sharedBytes)
      return;
    throw badLaunch(launch_, format("it uses %zu bytes of shared memory, and a block may have %zu",
                                    staticBytes + launch_.sharedBytes, kMostSharedBytes));
  }

  void runBlock(int index) {
    const struct Scope {
      explicit Scope(Inspection* self) { inspecting = self; }
      ~Scope() { inspecting = nullptr; }
    } scope(this);
    const std::vector<Region> shared = startFilled(launch_, index, 0xff);
    Block& block = ownBlock();
    std::optional<Watch> watch;
    if (accessesAreReported) watch.emplace(block, buffers_, shared);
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
    requireSharedFits(used);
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
    for (const Region& buffer : buffers_) {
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
    for (const Region& buffer : buffers_) buffer.resetGuards();
    std::string writer = runAndFindWriter(launch_, blocks, {}, damage - uintptr_t(damage) % 4);
    for (const Region& buffer : buffers_) buffer.resetGuards();
    if (writer.empty()) writer = format("kernel %s", launch_.kernel);
    throw Error(Exit::kFailed, writer + ": writes out of bounds: " + region.describe(damage));
  }

  const Launch& launch_;
  uint64_t key_ = 0;
  std::vector<Region> buffers_;
  std::vector<Region> outputs_;  // those that it may write
  std::atomic<OrderChanges> orderChanges_{OrderChanges::kNothing};
  std::mutex mutex_;
  Watch::UnwrittenRead undefined_;
  int undefinedBlock_ = INT_MAX;
};

}  // namespace mlp::emulator
