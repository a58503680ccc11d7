// A kernel's printf. As on a GPU, the text appears when the host next waits, and a warp's lanes print
// together.
#pragma once

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "calls.h"

namespace mlp::emulator {

class Printed {
 public:
  struct Line {
    uint64_t block;
    uint32_t barriers;  // that the block had passed
    int thread;
    const char* pattern;
    std::string text;

    auto warpsTurn() const { return std::tuple(block, barriers, thread / kWarpSize); }
  };

  void add(Line line) {
    const std::lock_guard<std::mutex> lock(mutex_);
    lines_.push_back(std::move(line));
  }

  // For a launch that is to run again.
  void forgetLaunch() { lines_.clear(); }

  void endLaunch() {
    std::stable_sort(lines_.begin(), lines_.end(), [](const Line& a, const Line& b) {
      return std::pair(a.warpsTurn(), a.thread) < std::pair(b.warpsTurn(), b.thread);
    });
    for (size_t at = 0; at < lines_.size();) {
      std::vector<Lane> lanes;
      for (const auto turn = lines_[at].warpsTurn(); at < lines_.size() && lines_[at].warpsTurn() == turn;
           ++at) {
        if (lanes.empty() || lanes.back().next->thread != lines_[at].thread)
          lanes.push_back({&lines_[at], 0});
        ++lanes.back().left;
      }
      interleave(lanes);
    }
    lines_.clear();
  }

  bool isWaiting() const { return !waiting_.empty(); }

  void show() {
    std::fwrite(waiting_.data(), 1, waiting_.size(), stdout);
    waiting_.clear();
  }

 private:
  struct Lane {
    const Line* next;
    size_t left;
  };

  // The lane with the most lines left is the furthest behind. It prints, with all that are at the same
  // printf.
  void interleave(std::vector<Lane>& lanes) {
    while (true) {
      const Lane behind = *std::max_element(lanes.begin(), lanes.end(),
                                            [](const Lane& a, const Lane& b) { return a.left < b.left; });
      if (behind.left == 0) return;
      for (Lane& lane : lanes) {
        if (lane.left == 0 || lane.next->pattern != behind.next->pattern) continue;
        waiting_ += (lane.next++)->text;
        --lane.left;
      }
    }
  }

  std::mutex mutex_;
  std::vector<Line> lines_;  // of the launch that is running
  std::string waiting_;
};

inline Printed& printed() {
  static auto* only = new Printed;
  return *only;
}

}  // namespace mlp::emulator
