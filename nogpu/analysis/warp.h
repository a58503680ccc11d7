// Turns what one warp does, in order, into counts and work.
#pragma once

#include <algorithm>
#include <array>
#include <unordered_map>
#include <vector>

#include "caches.h"
#include "schedule.h"

namespace mlp::analysis {

// The cycles that atomics queue for in the L2 cache. One unit serves each 512 bytes, a sector at a time, and
// lanes that name one address take turns. A float's addition must also end before the next there begins.
struct AtomicQueues {
  std::unordered_map<uintptr_t, double> cycles;

  void add(const Footprint& footprint, bool ofFloats, bool isCombined) {
    for (int i = 0; i < footprint.sectorCount; ++i) {
      const int turns = isCombined ? 1 : footprint.mostOnOneAddress[i];
      cycles[footprint.sectors[i] / 16 * 2] += 1.375 * turns;
      if (ofFloats) cycles[footprint.sectors[i] * 2 + 1] += 3.5 * turns;
    }
  }
};

class WarpTrace {
 public:
  explicit WarpTrace(int number) : reader_{number} { work.warps = 1; }

  Work work;

  void run(const Path& path, bool isWhole, Site& from) {
    actions_.push_back({Action::kRun, 0, isWhole ? 0 : int(path.shared), &from, &path});
    if (loops_.empty() || path.repeats != loops_.back().loop) return;
    constexpr size_t kLongTurn =
        256;  // in actions. Unasked, nvcc does not unroll that, and so joins no loads across it
    OpenLoop& open = loops_.back();
    ++actions_[open.entry].number;
    if (!open.hasPragma && actions_.size() - open.turnStart > kLongTurn) flush(loads_, true);
    open.turnStart = actions_.size();
    note(Action::kTurn, from);
  }

  // Leaves the loops that do not hold this site, and enters those that do.
  void arrive(Site& site) {
    for (; !loops_.empty() && !loops_.back().loop->holds(site.call->address); loops_.pop_back())
      note(Action::kLeave, site);
    enter(site.call->loop, site);
  }

  void note(Action::Kind kind, Site& site, int number = 0) { actions_.push_back({kind, 1, number, &site}); }

  void pragma(Site& site, int turns) {
    hasPragma_ = turns != 1;
    note(Action::kPragma, site, turns);
  }

  void loadGlobal(const Request& request, Site& site, BlockCache& cache, size_t buffer, size_t bufferBytes) {
    if (isRepeat(request, site)) return note(Action::kLoadAgain, site);
    const Footprint footprint(request);
    const BlockCache::Outcome outcome = cache.load(footprint, buffer, bufferBytes, reader_);
    ++site.counts.globalLoads;
    site.counts.loadSectors += footprint.sectorCount;
    site.counts.idealLoadSectors += footprint.idealSectors();
    work.loadedSectors += outcome.sectors;
    work.loadedLines += outcome.lines;
    countGlobal(request, footprint, site, true);
    note(Action::kLoadGlobal, site, outcome.waits ? kFarLatency : kNearLatency);
    actions_.back().words = ceilDiv(request.bytes, 4U);
  }

  // Constant memory has a cache of its own, which serves one address at a time.
  void loadConstant(const Request& request, Site& site) {
    const int addresses = Footprint(request).bytes / int(request.bytes);
    issue(site, addresses > 1 ? 4 * addresses : 0.5);
    note(Action::kLoadShared, site, addresses > 1 ? kSharedLatency : 0);
  }

  void storeGlobal(const Request& request, Site& site, BlockCache& cache, size_t buffer) {
    const Footprint footprint(request);
    ++site.counts.globalStores;
    site.counts.storeSectors += footprint.sectorCount;
    site.counts.idealStoreSectors += footprint.idealSectors();
    cache.store(footprint, buffer, reader_, false);
    countGlobal(request, footprint, site, false);
    note(Action::kStoreGlobal, site);
  }

  void atomicGlobal(const Request& request, const Footprint& footprint, Site& site, BlockCache& cache,
                    size_t buffer) {
    countAtomic(request, footprint, site);
    cache.store(footprint, buffer, reader_, true);
    countGlobal(request, footprint, site, false);
    note(Action::kAtomic, site, kFarLatency);
  }

  void loadShared(const Request& request, Site& site) {
    flush(stores_, false);
    if (loads_.full()) flush(loads_, true);
    loads_.add(request, site.counts);
    note(Action::kLoadShared, site, kSharedLatency);
  }

