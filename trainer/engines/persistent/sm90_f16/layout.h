// How the sm90_f16 kernel spreads a model over thread block clusters, on sm_90a.
//
// The blocks form a square. Block (group, K split) keeps the first layer's weights from one K split of the
// inputs to one group of the hidden units, in registers, and a copy of the head's weights for that group. It
// also finishes one K split of the batch's rows, for its own units only. A step has three exchanges:
//
//   sums     within a group   each block's share of the product, to the block that finishes those rows
//   outputs  within a K split   each group's share of the rows' outputs, to all; so all take the same loss
//   deltas   within a group   the rows' hidden deltas, to all
//
// A group lies in one cluster, so the first and last go through distributed shared memory.
// The head's weights never travel: the hidden values do, during the backward product.
// docs/performance.md has what each exchange costs.
#pragma once

#include "../../../device/ptx/wgmma.cuh"
#include "../common/l2_pages.cuh"
#include "../../../device/kernel_code.h"
#include "../../../device/ptx/packed.h"
#include "../common/task.h"

namespace mlp::persistent::sm90_f16 {

constexpr int kGemmThreads = 256;  // threads
constexpr int kRows = 128;

// Both configs add in the same order, so a model has the same bits alone and in a sweep. A chain is what the
// tensor cores sum in one go: 112 inputs, or 32 units. Chains are added in pairs, and the pairs ascending.
constexpr int kChainInputs = 112;
constexpr int kChainUnits = 32;
constexpr int kAllChains = 8;
static_assert(kAllChains * kChainUnits == kFixedUnits);

// A plain config has code for SGD and unsmoothed cross-entropy only, so it need not jump over the rest.
template <int kSideCount, bool kIsPlain = false>
struct SquareConfig {
  static constexpr bool kPlain = kIsPlain;
  static constexpr int kSide = kSideCount;
  static constexpr int kBlocks = kSide * kSide;
  static constexpr bool kOneCluster = kBlocks <= 16;  // if not, the outputs go through the exchange buffer
  static constexpr int kClusterBlocks = kOneCluster ? kBlocks : kSide;

  static constexpr int kChains = kAllChains / kSide;
  static constexpr int kDepth = kChains * kChainInputs;
  static constexpr int kUnits = kChains * kChainUnits;
  static constexpr int kOwnRows = kRows / kSide;
  static constexpr int kColumns = ceilDiv(kDepth, 32);  // of swizzled tiles

  static constexpr int kEpilogueWarps = kOwnRows / 8;  // warps, and as many keep the head
  static constexpr int kBatches = kOneCluster ? 2 : 3;
  // A small tile leaves registers for a second moment, and for warps that only finish or keep.
  static constexpr bool kSpecialized = !kOneCluster;
  static constexpr int kThreads = kGemmThreads + (kSpecialized ? 2 * 32 * kEpilogueWarps : 0);

  // On each L2 partition: two for each eight rows. See exchange.cuh.
  static constexpr int kExchangePages = kOneCluster ? 0 : 2 * kRows / 8;
};

using SpreadConfig = SquareConfig<8>;  // the shortest step
using PlainConfig = SquareConfig<8, true>;
using DenseConfig = SquareConfig<4>;  // the most steps for each SM

// One batch in global memory: see producer.cuh. What no feature fills stays zero.
template <class Config>
struct Batch {
  SwizzledTile features[Config::kSide][Config::kColumns][kRows / 8];
  int targets[kRows];  // each row's label, or else its row of the dataset
};

// Some consecutive steps of one model, numbered within the schedule.
struct Turn {
  int model, first, steps;
};

constexpr int kMostTurns = 8;  // in one launch

template <class Config>
struct Arguments : Task<Half> {
  Matrix<Batch<Config>> batches;  // a row for each turn; after its last, the steps begin again with its first
  Turn turns[kMostTurns];
  PagesByPartition pages;
};

// What is fetched ahead for a step, beside its features.
struct Staged {
  Step<float> step;
  int targets[32];  // of the block's rows
};

// A lane's four outputs of one row: see row_team.cuh.
struct Row {
  Quad own;

  MLP_HOST_DEVICE float& operator[](unsigned index) { return own[index % 4]; }
  MLP_HOST_DEVICE const float& operator[](unsigned index) const { return own[index % 4]; }
};

enum MbarrierName : uint8_t { kSums, kOutputs, kDeltas, kHistory, kFeatures };

template <class Config>
struct Shared {
  // Each as [column of swizzled tiles][eight rows].
  SwizzledTile features[Config::kBatches][Config::kColumns][kRows / 8];
  SwizzledTile weights[Config::kChains][Config::kDepth / 8];
  SwizzledTile deltas[Config::kChains][kRows / 8];
  // The history of a step: with the deltas, what the head's gradient is taken from.
  SwizzledTile hidden[Config::kChains][kRows / 8];
  Packed<uint32_t, 2> outputDeltas[kRows][4];

  Quad sums[Config::kSide][Config::kEpilogueWarps][Config::kUnits / 16][32];
  Quad outputs[Config::kOneCluster ? Config::kSide : 1][Config::kEpilogueWarps][32];

  Half headByOutput[kFixedOutputs][Config::kUnits];
  Half headByUnit[Config::kUnits][kFixedOutputs];
  float hiddenBias[Config::kUnits];
  float outputBias[kFixedOutputs];

  Mbarrier barriers[kFeatures + Config::kBatches];
  Staged staged[4];
  LossTerms<float> losses[Config::kOwnRows];
};

static_assert(greater(sizeof(Shared<SpreadConfig>), sizeof(Shared<DenseConfig>)) <= 227 << 10,
              "what sm_90 grants");

}  // namespace mlp::persistent::sm90_f16
