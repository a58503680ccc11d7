// An estimate of the cycles that a launch of float32 tiles takes. It is fitted to an H200's times,
// most of which it gets within a tenth.
#pragma once

#include "base/device/backend.h"
#include "sliced_tiles.h"

namespace mlp::graph {

// A scheduler's cycles for each of its warps.
struct WarpCost {
  double perTerm;
  double stalls;    // for each term, but once for all the warps: more of them hide each other's
  double perRound;  // of segments, whose sums are then added
  double besides;   // the epilogue, which slices share
};

// In the order of kSlicedShapes.
constexpr WarpCost kSlicedCosts[kSlicedShapeCount] = {
    {21, 22, 320, 750},     {36, 33, 570, 1600}, {50, 43, 800, 2460}, {24, 21, 310, 900},
    {41, 28, 580, 2320},    {15, 48, 400, 1370}, {33, 50, 570, 3040}, {43, 94, 1080, 7420},
    {50, 142, 1190, 14280}, {18, 27, 200, 1410}, {32, 35, 280, 2970}};

// By Role.
constexpr WarpCost kSmallCosts[3] = {{35, 7, 0, 2070}, {41, 13, 0, 790}, {}};
constexpr WarpCost kNarrowCosts[3] = {{39, 70, 0, 7310}, {53, 33, 0, 3640}, {47, 55, 0, 6000}};
constexpr WarpCost kMediumCosts[3] = {{42, 13, 30, 1340}, {41, 21, 50, 1650}, {29, 35, 310, 3910}};
constexpr WarpCost kWideCosts[3] = {{69, 26, 200, 2860}, {71, 21, 170, 3670}, {57, 44, 630, 7730}};

// What the estimate needs to know of a kernel's blocks.
struct BlockShape {
  int rows, cols;      // of a tile
  int warps, tiles;    // of a slice
  int slices, atOnce;  // the second on a multiprocessor
  WarpCost cost;
};

inline BlockShape blockShapeOf(Role role, const TileChoice& choice, const GpuInfo& gpu) {
  const auto r = size_t(role);
  const auto splitK = [](auto tiles, WarpCost cost) {
    return BlockShape{tiles.kRows, tiles.kCols, 1, 1, tiles.kWarps, tiles.kBlocksAtOnce, cost};
  };
  const auto wide = [](auto tiles, WarpCost cost) {
    return BlockShape{tiles.kRows, tiles.kCols, tiles.kThreads / 32, 1, 1, tiles.kBlocksAtOnce, cost};
  };
  if (choice.tiling == Tiling::kSmall) return splitK(Small(), kSmallCosts[r]);
  if (choice.tiling == Tiling::kSmallDeep) return splitK(SmallDeep(), kSmallCosts[r]);
  if (choice.tiling == Tiling::kNarrow) return splitK(Narrow(), kNarrowCosts[r]);
  if (choice.tiling == Tiling::kMedium) return wide(Medium(), kMediumCosts[r]);
  if (choice.tiling == Tiling::kWide) return wide(Wide(), kWideCosts[r]);

  const Slicing& slicing = choice.slicing;
  const SlicedShape& shape = kSlicedShapes[slicing.shape];
  const int atOnce =
      lesser(shape.mostWarps / slicing.slices, int(gpu.sharedBytesPerBlock / slicing.sharedBytes()));
  const int tiles = shape.tilesOfBlock();
  return {
      shape.rows(), shape.cols(), tiles, tiles, slicing.slices / tiles, atOnce, kSlicedCosts[slicing.shape]};
}

// The busiest multiprocessor takes its blocks in waves, and each wave lasts as long as its busiest scheduler.
template <Role kRole>
double cyclesOf(const LargeProducts<kRole>& products, const TileChoice& choice, const GpuInfo& gpu) {
  const BlockShape block = blockShapeOf(kRole, choice, gpu);
  int64_t tiles = 0;
  for (int i = 0; i < products.count; ++i) {
    const Product& product = products.list[i];
    const bool biasApart = kRole == Role::kGradient && choice.tiling != Tiling::kNarrow;
    tiles += int64_t(ceilDiv(biasApart ? product.a.cols : product.rows, block.rows)) *
             ceilDiv(product.out.cols, block.cols);
  }
  const int segment = segmentLength(products.list[0].depth),
            depth = products.splits > 1 ? segment : products.list[0].depth;
  const int segments = ceilDiv(depth, segment), rounds = ceilDiv(segments, block.slices);
  const int terms = block.slices == 1 ? depth : rounds * segment;

  constexpr double kLaunch = 1040, kWave = 1060;
  const WarpCost& cost = block.cost;
  const double ofWarp = terms * cost.perTerm + rounds * cost.perRound + cost.besides / block.slices;
  const auto wave = [&](int64_t blocks) {
    const int64_t warps = ceilDiv(blocks * block.warps * lesser(block.slices, segments), 4);
    return blocks == 0 ? 0 : kWave + terms * cost.stalls + double(warps) * ofWarp;
  };
  const int64_t share =
      ceilDiv(ceilDiv(tiles, block.tiles) * products.step.models * products.splits, gpu.multiprocessors);
  const int64_t fullWaves = share / block.atOnce;
  return kLaunch + double(fullWaves) * wave(block.atOnce) + wave(share % block.atOnce);
}

}  // namespace mlp::graph
