// How the resident engine spreads a float32 model of the usual size over an H100's or H200's SMs.
//
// The layout is constant, with room for any network up to 896-256-16 at batches up to 128. A smaller model is
// padded with zeros, which change no sum. Each of 128 blocks has up to three duties, for crews of four warps:
//
//   multiplier  two crews keep one tile of the first layer, a sum block of inputs (a slice) by 16 units, and
//               multiply the batch by it, forward and backward
//   finisher    the third takes one row of the batch: sums the slices, and runs the head (../head.h)
//   keeper      in the last 16 blocks, that crew also keeps the head's parameters for 16 units
//
// A step is a relay: from the tiles to the rows, and back (boxes.cuh). The keepers' leg runs beside the
// products. What one SM runs in a step must fit its 32 KB cache of instructions, which is 2,048 of them;
// past that, each takes twice as long. docs/performance.md has the time of each leg.
#pragma once

#include "../resident/near_pages.h"
#include "../resident/task.h"

namespace mlp::relay {

constexpr int kCrew = 128;  // threads
constexpr int kThreads = 3 * kCrew;
constexpr int kRows = 128;
constexpr int kBlocks = kRows;
constexpr int kSlices = 8;
constexpr int kTileUnits = 16;
constexpr int kTiles = kUsualUnits / kTileUnits;  // in a slice
constexpr int kFirstKeeper = kBlocks - kTiles;

constexpr int kBatches = 3;                          // in shared memory: see fetcher.cuh
constexpr int kFeaturePitch = kLongestSumBlock + 4;  // eight rows then fall in different banks
constexpr int kBlockPitch = 32 * kFeaturePitch + 8;  // and so do the blocks of 32
constexpr int kGroupPitch = 4 * kTileUnits + 8;      // four inputs' weights, and a gap for the banks

// Each row has six pages on each side of L2: see boxes.cuh.
constexpr int kPagesPerSide = 6 * kRows;

// The head's parameters for one step, in the order in which the finishers' threads load them.
struct alignas(16) Edition {
  uint32_t forward[8][kCrew][4];                   // from 32 units to one output
  uint32_t backward[kUsualOutputs / 2][kCrew][4];  // from two units to every output
  uint32_t hiddenBias[kUsualUnits];
  uint32_t outputBias[2 * kUsualOutputs];  // half is padding, to a whole line of the cache
};

// The rest of what blocks share. It starts as zeros.
struct Board {
  Edition editions[4];
  uint32_t sides[kBlocks];  // each block's side of L2, plus one
};

struct alignas(16) Shared {
  float features[kBatches][kRows / 32][kBlockPitch];
  // The products load a little past the end of their operands, and do not use it.
  float weights[kLongestSumBlock / 4 + 1][kGroupPitch];
  float deltas[kRows / 32][32 * kTileUnits + 8];

  float hidden[kUsualUnits];
  float blockSums[kUsualOutputs][kUsualUnits / 32 + 4];
  float lanes[kCrew / 32][2][32];  // where each of the finishers' warps shows all its lanes' values to all

  // A keeper's, for one block of 32 rows.
  struct History {
    float rows[3][32 + 1][kTileUnits];  // hidden values, deltas and output deltas; and a gap for the banks
    float weightSums[kUsualOutputs][kTileUnits];
    float biasSums[kTileUnits + kUsualOutputs];
  } history[kRows / 32];

  Counter counters[kBatches];
  uint8_t sides[kBlocks];
};

static_assert(sizeof(Shared) <= 227 << 10, "what sm_90 grants");

struct Arguments : resident::Task<float> {
  resident::SidedPages pages;
  int modelIndex;
  int steps;
  bool paired;  // in clusters of two
};

}  // namespace mlp::relay

#define MLP_DEVICE_CODE "../engines/relay/kernel.cuh"
#include "../../device/compile_twice.h"
