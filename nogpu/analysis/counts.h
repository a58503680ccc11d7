// What `make analyze` counts in a launch.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "../emulator/calls.h"

namespace mlp::analysis {

// Of one place in the code, or of many. A request is one warp's load or store.
struct Counts {
  int64_t globalLoads = 0;  // requests
  int64_t globalStores = 0;
  int64_t loadSectors = 0;
  int64_t storeSectors = 0;
  int64_t idealLoadSectors = 0;  // had each request's bytes lain side by side
  int64_t idealStoreSectors = 0;
  int64_t extraLines = 0;  // of 128 bytes, beyond the same ideal
  int64_t atomics = 0;
  int64_t sharedLoads = 0;
  int64_t sharedStores = 0;
  int64_t loadConflicts = 0;
  int64_t storeConflicts = 0;
  int64_t visits = 0;  // by a warp, or by a part of one
  int64_t activeLanes = 0;
  int64_t divergences = 0;  // visits by just some of the lanes that were together before

  void operator+=(const Counts& other) {
    for (const auto member :
         {&Counts::globalLoads, &Counts::globalStores, &Counts::loadSectors, &Counts::storeSectors,
          &Counts::idealLoadSectors, &Counts::idealStoreSectors, &Counts::extraLines, &Counts::atomics,
          &Counts::sharedLoads, &Counts::sharedStores, &Counts::loadConflicts, &Counts::storeConflicts,
          &Counts::visits, &Counts::activeLanes, &Counts::divergences}) {
      this->*member += other.*member;
    }
  }

  int64_t sectors() const { return loadSectors + storeSectors; }
  int64_t idealSectors() const { return idealLoadSectors + idealStoreSectors; }
  int64_t conflicts() const { return loadConflicts + storeConflicts; }
  double activeShare() const { return visits > 0 ? double(activeLanes) / double(32 * visits) : 1; }
};

// What takes time, for one warp or for many.
struct Work {
  double warps = 0;
  double farWaits = 0;    // for loads that go to the L2 cache
  double earlyWaits = 0;  // the same, but with other work to do meanwhile
  double nearWaits = 0;   // for loads that the L1 cache serves
  double barriers = 0;
  double warpCalls = 0;
  double multiplies = 0;  // instructions, each for a whole warp
  double globalRequests = 0;
  double sharedRequests = 0;
  double wavefronts = 0;  // passes through shared memory's banks
  double lines = 0;       // of 128 bytes, looked up in the L1 cache
  double farSectors = 0;  // that travel to or from the L2 cache

  template <class Visit>
  static void forEachMember(Visit visit) {
    visit("warps", &Work::warps);
    visit("far_waits", &Work::farWaits);
    visit("early_waits", &Work::earlyWaits);
    visit("near_waits", &Work::nearWaits);
    visit("barriers", &Work::barriers);
    visit("warp_calls", &Work::warpCalls);
    visit("multiplies", &Work::multiplies);
    visit("global_requests", &Work::globalRequests);
    visit("shared_requests", &Work::sharedRequests);
    visit("wavefronts", &Work::wavefronts);
    visit("lines", &Work::lines);
    visit("far_sectors", &Work::farSectors);
  }

  void operator+=(const Work& other) {
    forEachMember([&](const char*, double Work::*member) { this->*member += other.*member; });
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

// One launch of the step.
struct Kernel {
  std::string name;
  std::string call;  // of the host function, with its sizes
  std::string file;  // that defines that call
  emulator::Dim3 grid;
  emulator::Dim3 block;
  size_t sharedBytes = 0;
  bool isProduct = false;  // of two matrices

  Counts counts{};
  std::map<const void*, Counts> sites{};  // by the address of the code
  std::map<SourceLine, Counts> lines{};

  Work slowestWarp{};
  Work busiestMultiprocessor{};
  double mostAtomicsOnASector = 0;

  int64_t blocks() const { return int64_t(grid.count()); }
  int warpsPerBlock() const { return ceilDiv(int(block.count()), emulator::kWarpSize); }
};

// Something else that a launcher asks of CUDA.
struct HostWork {
  std::string name;
  std::string file;
  double microseconds;
};

struct Step {
  std::vector<Kernel> kernels;
  std::vector<HostWork> hostCalls;
};

}  // namespace mlp::analysis
