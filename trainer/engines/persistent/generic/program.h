// A training step as a program: a list of operations that the host writes for each block.
//
// Most of a step is a few warps running chains of dependent instructions, at four cycles each and thirty for
// a branch, so index arithmetic on a network's sizes would cost microseconds. The host therefore works out
// every address, and picks the variant of each loop. Only the step's rows are left for the kernel to find.
#pragma once

#include "../common/task.h"

namespace mlp::persistent::generic {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / 32;
constexpr int kMostChunkRows = 1 << 12;
constexpr int kMostOrderRows = 2 * kThreads;
constexpr int kPacketBytes = 16;   // what one thread loads at a time
constexpr int kBarrierWords = 32;  // for each model's grid barrier: a line of the cache

// Every width, and the batch, is padded with zeros to a multiple of this: a tile of mma, or a quad.
MLP_HOST_DEVICE constexpr int paddingOf(bool half) { return half ? 16 : 4; }

// Division as a multiplication, since a GPU has no instruction for it.
struct Divisor {
  int value;
  uint32_t inverse;

  // Whether quotient(i) is right for every i under `below`.
  static bool isExact(int below, int value) { return below <= 1 << 12 && below * value <= 1 << 20; }
  static Divisor of(int value) { return {value, (1U << 20) / uint32_t(value) + 1}; }
  MLP_HOST_DEVICE int quotient(int i) const { return int(uint32_t(i) * inverse >> 20); }
  MLP_HOST_DEVICE int remainder(int i) const { return i - quotient(i) * value; }
};

// Lays the block over a tile: a thread keeps one of its columns, and takes every rowStep-th row.
struct ThreadGrid {
  Divisor cols;
  int rowStep;

  static ThreadGrid of(int cols) { return {Divisor::of(cols), kThreads / cols}; }
  MLP_HOST_DEVICE int col(int thread) const { return cols.remainder(thread); }
  // A thread that is left over starts past the end of every chunk. In a taller tile it would repeat another's
  // copies.
  MLP_HOST_DEVICE int row(int thread) const {
    return cols.quotient(thread) < rowStep ? cols.quotient(thread) : kMostChunkRows;
  }
};

// A row-major matrix, in bytes from the start of shared memory or of the model's workspace.
struct Place {
  int at;  // negative if there is none
  int pitch;

