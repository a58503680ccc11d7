// A pool of CPU threads, sized by what the container allows.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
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

// The cores that this process should use. joblib, Dask and job schedulers give each of their workers its
// share of a machine in OMP_NUM_THREADS.
inline int availableCores() {
  int cores = 0;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  if (cores == 0) cores = std::max(int(std::thread::hardware_concurrency()), 1);
  static const double quota = cpuQuota();
  if (quota > 0) cores = std::min(cores, int(std::ceil(quota)));
  const char* share = std::getenv("OMP_NUM_THREADS");
  const long wanted = share != nullptr ? std::strtol(share, nullptr, 10) : 0;
  return wanted > 0 && wanted < cores ? int(wanted) : cores;
}

// Where one thread waits for a condition that another brings about. A training step is several jobs of some
// microseconds each, and waking a thread takes longer than that, so it spins briefly before it sleeps.
class Waiter {
 public:
  template <class Condition>
  void waitUntil(const Condition& holds) {
    const auto giveUp = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (!holds() && std::chrono::steady_clock::now() < giveUp) pause();
    if (holds()) return;
    std::unique_lock<std::mutex> lock(mutex_);
    asleep_ = true;
    wake_.wait(lock, holds);
    asleep_ = false;
  }

  // Follows the store that makes the condition hold. Either the waiter's test sees that store, or this sees
  // `asleep_`, since both are sequentially consistent.
  void notify() {
    if (!asleep_) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    wake_.notify_one();
  }

 private:
  static void pause() {
#if defined(__x86_64__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  std::atomic<bool> asleep_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Runs one job at a time, on the caller and up to size() - 1 helpers. A job starts and wakes only the helpers
// that it has work for.
class ThreadPool {
 public:
  // No threads means as many as there are cores.
  explicit ThreadPool(int threads = 0) : size_(threads > 0 ? threads : availableCores()), shares_(size_) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  ~ThreadPool() {
    stopping_ = true;
    callHelpers(int(helpers_.size()) + 1);
    for (std::thread& helper : helpers_) helper.join();
  }

  int size() const { return size_; }

  // Calls task(0) .. task(count - 1) and waits for them. The first exception is thrown again here. A task may
  // call this too, and then does that job alone.
  //
  // Each thread starts on a contiguous share, the same in every job, so what it touched last time is
  // still in its cache. Then it takes from the others, so a thread that lost its core delays nobody.
  void forEach(int count, const std::function<void(int)>& task) { forEach(count, size_, task); }

  // The same on at most that many threads.
  void forEach(int count, int mostThreads, const std::function<void(int)>& task) {
    const int team = std::min({size_, count, mostThreads});
    if (team <= 1 || unfinished_ > 0) {
      for (int i = 0; i < count; ++i) task(i);
      return;
    }
    startHelpers(team);
    task_ = &task;
    speller_ = CallersWords::current();
    unfinished_ = count;
    team_ = team;
    for (int i = 0; i < team; ++i)
      shares_[i].range = uint64_t(count) * (i + 1) / team << 32 | uint64_t(count) * i / team;
    callHelpers(team);
    work(0);
    shares_[0].waiter.waitUntil([this] { return unfinished_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  // What belongs to one thread. The first is the caller's.
  struct alignas(64) Share {
    std::atomic<uint64_t> range{0};  // the end in the high half, the next task in the low half
    std::atomic<bool> called{false};
    Waiter waiter;
  };

  void startHelpers(int team) {
    try {
      while (int(helpers_.size()) + 1 < team)
        helpers_.emplace_back([this, self = int(helpers_.size()) + 1] { serve(self); });
    } catch (const std::system_error&) {
      throw deviceError(
          format("only %zu of %d threads could start, for a limit on memory or processes; lower %s",
                 helpers_.size() + 1, size_, setting("threads").c_str()));
    }
  }

  void callHelpers(int team) {
    for (int i = 1; i < team; ++i) {
      shares_[i].called = true;
      shares_[i].waiter.notify();
    }
  }

  void serve(int self) {
    Share& own = shares_[self];
    while (!stopping_) {
      own.waiter.waitUntil([&] { return own.called.load(); });
      own.called = false;
      work(self);
    }
  }

  void work(int self) {
    for (int offset = 0, team = team_; offset < team; ++offset) {
      std::atomic<uint64_t>& range = shares_[(self + offset) % team].range;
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
      const std::lock_guard<std::mutex> lock(failureMutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    if (--unfinished_ == 0) shares_[0].waiter.notify();
  }

  int size_;
  std::vector<Share> shares_;
  std::vector<std::thread> helpers_;
  const std::function<void(int)>* task_ = nullptr;
  SettingSpeller speller_ = asFlag;  // a task's messages are in the words of the thread that gave it
  std::atomic<int> team_{0};         // the threads of the latest job
  std::atomic<int> unfinished_{0};
  std::atomic<bool> stopping_{false};
  std::exception_ptr failure_;
  std::mutex failureMutex_;
};

// Runs task(0) .. task(count - 1) on several threads. Whichever fails first in time, the fault that is
// thrown is the first in order, so a message does not depend on the threads.
inline void forEachInOrder(ThreadPool& threads, size_t count, const std::function<void(size_t)>& task,
                           int mostThreads = INT_MAX) {
  std::mutex mutex;
  std::atomic<size_t> firstFailed{count};
  std::exception_ptr fault;
  threads.forEach(int(count), mostThreads, [&](size_t index) {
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
