// CUDA's memory model within one launch: which accesses are ordered before which.
//
// Inside a block, barriers and warp calls order them. Anything else takes a handover: the writer makes a
// fence and then signals, by an atomic or a volatile store, and the reader sees that signal or a later one in
// the same word. Between blocks the fence must be the device's. As in NVIDIA's samples, the reader needs no
// fence.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "access.h"

namespace mlp::emulator {

// What one thread knew of its block at one time.
struct View {
  uint16_t thread;
  uint32_t tick;
  uint32_t barrier;
  std::array<uint32_t, kWarpSize> lanes;

  bool covers(int other, uint32_t time) const {
    if (other == thread) return time < tick;
    return time < barrier || (other / kWarpSize == thread / kWarpSize && time < lanes[other % kWarpSize]);
  }
};

// A block's clock ticks whenever its threads meet, fence or signal.
class BlockClock {
 public:
  uint32_t now = 0;
  uint32_t start = 0;  // of this block. What is older belongs to the block that had its shared memory before
  uint32_t barrier = 0;  // the last one

  void startBlock() {
    start = ++now;
    barrierOpens();
  }
  void barrierOpens() { barrier = ++now; }

  void lanesHaveMet(int warp, uint32_t mask) {
    ++now;
    if (mask == ~0U) {
      wholeWarps_[warp] = now;
      return;
    }
    pairs_.resize(size_t(kWarpSize) * kWarpSize);
    Lanes pooled{};
    const auto forEachLane = [&](auto visit) {
      for (uint32_t left = mask; left != 0; left &= left - 1)
        visit(__builtin_ctz(left), pairs_[warp * kWarpSize + __builtin_ctz(left)]);
    };
    forEachLane([&](int /*lane*/, const Lanes& known) {
      for (int other = 0; other < kWarpSize; ++other) pooled[other] = std::max(pooled[other], known[other]);
    });
    forEachLane([&](int lane, const Lanes& /*known*/) { pooled[lane] = now; });
    forEachLane([&](int /*lane*/, Lanes& known) { known = pooled; });
  }

  // Whether what `other` did at that time is ordered before what `thread` does now.
  MLP_INLINE bool covers(int thread, int other, uint32_t time) const {
    if (time < barrier || other == thread) return true;
    return other / kWarpSize == thread / kWarpSize && time < lastMeeting(thread, other % kWarpSize);
  }

  View takeView(int thread) {
    View view{uint16_t(thread), ++now, barrier, {}};
    for (int lane = 0; lane < kWarpSize; ++lane) view.lanes[lane] = lastMeeting(thread, lane);
    return view;
  }

 private:
  using Lanes = std::array<uint32_t, kWarpSize>;

  uint32_t lastMeeting(int thread, int lane) const {
    return std::max(wholeWarps_[thread / kWarpSize], pairs_.empty() ? 0 : pairs_[thread][lane]);
  }

  std::array<uint32_t, 32> wholeWarps_{};
  std::vector<Lanes>
      pairs_;  // for each thread, when it last heard from each lane; empty until part of a warp meets
};

// The fences and signals of a launch whose blocks take turns on one core.
class Handovers {
 public:
  void fence(uint32_t block, const View& view, Scope scope) {
    blocks_[block].fences.push_back({view, scope});
  }

  // Whether a fence is ordered before what that thread does now.
  bool hasFenced(uint32_t block, int thread, const BlockClock& clock) const {
    const auto found = blocks_.find(block);
    if (found == blocks_.end()) return false;
    const std::vector<Fence>& fences = found->second.fences;
    return std::any_of(fences.rbegin(), fences.rend(), [&](const Fence& one) {
      return clock.covers(thread, one.view.thread, one.view.tick);
    });
  }

  // `now` is an atomic or a volatile access to that word. Each block has its own words in shared memory.
  void signal(const Access& now, const void* word, bool isShared, BlockClock& clock) {
    History& own = blocks_[now.block];
    if (now.isAtomic() && !isShared) own.lastAtomic = {word, ++clock.now};
    const std::pair key(word, isShared ? now.block : 0);
    const bool releases = now.event != Event::kRead && !own.fences.empty();
    if (!releases && channels_.count(key) == 0) return;
    Channel& channel = channels_[key];
    Channel::Visit& last = channel.visits[uint64_t(now.block) << 16 | now.thread];
    if (now.event != Event::kWrite && last.seen < channel.releases.size())
      own.acquires.push_back({&channel, channel.releases.size(), now.thread, ++clock.now});
    // A thread that spins has nothing new to hand over.
    const std::pair state(own.fences.size(), clock.barrier);
    if (releases && (std::exchange(last.state, state) != state || last.tick != clock.now)) {
      channel.positions[now.block].push_back(channel.releases.size());
      channel.releases.push_back({now.block, clock.takeView(now.thread)});
    }
    if (now.event != Event::kWrite) last.seen = channel.releases.size();
    last.tick = clock.now;
  }

