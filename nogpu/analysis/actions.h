// The record of what a warp did, which warp.h writes and schedule.h replays.
#pragma once

#include <vector>

#include "code/code.h"

namespace mlp::analysis {

// In cycles.
constexpr int kSharedLatency = 26;  // a shuffle's too
constexpr int kNearLatency = 36;    // of the L1 cache
constexpr int kFarLatency = 325;    // of the L2 cache
constexpr int kBarrierLatency = 22;
constexpr int kBranchLatency = 14;

// A place in the code that reports events.
struct Site {
  const Instruction* call = nullptr;
  Counts counts;
  bool addressIsLoaded = false;  // so that nvcc cannot know it to be the same for all lanes
  bool isIncrement = true;       // whether an atomic here added 1 for each lane, the last time
  std::vector<std::pair<const Site*, const Path*>> paths;  // to the sites that have come next
};

// One entry in the record of what a warp did.
struct Action {
  enum Kind : uint8_t {
    kRun,    // `path`, from its instruction `number`
    kEnter,  // a loop that will make `number` turns
    kTurn,
    kLeave,
    kPragma,      // #pragma unroll `number`, or 0 if it gave none
    kLoadGlobal,  // these take `number` cycles
    kLoadShared,
    kLoadAgain,
    kAtomic,
    kWarpCall,
    kStoreGlobal,
    kStoreShared,
    kBarrier,
    kCopyStart,
    kCopyEnd,
  };
  Kind kind;
  uint8_t words = 1;  // that a load brings to each lane
  int number = 0;
  Site* site = nullptr;
  const Path* path = nullptr;
};

}  // namespace mlp::analysis
