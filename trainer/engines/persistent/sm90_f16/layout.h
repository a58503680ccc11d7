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
//
// A deep config has a second hidden layer, H2, in eight slices of 16 units. `outputs` is then a
// reduce-scatter and an all-gather: group j adds up slice j of the rows and passes it to all, who each take
// the rows through W3 and back. K split j keeps slice j of the group's W2 and of W3, and sends the group
// their halves every step.
#pragma once

#include "../../../device/ptx/wgmma.cuh"
#include "../common/l2_pages.cuh"
#include "../../../device/kernel_code.h"
#include "../../../device/ptx/packed.h"
#include "../common/task.h"

namespace mlp::persistent::sm90_f16 {

constexpr int kGemmThreads = 256;  // threads
constexpr int kRows = 128;

// Both squares add in the same order, so a model has the same bits alone and in a sweep. A chain is what the
// tensor cores sum in one go: 112 inputs, or 32 units. Chains are added in pairs, and the pairs ascending.
constexpr int kChainInputs = 112;
constexpr int kChainUnits = 32;
constexpr int kAllChains = 8;

// A plain config has code for SGD and unsmoothed cross-entropy only, so it need not jump over the rest.
template <int kSideCount, int kMostUnits, int kHiddenLayers = 1, bool kIsPlain = false>
struct SquareConfig {
  static constexpr bool kPlain = kIsPlain, kDeep = kHiddenLayers == 2;
  static constexpr int kSide = kSideCount;
  static constexpr bool kOneCluster = kSide <= 4;  // if not, the outputs go through the exchange buffer
  static constexpr int kClusterBlocks = kOneCluster ? kSide * kSide : kSide;

  static constexpr int kChains = kAllChains / kSide;  // of inputs
  static constexpr int kDepth = kChains * kChainInputs;
  static constexpr int kUnits = kMostUnits / kSide;
  static constexpr int kUnitChains = kUnits / kChainUnits, kUnitTiles = kUnits / 16;
  static constexpr int kSlices = kDeep ? kSide : 1;  // of W2's outputs
  static constexpr int kOwnRows = kRows / kSide;
  static constexpr int kColumns = ceilDiv(kDepth, 32);  // of swizzled tiles

  static constexpr int kEpilogueWarps = kOwnRows / 8;  // warps, and as many keep the head
  static constexpr int kBatches = kOneCluster ? 2 : 3;
  // A small tile leaves registers for a second moment, and for warps that only finish or keep.
  static constexpr bool kSpecialized = !kOneCluster;
  static constexpr bool kHoldsFeatures = kUnitChains == 1;  // in registers: see gemm.cuh
  static constexpr int kThreads = kGemmThreads + (kSpecialized ? 2 * 32 * kEpilogueWarps : 0);

  // On each L2 partition: two for each mailbox. See exchange.cuh.
  static constexpr int kMailboxes = kDeep ? 1 + kSide : 1;  // for each eight rows
  static constexpr int kExchangePages = kOneCluster ? 0 : 2 * kMailboxes * kRows / 8;

  static bool fits(const Network& network) {
    return network.layerCount() == kHiddenLayers + 1 && network.inputs() <= kSide * kDepth &&
           network.widths[1] <= kMostUnits && network.widths[2] <= 16 * kSlices && network.outputs() <= 16;
  }

  // Where each group is a cluster, those with no units are left out, which makes room for other models.
  static int groupsFor(const Network& network) {
    return kOneCluster ? kSide : greater(ceilDiv(network.widths[1], kUnits), ceilDiv(network.widths[2], 16));
  }
};

using SpreadConfig = SquareConfig<8, 256>;  // the shortest step
using PlainConfig = SquareConfig<8, 256, 1, true>;
using DenseConfig = SquareConfig<4, 256>;  // the most steps for each SM
using WideConfig = SquareConfig<8, 512>;   // wider groups, since no chip runs 16 clusters of 8
using DeepConfig = SquareConfig<8, 256, 2>;
using WideDeepConfig = SquareConfig<8, 512, 2>;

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
  LayerPlace second, last;  // W2, and the layer of the outputs, which may be the same
  int groups;
  Matrix<Batch<Config>> batches;  // a row for each turn; after its last, the steps begin again with its first
  Turn turns[kMostTurns];
  PagesByPartition pages;
};

// What is fetched ahead for a step, beside its features.
struct Staged {
  Step<float> step;
  int targets[32];  // of the block's rows
};

using Pair = Packed<uint32_t, 2>;  // a lane's four halves of a row of 16

// The weights from 16 units to 16 outputs, as halves for ldmatrix, and those outputs' biases.
struct HeadTile {
  Fragment parts[32];
  float bias[16];

  // Word t of a part is the weights to outputs 4t + 2 part and the next. The eight units of H that are read
  // together, from two neighbouring tiles, fall in different banks.
  __device__ Fragment& at(unsigned unit, unsigned part) {
    return parts[unit % 8 / 2 * 8 + part * 4 + unit / 8 * 2 + unit % 2];
  }
};

enum MbarrierName : uint8_t { kSums, kOutputs, kDeltas, kW2Ready, kW3Ready, kHistory, kFeatures };

template <class Config>
struct Shared {
  // Each as [column of swizzled tiles][eight rows].
  SwizzledTile features[Config::kBatches][Config::kColumns][kRows / 8];
  SwizzledTile weights[Config::kUnitChains][Config::kDepth / 8];
  SwizzledTile deltas[Config::kUnitChains][kRows / 8];
  // The history of a step: with the deltas, what the head's gradient is taken from.
  SwizzledTile hidden[Config::kUnitChains][kRows / 8];
  Pair outputDeltas[kRows][4];
  // In a deep config, also the K split's slice of H2 and of dH2.
  Pair secondHidden[Config::kDeep ? kRows : 1][4], secondDeltas[Config::kDeep ? kRows : 1][4];

  alignas(128) Quad sums[Config::kSide][Config::kEpilogueWarps][Config::kUnitTiles][32];
  Quad outputs[Config::kOneCluster ? Config::kSide : 1][Config::kEpilogueWarps][32];

  HeadTile head[Config::kSlices][Config::kUnitTiles + Config::kDeep];  // W2's, and then W3's
  float hiddenBias[Config::kUnits];

  Mbarrier barriers[kFeatures + Config::kBatches];
  Staged staged[4];
  LossTerms<float> losses[Config::kOwnRows];
};

}  // namespace mlp::persistent::sm90_f16
