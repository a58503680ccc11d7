// Which kernel suits a product, and how far its sum is split.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "../engine.h"
#include "tiles.h"

namespace mlp::graph {

// What a multiprocessor spends on one float32 tile, in cycles, as measured on an H100.
struct TileCost {
  double perTerm, perTermAlone;  // alone, it has no other block to fill its stalls
  double besides;                // its start and its epilogue

  double ofTiles(double tiles, int terms) const {
    return std::ceil(tiles) * ((tiles <= 1 ? perTermAlone : perTerm) * terms + besides);
  }
};

// The float32 tiles that would finish a launch first.
template <Role kRole>
Tiling tilingFor(const LargeProducts<kRole>& products, const GpuInfo& gpu) {
  if (products.splits > 1) return Tiling::kMedium;
  constexpr bool kGradient = kRole == Role::kGradient;
  const double share = double(products.step.models) / gpu.multiprocessors;
  double entries = 0, narrow = 0, medium = 0, wide = 0;  // for each multiprocessor
  bool aligned = true;
  for (int i = 0; i < products.count; ++i) {
    const Product& product = products.list[i];
    const Product apart = kGradient ? withBiasApart(product) : product;
    entries += share * product.rows * product.out.cols;
    narrow += share * double(tileCount<Narrow>(product));
    medium += share * double(tileCount<Medium>(apart));
    wide += share * double(tileCount<Wide>(apart));
    aligned = aligned && product.b.wholeCols > 0;
  }
  const int depth = products.list[0].depth, segment = segmentLength(depth);
  const int rounds = ceilDiv(depth, Narrow::kWarps * segment);
  if (!kGradient && entries <= Small::kRows * Small::kCols)
    return rounds > 1 ? Tiling::kSmallDeep : Tiling::kSmall;
  if (medium < 0.7) return Tiling::kNarrow;  // larger tiles would leave much of the chip idle

  // An update waits for memory, which four medium blocks hide better than two wide ones.
  constexpr TileCost kNarrowCost{110, 110, 1000}, kMediumCost{48, 62, 1000};
  constexpr TileCost kWideCost{87, 103, kGradient ? 12000 : 2500};
  const double narrowCycles = kNarrowCost.ofTiles(narrow, rounds * segment);
  const double mediumCycles = kMediumCost.ofTiles(medium, depth);
  if (aligned && kWideCost.ofTiles(wide, depth) < lesser(narrowCycles, mediumCycles)) return Tiling::kWide;
  return mediumCycles < narrowCycles ? Tiling::kMedium : Tiling::kNarrow;
}

// Whether a float16 step pays for halves in memory, which take more launches: by its arithmetic, or by a
// batch so long that its gradients are best split over the chip.
inline bool suitsHalfCopies(const Job& job, const GpuInfo& gpu) {
  constexpr double kLeastProducts = 1.5e6;  // multiply-adds going forward, for each multiprocessor
  constexpr int kLongBatch = 2048;
  const double products = double(job.network.parameterCount()) * job.batch() * job.models();
  return job.common().precision == Precision::kF16 &&
         (products >= kLeastProducts * gpu.multiprocessors || job.batch() >= kLongBatch);
}

// Whether a product of any other float16 step goes to the tensor cores, in narrow tiles. A short sum would
// leave most of their warps idle, so a product that has many tiles is then faster in float32.
inline bool suitsNarrowHalves(Tiling inFloat32, int depth) {
  const bool manyTiles = inFloat32 == Tiling::kMedium || inFloat32 == Tiling::kWide;
  return !manyTiles || depth > Narrow::kWarps / 2 * segmentLength(depth);
}

// Into how many K splits to cut a step's gradients: see split_kernel.cuh.
inline int splitsFor(const std::vector<Product>& gradients, const Job& job, const GpuInfo& gpu) {
  const bool halves = suitsHalfCopies(job, gpu);
  double tiles = 0, bytesPerSplit = 0;
  for (const Product& product : gradients) {
    tiles += double(halves ? tileCount<TensorTiles>(product) : tileCount<Medium>(withBiasApart(product)));
    bytesPerSplit += double(sizeof(float)) * product.rows * roundUp(product.out.cols, 4) * job.models();
  }
  const double launches = double(ceilDiv(gradients.size(), Products<Role::kGradient>::kMost));
  const double tilesEach = tiles * job.models() / launches / gpu.multiprocessors;

  // In float16, as many as give each multiprocessor two blocks.
  constexpr int kLeastHalfTerms = 512;  // fewer take less time than their partial sums
  if (halves) return greater(lesser(int(2 / tilesEach), job.batch() / kLeastHalfTerms), 1);

  // In float32, a split for each segment of the sum, or none. Up to eight, narrow tiles split it already.
  constexpr int kMostSplits = 65535;  // a grid's z
  const int segments = ceilDiv(job.batch(), segmentLength(job.batch()));
  if (job.common().precision != Precision::kF32 || segments <= Narrow::kWarps || tilesEach >= 1.5) return 1;
  const bool fits =
      segments <= kMostSplits && segments * bytesPerSplit <= double(job.data.device().freeBytes()) / 8;
  return fits ? segments : 1;
}

// Empty unless the gradient suits strips, and has a tile for each warp of the GPU.
inline std::optional<Strips> inStrips(const Update& update, const GpuInfo& gpu) {
  const int models = update.step.models;
  const int cols = update.product.out.cols;
  const int64_t strips = int64_t(cols / Strips::kCols) * models;
  const int tiles = ceilDiv(update.product.rows, Strips::kTileRows);
  if (sizeof(Strips::Shared) > gpu.sharedBytesPerBlock || update.product.out.wholeCols == 0 ||
      cols % Strips::kCols != 0 || tiles < Strips::kWarps ||
      strips * tiles < int64_t(gpu.multiprocessors) * Strips::kWarps)
    return {};
  // In the time that one scheduler takes for a tile. A block's start costs about as much.
  const auto time = [&](int parts) {
    return ceilDiv(strips * parts, gpu.multiprocessors) * (ceilDiv(ceilDiv(tiles, parts), 4) + 1);
  };
  int parts = 1;
  for (int other = 2; other <= lesser(ceilDiv(tiles, Strips::kWarps), gpu.multiprocessors); ++other) {
    if (time(other) < time(parts)) parts = other;
  }
  return Strips{update, parts, ceilDiv(tiles, parts) * Strips::kTileRows};
}

inline bool suitsThin(const Update& update, const GpuInfo& gpu) {
  return update.product.out.cols <= 4 * Thin::kQuads &&
         tileCount<Narrow>(update.product) * update.step.models > gpu.multiprocessors;
}

}  // namespace mlp::graph
