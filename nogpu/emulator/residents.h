// Runs the blocks of a grid on the cores, such that one block may wait for another.
//
// A core takes the blocks in order, and runs each to its end. A block whose threads spin is parked, and
// others start, until as many are resident as an H100 would hold.
#pragma once

#include <atomic>
#include <chrono>
#include <climits>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/threads.h"
#include "schedulers.h"
#include "waiting.h"

namespace mlp::emulator {

// Of one multiprocessor, for a kernel with few registers.
inline int blocksThatFit(size_t threads, size_t sharedBytes) {
  constexpr size_t kReserved = 1024;  // of shared memory, for each block
  const size_t byShared = (kMostSharedBytes + kReserved) / roundUp(sharedBytes + kReserved, 128);
  return int(std::min({size_t(32), 2048 / roundUp(threads, kWarpSize), byShared}));
}

inline int blocksThatFit(const Launch& launch) {
  return kMultiprocessors * std::max(blocksThatFit(launch.block.count(), launch.sharedBytes), 1);
}

inline std::atomic<int64_t> blocksFinished{0};  // of the grid that is running, for showing progress

// `start(block, index)` starts a block, and returns a pointer to what runs it. That has advance(), which
// gives its threads a turn and returns whether any is left.
template <class Start>
class Residents {
 public:
  Residents(const Launch& launch, Start start)
      : count_(int(launch.grid.count())), start_(start), room_(blocksThatFit(launch)) {}

  // Of the blocks that fail, the lowest is the one reported.
  void run(ThreadPool* cores) {
    blocksFinished = 0;
    if (cores == nullptr) {
      work();
    } else {
      cores->forEach(std::min(cores->size(), count_), [this](int) { work(); });
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int kSpinsBeforeParking = 3;
  static constexpr std::chrono::seconds kPatience{1};

  struct Resident {
    int index = 0;
    Block* block = nullptr;
    std::unique_ptr<Block> extra;  // unless it has this core's own
    std::invoke_result_t<Start, Block&, int> runner{};
  };

  // One core's share.
  void work() {
    std::list<Resident> parked;
    bool ownIsTaken = false;
    std::optional<Clock::time_point> idleSince;
    // Returns whether the block has left.
    const auto turn = [&](typename std::list<Resident>::iterator resident) {
      if (stays(*resident)) return false;
      ownIsTaken &= resident->extra != nullptr;
      parked.erase(resident);
      ++room_;
      ++blocksFinished;
      return true;
    };
    ++busyCores_;
    while (firstFailed_ == INT_MAX) {
      const int index = takeBlock();
      bool moved = index >= 0;
      if (index >= 0) {
        Resident& resident = parked.emplace_back();
        resident.index = index;
        if (std::exchange(ownIsTaken, true)) resident.extra = ownBlock().makeNeighbour();
        resident.block = resident.extra ? resident.extra.get() : &ownBlock();
        turn(std::prev(parked.end()));
        while (!parked.empty() && turn(parked.begin())) {
        }
      } else {
        if (parked.empty()) break;
        for (auto next = parked.begin(); next != parked.end();) {
          const auto resident = next++;
          moved |= turn(resident) || resident->block->takeProgress();
        }
        std::this_thread::yield();
      }
      if (moved == idleSince.has_value()) {
        busyCores_ += moved ? 1 : -1;
        idleSince = moved ? std::nullopt : std::optional(Clock::now());
      }
      if (idleSince && busyCores_ > 0) idleSince = Clock::now();
      if (idleSince && Clock::now() - *idleSince > kPatience)
        fail(parked.front().index, std::make_exception_ptr(parked.front().block->explainEndlessWait()));
    }
    if (!idleSince) --busyCores_;
  }

  int takeBlock() {
    if (next_ >= count_) return -1;
    const int64_t index = --room_ >= 0 ? next_++ : count_;
    if (index >= count_) ++room_;
    return index < count_ ? int(index) : -1;
  }

  // Runs the block until it ends, fails or has to wait. Returns whether it has to wait.
  bool stays(Resident& resident) {
    try {
      Block& block = *resident.block;
      if (resident.runner) {
        if (block.isHeldAtGridBarrier()) return true;
        block.unpark();
      } else {
        resident.runner = start_(block, resident.index);
        block.gridBarrier = &gridBarrier_;
      }
      for (int spins = 0, stuck = 0; spins < kSpinsBeforeParking;) {
        if (!resident.runner->advance()) return false;
        if (!block.takeSpin()) continue;
        if (block.takeWaitForOtherBlocks()) {
          ++spins;
        } else if ((stuck = block.takeProgress() ? 0 : stuck + 1) > kSpinsBeforeParking) {
          throw block.explainEndlessWait();
        }
      }
      block.park();
      return true;
    } catch (...) {
      fail(resident.index, std::current_exception());
      return false;
    }
  }

  void fail(int index, const std::exception_ptr& failure) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (index >= firstFailed_) return;
    firstFailed_ = index;
    failure_ = failure;
  }

  const int count_;
  Start start_;
  GridBarrier gridBarrier_;
  std::atomic<int64_t> next_{0};
  std::atomic<int> room_;
  std::atomic<int> busyCores_{0};  // those whose blocks do more than spin
  std::atomic<int> firstFailed_{INT_MAX};
  std::exception_ptr failure_;
  std::mutex mutex_;
};

}  // namespace mlp::emulator
