// Runs one block as a GPU does, a warp's lanes together, and hands each of their requests to a WarpTrace.
//
// A thread pauses before each event. Of a warp's paused lanes, those furthest back in the code go on. The
// kernels are compiled with their code in the order of the source, so lanes that a branch has parted meet
// again after it.
#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <unordered_map>
#include <vector>

#include "../emulator/events.h"
#include "../emulator/schedulers.h"
#include "../emulator/waiting.h"
#include "steps.h"
#include "warp.h"

namespace mlp::analysis {

using emulator::Event;
using emulator::Region;

inline const Region* holder(const std::vector<Region>& regions, uintptr_t address) {
  for (const Region& region : regions) {
    if (address - uintptr_t(region.first) < region.bytes) return &region;
  }
  return nullptr;
}

// What the traced blocks of a launch share.
struct Setting {
  const emulator::Launch& launch;
  const std::vector<Region>& global;
  Code& code;
  CacheShares shares;
  double mostEvents;                            // that a warp is followed for
  std::function<void(const Request&)> onStore;  // to global memory
};

class BlockTrace final : public emulator::Listener {
 public:
  struct Warp {
    WarpTrace trace;
    int events = 0;
    uint32_t steps = 0;  // the most that any of its lanes had taken when its trace ended
  };

  std::vector<Warp> warps;
  std::unordered_map<const void*, Site> sites;
  AtomicQueues atomics;
  BufferUses buffers;

  // Of a block that has just started.
  BlockTrace(const Setting& setting, emulator::Block& block, const Steps& steps)
      : setting_(setting),
        block_(block),
        steps_(steps),
        shared_(emulator::sharedArrays()),
        cache_(setting.shares) {
    shared_.push_back(block_.dynamicSharedRegion());
    sharedUsed_.resize(shared_.size());
    lanes_.resize(ceilDiv(block_.size(), emulator::kWarpSize));
    for (size_t warp = 0; warp < lanes_.size(); ++warp) warps.push_back({WarpTrace(int(warp))});
  }

  // Returns whether any thread is left. The block must have this as its listener.
  bool advance() {
    if (block_.advanceInLockstep([this](int warp) { return pick(warp); })) return true;
    for (int warp = 0; warp < int(warps.size()); ++warp) finish(warp);
    // nvcc lets one lane do an integer atomic for its whole warp, if it can tell that all name one address.
    for (const auto& [site, queues] : ofOneAddress_) {
      for (const auto& [place, cycles] : queues[site->addressIsLoaded].cycles)
        atomics.cycles[place] += cycles;
    }
    buffers = cache_.finish();
    return false;
  }

  size_t sharedBytes() const {
    size_t bytes = shared_.back().bytes;
    for (size_t i = 0; i + 1 < shared_.size(); ++i) bytes += sharedUsed_[i] ? shared_[i].bytes : 0;
    return bytes;
  }

  // A GPU moves at most 16 bytes at once, so a struct's copy or a memcpy comes in pieces.
  __attribute__((noinline)) void hear(Event event, const void* address, size_t bytes,
                                      const void* code) override {
    if (lanes_[block_.threadNumber() / 32].isFinished) return;
    if (event > Event::kCopyEnd) return pause(event, address, bytes, code);
    if (block_.stacks().holds(address) || block_.isBuiltIn(address)) return;
    const size_t piece = size_t(1) << __builtin_ctzll(uintptr_t(address) | bytes | 16);
    for (size_t at = 0; at < bytes; at += piece)
      pause(event, static_cast<const char*>(address) + at, piece, code);
  }

  // A thread that keeps finding one value in one place waits for another, which must get its turn.
  void hearSignal(Event event, const void* address, size_t bytes, const void* code,
                  emulator::Signal /*signal*/) override {
    constexpr int kLooksToSpin = 12;
    if (address == nullptr || block_.stacks().holds(address)) return;
    Poll& poll = lanes_[block_.threadNumber() / 32].polls[block_.lane()];
    const uint64_t value = wordAt(uintptr_t(address), bytes);
    poll = {address, value, poll.address == address && poll.value == value ? poll.looks + 1 : 0};
    if (poll.looks >= kLooksToSpin) block_.spin(code, holder(shared_, uintptr_t(address)) == nullptr);
    pause(event, address, bytes, code);
  }