  MLP_HOST_DEVICE bool exists() const { return at >= 0; }
  MLP_HOST_DEVICE int offset(int row, int bytes) const { return at + row * pitch + bytes; }
  Place from(int row, int bytes) const { return exists() ? Place{offset(row, bytes), pitch} : *this; }
};
constexpr Place kNowhere{-1, 0};

// The rows of the batch that a block's tasks gather from the dataset. Unless there are more than
// kMostOrderRows, it keeps their part of each step's order in shared memory.
struct OwnRows {
  int firstRow, rows;
};

// Starts a task on `length` rows of the batch, from row number * length. Operations see a chunk at a time.
struct BeginTask {
  int number;
  int length;  // 0 for a segment of the step's rows
  int chunkRows;
  int leastEnd;    // the task covers the rows up to this one, even if the batch is shorter
  int operations;  // that follow, and are skipped if it has no rows
  int syncs;       // 0 if a block barrier has come since the last task read its tiles
};

// For kNextChunk, goes back by some operations while the task has another chunk. For kFirstChunkOnly, skips
// some in every chunk but the first.
struct Jump {
  int operations;
};

// Brings a tile to shared memory, in packets; targets come in words.
struct Fetch {
  ThreadGrid grid;
  int rows;  // 0 for the chunk's
  Place from, to;
  int versionBytes;  // from one version of `from` to the other, if it has two; for features, of `to`
};

// Sums in shared memory, as floats [split][row][col]. The K splits are yet to be added, in ascending order.
struct Sums {
  Place first;
  int splits, splitBytes;
};

// A float32 product of tiles in shared memory. A work item is a thread's share of one K split.
struct FloatProduct {
  Place a, b;
  Sums sums;
  int versionBytes;      // from one version of `a` to the other, if it has two
  uint16_t terms;        // in the whole sum. A gradient has the chunk's rows instead
  uint8_t segmentTerms;  // in one segment. A gradient has BlockContext::segmentRows instead
  bool publishes;        // then `sums` lie in the exchange buffer
  int items;
  int rowTiles, quads;          // how many shares lie down and across the result
  Divisor rowPairs, quadPairs;  // the same, halved
  // The columns of the bias, or 0 for none. A gradient then writes the column sums of `b` as one more row of
  // its result, and a product that publishes sends the bias as one more K split.
  Divisor biasCols;
};

// A float32 layer for a few rows: its product, or its plain ReLU, or both.
struct ThinLayer {
  Place a, b;
  Sums sums;
  Divisor cols;
  uint16_t terms, items;           // an item is one segment of one sum. With none, only the ReLU runs
  uint8_t segmentTerms, rowShift;  // the product has 2^rowShift rows
  bool rectifies;
  Place result, published;
  Place epilogueInput;  // the bias forward, and H backward
};

// A float16 product. A work item is a warp's square.
struct HalfProduct {
  enum Finish : int {
    kSums,        // `result` takes them as floats
    kRelu,        // `result` and `published` take a layer's values or deltas, through plain ReLU
    kPartialSum,  // `published` takes them. Between chunks they wait in `result`, if there is one
  } finish;
  Place a, b;
  int terms;  // as in FloatProduct
  int items;
  Divisor across;
  int firstWarp;  // that takes item 0, with no barrier before; or negative, for warp 0 after a barrier
  Place result, published;
  Place epilogueInput;  // for kRelu: the bias forward, and H backward
  int biasRow;          // of a gradient: if not 0, this row of the result takes the column sums of `b`
  // If not 0, the warps that read a band of a's rows are those that wrote it in the last product. They then
  // meet at a named barrier of their own, and not at the block's.
  int bandsStay;
};

// Takes a tile of sums through its units, forward or backward, for the chunk's rows.
struct Units {
  ThreadGrid grid;
  union {
    Sums sums;
    Place outputDeltas;  // for kNarrowBackward, which works out its own sums: a quad for each row
  };
  union {
    int biasAt;
    int weightsAt;  // for kNarrowBackward: a quad for each unit
  };
  Place result, published;
  Place slopes;  // each unit's derivative: written forward unless the activation is ReLU, and read backward
  int publishedSlopesAt;
  int layer, firstUnit, units;  // `units` is the layer's width without its padding
};

// The loss of the chunk's rows, and its gradient at the outputs.
struct TakeLoss {
  Sums sums;
  int biasAt;  // which a kLossByWarp finds added
  int outputs, paddedOutputs;
  int teamShift;  // for kLossByLanes: 2^teamShift of them share a row
  Place targets;
  Place gradients;  // for kLossByWarp, as floats
  Place deltas, published;
  int termsAt;  // each row's LossTerms, until they are reported
};

// Writes the rows' losses out. A barrier must lie between it and the TakeLoss.
struct ReportLosses {
  int termsAt;
};

// Takes a tile of the gradient to the parameters. For kStoreTile it only stores `sums` at `to`.
struct Update {
  ThreadGrid grid;
  Sums sums;
  int rows;
  Place to;               // the first version of the weights, or the partial sum
  int versionBytes;       // from there to the other version, if there are two
  int firstOn, secondOn;  // from a weight to its moments
  int halvesAt;           // the first version of the rounded weights, whose pitch is half as long
  int clipFactorAt;       // negative if it does not clip
  int isStationary;       // if not 0, `to` lies in the block's shared memory
};

// Adds up the partial sums, a row each, into their first row.
struct AddParts {
  Place sums;
  int cols;
};

// The squares of one chunk of the gradient (ops/long_sum.h).
struct SumSquares {
  int chunk, count;
  int scratchAt;  // a quad for the warps' sums, and then the clipping factor
};

enum class Kind : int {
  kTask,
  kNextChunk,
  kFirstChunkOnly,
  kLaunchBegun,  // what stands before it runs in a launch's first step alone
  kMilestone,
  kBlockBarrier,
  kArrive,
  kWait,  // the second half of the grid barrier

