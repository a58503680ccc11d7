// How a thread waits for one that it shares no barrier with: by polling a flag or a lock, or at a grid
// barrier.
#pragma once

#include "block.h"
#include "symbols.h"

namespace mlp::emulator {

// Called at each atomic and each volatile load. A thread spins once it has looked at one place three times in
// a row and changed nothing, or much later if it does anything else. Returns whether it did.
inline bool Block::poll(const void* address, bool isLikelyWaiting, const void* code) {
  constexpr int kWeightToSpin = 1 << 14;
  if (inLockstep_) return false;
  const bool goesOn = polls_.thread == running_;
  const int weight = !isLikelyWaiting ? 1 : goesOn && polls_.address == address ? kWeightToSpin / 2 : 64;
  const int total = weight + (goesOn ? polls_.weight : 0);
  if (total >= kWeightToSpin) {
    const auto holds = [&](const Region& array) { return array.holds(address); };
    const bool isShared = uintptr_t(address) - uintptr_t(dynamicShared()) < launch_->sharedBytes ||
                          std::any_of(sharedArrays().begin(), sharedArrays().end(), holds);
    spin(code, !isShared);
  }
  polls_ = {running_, address, total >= kWeightToSpin ? weight : total};
  return total >= kWeightToSpin;
}

// Lets the other threads come as far. Older code counts on a warp's lanes making each volatile access
// together.
inline void Block::stepWithWarp() {
  if (inLockstep_) return;
  const auto own = polls_;
  progressed_ = true;
  yield();
  polls_ = own;
}

// The first thread through the block's own barrier waits for the other blocks.
inline void Block::syncGrid(int line, const void* code) {
  if (!launch_->isCooperative)
    fail("waits for the whole grid" + sourceLine(code) +
         ", which needs a launch by cudaLaunchCooperativeKernel");
  make(arriveWithAll(line));
  if (std::exchange(epochAtGridBarrier_, epoch_) != epoch_) {
    const uint64_t everyBlock = ++gridRounds_ * launch_->grid.count();
    if (++gridBarrier->arrivals == everyBlock && listener != nullptr) listener->gridBarrierOpens();
    while (gridBarrier->arrivals < everyBlock) spin(code, true);
  }
  make(arriveWithAll(line));
}

// A core has one copy of each static shared array, and one set of stacks.
template <class Visit>
void Block::forEachPartOnCore(Visit visit) const {
  for (const Region& array : sharedArrays()) visit(array.first, array.bytes);
  for (const Thread& thread : threads_) {
    if (thread.state == Thread::kExited) continue;
    const auto [first, bytes] = stacks_->usedBy(thread.context);
    visit(first, bytes);
  }
}

inline void Block::park() {
  parked_.clear();
  forEachPartOnCore(
      [&](const char* first, size_t bytes) { parked_.insert(parked_.end(), first, first + bytes); });
}

inline void Block::unpark() {
  const char* next = parked_.data();
  forEachPartOnCore(
      [&](char* first, size_t bytes) { std::memcpy(first, std::exchange(next, next + bytes), bytes); });
}

inline Failure Block::explainEndlessWait() const {
  return Failure(
      who(*spinner_) + ": waits for ever" + sourceLine(spinCode_) +
          ": every thread that is left waits too. A block cannot count on one that has yet to start, "
          "and here a kernel cannot wait for the host or for a later kernel",
      emulated::cudaErrorLaunchTimeout);
}

}  // namespace mlp::emulator