  // Each block has arrived, at the time that it last gave.
  void noteBarrier(uint32_t block, uint32_t tick) { blocks_[block].lastBarrier = tick; }
  void gridBarrierOpens() {
    for (auto& [block, history] : blocks_) history.settled = history.lastBarrier;
  }

  // Whether `earlier` has been handed over to that thread, perhaps by way of others.
  bool reaches(const Access& earlier, const Access& now, const BlockClock& clock) const {
    const auto giver = blocks_.find(earlier.block), taker = blocks_.find(now.block);
    if (giver == blocks_.end() || taker == blocks_.end()) return false;
    if (earlier.tick < giver->second.settled) return true;
    if (giver->second.fences.empty()) return false;

    std::vector<Acquire> known;
    std::unordered_map<const Channel*, size_t> searched;
    const auto learn = [&](const History& history, const auto& isCovered) {
      for (auto each = history.acquires.rbegin(); each != history.acquires.rend(); ++each) {
        if (!isCovered(*each)) continue;
        if (isReleased(earlier, giver->second, *each, earlier.block != now.block)) return true;
        if (searched[each->channel] < each->seen) known.push_back(*each);
      }
      return false;
    };
    if (learn(taker->second,
              [&](const Acquire& one) { return clock.covers(now.thread, one.thread, one.tick); }))
      return true;
    for (size_t next = 0; next < known.size(); ++next) {
      const Acquire through = known[next];
      const size_t done = searched[through.channel];
      searched[through.channel] = std::max(done, through.seen);
      for (size_t position = through.seen; position-- > done;) {
        const Release& release = through.channel->releases[position];
        if (learn(blocks_.at(release.block),
                  [&](const Acquire& one) { return release.view.covers(one.thread, one.tick); }))
          return true;
      }
    }
    return false;
  }

  // Whether the two blocks act as if they had a handover: the one's last atomic follows its access, and the
  // other has since made an atomic on the same word.
  bool shareTicket(const Access& earlier, const Access& now) const {
    const auto giver = blocks_.find(earlier.block), taker = blocks_.find(now.block);
    return earlier.block != now.block && giver != blocks_.end() && taker != blocks_.end() &&
           giver->second.lastAtomic.tick > earlier.tick &&
           giver->second.lastAtomic.word == taker->second.lastAtomic.word;
  }

  // The scope of the last fence that covers the access, if there is one.
  std::optional<Scope> fenceAfter(const Access& earlier) const {
    const auto giver = blocks_.find(earlier.block);
    if (giver == blocks_.end()) return std::nullopt;
    for (auto fence = giver->second.fences.rbegin(); fence != giver->second.fences.rend(); ++fence) {
      if (fence->view.covers(earlier.thread, earlier.tick)) return fence->scope;
    }
    return std::nullopt;
  }

 private:
  struct Fence {
    View view;
    Scope scope;
  };
  struct Release {
    uint32_t block;
    View view;
  };

  // A word through which threads signal.
  struct Channel {
    struct Visit {
      size_t seen = 0;
      std::pair<size_t, uint32_t> state;
      uint32_t tick = 0;
    };
    std::vector<Release> releases;
    std::unordered_map<uint32_t, std::vector<size_t>> positions;  // of each block's releases
    std::unordered_map<uint64_t, Visit> visits;                   // each thread's last
  };

  struct Acquire {
    const Channel* channel;
    size_t seen;  // how many of its releases
    uint16_t thread;
    uint32_t tick;
  };

  struct History {
    std::vector<Fence> fences;
    std::vector<Acquire> acquires;
    struct {
      const void* word = nullptr;
      uint32_t tick = 0;
    } lastAtomic;
    uint32_t lastBarrier = 0;
    uint32_t settled = 0;  // what is older came before a grid barrier
  };

  // The access, then a fence, then one of the signals that were seen.
  static bool isReleased(const Access& earlier, const History& giver, const Acquire& acquire,
                         bool acrossBlocks) {
    const auto found = acquire.channel->positions.find(earlier.block);
    if (found == acquire.channel->positions.end()) return false;
    const std::vector<size_t>& positions = found->second;
    const auto viewAt = [&](size_t position) -> const View& {
      return acquire.channel->releases[position].view;
    };
    auto fence = std::partition_point(giver.fences.begin(), giver.fences.end(),
                                      [&](const Fence& one) { return one.view.tick <= earlier.tick; });
    for (; fence != giver.fences.end(); ++fence) {
      if ((acrossBlocks && fence->scope == Scope::kBlock) ||
          !fence->view.covers(earlier.thread, earlier.tick))
        continue;
      auto position = std::partition_point(positions.begin(), positions.end(),
                                           [&](size_t one) { return viewAt(one).tick <= fence->view.tick; });
      for (; position != positions.end() && *position < acquire.seen; ++position) {
        if (viewAt(*position).covers(fence->view.thread, fence->view.tick)) return true;
      }
    }
    return false;
  }

  std::unordered_map<uint32_t, History> blocks_;
  std::map<std::pair<const void*, uint32_t>, Channel> channels_;
};

}  // namespace mlp::emulator
