// A pool of CPU threads, sized by what the container allows.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "error.h"
#include "setting_name.h"

namespace mlp {

// The CPU time that this process's control group may use, in cores; 0 where there is no limit.
inline double cpuQuota(const std::string& root = "/sys/fs/cgroup") {
  std::string quota;
  double period = 0;
  if (!(std::ifstream(root + "/cpu.max") >> quota >> period)) {
    std::ifstream(root + "/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(root + "/cpu/cpu.cfs_period_us") >> period;
  }
  return period > 0 ? std::max(std::strtod(quota.c_str(), nullptr), 0.0) / period : 0;
}

inline int availableCores() {
  int cores = std::max(int(std::thread::hardware_concurrency()), 1);
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  const double quota = cpuQuota();
  return quota > 0 ? std::min(cores, int(std::ceil(quota))) : cores;
}

// Runs one job at a time on the caller and size() - 1 helpers. A training step is several jobs of a few
// microseconds each, so an idle helper spins briefly before it sleeps.
class ThreadPool {
 public:
  // No threads means as many as there are cores.
  explicit ThreadPool(int threads = 0) : size_(threads > 0 ? threads : availableCores()), shares_(size_) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  ~ThreadPool() {
    announce([this] { stopping_ = true; });
    for (std::thread& helper : helpers_) helper.join();
  }

  int size() const { return size_; }

  // Calls task(0) .. task(count - 1) and waits for them. The first exception is thrown again here.
  //
  // Each thread starts on a contiguous share, the same in every job, so what it touched last time is
  // still in its cache. Then it takes from the others, so a thread that lost its core delays nobody.
  void forEach(int count, const std::function<void(int)>& task) {
    if (size_ == 1 || count <= 1) {
      for (int i = 0; i < count; ++i) task(i);
      return;
    }
    try {
      while (int(helpers_.size()) + 1 < size_)
        helpers_.emplace_back([this, self = int(helpers_.size()) + 1] { serve(self); });
    } catch (const std::system_error&) {
      throw deviceError(
          format("only %zu of %d threads could start, for a limit on memory or processes; lower %s",
                 helpers_.size() + 1, size_, setting("threads").c_str()));
    }
    task_ = &task;
    speller_ = CallersWords::current();
    unfinished_ = count;
    for (int i = 0; i < size_; ++i) {
      shares_[i].range = uint64_t(count) * (i + 1) / size_ << 32 | uint64_t(count) * i / size_;
    }
    announce([] {});
    work(0);
    for (int spins = 0; unfinished_ > 0; ++spins) relax(spins);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  static constexpr int kSpinsBeforeYield = 2000;
  static constexpr int kSpinsBeforeSleep = 2500;

  struct alignas(64) Share {
    std::atomic<uint64_t> range{0};  // the end in the high half, the next task in the low half
  };

  static void relax(int spins) {
    if (spins >= kSpinsBeforeYield) std::this_thread::yield();
#if defined(__x86_64__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  template <class Change>
  void announce(Change change) {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      change();
      ++generation_;
    }
    wake_.notify_all();
  }

  void serve(int self) {
    for (uint64_t seen = 0; !stopping_;) {
      for (int spins = 0; generation_ == seen && spins < kSpinsBeforeSleep; ++spins) relax(spins);
      if (generation_ == seen) {
        std::unique_lock<std::mutex> lock(mutex_);
        wake_.wait(lock, [&] { return generation_ != seen; });
      }
      seen = generation_;
      work(self);
    }
  }

  void work(int self) {
    for (int offset = 0; offset < size_; ++offset) {
      std::atomic<uint64_t>& range = shares_[(self + offset) % size_].range;
      for (uint64_t left = range; uint32_t(left) < left >> 32; left = range) {
        // The owner takes from the front and the others from the back.
        const uint64_t rest = offset == 0 ? left + 1 : left - (uint64_t(1) << 32);
        if (range.compare_exchange_weak(left, rest)) run(offset == 0 ? int(uint32_t(left)) : int(rest >> 32));
      }
    }
  }

  void run(int index) {
    try {
      const CallersWords words(speller_);
      (*task_)(index);
    } catch (...) {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    --unfinished_;
  }

  int size_;
  std::vector<Share> shares_;
  std::vector<std::thread> helpers_;
  const std::function<void(int)>* task_ = nullptr;
  SettingSpeller speller_ = asFlag;  // a task's messages are in the words of the thread that gave it
  std::atomic<int> unfinished_{0};
  std::atomic<uint64_t> generation_{0};
  std::atomic<bool> stopping_{false};
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Runs task(0) .. task(count - 1) on several threads. Whichever fails first in time, the fault that is
// thrown is the first in order, so a message does not depend on the threads.
inline void forEachInOrder(ThreadPool& threads, size_t count, const std::function<void(size_t)>& task) {
  std::mutex mutex;
  std::atomic<size_t> firstFailed{count};
  std::exception_ptr fault;
  threads.forEach(int(count), [&](size_t index) {
    try {
      if (index < firstFailed) task(index);
    } catch (...) {
      const std::lock_guard<std::mutex> lock(mutex);
      if (index < firstFailed) fault = std::current_exception();
      firstFailed = std::min<size_t>(firstFailed, index);
    }
  });
  if (fault) std::rethrow_exception(fault);
}

inline void forEachInOrder(int threads, size_t count, const std::function<void(size_t)>& task) {
  ThreadPool pool(threads);
  forEachInOrder(pool, count, task);
}

}  // namespace mlp
