// Runs blocks of a pass, and hears each of their loads and stores: see emulator/hooks.cpp. It finds the
// memory that an access goes to, and leaves races to the Referee.
#pragma once

#include <exception>
#include <list>
#include <string>
#include <unordered_map>
#include <vector>

#include "../emulator/reach.h"
#include "referee.h"
#include "unwritten.h"

namespace mlp::emulator {

class Watch final : public Listener {
 public:
  struct Spins {};  // thrown where the pass is to stop at that

  // `named` are regions under the names that reports should give them.
  Watch(Pass& pass, Block& block, const std::vector<Region>& named)
      : pass_(pass), block_(block), named_(named), referee_(pass, block) {}

  void start(int index) {
    const uint8_t filling = pass_.plan.conditions.filling;
    block_.start(pass_.launch, index, filling);
    if (index_ < 0) {
      for (const Region& array : sharedArrays()) std::memset(array.first, filling, array.bytes);
    }
    for (const Shadow& array : shared_) std::memset(array.region.first, filling, array.region.bytes);
    index_ = index;
    usesUndefined_ = false;
    referee_.startBlock(index);
  }

  bool advance() {
    const struct Listening {
      explicit Listening(Watch* self) { listener = self, sites = &self->sites_; }
      ~Listening() { listener = nullptr, sites = nullptr; }
    } listening(this);
    const bool goesOn = block_.advanceInOrder(pass_.plan.conditions.threadOrder, [this] {
      if (mistake_) std::rethrow_exception(mistake_);
      settle(nullptr);
    });
    if (block_.hasSpun()) pass_.spun = true;
    if (block_.waitsForOtherBlocks() && pass_.plan.stopsAtSpin) throw Spins();
    if (pass_.plan.onAllCores && block_.hasSpun()) throw Failure("needs its blocks in order");
    if (!goesOn && !block_.missedLane().empty()) {
      noteUndefined({block_.missedLane() + ", which takes no part in it"});
    }
    return goesOn;
  }

  void hear(Event event, const void* address, size_t bytes, const void* code) override {
    check(event, address, bytes, code, 0, true);
  }

  void hearSignal(Event event, const void* address, size_t bytes, const void* code, Signal signal) override {
    const bool isVolatile = event == Event::kRead || event == Event::kWrite;
    if (isVolatile && block_.stacks().holds(address)) return;
    if (isVolatile || event == Event::kFence) referee_.requireOneCore();
    if (event == Event::kAtomicAdd && !pass_.journal.addsFloats) pass_.journal.addsFloats = true;
    const uint32_t block = index_ + 1;
    if (event == Event::kFence) {
      pass_.handovers.fence(block, referee_.clock.takeView(block_.threadNumber()), signal.scope);
      return showClock();
    }
    uint8_t traits = isVolatile ? Access::kVolatile : signal.scope == Scope::kBlock ? Access::kBlockScope : 0;
    if (event == Event::kWrite && pass_.handovers.hasFenced(block, block_.threadNumber(), referee_.clock))
      traits |= Access::kAfterFence;
    // What the thread learns here already counts for this access.
    if (!pass_.plan.onAllCores) {
      const Site& site = find(event, address, bytes, code, traits);
      const bool isShared = site.shadow != nullptr && site.shadow->region.space == Space::kShared;
      pass_.handovers.signal(referee_.accessNow(event, site.code), address, isShared, referee_.clock);
    }
    showClock();
    check(event, address, bytes, code, traits, !signal.overwrites);
  }

  void turnBegins() override { showClock(); }

  void barrierOpens() override {
    referee_.clock.barrierOpens();
    showClock();
    if (pass_.launch.isCooperative) pass_.handovers.noteBarrier(index_ + 1, referee_.clock.barrier);
  }
  void gridBarrierOpens() override { pass_.handovers.gridBarrierOpens(); }
  void lanesHaveMet(int warp, uint32_t lanes) override { referee_.clock.lanesHaveMet(warp, lanes); }

