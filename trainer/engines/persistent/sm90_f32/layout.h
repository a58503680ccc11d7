// How the sm90_f32 kernel spreads one model over the SMs of an H100 or H200.
//
// The layout is constant, with room for any network up to 896-256-16 at batches up to 128. A smaller model is
// padded with zeros, which change no sum. Each of 128 blocks has three warpgroups, in up to three roles:
//
//   GEMM warps      two warpgroups keep one tile of W1, a K split (a segment of inputs) by 16 units, and
//                   multiply the batch by it, forward and backward
//   row epilogue    the third takes one row of the batch: it sums the K splits, and runs the head
//   head optimiser  in the last 16 blocks, that warpgroup also keeps the head's parameters for 16 units
//
// What one SM runs in a step must fit its 32 KB instruction cache, which is 2,048 instructions; past that,
// each takes twice as long. kernel.cuh has the timeline, and docs/performance.md the time of each part.
#pragma once

#include "../../../device/ptx/tma.cuh"
#include "../common/l2_pages.cuh"
#include "../../../device/kernel_code.h"
#include "../../../device/ptx/packed.h"
#include "../common/task.h"

namespace mlp::persistent::sm90_f32 {

constexpr int kWarpgroup = 128;  // threads
constexpr int kThreads = 3 * kWarpgroup;
constexpr int kRows = 128;
constexpr int kBlocks = kRows;
constexpr int kSplits = 8;
constexpr int kSplitInputs = 112;  // at the most
constexpr int kTileUnits = 16;
constexpr int kTiles = kFixedUnits / kTileUnits;  // in a K split
constexpr int kFirstOptimizer = kBlocks - kTiles;

constexpr int kBatches = 3;                            // in shared memory: see producer.cuh
constexpr int kFeaturePitch = kSplitInputs + 4;        // eight rows then fall in different banks
constexpr int kSegmentPitch = 32 * kFeaturePitch + 8;  // and so do the segments of 32
constexpr int kGroupPitch = 4 * kTileUnits + 8;        // four inputs' weights, and a gap for the banks

// Each row has six pages on each L2 partition: see exchange.cuh.
constexpr int kPagesPerPartition = 6 * kRows;

// The head's parameters for one step, in the order in which the epilogue warps' threads load them.
struct alignas(16) HeadVersion {
  uint32_t forward[8][kWarpgroup][4];                   // from 32 units to one output
  uint32_t backward[kFixedOutputs / 2][kWarpgroup][4];  // from two units to every output
  uint32_t hiddenBias[kFixedUnits];
  uint32_t outputBias[2 * kFixedOutputs];  // half is padding, to a whole line of the cache
};

// The rest of what blocks share. It starts as zeros.
struct Exchange {
  HeadVersion versions[4];
  uint32_t partitions[kBlocks];  // each block's L2 partition, plus one
};

struct alignas(16) Shared {
  float features[kBatches][kRows / 32][kSegmentPitch];
  // The products load a little past the end of their operands, and do not use it.
  float weights[kSplitInputs / 4 + 1][kGroupPitch];
  float deltas[kRows / 32][32 * kTileUnits + 8];

  float hidden[kFixedUnits];
  float segmentSums[kFixedOutputs][kFixedUnits / 32 + 4];
  float lanes[kWarpgroup / 32][2][32];  // where the lanes of an epilogue warp share their values

  // A head optimiser's, for one segment of 32 rows.
  struct History {
    float rows[3][32 + 1][kTileUnits];  // hidden values, deltas and output deltas; and a gap for the banks
    float weightSums[kFixedOutputs][kTileUnits];
    float biasSums[kTileUnits + kFixedOutputs];
  } history[kRows / 32];

  Mbarrier barriers[kBatches];
  uint8_t partitions[kBlocks];
};

static_assert(sizeof(Shared) <= 227 << 10, "what sm_90 grants");

struct Arguments : Task<float> {
  PagesByPartition pages;
  int modelIndex;
  int steps;
  bool multicast;  // in clusters of two
};

}  // namespace mlp::persistent::sm90_f32
