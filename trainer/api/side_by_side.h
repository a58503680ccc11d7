// Runs whole fits at the same time on the CPU, each with its share of the threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <clocale>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "requests.h"

namespace mlp {

// work(index, device, callbacks) does one of `count` tasks. take(index, result) gets the results in order,
// and returns whether to go on. It and `callbacks` are called on this thread alone.
template <class Work, class Take>
void runSideBySide(int count, int atOnce, int threads, const std::string& name, const Callbacks& callbacks,
                   const Work& work, const Take& take) {
  using Result = decltype(work(0, nullptr, callbacks));
  struct Task {
    std::vector<std::string> notes;
    std::future<Result> result;  // its destructor waits for the task
  };
  std::atomic<bool> stopping{false};
  std::deque<Task> running;
  const std::shared_ptr<void> stopAllOnLeaving(nullptr, [&](void* /*none*/) { stopping = true; });

  const auto start = [&](int index) {
    Task& task = running.emplace_back();
    task.result = std::async(
        std::launch::async, [&, index, speller = CallersWords::current(), locale = uselocale(nullptr)] {
          const CallersWords words(speller);
          uselocale(locale);
          Callbacks own;
          own.note = [&](const std::string& line) { task.notes.push_back(line); };
          own.shouldStop = [&] { return stopping.load(); };
          return work(index,
                      std::make_shared<Device>(DeviceRequest{DeviceRequest::kCpu, 0, threads / atOnce}), own);
        });
  };
  for (int index = 0; index < count; ++index, running.pop_front()) {
    while (index + int(running.size()) < std::min(index + atOnce, count)) start(index + int(running.size()));
    do {
      callbacks.progress(name, double(index) / count, format("%d at a time", atOnce));
      if (callbacks.shouldStop()) stopping = true;
    } while (running.front().result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready);
    for (const std::string& line : running.front().notes) callbacks.note(line);
    if (!take(index, running.front().result.get())) return;
  }
}

}  // namespace mlp