 private:
  static constexpr int kSizeBits = 12;

  struct Poll {
    const void* address = nullptr;
    uint64_t value = 0;
    int looks = 0;
  };

  static uint64_t wordAt(uintptr_t address, size_t bytes) {
    uint64_t value = 0;
    std::memcpy(&value, reinterpret_cast<const void*>(address), bytes);
    return value;
  }

  // Where the lanes of one warp stand.
  struct Lanes {
    uint32_t paused = 0;
    uint32_t arrived = 0;   // of those, since any last went on
    uint32_t together = 0;  // those that went on last
    int atomicsApart = 0;
    bool isFinished = false;
    std::array<uint64_t, 32> places{};  // the code's address, then the event, then its size
    std::array<Site*, 32> lastSites{};
    std::array<Poll, 32> polls{};
    Request request;
    Site* sharedAtomic = nullptr;  // that has just been made
    uint64_t ifIncrement = 0;      // what its first lane's word then holds
    uintptr_t word = 0;

    uint32_t among(uint32_t lanes, uint64_t place) const {
      uint32_t there = 0;
      for (; lanes != 0; lanes &= lanes - 1)
        there |= places[__builtin_ctz(lanes)] == place ? lanes & -lanes : 0;
      return there;
    }
  };

  MLP_INLINE void pause(Event event, const void* address, size_t bytes, const void* code) {
    const int thread = block_.threadNumber();
    Lanes& lanes = lanes_[thread / 32];
    lanes.arrived |= 1U << thread % 32;
    lanes.places[thread % 32] = (uint64_t(uintptr_t(code)) << 4 | unsigned(event)) << kSizeBits |
                                lesser<size_t>(bytes, (1 << kSizeBits) - 1);
    lanes.request.addresses[thread % 32] = uintptr_t(address);
    block_.pause();
  }

  Site& siteOf(uint64_t place) {
    const auto* code = reinterpret_cast<const void*>(uintptr_t(place >> kSizeBits >> 4));
    Site& site = sites[code];
    if (site.call == nullptr) site.call = &setting_.code.callBefore(code);
    return site;
  }

  const Path& between(Site& from, const Site& to) {
    for (const auto& [site, path] : from.paths) {
      if (site == &to) return *path;
    }
    return *from.paths.emplace_back(&to, &setting_.code.between(*from.call, to.call)).second;
  }

  // Records the code that the lanes have just run. What came before a branch that parted them was run once.
  void followArrivals(WarpTrace& warp, Lanes& lanes) {
    const Site* before = nullptr;
    for (uint32_t left = lanes.arrived; left != 0;) {
      const uint64_t place = lanes.places[__builtin_ctz(left)];
      Site* from = lanes.lastSites[__builtin_ctz(left)];
      if (from != nullptr)
        warp.run(between(*from, siteOf(place)), std::exchange(before, from) != from, *from);
      left &= ~lanes.among(left, place);
    }
  }

  uint32_t pick(int number) {
    Lanes& lanes = lanes_[number];
    Warp& warp = warps[number];
    if (Site* site = std::exchange(lanes.sharedAtomic, nullptr))
      site->isIncrement = wordAt(lanes.word, 4) == lanes.ifIncrement;
    if (warp.events >= setting_.mostEvents) finish(number);
    if (!lanes.isFinished) followArrivals(warp.trace, lanes);
    lanes.paused |= std::exchange(lanes.arrived, 0);
    if (lanes.paused == 0 || lanes.isFinished) return std::exchange(lanes.paused, 0);

    // Lanes that spin on a lock are behind the one that holds it, so after a while the foremost go first.
    const bool foremost = lanes.atomicsApart > 8;
    uint64_t place = lanes.places[__builtin_ctz(lanes.paused)];
    for (uint32_t left = lanes.paused; left != 0; left &= left - 1) {
      const uint64_t own = lanes.places[__builtin_ctz(left)];
      place = foremost ? std::max(own, place) : std::min(own, place);
    }
    const uint32_t picked = lanes.among(lanes.paused, place);
    const auto event = Event(place >> kSizeBits & 15);
    lanes.paused &= ~picked;
    lanes.atomicsApart = lanes.paused == 0 ? 0 : lanes.atomicsApart + int(event == Event::kAtomic);

    Site& site = siteOf(place);
    if (event == Event::kBranch) {
      warp.trace.arrive(site);
      site.counts.divergences +=
          int((picked & ~lanes.together) == 0 && picked != lanes.together && site.call->builtIn.empty());
    }
    ++warp.events;
    ++site.counts.visits;
    site.counts.activeLanes += __builtin_popcount(picked);
    for (uint32_t left = picked; left != 0; left &= left - 1) lanes.lastSites[__builtin_ctz(left)] = &site;
    lanes.together = lanes.request.lanes = picked;
    lanes.request.bytes = place % (1 << kSizeBits);
    event > Event::kAtomic ? accountCall(warp.trace, event, lanes.request, site)
                           : accountAccess(warp.trace, event, lanes, site);
    return picked;
  }

