// How the sm90_f32 kernel spreads one model over the SMs of an H100 or H200.
//
// A config has a constant layout, with room for any network up to some size. A smaller model is padded with
// zeros, which change no sum. Each of 128 blocks has three warpgroups, in up to three roles:
//
//   GEMM warps      two warpgroups keep one tile of W1: a K split (a segment of inputs) by one or two
//                   strips of 16 units. They multiply the batch by it both ways, in passes of 128 rows
//   row epilogue    the third takes one row of each pass: it sums the K splits, and runs the head
//   head optimiser  a warpgroup in the last blocks keeps the head's parameters for one strip
//
// What one SM runs in a step must fit its 32 KB instruction cache, which is 2,048 instructions; past that,
// each takes twice as long. kernel.cuh has the timeline, and docs/performance.md the time of each part.
#pragma once

#include "../../../device/ptx/tma.cuh"
#include "../common/l2_pages.cuh"
#include "../common/task.h"

namespace mlp::persistent::sm90_f32 {

constexpr int kWarpgroup = 128;  // threads
constexpr int kThreads = 3 * kWarpgroup;
constexpr int kRows = 128;  // of a pass
constexpr int kBlocks = kRows;
constexpr int kSplits = 8;
constexpr int kSplitInputs = 112;  // at the most
constexpr int kStripUnits = 16;
constexpr int kCacheLineWords = 32;

constexpr int kFeaturePitch = kSplitInputs + 4;        // eight rows then fall in different banks
constexpr int kSegmentPitch = 32 * kFeaturePitch + 8;  // and so do the segments of 32
constexpr int kGroupPitch = 4 * kStripUnits + 8;       // four inputs' weights, and a gap for the banks
constexpr int kStripPitch = (kSplitInputs / 4 + 1) * kGroupPitch;
constexpr int kDeltaPitch = 32 * kStripUnits + 8;  // of a segment

// A plain config has code for ReLU without clipping only, since the mere presence of the rest slows its step.
template <int kUnitCount, int kStripCount, int kPassCount, bool kIsPlain = false>
struct Config {
  static constexpr bool kPlain = kIsPlain;
  static constexpr int kUnits = kUnitCount;
  static constexpr int kStrips = kStripCount;  // of a tile
  static constexpr int kPasses = kPassCount;
  static constexpr int kTurns = kStrips * kPasses;      // each is one pass over one strip
  static constexpr int kPieces = kStrips == 1 ? 3 : 2;  // of the batch, in shared memory: see producer.cuh

  // A line is a chunk of 256 of one row's units. It has its own pages in exchange.cuh.
  static constexpr int kChunks = kUnits / kFixedUnits;
  static constexpr int kLines = kRows * kPasses * kChunks;
  static constexpr int kPagesPerPartition = 6 * kLines;

  static constexpr int kOwnUnits = kUnits / kWarpgroup;  // of an epilogue thread
  // The head optimisers are the two warpgroups of blocks with no tile. Else they are the row epilogue's, and
  // all the blocks may have tiles.
  static constexpr bool kOptimizesApart = kLines > kRows;

  // In a K split. Up to 256 units, their number is a constant.
  static constexpr int tilesFor(int units) {
    return ceilDiv(kChunks > 1 ? units : kUnits, kStrips * kStripUnits);
  }
};

using PlainConfig = Config<256, 1, 1, true>;
using NarrowConfig = Config<256, 1, 1>;
using TallConfig = Config<256, 1, 2>;    // for a batch of up to 256
using WideConfig = Config<512, 1, 1>;    // where there is a block for each strip of each K split
using DoubleConfig = Config<512, 2, 1>;  // and where there is not

// The head's parameters for one step, in the order in which the epilogue warps' threads load them. The sum
// over the units has eight segments, and each has an eighth of the positions, whether it fills them or not.
template <class Config>
struct alignas(16) HeadVersion {
  // For a narrow head, eight quads from a segment to one output, and then eight from two units to every
  // output. A wide one has only the second kind, from four units.
  uint32_t weights[16][kWarpgroup][4];
  uint32_t hiddenBias[Config::kUnits];
  uint32_t outputBias[2 * kFixedOutputs];  // half is padding, to a whole line of the cache
};

// The rest of what blocks share. It starts as zeros.
template <class Config>
struct Exchange {
  HeadVersion<Config> versions[4];
  uint32_t partitions[kBlocks];  // each block's L2 partition, plus one
};

// A head optimiser's shared memory, for one segment of 32 rows.
struct History {
  float rows[3][32 + 1][kStripUnits];  // hidden values, deltas and output deltas; and a gap for the banks
  float weightSums[kFixedOutputs][kStripUnits];
  float biasSums[kStripUnits + kFixedOutputs];
};

template <class Config>
struct alignas(16) Shared {
  float features[Config::kPieces][kRows / 32][kSegmentPitch];  // or the histories of two head optimisers
  // The products load a little past the end of their operands, and do not use it.
  float weights[Config::kStrips][kSplitInputs / 4 + 1][kGroupPitch];
  float deltas[Config::kTurns][kRows / 32][kDeltaPitch];

  float hidden[Config::kUnits];
  float segmentSums[Config::kPasses][kFixedOutputs][8 + 4];
  float lanes[kWarpgroup / 32][2][32];  // where the lanes of an epilogue warp share their values
  union {
    History history[Config::kOptimizesApart ? 1 : kRows / 32];
    Quad head[Config::kOwnUnits == 4 ? kFixedOutputs : 1][kWarpgroup + 1];  // a wide one's weights
  };

  Quad squares[2];  // see clipping.cuh
  Mbarrier barriers[Config::kPieces];
  uint8_t partitions[kBlocks];
};

// The words of clipping.cuh, which start as sentinels. Without clipping there are no parameters.
struct ClippingBuffers {
  uint32_t *gradients, *squares;
  int parameters, chunks;
};

struct Arguments : Task<float> {
  PagesByPartition pages;
  ClippingBuffers clipping;
  int tiles;  // in a K split
  int modelIndex;
  int steps;
  bool multicast;  // in clusters of two
};

}  // namespace mlp::persistent::sm90_f32
