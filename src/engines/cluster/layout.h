// How the resident engine spreads a large float16 model over thread block clusters, on sm_90a.
//
// The blocks form a square. Block (group, slice) keeps the first layer's weights from one slice of the inputs
// to one group of the hidden units, in registers, and a copy of the head's weights for that group. It also
// finishes one slice of the batch's rows, for its own units only. A step has three exchanges:
//
//   sums     within a group   each block's share of the product, to the block that finishes those rows
//   outputs  within a slice   each group's share of the rows' outputs, to all; so all take the same loss
//   deltas   within a group   the rows' hidden deltas, to all
//
// A group lies in one cluster, so the first and last go straight from one block's shared memory to another's.
// The head's weights never travel: the hidden values do, during the backward product.
// docs/performance.md has what each exchange costs.
#pragma once

#include "../resident/near_pages.h"
#include "../resident/task.h"

namespace mlp::cluster {

constexpr int kMultipliers = 256;  // threads
constexpr int kRows = 128;

// Both frames add in the same order, so a model has the same bits alone and in a sweep. A chain is what the
// tensor cores sum in one go: 112 inputs, or 32 units. Chains are added in pairs, and the pairs ascending.
constexpr int kChainInputs = 112;
constexpr int kChainUnits = 32;
constexpr int kAllChains = 8;
static_assert(kAllChains * kChainUnits == kUsualUnits);

// A plain frame has code for SGD and unsmoothed cross-entropy only, so it need not jump over the rest.
template <int kSideCount, bool kIsPlain = false>
struct Frame {
  static constexpr bool kPlain = kIsPlain;
  static constexpr int kSide = kSideCount;
  static constexpr int kBlocks = kSide * kSide;
  static constexpr bool kOneCluster = kBlocks <= 16;  // if not, the outputs go through the mailbox
  static constexpr int kClusterBlocks = kOneCluster ? kBlocks : kSide;

  static constexpr int kChains = kAllChains / kSide;
  static constexpr int kDepth = kChains * kChainInputs;
  static constexpr int kUnits = kChains * kChainUnits;
  static constexpr int kOwnRows = kRows / kSide;
  static constexpr int kColumns = ceilDiv(kDepth, 32);  // of panels

  static constexpr int kFinishers = kOwnRows / 8;  // warps, and as many keep the head
  static constexpr int kBatches = kOneCluster ? 2 : 3;
  // A small tile leaves registers for a second moment, and for warps that only finish or keep.
  static constexpr bool kRoomy = !kOneCluster;
  static constexpr int kThreads = kMultipliers + (kRoomy ? 2 * 32 * kFinishers : 0);

  // On each side of L2: two for each eight rows. See mailbox.cuh.
  static constexpr int kMailPages = kOneCluster ? 0 : 2 * kRows / 8;
};

using SpreadFrame = Frame<8>;  // the shortest step
using PlainFrame = Frame<8, true>;
using DenseFrame = Frame<4>;  // the most steps for each SM

// One batch in global memory: see batches.cuh. What no feature fills stays zero.
template <class F>
struct Batch {
  Panel features[F::kSide][F::kColumns][kRows / 8];
  int targets[kRows];  // each row's label, or else its row of the dataset
};

// Some consecutive steps of one model, numbered within the span.
struct Turn {
  int model, first, steps;
};

constexpr int kMostTurns = 8;  // in one launch

template <class F>
struct Arguments : resident::Task<Half> {
  Matrix<Batch<F>> batches;  // a row for each turn; after its last, the steps begin again with its first
  Turn turns[kMostTurns];
  resident::SidedPages pages;
};

// What is fetched ahead for a step, beside its features.
struct Staged {
  Step<float> step;
  int targets[32];  // of the block's rows
};

// A lane's four outputs of one row: see row_team.cuh.
struct Row {
  Quad own;

  MLP_SHARED float& operator[](unsigned index) { return own[index % 4]; }
  MLP_SHARED const float& operator[](unsigned index) const { return own[index % 4]; }
};

enum CounterName : uint8_t { kSums, kOutputs, kDeltas, kHistory, kFeatures };

template <class F>
struct Shared {
  // Each as [column of panels][eight rows].
  Panel features[F::kBatches][F::kColumns][kRows / 8];
  Panel weights[F::kChains][F::kDepth / 8];
  Panel deltas[F::kChains][kRows / 8];
  // The history of a step: with the deltas, what the head's gradient is taken from.
  Panel hidden[F::kChains][kRows / 8];
  Packed<uint32_t, 2> outputDeltas[kRows][4];

  Quad sums[F::kSide][F::kFinishers][F::kUnits / 16][32];
  Quad outputs[F::kOneCluster ? F::kSide : 1][F::kFinishers][32];

  Half headByOutput[kUsualOutputs][F::kUnits];
  Half headByUnit[F::kUnits][kUsualOutputs];
  float hiddenBias[F::kUnits];
  float outputBias[kUsualOutputs];

  Counter counters[kFeatures + F::kBatches];
  Staged staged[4];
  LossTerms<float> losses[F::kOwnRows];
};

static_assert(greater(sizeof(Shared<SpreadFrame>), sizeof(Shared<DenseFrame>)) <= 227 << 10,
              "what sm_90 grants");

}  // namespace mlp::cluster

#define MLP_DEVICE_CODE "../engines/cluster/kernel.cuh"
#include "../../device/compile_twice.h"
