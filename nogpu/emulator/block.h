// One emulated thread block: a fiber for each CUDA thread, each run until it has to wait.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "calls.h"
#include "events.h"
#include "failure.h"
#include "fiber.h"
#include "memory.h"
#include "thread.h"

namespace mlp::emulator {

class Block;
inline thread_local Block* runningBlock = nullptr;  // null outside a kernel

// Where the blocks of a cooperative launch meet.
struct GridBarrier {
  std::atomic<uint64_t> arrivals{0};
};

class Block {
 public:
  // Blocks that take turns on a core can share their stacks: see park().
  explicit Block(std::shared_ptr<Stacks> stacks = nullptr) : stacks_(std::move(stacks)) {}

  GridBarrier* gridBarrier = nullptr;

  // `filling` is each byte of whatever a GPU leaves undefined. All ones make a NaN.
  void start(const Launch& launch, uint64_t index, uint8_t filling = 0xff);

  // `first` is the start of an array of the cluster's blocks.
  void joinCluster(Block* first, int blocks) {
    cluster_ = first;
    clusterThreads_ = blocks * size_;
    clusterRounds_.assign(size_, 0);
  }

  // The schedulers: see schedulers.h.
  bool advance();
  bool advanceInOrder(uint64_t order, const std::function<void()>& afterTurn);
  void runInOrder(uint64_t order, const std::function<void()>& afterTurn);
  template <class Pick>
  bool advanceInLockstep(Pick pick);

  const Launch& launch() const { return *launch_; }
  bool inLockstep() const { return inLockstep_; }
  int size() const { return size_; }
  const Stacks& stacks() const { return *stacks_; }
  std::unique_ptr<Block> makeNeighbour() const { return std::make_unique<Block>(stacks_); }
  int threadNumber() const { return int(running_ - threads_.data()); }  // of the one that ran last

  // Whether a barrier opened without threads that had returned.
  bool someLeftEarly() const { return someLeftEarly_; }

  // How many barriers have opened so far.
  uint32_t epoch() const { return epoch_; }

  // Whether a thread has spun, or the block has done anything else, since the question was last put.
  bool waitsForOtherBlocks() const { return waitsForOtherBlocks_; }
  bool hasSpun() const { return hasSpun_; }
  bool takeSpin() { return std::exchange(hasSpun_, false); }
  bool takeWaitForOtherBlocks() { return std::exchange(waitsForOtherBlocks_, false); }
  bool takeProgress() {
    const std::pair now(alive_, epoch_);
    return std::exchange(lastSeen_, now) != now || std::exchange(progressed_, false);
  }
  Failure explainEndlessWait() const;
  bool isHeldAtGridBarrier() const { return gridRounds_ * launch_->grid.count() > gridBarrier->arrivals; }

  // Sets aside what the next block on this core will overwrite, and brings it back.
  void park();
  void unpark();

  // The built-in variables, and the kernel's arguments.
  bool isBuiltIn(const void* address) const {
    const auto within = [&](const void* first, size_t bytes) {
      return uintptr_t(address) - uintptr_t(first) < bytes;
    };
    return within(launch_->closure, launch_->closureBytes) || within(&threadIdx, sizeof(Dim3)) ||
           within(&blockIdx, sizeof(Dim3)) || within(&blockDim, sizeof(Dim3)) ||
           within(&gridDim, sizeof(Dim3));
  }

  Region dynamicSharedRegion() {
    return {static_cast<char*>(dynamicShared()),
            launch_->sharedBytes,
            kSharedGuard,
            kSharedGuard,
            "the dynamic shared memory",
            0,
            false,
            Space::kShared};
  }

  // Describes the first shuffle that read a lane which took no part in it; empty if none did.
  const std::string& missedLane() const { return missedLane_; }

  std::string whoRan() const { return who(*running_); }
  Failure report(const std::string& cause) const {
    return Failure(whoRan() + ": " + cause, failureCode_, failureKind_);
  }

  // The rest is called by the running thread.

  int lane() const { return threadNumber() % kWarpSize; }
  void* dynamicShared() { return &shared_[kSharedGuard / sizeof(Line)]; }

