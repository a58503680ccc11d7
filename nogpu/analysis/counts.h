// What the analysis counts in a launch.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "../emulator/calls.h"

namespace mlp::analysis {

constexpr int kSectorBytes = 32;
constexpr int kLineBytes = 128;

// For a struct of numbers that has forEachMember.
template <class Numbers>
void addTo(Numbers& sum, const Numbers& more, double times = 1) {
  Numbers::forEachMember(
      [&](const char*, double Numbers::*member) { sum.*member += times * (more.*member); });
}

template <class Numbers>
Numbers scaled(const Numbers& numbers, double times) {
  Numbers result;
  addTo(result, numbers, times);
  return result;
}

// Of one place in the code, or of many. A request is one warp's load or store.
struct Counts {
  double globalLoads = 0;  // requests
  double globalStores = 0;
  double loadSectors = 0;
  double storeSectors = 0;
  double idealLoadSectors = 0;  // had each request's bytes lain side by side
  double idealStoreSectors = 0;
  double sharedLoads = 0;
  double sharedStores = 0;
  double loadConflicts = 0;
  double storeConflicts = 0;
  double atomics = 0;
  double atomicConflicts = 0;  // lanes that wait for another at the same address
  double divergences = 0;      // visits by just some of the lanes that were together before
  double instructions = 0;     // each for a whole warp
  double doubles = 0;
  double visits = 0;  // by a warp, or by a part of one
  double activeLanes = 0;
  double skippedTurns = 0;  // of a loop, made one by one since they do not fill its unrolled body

  // Those with no name are not reported.
  template <class Visit>
  static void forEachMember(Visit visit) {
    visit("global_load_sectors", &Counts::loadSectors);
    visit("global_store_sectors", &Counts::storeSectors);
    visit("ideal_load_sectors", &Counts::idealLoadSectors);
    visit("ideal_store_sectors", &Counts::idealStoreSectors);
    visit("shared_load_conflicts", &Counts::loadConflicts);
    visit("shared_store_conflicts", &Counts::storeConflicts);
    visit("global_loads", &Counts::globalLoads);
    visit("global_stores", &Counts::globalStores);
    visit("shared_loads", &Counts::sharedLoads);
    visit("shared_stores", &Counts::sharedStores);
    visit("atomics", &Counts::atomics);
    visit("atomic_conflicts", &Counts::atomicConflicts);
    visit("divergent_branches", &Counts::divergences);
    visit("instructions", &Counts::instructions);
    visit("", &Counts::doubles);
    visit("", &Counts::visits);
    visit("", &Counts::activeLanes);
    visit("", &Counts::skippedTurns);
  }

  double sectors() const { return loadSectors + storeSectors; }
  double idealSectors() const { return idealLoadSectors + idealStoreSectors; }
  double conflicts() const { return loadConflicts + storeConflicts; }
  double activeShare() const { return visits > 0 ? activeLanes / (32 * visits) : 1; }
};

// What takes time, for one warp or for many.
struct Work {
  double warps = 0;
  double chain = 0;     // cycles from its first instruction to its last, were there no other limit
  double farWaits = 0;  // in that chain, for loads that miss the L1 cache
  double barriers = 0;
  double warpCalls = 0;
  double instructions = 0;
  double multiplies = 0;  // of those, as are the next four
  double doubles = 0;
  double specials = 0;
  double globalRequests = 0;
  double sharedRequests = 0;
  double wavefronts = 0;     // passes through shared memory's banks
  double cachePasses = 0;    // and through those of the L1 cache
  double loadedSectors = 0;  // from the L2 cache
  double loadedLines = 0;    // of 128 bytes, that those lie in
  double storedSectors = 0;
  double storedLines = 0;

  template <class Visit>
  static void forEachMember(Visit visit) {
    visit("warps", &Work::warps);
    visit("chain_cycles", &Work::chain);
    visit("far_waits", &Work::farWaits);
    visit("barriers", &Work::barriers);
    visit("warp_calls", &Work::warpCalls);
    visit("instructions", &Work::instructions);
    visit("multiplies", &Work::multiplies);
    visit("float64_instructions", &Work::doubles);
    visit("special_functions", &Work::specials);
    visit("global_requests", &Work::globalRequests);
    visit("shared_requests", &Work::sharedRequests);
    visit("wavefronts", &Work::wavefronts);
    visit("l1_passes", &Work::cachePasses);
    visit("l2_load_sectors", &Work::loadedSectors);
    visit("l2_load_lines", &Work::loadedLines);
    visit("l2_store_sectors", &Work::storedSectors);
    visit("l2_store_lines", &Work::storedLines);
  }
};

struct SourceLine {
  std::string file;
  int number = 0;

  std::string text() const { return file + ":" + std::to_string(number); }
  bool operator<(const SourceLine& other) const {
    return file != other.file ? file < other.file : number < other.number;
  }
};

// Between the L2 cache and the card's memory.
struct DramTraffic {
  double readBytes = 0;
  double writtenBytes = 0;
  double scatteredBytes = 0;  // that could have moved in the time that scattered accesses lose
  double missShare = 0;       // of the loads that come to the L2 cache
};

// One launch.
struct Kernel {
  std::string name;
  std::string call;  // the host function that made it, with its sizes; or else the name again
  emulator::Dim3 grid;
  emulator::Dim3 block;
  size_t sharedBytes = 0;
  int64_t tracedBlocks = 0;  // that the counts are scaled up from

  Counts counts{};
  std::map<SourceLine, Counts> lines{};

  Work slowestWarp{};
  Work typicalWarp{};  // the mean of each block's slowest
  Work busiestMultiprocessor{};
  double atomicQueue = 0;    // cycles, at the place in the L2 cache that has most
  double distinctBytes = 0;  // that it reads
  DramTraffic dram{};

  int64_t blocks() const { return int64_t(grid.count()); }
  int warpsPerBlock() const { return ceilDiv(int(block.count()), emulator::kWarpSize); }
};

// Something else that the host asks of CUDA.
struct HostWork {
  std::string name;
  std::string file;  // empty where that is not known
  double microseconds;
};

// A whole program's work on the device, or a training step's.
struct Profile {
  std::vector<Kernel> kernels;
  std::vector<HostWork> hostCalls;
};

}  // namespace mlp::analysis
