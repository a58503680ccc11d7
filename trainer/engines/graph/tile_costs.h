// An estimate of the cycles that a launch of float32 tiles takes. It is fitted to an H200's times,
// most of which it gets within an eighth. The figures for small and wide tiles are rougher.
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

// By Role.
constexpr WarpCost kSlicedCosts[kSlicedShapeCount][3] = {
    {{23, 21, 170, 990}, {33, 16, 140, 1600}, {22, 29, 400, 1300}},
    {{37, 32, 690, 850}, {38, 41, 580, 4600}, {38, 42, 680, 2400}},
    {{34, 38, 620, 990}, {23, 59, 20, 9300}, {41, 34, 430, 2700}}};
constexpr WarpCost kSmallCosts[3] = {{35, 10, 170, 500}, {44, 10, 170, 500}, {}};
constexpr WarpCost kNarrowCosts[3] = {{48, 49, 650, 860}, {61, 20, 330, 460}, {46, 55, 680, 940}};
constexpr WarpCost kMediumCosts[3] = {{32, 25, 250, 1300}, {30, 28, 590, 0}, {24, 38, 430, 2900}};
constexpr WarpCost kWideCosts[3] = {{66, 32, 300, 2000}, {72, 32, 300, 2000}, {64, 36, 600, 8000}};

// What the estimate needs to know of a kernel's blocks.
struct BlockShape {
  int rows, cols, warps;  // of a slice
  int slices, atOnce;     // the second on a multiprocessor
  WarpCost cost;
};

inline BlockShape blockShapeOf(Role role, const TileChoice& choice, const GpuInfo& gpu) {
  const auto r = size_t(role);
  const auto splitK = [](auto tiles, WarpCost cost) {
    return BlockShape{tiles.kRows, tiles.kCols, 1, tiles.kWarps, tiles.kBlocksAtOnce, cost};
  };
  const auto wide = [](auto tiles, WarpCost cost) {
    return BlockShape{tiles.kRows, tiles.kCols, tiles.kThreads / 32, 1, tiles.kBlocksAtOnce, cost};
  };
  if (choice.tiling == Tiling::kSmall) return splitK(Small(), kSmallCosts[r]);
  if (choice.tiling == Tiling::kSmallDeep) return splitK(SmallDeep(), kSmallCosts[r]);
  if (choice.tiling == Tiling::kNarrow) return splitK(Narrow(), kNarrowCosts[r]);
  if (choice.tiling == Tiling::kMedium) return wide(Medium(), kMediumCosts[r]);
  if (choice.tiling == Tiling::kWide) return wide(Wide(), kWideCosts[r]);

  const Slicing& slicing = choice.slicing;
  const SlicedShape& shape = kSlicedShapes[slicing.shape];
  const int atOnce = lesser(shape.mostWarps(role) / (shape.warps * slicing.slices),
                            int(gpu.sharedBytesPerBlock / (slicing.floats * sizeof(float))));
  WarpCost cost = kSlicedCosts[slicing.shape][r];
  if (role == Role::kGradient && slicing.slices == 1) cost.perRound = 0;  // its totals stay in registers
  return {shape.rows(), shape.cols(), shape.warps, slicing.slices, atOnce, cost};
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

  constexpr double kLaunch = 1000, kWave = 2000;
  const WarpCost& cost = block.cost;
  const double ofWarp = terms * cost.perTerm + rounds * cost.perRound + cost.besides / block.slices;
  const auto wave = [&](int64_t blocks) {
    const int64_t warps = ceilDiv(blocks * block.warps * lesser(block.slices, segments), 4);
    return blocks == 0 ? 0 : kWave + terms * cost.stalls + double(warps) * ofWarp;
  };
  const int64_t share = ceilDiv(tiles * products.step.models * products.splits, gpu.multiprocessors);
  const int64_t fullWaves = share / block.atOnce;
  return kLaunch + double(fullWaves) * wave(block.atOnce) + wave(share % block.atOnce);
}

}  // namespace mlp::graph