  kFetchStep,  // the next step's settings, and its order for the block's OwnRows
  kGatherFeatures,
  kGatherNextFeatures,  // those of the next step
  kGatherTargets,
  kPrefetchRows,
  kCopy,
  kPollFew,
  kPollMany,

  kThinForward,
  kThinBackward,
  kForward0,  // each form of product in three variants: see productKind
  kForward1,
  kForward2,
  kBackward0,
  kBackward1,
  kBackward2,
  kRelu,
  kActivate,
  kLogits,
  kActivateBackward,
  kNarrowBackward,

  kLossByThread,  // which takes a row: see loss.cuh
  kLossByLanes,
  kLossByWarp,
  kReportLosses,

  kSumSquares,
  kGradient0,
  kGradient1,
  kGradient2,
  kAddParts,
  kClipFactor,
  kStoreTile,
  kUpdate,   // comes right after a gradient, kAddParts or kClipFactor: see runGradient
  kStepEnd,  // what stands after it runs in a launch's last step alone
  kEnd
};

// The rows of a float32 thread's share, by variant; and the side of a float16 warp's square, which has two.
MLP_HOST_DEVICE constexpr int threadRowsOf(int variant) { return 2 << variant; }
MLP_HOST_DEVICE constexpr int warpSideOf(int variant) { return 16 << variant; }

// gemm_f32.cuh says how the operands lie in each.
enum class Form : uint8_t { kForward, kBackward, kGradient };
MLP_HOST_DEVICE constexpr Kind productKind(Form form, int variant) {
  return Kind(int(form == Form::kForward    ? Kind::kForward0
                  : form == Form::kBackward ? Kind::kBackward0
                                            : Kind::kGradient0) +
              variant);
}

struct alignas(kPacketBytes) Operation {
  union {
    BeginTask task;
    Jump jump;
    Milestone milestone;
    Fetch fetch;
    FloatProduct floats;
    ThinLayer thin;
    HalfProduct halves;
    Units units;
    TakeLoss loss;
    ReportLosses report;
    Update update;
    AddParts parts;
    SumSquares squares;
  };
  Kind kind;
};

// The start of shared memory. Tiles follow it, and the block's program follows them.
struct alignas(kPacketBytes) SharedHeader {
  Step<float> steps[2];           // this step's settings, and the next one's
  int orders[2][kMostOrderRows];  // see OwnRows
};

// A model's workspace, in bytes. workspace.h has the layout within each part.
//
// It lies in global memory, where blocks read one version of the weights in a step while the update writes
// the other. A model that fits one block has it in shared memory, after the header, with one version.
struct Regions {
  int parameterBytes;  // of the padded parameters, as floats
  int versionBytes;    // the same, or 0 in shared memory
  int weights;
  int halves;         // the same, rounded for the tensor cores
  int first, second;  // the optimiser's moments
  int partialSums;    // of the gradient, one for each part of the batch
  int squares;        // for clipping: the sum for each chunk of the gradient
  int exchange;
  int exchangeVersionBytes;  // 0 unless it is polled
  int end;
};

template <class T>
struct Arguments : Launch<T> {
  Matrix<const Operation> programs;  // a row for each block, and then the first block's again with milestones
  int programAt;                     // in shared memory
  const OwnRows* ownRows;            // of each block
  char* workspaces;
  Regions regions;
  const int* plainIndex;   // of each padded parameter, or -1
  const int* paddedIndex;  // the inverse, for clipping
  Activation activation;
  Loss loss;
  Optimizer optimizer;
  int partRows;  // as BeginTask::length
  int firstModel, steps;
};

// On `blocks` blocks for each of `models` models. T is float or Half.
template <class T>
void launchKernel(const Arguments<T>& arguments, int blocks, int models);

}  // namespace mlp::persistent::generic
