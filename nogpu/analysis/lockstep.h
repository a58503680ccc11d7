// Runs one block as a GPU does, a warp's lanes together, and hands each of their requests to a WarpTrace.
//
// A thread pauses before each event. Of a warp's paused lanes, those furthest back in the code go on. The
// kernels are compiled with their code in the order of the source, so lanes that a branch has parted meet
// again after it.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "../emulator/events.h"
#include "../emulator/reach.h"
#include "../emulator/schedulers.h"
#include "warp.h"

namespace mlp::analysis {

using emulator::Event;
using emulator::Region;

// What the blocks of a launch share.
struct Setting {
  const emulator::Launch& launch;
  const std::vector<Region>& global;
  const std::unordered_map<const void*, int>& multiplies;
  std::vector<std::vector<uint8_t>>& stored;  // for each global region, a mark for each word
};

class BlockTrace final : public emulator::Listener {
 public:
  struct Site {
    Counts counts;
    int multiplies = -1;
  };

  std::vector<WarpTrace> warps;
  std::unordered_map<const void*, Site> sites;
  std::unordered_map<uintptr_t, int64_t> atomicTurns;

  BlockTrace(const Setting& setting, int index) : setting_(setting), block_(emulator::ownBlock()) {
    block_.start(setting.launch, index);
    shared_ = emulator::sharedArrays();
    shared_.push_back(block_.dynamicSharedRegion());
    sharedUsed_.resize(shared_.size());
    const int count = ceilDiv(block_.size(), emulator::kWarpSize);
    warps.resize(count);
    lanes_.resize(count);
    emulator::listener = this;
    try {
      block_.runInLockstep([this](int warp) { return pick(warp); });
    } catch (const Error&) {
      emulator::listener = nullptr;
      throw;
    }
    emulator::listener = nullptr;
    for (WarpTrace& warp : warps) warp.settle();
  }

  size_t sharedBytes() const {
    size_t bytes = shared_.back().bytes;
    for (size_t i = 0; i + 1 < shared_.size(); ++i) bytes += sharedUsed_[i] ? shared_[i].bytes : 0;
    return bytes;
  }

  // A GPU moves at most 16 bytes at once, so a struct's copy or a memcpy comes in pieces.
  void hear(Event event, const void* address, size_t bytes, const void* code) override {
    if (event > Event::kCopyEnd) return pause(event, address, bytes, code);
    if (block_.stacks().holds(address) || block_.isBuiltIn(address)) return;
    const size_t piece = size_t(1) << __builtin_ctzll(uintptr_t(address) | bytes | 16);
    for (size_t at = 0; at < bytes; at += piece)
      pause(event, static_cast<const char*>(address) + at, piece, code);
  }

 private:
  // Where the lanes of one warp stand.
  struct Lanes {
    uint32_t paused = 0;
    uint32_t together = 0;  // those that went on last
    int atomicsApart = 0;
    std::array<uint64_t, 32> places{};  // the code's address, then the event, then its size
    Request request;
  };

  MLP_INLINE void pause(Event event, const void* address, size_t bytes, const void* code) {
    const int thread = block_.threadNumber();
    Lanes& lanes = lanes_[thread / 32];
    lanes.paused |= 1U << thread % 32;
    lanes.places[thread % 32] =
        uint64_t(uintptr_t(code)) << 12 | unsigned(event) << 8 | lesser<size_t>(bytes, 255);
    lanes.request.addresses[thread % 32] = uintptr_t(address);
    block_.pause();
  }

  uint32_t pick(int warp) {
    Lanes& lanes = lanes_[warp];
    if (lanes.paused == 0) return 0;
    // Lanes that spin on a lock are behind the one that holds it, so after a while the foremost go first.
    const bool foremost = lanes.atomicsApart > 8;
    uint64_t place = lanes.places[__builtin_ctz(lanes.paused)];
    uint32_t picked = 0;
    for (uint32_t left = lanes.paused; left != 0; left &= left - 1) {
      const uint64_t own = lanes.places[__builtin_ctz(left)];
      if (foremost ? own > place : own < place) place = own, picked = 0;
      if (own == place) picked |= left & -left;
    }
    const auto event = Event(place >> 8 & 15);
    lanes.paused &= ~picked;
    lanes.atomicsApart = lanes.paused == 0 ? 0 : lanes.atomicsApart + int(event == Event::kAtomic);

    const auto* code = reinterpret_cast<const void*>(uintptr_t(place >> 12));
    Site& site = sites[code];
    if (event == Event::kBranch) {
      if (site.multiplies < 0)
        site.multiplies = setting_.multiplies.count(code) > 0 ? setting_.multiplies.at(code) : 0;
      warps[warp].work.multiplies += site.multiplies;
      site.counts.divergences += int((picked & ~lanes.together) == 0 && picked != lanes.together);
    }
    ++site.counts.visits;
    site.counts.activeLanes += __builtin_popcount(picked);
    lanes.together = lanes.request.lanes = picked;
    lanes.request.bytes = place & 255;
    account(warps[warp], event, lanes.request, site.counts);
    return picked;
  }

  void account(WarpTrace& warp, Event event, const Request& request, Counts& site) {
    constexpr int kTensorCoreTurns = 16;  // as long as that many multiplications
    if (event == Event::kBarrier) warp.barrier();
    if (event == Event::kWarpCall) warp.warpCall();
    if (event == Event::kTensorProduct) warp.work.multiplies += kTensorCoreTurns;
    if (event == Event::kUnrolled) warp.enterUnrolledLoop(std::max(int(request.bytes), 1));
    if (event == Event::kCopyStart) warp.startCopy(request);
    if (event == Event::kCopyEnd) warp.endCopy();
    if (event > Event::kAtomic) return;

    if (const Region* array = holder(shared_, request.first())) {
      sharedUsed_[array - shared_.data()] = true;
      if (event == Event::kRead) return warp.loadShared(request, site);
      return event == Event::kWrite ? warp.storeShared(request, site) : warp.atomicShared(request, site);
    }
    const Region* buffer = holder(setting_.global, request.first());
    if (event != Event::kRead) markStored(request);
    if (event == Event::kRead && (buffer == nullptr || buffer->isConstant)) {
      warp.work.multiplies += Footprint(request).idealSectors;  // constant memory has a cache of its own
    } else if (event == Event::kRead) {
      warp.loadGlobal(request, site, cache_);
    } else {
      event == Event::kWrite ? warp.storeGlobal(request, site)
                             : warp.atomicGlobal(request, site, atomicTurns);
    }
  }

  static const Region* holder(const std::vector<Region>& regions, uintptr_t address) {
    for (const Region& region : regions) {
      if (address - uintptr_t(region.first) < region.bytes) return &region;
    }
    return nullptr;
  }

  void markStored(const Request& request) {
    request.forEachAddress([&](uintptr_t address) {
      const Region* region = holder(setting_.global, address);
      if (region == nullptr) return;
      std::vector<uint8_t>& marks = setting_.stored[region - setting_.global.data()];
      const size_t first = (address - uintptr_t(region->first)) / 4;
      for (size_t word = first; word < std::min(first + ceilDiv(request.bytes, 4), marks.size()); ++word)
        __atomic_store_n(&marks[word], 1, __ATOMIC_RELAXED);
    });
  }

  const Setting& setting_;
  emulator::Block& block_;
  std::vector<Region> shared_;
  std::vector<bool> sharedUsed_;
  std::vector<Lanes> lanes_;
  Cache cache_;
};

}  // namespace mlp::analysis
