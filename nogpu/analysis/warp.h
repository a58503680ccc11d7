// Turns what one warp does, in order, into counts and work.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "requests.h"

namespace mlp::analysis {

// The sectors that a block has read, and that its multiprocessor's L1 cache therefore holds.
class Cache {
 public:
  bool misses(uintptr_t sector) {
    if (sectors_.size() == kSectors) sectors_.clear();
    return sectors_.insert(sector).second;
  }

 private:
  static constexpr size_t kSectors = (192 << 10) / kSectorBytes;
  std::unordered_set<uintptr_t> sectors_;
};

// A warp does not wait for a load until it needs the value, so loads go out in batches, and it waits once for
// each. A batch ends where a value is stored or shuffled, or where a loop has run as many turns as nvcc
// unrolls.
class WarpTrace {
 public:
  WarpTrace() { work.warps = 1; }

  Work work;

  void loadGlobal(const Request& request, Counts& site, Cache& cache) {
    if (isRepeat(request, site)) return;
    if (std::count(batch_.sites.begin(), batch_.sites.end(), &site) >= unrolled_) waitForLoads();
    const Footprint footprint(request);
    int misses = 0;
    for (int i = 0; i < footprint.sectorCount; ++i) misses += int(cache.misses(footprint.sectors[i]));
    if (batch_.sites.size() < 1024) batch_.sites.push_back(&site);
    batch_.missed |= misses > 0;
    batch_.loadsSince = 0;
    ++site.globalLoads;
    site.loadSectors += footprint.sectorCount;
    site.idealLoadSectors += footprint.idealSectors;
    countGlobal(footprint, site, misses);
  }

  void storeGlobal(const Request& request, Counts& site) {
    endBatch();
    const Footprint footprint(request);
    ++site.globalStores;
    site.storeSectors += footprint.sectorCount;
    site.idealStoreSectors += footprint.idealSectors;
    countGlobal(footprint, site, footprint.sectorCount);
  }

  // Lanes that name one address take turns at the L2 cache.
  void atomicGlobal(const Request& request, Counts& site,
                    std::unordered_map<uintptr_t, int64_t>& turnsOfSectors) {
    endBatch();
    const Footprint footprint(request);
    ++site.atomics;
    for (int i = 0; i < footprint.sectorCount; ++i)
      turnsOfSectors[footprint.sectors[i]] += footprint.mostOnOneAddress;
    countGlobal(footprint, site, footprint.sectorCount * footprint.mostOnOneAddress);
  }

  void loadShared(const Request& request, Counts& site) {
    flushStores();
    if (loads_.full()) flushLoads();
    loads_.add(request, site);
    ++batch_.loadsSince;
    ++sharedLoads_;
  }

  // Later loads may still join the batch: the compiler moves them up.
  void storeShared(const Request& request, Counts& site) {
    flushLoads();
    if (stores_.full()) flushStores();
    stores_.add(request, site);
    needLoads();
  }

  void startCopy(const Request& request) {
    work.wavefronts += bankUse(request, false).wavefronts;
    copiesStartedAt_.push_back(sharedLoads_);
  }

  // The copy that lands may be older than the last loads.
  void endCopy() {
    if (copiesStartedAt_.empty()) return;
    batch_.loadsSince = sharedLoads_ - copiesStartedAt_.front();
    copiesStartedAt_.pop_front();
    needLoads();
  }

  void needLoads() {
    if (batch_.sites.empty() || batch_.needed) return;
    batch_.needed = true;
    batch_.early = batch_.loadsSince >= 8;
  }

  // Each turn is a load, a compare-and-swap and a wait.
  void atomicShared(const Request& request, Counts& site) {
    settle();
    const int turns = Footprint(request).mostOnOneAddress;
    ++site.atomics;
    work.warpCalls += 2 * turns;
    work.wavefronts += 2 * turns * bankUse(request, false).wavefronts;
  }

  void barrier() {
    flushLoads();
    flushStores();
    recentLoads_.fill(0);
    if (batch_.needed) endBatch();
    ++work.barriers;
  }

  void warpCall() {
    settle();
    ++work.warpCalls;
  }

  void enterUnrolledLoop(int turns) { unrolled_ = turns; }

  void settle() {
    flushLoads();
    flushStores();
    endBatch();
  }

 private:
  static constexpr int kUsuallyUnrolled = 8;

  struct Batch {
    std::vector<const Counts*> sites;
    bool missed = false;
    bool needed = false;
    bool early = false;
    int loadsSince = 0;  // from shared memory
  };

  void countGlobal(const Footprint& footprint, Counts& site, int farSectors) {
    site.extraLines += footprint.lines - ceilDiv(footprint.idealSectors, kLineBytes / kSectorBytes);
    ++work.globalRequests;
    work.lines += footprint.lines;
    work.farSectors += farSectors;
  }

  // Once a small loop is unrolled, a value that it loads again and again is loaded once.
  bool isRepeat(const Request& request, const Counts& site) {
    const uint64_t key = mix(request.pattern() + mix(request.first() + mix(uintptr_t(&site))));
    if (std::find(recentLoads_.begin(), recentLoads_.end(), key) != recentLoads_.end()) return true;
    recentLoads_[loadCount_++ % recentLoads_.size()] = key;
    return false;
  }

  void waitForLoads() {
    if (!batch_.sites.empty())
      ++(!batch_.missed ? work.nearWaits : batch_.early ? work.earlyWaits : work.farWaits);
    batch_.sites.clear();
    batch_.missed = batch_.needed = batch_.early = false;
  }

  void endBatch() {
    waitForLoads();
    recentLoads_.fill(0);
    unrolled_ = kUsuallyUnrolled;
  }

  void flush(SharedRun& run, bool isLoad) {
    run.flush([&](const Request& request, Counts& site) {
      const BankUse use = bankUse(request, isLoad);
      ++(isLoad ? site.sharedLoads : site.sharedStores);
      (isLoad ? site.loadConflicts : site.storeConflicts) += use.conflicts;
      ++work.sharedRequests;
      work.wavefronts += use.wavefronts;
    });
  }
  void flushLoads() { flush(loads_, true); }
  void flushStores() { flush(stores_, false); }

  Batch batch_;
  int unrolled_ = kUsuallyUnrolled;
  std::array<uint64_t, 16> recentLoads_{};
  size_t loadCount_ = 0;
  int sharedLoads_ = 0;
  std::deque<int> copiesStartedAt_;
  SharedRun loads_;
  SharedRun stores_;
};

}  // namespace mlp::analysis
