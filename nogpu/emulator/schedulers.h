// The orders in which a block's threads take their turns: for speed, for finding faults, and as a GPU would.
#pragma once

#include "base/random.h"
#include "block.h"

namespace mlp::emulator {

inline std::vector<int> arrange(int count, uint64_t order) {
  std::vector<int> indices = shuffledIndices(count, order);
  if (order == 0) std::sort(indices.begin(), indices.end());
  if (order == 1) std::sort(indices.rbegin(), indices.rend());
  return indices;
}

inline void Block::start(const Launch& launch, uint64_t index, uint8_t filling) {
  const size_t count = launch.block.count();
  // A GPU's thread may have 512 KB. The capstone's and the trainer's need little, and run on every core.
  const size_t stackBytes = mistakesAreThrown ? 64 << 10 : 576 << 10;
  if (!stacks_ || stacks_->count() < count || alive_ > 0)
    stacks_ = std::make_shared<Stacks>(count, stackBytes);
  launch_ = &launch;
  body_ = bestIsa() >= Isa::kAvx2 ? launch.bodyWithFma : launch.body;
  index_ = launch.grid.at(index);
  threads_.resize(count);
  Thread* thread = threads_.data();
  for (unsigned z = 0; z < launch.block.z; ++z) {
    for (unsigned y = 0; y < launch.block.y; ++y) {
      for (unsigned x = 0; x < launch.block.x; ++x, ++thread) {
        thread->context = stacks_->start(thread - threads_.data(), &Block::threadMain);
        thread->index = {x, y, z};
        thread->state = Thread::kRunnable;
        thread->passed = 0;
      }
    }
  }
  size_ = alive_ = int(count);
  inWarpCalls_ = 0;
  arrived_ = {};
  ayes_ = 0;
  ++epoch_;
  failure_.clear();
  failureKind_ = Failure::kMistake;
  missedLane_.clear();
  extras_.clear();
  someLeftEarly_ = false;
  inLockstep_ = false;
  polls_ = {};
  hasSpun_ = waitsForOtherBlocks_ = false;
  gridRounds_ = 0;
  filling_ = filling;
  shared_.resize(std::max(shared_.size(), ceilDiv(launch.sharedBytes + 2 * kSharedGuard, sizeof(Line))));
  std::memset(dynamicShared(), filling, launch.sharedBytes);
}

// A thread that ends leaves its stack to the next, if that has not begun. So a kernel that never waits
// is a plain loop.
inline void Block::threadMain() {
  Block& block = *runningBlock;
  while (true) {
    block.body_(block.launch_->closure);
    block.running_->state = Thread::kExited;
    if (--block.alive_ > 0 && block.arrived_[0] == block.alive_) block.release(0);
    Thread* next = block.nextRunnable(block.running_ + 1);
    if (next == nullptr || next->context.resume != reinterpret_cast<void*>(&threadMain)) break;
    block.running_ = next;
    threadIdx = next->index;
  }
  block.yield();
}

inline void Block::resume(Thread& thread) {
  runningBlock = this;
  running_ = &thread;
  threadIdx = thread.index;
  blockIdx = index_;
  blockDim = launch_->block;
  gridDim = launch_->grid;
  switchContext(&scheduler_, &thread.context);
  runningBlock = nullptr;
  if (!failure_.empty()) throw report(failure_);
}

inline bool Block::finishWarpCalls(int number) {
  const size_t first = size_t(number) * kWarpSize;
  const Warp warp{&threads_[first], int(std::min<size_t>(kWarpSize, threads_.size() - first))};
  const int before = inWarpCalls_;
  for (int lane = 0; lane < warp.size; ++lane) {
    if (warp.lanes[lane].state != Thread::kInWarpCall) continue;
    const uint32_t met = warp.finishCall(warp.lanes[lane], filling_, [&](const Thread& thread) {
      if (!missedLane_.empty() || chainEnd_ != nullptr) return;
      missedLane_ =
          who(thread) + format(": its shuffle on line %d reads lane %d", thread.line, thread.source);
    });
    inWarpCalls_ -= __builtin_popcount(met);
    if (listener != nullptr && met != 0 && warp.lanes[lane].mask != 0) listener->lanesHaveMet(number, met);
  }
  progressed_ |= inWarpCalls_ < before;
  return inWarpCalls_ < before;
}

inline Failure Block::explainDeadlock() const {
  const auto [waiting, absent] = findDeadlock(threads_);
  return Failure(who(*waiting) + ": " + explainWait(*waiting, *absent));
}

// Gives every runnable thread a turn, each handing over to the next. Returns whether any thread is left.
inline bool Block::advance() {
  chainEnd_ = threads_.data() + threads_.size();
  Thread* first = nextRunnable(threads_.data());
  if (first != nullptr) resume(*first);
  bool ran = first != nullptr;
  for (int warp = 0; inWarpCalls_ > 0 && warp < warps(); ++warp) ran |= finishWarpCalls(warp);
  if (!ran && alive_ > 0) throw explainDeadlock();
  return alive_ > 0;
}

// Gives the threads their turns one at a time, each warp as far ahead of the next as it can get. Order 0 is
// ascending, 1 is descending, and any other seeds a shuffle. Returns whether any thread is left.
inline bool Block::advanceInOrder(uint64_t order, const std::function<void()>& afterTurn) {
  chainEnd_ = nullptr;
  if (std::exchange(order_, order) != order || int(warpOrder_.size()) != warps()) {
    warpOrder_ = arrange(warps(), order);
    laneOrder_ = arrange(kWarpSize, order);
  }
  bool ran = false;
  for (const int warp : warpOrder_) {
    do {
      for (const int lane : laneOrder_) {
        const size_t number = size_t(warp) * kWarpSize + lane;
        if (number >= threads_.size() || threads_[number].state != Thread::kRunnable) continue;
        running_ = &threads_[number];
        if (listener != nullptr) listener->turnBegins();
        resume(threads_[number]);
        afterTurn();
        ran = true;
      }
    } while (inWarpCalls_ > 0 && finishWarpCalls(warp) && !hasSpun_);
  }
  if (!ran) throw explainDeadlock();
  return alive_ > 0;
}

inline void Block::runInOrder(uint64_t order, const std::function<void()>& afterTurn) {
  while (advanceInOrder(order, afterTurn)) hasSpun_ = false;
}

// Runs each warp until it has to wait. A thread stops at each pause(), and `pick` is then asked which lanes
// of its warp go on: a mask, which is 0 only if none has paused. Returns whether any thread is left.
template <class Pick>
bool Block::advanceInLockstep(Pick pick) {
  inLockstep_ = true;
  bool ran = false;
  for (int warp = 0; warp < warps(); ++warp) {
    Thread* lanes = &threads_[size_t(warp) * kWarpSize];
    chainEnd_ = lanes + std::min(kWarpSize, size_ - warp * kWarpSize);
    const bool othersHaveSpun = takeSpin();
    while (true) {
      for (Thread* first; !hasSpun_ && (first = nextRunnable(lanes)) != nullptr; ran = true) resume(*first);
      if (hasSpun_) break;
      uint32_t picked = pick(warp);
      if (picked == 0 && !(inWarpCalls_ > 0 && finishWarpCalls(warp))) break;
      for (; picked != 0; picked &= picked - 1) lanes[__builtin_ctz(picked)].state = Thread::kRunnable;
    }
    hasSpun_ |= othersHaveSpun;
  }
  if (!ran) throw explainDeadlock();
  return alive_ > 0;
}

}  // namespace mlp::emulator