 private:
  __attribute__((noinline)) void check(Event event, const void* address, size_t bytes, const void* code,
                                       uint8_t traits, bool needsValue) {
    if (event > Event::kCopyEnd || bytes == 0) return;
    if (event != Event::kRead) settleInThread(address);
    const Site& site = find(event, address, bytes, code, traits);
    if (site.shadow == nullptr) return;
    Shadow& shadow = *site.shadow;
    const size_t offset = uintptr_t(address) - uintptr_t(site.first);
    const bool loads = needsValue && event <= Event::kAtomic && event != Event::kWrite;
    if (shadow.region.space == Space::kShared) {
      if (loads && !usesUndefined_) lookForUnwritten(shadow, offset, bytes, code);
    } else {
      if (site.footprint != nullptr) site.footprint->mark(offset, bytes);
      if (loads && isUnwritten(address, bytes)) failUnwritten(shadow.region, address, bytes, code);
      if (event != Event::kRead) {
        for (size_t at = offset; at < offset + bytes; at = (at | (Journal::kPageBytes - 1)) + 1)
          shadow.saveIn(pass_.journal, at);
        lastStore_ = &shadow;
        lastStored_ = {site.first + offset, site.first + offset + bytes};
      }
    }
    const bool hadAtomics = shadow.hasAtomics;
    if (shadow.isTracked) referee_.judge(shadow, offset, bytes, referee_.accessNow(event, site.code, traits));
    if (shadow.hasAtomics != hadAtomics) forgetSites();
  }

  MLP_INLINE void settle(const void* storesTo) {
    if (lastStore_ != nullptr)
      noteWritten(std::exchange(lastStore_, nullptr)->region, lastStored_.first, lastStored_.end);
    if (referee_.hasOpenCase) referee_.settle(storesTo);
  }

  // An exception cannot leave a fiber, so it waits for the scheduler.
  void settleInThread(const void* storesTo) {
    try {
      settle(storesTo);
    } catch (const Failure&) {
      mistake_ = std::current_exception();
    }
    if (mistake_) block_.pause();
  }

  void forgetSites() {
    sites_.recent = {};
    allSites_.clear();
  }

  void showClock() {
    sites_.now = referee_.accessNow(Event::kRead, {});
    sites_.start = usesUndefined_ ? 0 : referee_.clock.start;  // one unwritten word is enough to know
    sites_.barrier = referee_.clock.barrier;
  }

  MLP_INLINE const Site& find(Event event, const void* address, size_t bytes, const void* code,
                              uint8_t traits) {
    Site& site = sites_.slotOf(code);
    if (site.key != Sites::keyOf(event, code) || !site.holds(address, bytes))
      lookUp(site, event, address, bytes, code, traits);
    return site;
  }

  __attribute__((noinline)) void lookUp(Site& site, Event event, const void* address, size_t bytes,
                                        const void* code, uint8_t traits) {
    std::vector<Site>& known = allSites_[Sites::keyOf(event, code)];
    for (const Site& other : known) {
      if (other.holds(address, bytes)) return void(site = other);
    }
    site = {Sites::keyOf(event, code), static_cast<const char*>(address), bytes};
    site.code = Code::at(code);
    if (!locate(site, event, code, traits)) {
      site.key = 0;
    } else if (known.size() < 64) {
      known.push_back(site);
    }
  }

  // Widens the site from one access to all of its memory. Returns whether that stays valid for the launch.
  bool locate(Site& site, Event event, const void* code, uint8_t traits) {
    const auto widen = [&](const void* first, size_t bytes) {
      const Site wider{site.key, static_cast<const char*>(first), bytes, Site::kUnchecked, site.code};
      return wider.holds(site.first, site.bytes) && (site = wider, true);
    };
    if (widen(block_.stacks().first(), block_.stacks().bytes())) return true;
    if (event == Event::kRead &&
        (widen(pass_.launch.closure, pass_.launch.closureBytes) || block_.isBuiltIn(site.first)))
      return true;
    for (const Region& array : sharedRegions()) {
      if (widen(array.first, array.bytes)) return useShared(site, array, event), true;
    }
    const std::optional<Region> region = regionAround(site.first);
    if (region && region->freedBy == nullptr && widen(region->first, region->bytes))
      return region->space != Space::kHeap && (useGlobal(site, *region, event, code, traits), true);
    static const Image image = findImage();  // with the program's constants
    if (image.memory.holds(site.first)) return true;
    failStray(site, event, code, region);
    return false;
  }

  std::vector<Region> sharedRegions() const {
    std::vector<Region> regions = sharedArrays();
    regions.push_back(block_.dynamicSharedRegion());
    return regions;
  }

  std::optional<Region> regionAround(const void* address) const {
    std::optional<Region> region = findMemory(address);
    for (const Region& named : named_) {
      if (region && named.first == region->first) return named;
    }
    return region;
  }