  void finish(int number) {
    Lanes& lanes = lanes_[number];
    if (std::exchange(lanes.isFinished, true)) return;
    Warp& warp = warps[number];
    if (lanes.together != 0) {
      Site& last = *lanes.lastSites[__builtin_ctz(lanes.together)];
      warp.trace.run(setting_.code.between(*last.call, nullptr), true, last);
    }
    warp.steps = steps_.ofWarp(number);
    warp.trace.finish();
  }

  static void accountCall(WarpTrace& warp, Event event, const Request& request, Site& site) {
    constexpr int kTensorCoreTurns = 16;  // as long as that many multiplications
    if (event == Event::kBarrier) warp.barrier(site);
    if (event == Event::kWarpCall) warp.warpCall(site);
    if (event == Event::kTensorProduct) warp.issue(site, kTensorCoreTurns);
    if (event == Event::kUnrolled) warp.pragma(site, int(request.bytes));
    if (event == Event::kCopyStart) warp.startCopy(request, site);
    if (event == Event::kCopyEnd) warp.note(Action::kCopyEnd, site);
  }

  void accountAccess(WarpTrace& warp, Event event, Lanes& lanes, Site& site) {
    const Request& request = lanes.request;
    const bool isAtomic = event != Event::kRead && event != Event::kWrite;
    const bool ofFloats =
        event == Event::kAtomicAdd || (isAtomic && site.call->builtIn.find("double") != std::string::npos);
    if (const Region* array = holder(shared_, request.first())) {
      sharedUsed_[array - shared_.data()] = true;
      if (isAtomic) {
        lanes.sharedAtomic = &site;
        lanes.ifIncrement = wordAt(lanes.word = request.first(), 4);
        request.forEachAddress([&](uintptr_t address) { lanes.ifIncrement += int(address == lanes.word); });
        return warp.atomicShared(request, site, ofFloats);
      }
      return event == Event::kRead ? warp.loadShared(request, site) : warp.storeShared(request, site);
    }
    const Region* region = holder(setting_.global, request.first());
    if (region == nullptr || region->space == emulator::Space::kConstant)
      return warp.loadConstant(request, site);
    const size_t buffer = region - setting_.global.data();
    if (event == Event::kRead) return warp.loadGlobal(request, site, cache_, buffer, region->bytes);
    if (setting_.onStore) setting_.onStore(request);
    if (!isAtomic) return warp.storeGlobal(request, site, cache_, buffer);

    const Footprint footprint(request);
    warp.atomicGlobal(request, footprint, site, cache_, buffer);
    if (ofFloats || footprint.bytes != int(request.bytes)) return atomics.add(footprint, ofFloats, false);
    ofOneAddress_[&site][0].add(footprint, false, true);
    ofOneAddress_[&site][1].add(footprint, false, false);
  }

  const Setting& setting_;
  emulator::Block& block_;
  const Steps& steps_;
  std::vector<Region> shared_;
  std::vector<bool> sharedUsed_;
  std::vector<Lanes> lanes_;
  BlockCache cache_;
  std::unordered_map<const Site*, std::array<AtomicQueues, 2>> ofOneAddress_;  // combined, and not
};

}  // namespace mlp::analysis