  void storeShared(const Request& request, Site& site) {
    flush(loads_, true);
    if (stores_.full()) flush(stores_, false);
    stores_.add(request, site.counts);
    note(Action::kStoreShared, site);
  }

  // Lanes take turns at a bank, except that one instruction counts all those that add 1. There is none for
  // floats: nvcc writes a loop of compare-and-swap, in which the warps also spoil each other's turns.
  void atomicShared(const Request& request, Site& site, bool ofFloats) {
    fixOrder();
    const Footprint footprint(request);
    const int turns = *std::max_element(footprint.mostOnOneAddress.begin(), footprint.mostOnOneAddress.end());
    const int passes = bankUse(request, false).wavefronts;
    countAtomic(request, footprint, site);
    issue(site, ofFloats ? 6 * turns : 1);
    work.wavefronts += ofFloats           ? turns * (2 * passes + 3 + turns / 2)
                       : site.isIncrement ? passes
                                          : passes + turns - 1;
    work.chain += ofFloats ? 3 * kSharedLatency * turns : 0;
    note(Action::kAtomic, site, 2 * kSharedLatency);
  }

  void startCopy(const Request& request, Site& site) {
    work.wavefronts += bankUse(request, false).wavefronts;
    note(Action::kCopyStart, site);
  }

  void barrier(Site& site) {
    fixOrder();
    ++reader_.epoch;
    ++work.barriers;
    issue(site, 1);
    note(Action::kBarrier, site);
  }

  void warpCall(Site& site) {
    fixOrder();
    ++work.warpCalls;
    issue(site, 1);
    note(Action::kWarpCall, site, kSharedLatency);
  }

  void issue(Site& site, double instructions) { issue(site.counts, instructions); }

  void finish() {
    fixOrder();
    Schedule(work).replay(actions_);
    actions_ = {};
  }

 private:
  struct OpenLoop {
    const Loop* loop;
    bool hasPragma;
    size_t entry;  // these two are in actions_
    size_t turnStart;
  };

  void enter(const Loop* loop, Site& site) {
    if (loop == nullptr || (!loops_.empty() && loop->first <= loops_.back().loop->first)) return;
    enter(loop->outer, site);
    loops_.push_back({loop, std::exchange(hasPragma_, false), actions_.size(), actions_.size()});
    note(Action::kEnter, site);
  }

  void issue(Counts& site, double instructions) {
    work.instructions += instructions;
    site.instructions += instructions;
  }

  // The L1 cache has the banks of shared memory, and looks up four lines at a time.
  void countGlobal(const Request& request, const Footprint& footprint, Site& site, bool isLoad) {
    ++work.globalRequests;
    issue(site, 2);  // one for its address
    work.cachePasses +=
        footprint.lines == 1 ? 1 : std::max(bankUse(request, isLoad).wavefronts, ceilDiv(footprint.lines, 4));
    if (isLoad) return;
    work.storedSectors += footprint.sectorCount;
    work.storedLines += footprint.lines;
    recentLoads_.fill(0);
  }

  static void countAtomic(const Request& request, const Footprint& footprint, Site& site) {
    ++site.counts.atomics;
    site.counts.atomicConflicts += __builtin_popcount(request.lanes) - footprint.bytes / int(request.bytes);
  }

  // Once a small loop is unrolled, a value that it loads again and again is loaded once.
  bool isRepeat(const Request& request, const Site& site) {
    const uint64_t key = mix(request.pattern() + mix(request.first() + mix(uintptr_t(&site))));
    if (std::find(recentLoads_.begin(), recentLoads_.end(), key) != recentLoads_.end()) return true;
    recentLoads_[loadCount_++ % recentLoads_.size()] = key;
    return false;
  }

  // No load or store moves past this point.
  void fixOrder() {
    flush(loads_, true);
    flush(stores_, false);
    recentLoads_.fill(0);
  }

  void flush(SharedRun& run, bool isLoad) {
    run.flush([&](const Request& request, Counts& site) {
      const BankUse use = bankUse(request, isLoad);
      ++(isLoad ? site.sharedLoads : site.sharedStores);
      (isLoad ? site.loadConflicts : site.storeConflicts) += use.conflicts;
      ++work.sharedRequests;
      issue(site, 1);
      work.wavefronts += use.wavefronts;
    });
  }

  std::vector<Action> actions_;
  std::vector<OpenLoop> loops_;  // that it is in
  bool hasPragma_ = false;       // for the next
  BlockCache::Reader reader_;
  std::array<uint64_t, 16> recentLoads_{};
  size_t loadCount_ = 0;
  SharedRun loads_;
  SharedRun stores_;
};

}  // namespace mlp::analysis
