// How the generic persistent kernel spreads one model over thread blocks.
//
// The first layer's weights are cut into tiles of one K split (a sum block of inputs) by 16 units. A block
// has up to three roles in every step:
//   tiles    it keeps some tiles of one K split, and multiplies the batch by them, forward and backward
//   rows     it finishes some rows of the batch: sums the K splits, and runs the head (head.h)
//   columns  it keeps some columns of the head's parameters, updates them, and publishes them
// Blocks talk through an exchange buffer in global memory, which in practice never leaves the L2 cache.
#pragma once

#include "../common/task.h"

namespace mlp::persistent::generic {

constexpr int kConsumers = 256;  // threads for the tiles and the rows
constexpr int kProducers = 128;  // threads that fetch ahead
constexpr int kTileUnits = 16;

// Float32 products are long, so the batch goes through in chunks: one crosses the chip and is finished
// by half of the consumers while the other half multiplies the next.
struct FloatTileSizes {
  using Feature = float;
  using Word = uint64_t;
  static constexpr int kGemmThreads = kConsumers / 2;
  static constexpr int kEpilogueThreads = kConsumers / 2;
  static constexpr int kChunkRows = 64;
  static constexpr int kMostRows = 256;
  static constexpr int kMostTiles = 64;
  static constexpr int kFeaturePitch = kLongestSumBlock + 4;  // eight rows then fall in different banks
  static constexpr int kGroupPitch = 4 * kTileUnits + 8;      // four inputs' weights, and a gap for the banks
  static constexpr int kTileFloats = (kLongestSumBlock / 4 + 1) * kGroupPitch;

  // Weights and moments, and the batch's deltas as four columns of quads.
  MLP_HOST_DEVICE static constexpr int floatsPerTile(int moments, int rows) {
    return (1 + moments) * kTileFloats + 4 * (4 * rows + 4);
  }
};

// Float16 products are short, so every consumer multiplies and then finishes.
struct HalfTileSizes {
  using Feature = Half;
  using Word = uint32_t;
  static constexpr int kGemmThreads = kConsumers;
  static constexpr int kEpilogueThreads = kConsumers;
  static constexpr int kChunkRows = 128;
  static constexpr int kMostRows = 128;
  static constexpr int kMostTiles = 8;  // their weights are in registers
  static constexpr int kFeaturePitch = kLongestSumBlock + 8;
  static constexpr int kTileFloats = kLongestSumBlock * kTileUnits;

  static constexpr int kOperandFloats = kMostRows * kTileUnits / 2;

  // The moments, and the halves of one operand: the weights going forward, and the deltas going back.
  MLP_HOST_DEVICE static constexpr int floatsPerTile(int moments, int /*rows*/) {
    return moments * kTileFloats + kOperandFloats;
  }
};

// What the producers fetch ahead for a step. A block uses three in turn: if it has no tiles, its producers
// may be a whole step ahead of its epilogue warps.
struct alignas(32) Staged {
  static constexpr int kSlots = 3;
  static constexpr int kMostRowsPerBlock = 32;
  int rows[FloatTileSizes::kMostRows];
  RowTarget<float> targets[kMostRowsPerBlock];
  LossTerms<float> losses[kMostRowsPerBlock];  // not fetched: the rows' own, until they are reported
  Step<float> step;
};

// The most that a layout has room for. A smaller model is padded with zeros, which change no sum.
struct Capacity {
  int splits, hidden, outputs, batch, moments;

  bool holds(const Capacity& needed) const {
    return needed.splits <= splits && needed.hidden <= hidden &&
           sumBlock(needed.hidden) == sumBlock(hidden) && needed.outputs <= outputs &&
           needed.batch <= batch && needed.moments <= moments;
  }
};

struct Layout {
  HeadShape head;
  int splits = 0, moments = 0;
  int rowPitch = 0;  // the batch, in whole chunks

  int tilesPerBlock = 0, blocksPerSplit = 0;
  int columnsPerBlock = 0;
  int blocks = 0;
  int packetShift = 5;  // 2^packetShift threads share the gathering of one row

  // Shared memory, in floats. The feature buffers come first.
  int featureBuffers = 0, featureFloats = 0;
  int tilesAt = 0, headAt = 0, columnsAt = 0, ownedAt = 0, stagedAt = 0, sharedFloats = 0;

  // The exchange buffer, in words:
  //   the K splits' sums, for the rows                   [row][K split][unit]
  //   the hidden deltas, for the tiles                 [row][unit]
  //   those, the activations and the output deltas,    [quad of columns][row][4]
  //     for the columns
  //   the head's weights, for the rows                 as in HeadShape; the spare row is the hidden bias
  int deltasAt = 0, quadsAt = 0, publishedAt = 0, exchangeWords = 0;

