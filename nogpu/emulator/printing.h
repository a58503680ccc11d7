// A kernel's printf. As on a GPU, the text appears when the host next waits, and a warp's lanes print
// together.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdio>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "calls.h"

namespace mlp::emulator {

class Printed {
 public:
  using Site = std::pair<int, const char*>;  // a printf: its line and its pattern

  struct Line {
    uint64_t block;
    uint32_t barriers;  // that the block had passed
    int thread;
    Site site;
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
          lanes.push_back({&lines_[at], {}});
        ++lanes.back().left[lines_[at].site];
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
    std::map<Site, size_t> left;  // how often it has yet to come to each printf
  };

  // Whether another lane is still on its way to this one's printf.
  static bool waits(const Lane& lane, const std::vector<Lane>& lanes) {
    const Site site = lane.next->site;
    return std::any_of(lanes.begin(), lanes.end(), [&](const Lane& other) {
      return other.next->site != site && other.left.count(site) != 0 &&
             other.left.at(site) >= lane.left.at(site);
    });
  }

  // Of the lanes that wait for no other, those at the next line of the source print together. One at an
  // earlier line has gone round a loop.
  void interleave(std::vector<Lane>& lanes) {
    for (Site site{0, nullptr}; !lanes.empty();) {
      std::tuple<bool, bool, Site> first{true, true, {INT_MAX, nullptr}};
      for (const Lane& lane : lanes) {
        const Site own = lane.next->site;
        if (own != std::get<Site>(first)) first = std::min(first, {waits(lane, lanes), own <= site, own});
      }
      site = std::get<Site>(first);
      for (Lane& lane : lanes) {
        if (lane.next->site != site) continue;
        waiting_ += (lane.next++)->text;
        if (--lane.left[site] == 0) lane.left.erase(site);
      }
      lanes.erase(
          std::remove_if(lanes.begin(), lanes.end(), [](const Lane& lane) { return lane.left.empty(); }),
          lanes.end());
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