  ThreadExtras& extras(int thread) {
    extras_.resize(size_);
    return extras_[thread];
  }

  Block& inCluster(int rank) const { return cluster_[rank]; }

  void arriveInCluster() {
    ++clusterRounds_[threadNumber()];
    ++cluster_->clusterArrivals_;
  }

  bool clusterHasArrived() const {
    return cluster_->clusterArrivals_ >= clusterRounds_[threadNumber()] * clusterThreads_;
  }

  // Lets the others run, and goes on at its next turn.
  MLP_INLINE void yield() { make(handOver()); }

  // The switch by which it does so.
  MLP_INLINE Switch handOver() {
    Context* from = &running_->context;
    const Context* to = &scheduler_;
    if (Thread* next = nextRunnable(running_ + 1)) {
      running_ = next;
      threadIdx = next->index;
      to = &next->context;
      if (next + 2 < chainEnd_) prefetchStack(next[2].context);  // 256 stacks do not stay in the cache
    }
    return {from, to};
  }

  // A thread that may be waiting for another says so with these, and then lets it run: see waiting.h.
  bool poll(const void* address, bool isLikelyWaiting, const void* code);
  void stepWithWarp();
  void syncGrid(int line, const void* code);
  void noteProgress() { progressed_ = true; }

  // Lets the others run. A thread that is then just as it was at its last spin has made no progress.
  __attribute__((noinline)) void spin(const void* code, bool onOtherBlocks) {
    waitsForOtherBlocks_ |= onOtherBlocks;
    hasSpun_ = true;
    spinner_ = running_;
    spinCode_ = code;
    yield();
    const uint64_t state = stacks_->fingerprint(running_->context);
    progressed_ |= std::exchange(extras(threadNumber()).stateAtLastSpin, state) != state;
  }

  MLP_INLINE void pause() {
    running_->state = Thread::kPaused;
    yield();
  }

  // Barrier 0, which waits for every thread that has not returned.
  MLP_INLINE Switch arriveWithAll(int line) { return arriveToWait(0, alive_, line); }

  // Waits until `count` threads are at barrier `id`.
  MLP_INLINE void barrier(int id, int count, int line) { make(arriveToWait(id, count, line)); }

  // Counts towards barrier `id` without waiting for it.
  void arrive(int id, int count) {
    if ((running_->passed >> id & 1) != 0) fail(format("it comes to barrier %d twice before that opens", id));
    running_->passed |= 1 << id;
    if (++arrived_[id] == count) release(id);
  }

  // __syncthreads, which also counts the votes.
  int countAtBarrier(bool vote, int line) {
    ayes_ += int(vote);
    make(arriveWithAll(line));
    return lastAyes_;
  }

  // Waits for the lanes in `mask`; with none, for those that come unasked.
  WarpResult warpCall(uint32_t mask, uint64_t value, int source, int line) {
    if (mask != 0 && (mask >> lane() & 1) == 0) failOutsideMask(mask, line);
    Thread& thread = *running_;
    thread.state = Thread::kInWarpCall;
    thread.mask = mask;
    thread.value = value;
    thread.source = source;
    thread.line = line;
    ++inWarpCalls_;
    yield();
    return thread.result;
  }

  // Ends the launch with an error that names this thread. Its stack is dropped without unwinding.
  __attribute__((cold, noinline)) void fail(std::string cause,
                                            emulated::cudaError_t code = emulated::cudaErrorLaunchFailure,
                                            Failure::Kind kind = Failure::kMistake) {
    failure_.swap(cause);
    failureCode_ = code;
    failureKind_ = kind;
    switchContext(&running_->context, &scheduler_);
  }

  // The same when the thread's turn is over, unless fail() gives another cause before then.
  void doom(std::string cause) {
    failure_.swap(cause);
    chainEnd_ = nullptr;
  }

  void failIfDoomed() {
    if (!failure_.empty()) fail(failure_);
  }

 private:
  struct alignas(512) Line {
    char bytes[512];
  };
  static constexpr size_t kSharedGuard = 8 << 10;

  static MLP_INLINE void make(Switch next) { switchContext(next.from, next.to); }

