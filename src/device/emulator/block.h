// One emulated thread block: a fiber for each CUDA thread, each run until it has to wait.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "fiber.h"

namespace mlp::emulator {

constexpr int kWarpSize = 32;

struct Dim3 {
  unsigned x, y, z;
  constexpr Dim3(unsigned xSize = 1, unsigned ySize = 1, unsigned zSize = 1) : x(xSize), y(ySize), z(zSize) {}
  uint64_t count() const { return uint64_t(x) * y * z; }
  Dim3 at(uint64_t index) const {
    return {unsigned(index % x), unsigned(index / x % y), unsigned(index / x / y)};
  }
  std::string text() const { return format("(%u, %u, %u)", x, y, z); }
};

struct Launch {
  const char* kernel;
  Dim3 grid;
  Dim3 block;
  size_t sharedBytes = 0;
  void (*body)(const void*) = nullptr;  // what each thread runs
  const void* closure = nullptr;
};

struct Thread {
  enum State : uint8_t { kRunnable, kAtBarrier, kInWarpCall, kExited };
  Context context;
  Dim3 index;
  State state = kRunnable;
  uint8_t barrier = 0;  // which one it waits at
  int line = 0;         // and where in the source
  // A shuffle or a vote: what it offers and asks for, and then what it gets.
  uint32_t mask = 0;
  int source = 0;
  uint64_t value = 0;
  uint64_t received = 0;
  uint32_t votes = 0;
};

class Block;

// What the running fiber sees.
inline thread_local Dim3 threadIdx, blockIdx, blockDim, gridDim;
inline thread_local Block* runningBlock = nullptr;

class Block {
 public:
  void start(const Launch& launch, uint64_t index) {
    const size_t count = launch.block.count();
    if (!stacks_ || stacks_->count() < count) stacks_ = std::make_unique<Stacks>(count);
    launch_ = &launch;
    index_ = launch.grid.at(index);
    threads_.resize(count);
    Thread* thread = threads_.data();
    for (unsigned z = 0; z < launch.block.z; ++z) {
      for (unsigned y = 0; y < launch.block.y; ++y) {
        for (unsigned x = 0; x < launch.block.x; ++x, ++thread) {
          thread->context = stacks_->start(thread - threads_.data(), &Block::threadMain);
          thread->index = {x, y, z};
          thread->state = Thread::kRunnable;
        }
      }
    }
    alive_ = int(count);
    inWarpCalls_ = 0;
    arrived_ = {};
    failure_.clear();
    shared_.resize(ceilDiv(launch.sharedBytes, sizeof(Line)));
    if (!shared_.empty()) std::memset(shared_.data(), 0xff, launch.sharedBytes);  // NaN
  }

  // Gives every runnable thread a turn. Returns whether any thread is left.
  bool advance() {
    runningBlock = this;
    blockIdx = index_;
    blockDim = launch_->block;
    gridDim = launch_->grid;
    bool ran = false;
    for (Thread& thread : threads_) {
      if (thread.state != Thread::kRunnable) continue;
      running_ = &thread;
      threadIdx = thread.index;
      switchContext(&scheduler_, &thread.context);
      if (!failure_.empty()) throw report(thread, failure_);
      ran = true;
    }
    if (inWarpCalls_ > 0) ran |= finishWarpCalls();
    if (!ran && alive_ > 0) throw explainDeadlock();
    return alive_ > 0;
  }

  // The rest is called by the running thread.

  int lane() const { return int(running_ - threads_.data()) % kWarpSize; }
  void* dynamicShared() { return shared_.data(); }

  // Lets the others run, and goes on at its next turn.
  void yield() { switchContext(&running_->context, &scheduler_); }

  // Waits until `count` threads are at barrier `id`. __syncthreads is barrier 0, for all threads.
  void barrier(int id, int count, int line) {
    running_->state = Thread::kAtBarrier;
    running_->barrier = uint8_t(id);
    running_->line = line;
    if (++arrived_[id] == count) release(id);
    yield();
  }

  // Waits for the lanes in `mask`. Then the thread holds the value of lane `source`, and everyone's votes.
  const Thread& warpCall(uint32_t mask, uint64_t value, int source, int line) {
    Thread& thread = *running_;
    thread.state = Thread::kInWarpCall;
    thread.mask = mask;
    thread.value = value;
    thread.source = source;
    thread.line = line;
    ++inWarpCalls_;
    yield();
    return thread;
  }

  // Ends the launch with an error that names this thread.
  void fail(const char* cause) {
    failure_ = cause;
    yield();
  }

 private:
  struct alignas(128) Line {
    char bytes[128];
  };

  static void threadMain() {
    const Launch& launch = *runningBlock->launch_;
    launch.body(launch.closure);
    Block& block = *runningBlock;
    block.running_->state = Thread::kExited;
    --block.alive_;
    block.yield();
  }

  __attribute__((noinline)) void release(int id) {
    arrived_[id] = 0;
    for (Thread& thread : threads_) {
      if (thread.state == Thread::kAtBarrier && thread.barrier == id) thread.state = Thread::kRunnable;
    }
  }

  bool finishWarpCalls() {
    const int before = inWarpCalls_;
    for (size_t first = 0; first < threads_.size(); first += kWarpSize) {
      const int lanes = int(std::min<size_t>(kWarpSize, threads_.size() - first));
      for (int lane = 0; lane < lanes; ++lane) {
        const Thread& thread = threads_[first + lane];
        if (thread.state == Thread::kInWarpCall) finishWarpCall(&threads_[first], lanes, thread.mask);
      }
    }
    return inWarpCalls_ < before;
  }

  // A call is complete once each lane in its mask has made it, or has exited.
  void finishWarpCall(Thread* warp, int lanes, uint32_t mask) {
    uint32_t present = 0;
    uint32_t votes = 0;
    for (int lane = 0; lane < lanes; ++lane) {
      if ((mask >> lane & 1) == 0 || warp[lane].state == Thread::kExited) continue;
      if (warp[lane].state != Thread::kInWarpCall || warp[lane].mask != mask) return;
      present |= 1U << lane;
      votes |= uint32_t(warp[lane].value != 0) << lane;
    }
    for (int lane = 0; lane < lanes; ++lane) {
      if ((present >> lane & 1) == 0) continue;
      Thread& thread = warp[lane];
      thread.received =
          (present >> thread.source & 1) != 0 ? warp[thread.source].value : ~uint64_t(0);  // NaN
      thread.votes = votes;
      thread.state = Thread::kRunnable;
      --inWarpCalls_;
    }
  }

  Error report(const Thread& thread, const std::string& cause) const {
    return {Exit::kFailed, format("kernel %s, block %s, thread %s: %s", launch_->kernel,
                                  index_.text().c_str(), thread.index.text().c_str(), cause.c_str())};
  }

  Error explainDeadlock() const {
    const Thread& waiting = *std::find_if(threads_.begin(), threads_.end(), [](const Thread& thread) {
      return thread.state != Thread::kExited;
    });
    return report(waiting, format("waits on line %d for threads that never come", waiting.line));
  }

  const Launch* launch_ = nullptr;
  Dim3 index_;
  std::unique_ptr<Stacks> stacks_;
  std::vector<Thread> threads_;
  std::vector<Line> shared_;
  Context scheduler_;
  Thread* running_ = nullptr;
  std::array<int, 16> arrived_{};
  int alive_ = 0;
  int inWarpCalls_ = 0;
  std::string failure_;
};

}  // namespace mlp::emulator