  void useShared(Site& site, const Region& array, Event event) {
    auto shadow = std::find_if(shared_.begin(), shared_.end(),
                               [&](const Shadow& one) { return one.region.first == array.first; });
    if (shadow == shared_.end()) {
      shadow = shared_.emplace(shared_.end(), array, true);
      staticSharedBytes_ += array.first != block_.dynamicShared() ? array.bytes : 0;
      if (staticSharedBytes_ > pass_.staticSharedBytes) pass_.staticSharedBytes = staticSharedBytes_;
    }
    site.shadow = &*shadow;
    site.kind = event == Event::kRead && !shadow->hasAtomics ? Site::kSharedLoad : Site::kOther;
    site.writes = &shadow->at(Shadow::kWrites, 0);
    site.reads = &shadow->at(Shadow::kReads, 0);
    site.otherReads = &shadow->at(Shadow::kOtherReads, 0);
  }

  void useGlobal(Site& site, const Region& region, Event event, const void* code, uint8_t traits) {
    if (event > Event::kAtomic)
      block_.fail("an asynchronous copy" + sourceLine(code) + " goes to shared memory, and this is global");
    if (event != Event::kRead && region.space == Space::kConstant)
      block_.fail("writes" + sourceLine(code) + " to " + region.name + ", which is __constant__");
    site.shadow = pass_.shadowOf(region, event != Event::kRead);
    if (site.shadow == nullptr) block_.fail("writes what it was thought only to read");
    const bool signals = event > Event::kWrite || (traits & Access::kVolatile) != 0;
    site.footprint = pass_.footprintOf(region, code,
                                       signals                 ? Use::kSignal
                                       : event == Event::kRead ? Use::kRead
                                                               : Use::kWrite);
    site.kind = !site.shadow->isTracked && site.footprint == nullptr ? Site::kOnlyRead : Site::kOther;
  }

  void failStray(const Site& site, Event event, const void* code, const std::optional<Region>& near) {
    settleInThread(nullptr);  // a race may be why it strays
    const std::string access = event == Event::kRead ? "reads" : "writes";
    if ((uintptr_t(site.first) >> 48) == (kCutPointerBit >> 48))
      block_.fail(access + sourceLine(code) + " through a pointer that is not the device's",
                  emulated::cudaErrorIllegalAddress);
    if (near && near->freedBy != nullptr)
      block_.fail(access + sourceLine(code) + " " + describeFreed(*near, site.first));
    std::vector<Region> regions = sharedRegions();
    if (near) regions.push_back(*near);
    // A vector may begin in bounds.
    const bool straddles =
        std::any_of(regions.begin(), regions.end(), [&](const Region& r) { return r.holds(site.first); });
    const char* stray = site.first + (straddles ? site.bytes - 1 : 0);
    block_.fail(access + " out of bounds" + sourceLine(code) + ": " +
                (near && near->serial != 0 ? describeElement(*near, stray, site.bytes)
                                           : describeStray(regions, stray)));
  }

  __attribute__((cold, noinline)) void failUnwritten(const Region& region, const void* address, size_t bytes,
                                                     const void* code) {
    settleInThread(nullptr);
    if (!showsUnwritten(region)) return;
    block_.fail(format("reads %s%s, which nothing has written; device memory does not start as zeros",
                       describeElement(region, address, bytes).c_str(), sourceLine(code).c_str()));
  }

  void lookForUnwritten(const Shadow& array, size_t first, size_t bytes, const void* code) {
    for (size_t offset = first; offset < first + bytes; offset += 4) {
      if (referee_.wasStored(array, offset)) continue;
      return noteUndefined(
          {block_.whoRan() + ": reads " + array.region.describe(array.region.first + offset), code,
           block_.someLeftEarly() ? "; a thread that returns early never loads its part" : ""});
    }
  }

  void noteUndefined(UndefinedValue value) {
    if (!std::exchange(usesUndefined_, true)) pass_.noteUndefined(index_, std::move(value));
    showClock();
  }

  Pass& pass_;
  Block& block_;
  const std::vector<Region>& named_;
  Referee referee_;
  const Shadow* lastStore_ = nullptr;  // to global memory, until its value has been looked at
  Span lastStored_{};
  int index_ = -1;
  bool usesUndefined_ = false;
  size_t staticSharedBytes_ = 0;
  std::exception_ptr mistake_;
  std::list<Shadow> shared_;
  std::unordered_map<uintptr_t, std::vector<Site>> allSites_;
  Sites sites_;
};

}  // namespace mlp::emulator