  MLP_INLINE Switch arriveToWait(int id, int count, int line) {
    running_->state = Thread::kAtBarrier;
    running_->barrier = uint8_t(id);
    running_->line = line;
    if (++arrived_[id] == count) release(id);
    return handOver();
  }

  static void threadMain();

  int warps() const { return ceilDiv(size_, kWarpSize); }

  MLP_INLINE Thread* nextRunnable(Thread* thread) const {
    for (; uintptr_t(thread) < uintptr_t(chainEnd_); ++thread) {
      if (thread->state == Thread::kRunnable) return thread;
    }
    return nullptr;
  }

  __attribute__((noinline)) void release(int id) {
    const bool inspected = chainEnd_ == nullptr;
    arrived_[id] = 0;
    ++epoch_;
    if (listener != nullptr) listener->barrierOpens();
    lastAyes_ = ayes_;
    ayes_ = 0;
    someLeftEarly_ |= alive_ < size_;
    const Thread* witness = running_->state == Thread::kAtBarrier ? running_ : nullptr;
    for (Thread& thread : threads_) {
      thread.passed &= ~(1 << id);
      if (thread.state != Thread::kAtBarrier || thread.barrier != id) continue;
      if (witness == nullptr) witness = &thread;
      if (inspected && thread.line != witness->line) failAtTwoBarriers(*witness, thread);
      thread.state = Thread::kRunnable;
    }
  }

  __attribute__((cold, noinline)) void failAtTwoBarriers(const Thread& one, const Thread& other) {
    Context* own = &running_->context;
    running_ = &threads_[&one - threads_.data()];  // for the message
    failure_ = explainWait(one, other);
    switchContext(own, &scheduler_);
  }

  __attribute__((cold, noinline)) void failOutsideMask(uint32_t mask, int line) {
    fail(format("the mask 0x%08x of its warp call on line %d leaves out its own lane", mask, line));
  }

  std::string who(const Thread& thread) const {
    return format("kernel %s, block %s, thread %s", launch_->kernel, text(index_).c_str(),
                  text(thread.index).c_str());
  }

  template <class Visit>
  void forEachPartOnCore(Visit visit) const;

  // For the schedulers.
  void resume(Thread& thread);
  bool finishWarpCalls(int number);
  Failure explainDeadlock() const;

  Thread* running_ = nullptr;
  Thread* chainEnd_ = nullptr;  // a thread hands over to the next runnable one before this
  std::array<int, 16> arrived_{};
  Context scheduler_;
  const Launch* launch_ = nullptr;
  void (*body_)(const void*) = nullptr;
  Dim3 index_;
  std::shared_ptr<Stacks> stacks_;
  std::vector<Thread> threads_;
  std::vector<ThreadExtras> extras_;  // empty until a thread needs them
  std::vector<Line> shared_;
  int size_ = 0;
  int alive_ = 0;
  int inWarpCalls_ = 0;
  int ayes_ = 0;
  int lastAyes_ = 0;
  uint32_t epoch_ = 0;
  Block* cluster_ = nullptr;
  int clusterThreads_ = 0;
  int64_t clusterArrivals_ = 0;  // counted in the cluster's first block
  std::vector<int64_t> clusterRounds_;
  uint8_t filling_ = 0;
  bool someLeftEarly_ = false;
  bool inLockstep_ = false;
  struct {
    const Thread* thread;
    const void* address;
    int weight;
  } polls_{};
  bool hasSpun_ = false;
  bool waitsForOtherBlocks_ = false;
  bool progressed_ = false;
  std::pair<int, uint32_t> lastSeen_;
  const Thread* spinner_ = nullptr;
  const void* spinCode_ = nullptr;
  uint64_t gridRounds_ = 0;
  uint32_t epochAtGridBarrier_ = 0;
  uint64_t order_ = 0;
  std::vector<int> warpOrder_, laneOrder_;
  std::vector<char> parked_;
  emulated::cudaError_t failureCode_ = emulated::cudaErrorLaunchFailure;
  Failure::Kind failureKind_ = Failure::kMistake;
  std::string failure_;
  std::string missedLane_;
};

// This CPU thread's block, which keeps its stacks from one launch to the next.
inline Block& ownBlock() {
  static thread_local Block block;
  return block;
}

}  // namespace mlp::emulator
