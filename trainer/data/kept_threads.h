// The threads that load a table: how many a loop repays, and helpers that last from one loop to the next.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "base/compiler.h"
#include "base/threads.h"

namespace mlp {

// How many of `threads` a loop over that many cells repays starting. No threads means every core.
inline int threadsForCells(size_t cells, int threads) {
  return int(std::clamp<size_t>(cells >> 18, 1, threads > 0 ? threads : availableCores()));
}

// While one of these lives, the loops that this thread runs share its helpers. Otherwise each starts its own,
// which takes a millisecond on 16 cores.
class KeptThreads {
 public:
  explicit KeptThreads(int threads) : pool_(threads), outer_(std::exchange(current_, &pool_)) {}
  KeptThreads(const KeptThreads&) = delete;
  KeptThreads& operator=(const KeptThreads&) = delete;
  ~KeptThreads() { current_ = outer_; }

  // Runs task(0) .. task(count - 1), as forEachInOrder does, on as many threads as that many cells repay.
  static void forEach(size_t cells, int threads, size_t count, const std::function<void(size_t)>& task) {
    const int team = threadsForCells(cells, threads);
    current_ != nullptr ? forEachInOrder(*current_, count, task, team) : forEachInOrder(team, count, task);
  }

 private:
  static inline thread_local ThreadPool* current_ = nullptr;
  ThreadPool pool_;
  ThreadPool* outer_;
};

// Calls work(first, end) for pieces of 0 .. count - 1, where each number stands for `width` cells.
inline void forEachChunk(size_t count, size_t each, size_t width, int threads,
                         const std::function<void(size_t, size_t)>& work) {
  KeptThreads::forEach(count * width, threads, ceilDiv(count, each),
                       [&](size_t chunk) { work(chunk * each, std::min(count, (chunk + 1) * each)); });
}

// Runs independent jobs on that many cells each: at once if that repays it, and else in turn. It has threads
// of its own, so that the kept ones are free for the first job's loops.
inline void sideBySide(size_t cells, int threads, std::initializer_list<std::function<void()>> jobs) {
  forEachInOrder(threadsForCells(cells, threads), jobs.size(), [&](size_t job) { jobs.begin()[job](); });
}

}  // namespace mlp