  MLP_HOST_DEVICE constexpr int tiles() const { return head.units / kTileUnits; }
  MLP_HOST_DEVICE constexpr int columnPitch() const { return rowPitch + 4; }
  MLP_HOST_DEVICE constexpr size_t sharedBytes() const { return sharedFloats * sizeof(float); }
};

// A layout on at most `blockLimit` blocks, which is at least the number of K splits. With two feature
// buffers the next batch arrives during the step; with one, the step waits for it.
template <class Sizes>
MLP_HOST_DEVICE constexpr Layout layOut(Capacity capacity, int blockLimit, int featureBuffers) {
  Layout layout;
  layout.head = HeadShape(capacity.hidden, capacity.outputs, ceilDiv(capacity.batch, blockLimit));
  const HeadShape& head = layout.head;
  layout.splits = capacity.splits;
  layout.moments = capacity.moments;
  layout.rowPitch = roundUp(capacity.batch, Sizes::kChunkRows);
  layout.tilesPerBlock = ceilDiv(layout.tiles(), blockLimit / layout.splits);
  layout.blocksPerSplit = ceilDiv(layout.tiles(), layout.tilesPerBlock);
  layout.blocks = greater(layout.splits * layout.blocksPerSplit, ceilDiv(capacity.batch, head.rows));

  layout.columnsPerBlock = roundUp(ceilDiv(head.pitch, layout.blocks), 4);
  const int packets = head.units * int(sizeof(typename Sizes::Word)) / 16;
  while (1 << layout.packetShift < lesser(packets, int(Sizes::kEpilogueThreads))) ++layout.packetShift;

  layout.featureBuffers = featureBuffers;
  layout.featureFloats = layout.rowPitch * Sizes::kFeaturePitch * int(sizeof(typename Sizes::Feature)) / 4;
  layout.tilesAt = featureBuffers * layout.featureFloats;
  layout.headAt =
      layout.tilesAt + layout.tilesPerBlock * Sizes::floatsPerTile(layout.moments, layout.rowPitch);
  layout.columnsAt = layout.headAt + head.floats;
  layout.ownedAt =
      layout.columnsAt + (2 * layout.columnsPerBlock + head.outputPitch + 1) * layout.columnPitch();
  layout.stagedAt = roundUp(layout.ownedAt + 3 * (head.outputPitch + 1) * layout.columnsPerBlock, 8);
  layout.sharedFloats =
      roundUp(layout.stagedAt + Staged::kSlots * int(sizeof(Staged)) / 4 + 2, 4);  // and an mbarrier

  layout.deltasAt = layout.rowPitch * layout.splits * head.units;
  layout.quadsAt = layout.deltasAt + layout.rowPitch * head.units;
  layout.publishedAt = layout.quadsAt + (2 * head.units + head.outputPitch) * layout.rowPitch;
  layout.exchangeWords = roundUp(layout.publishedAt + head.hiddenAt, 64);
  return layout;
}

// A config is where the kernel gets its layout. Most of a step is one warp running a chain of dependent
// instructions, at four cycles or more each, so index arithmetic on run-time sizes costs microseconds.
// The fixed config is a constant layout for float16, with room for any network up to 896-256-16 at batches up
// to 128. Float32 has ../sm90_f32/layout.h instead.
template <class TileSizes>
struct RuntimeConfig {
  using Sizes = TileSizes;
  static constexpr bool kFixed = false;
  static constexpr int kMostTiles = Sizes::kMostTiles;

  static constexpr int kColumnsAtOnce = 16;
  MLP_HOST_DEVICE static const Layout& layout(const Layout& given) { return given; }
};

struct FixedConfig {
  using Sizes = HalfTileSizes;
  static constexpr int kBlocks = 128;
  static constexpr bool kFixed = true;
  static constexpr int kMostTiles = 1;

  static constexpr int kColumnsAtOnce = 2 * roundUp(ceilDiv(kFixedUnits + 4, kBlocks), 4) + kFixedOutputs;

  MLP_HOST_DEVICE static constexpr Capacity capacity() { return {8, kFixedUnits, kFixedOutputs, 128, 2}; }
  MLP_HOST_DEVICE static Layout layout(const Layout& /*given*/ = {}) {
    constexpr Layout kLayout = layOut<Sizes>(capacity(), kBlocks, 2);
    return kLayout;
  }
};

template <class Sizes>
struct Arguments : Task<typename Sizes::Feature> {
  Layout layout;
  int firstModel;
  int steps;
};

}  // namespace mlp::persistent::generic
