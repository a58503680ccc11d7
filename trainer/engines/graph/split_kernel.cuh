// Split-K over the chip, for gradients that have few tiles and a long batch.
//
// Each K split of a tile is a block of its own, which stores its sums in global memory. The kernel here then
// adds them in ascending order, and applies the update. In float32 a split is exactly one segment of the sum
// (ops/segments.h), so the bits are those of an engine that splits nothing.
#pragma once

#include "epilogue.cuh"
#include "tiles.h"

namespace mlp::graph {

// A thread owns one quad of a gradient. Blocks are small, so that a small gradient still spreads.
struct SplitTiles {
  static constexpr int kRows = 8, kCols = 32, kThreads = kRows * kCols / 4;
  static constexpr int kLoadsInFlight = 32;
};

// x is the tile, and y the model. Allowed fewer registers, ptxas would make each load wait for the one
// before.
template <class Tiles>
__global__ void __launch_bounds__(Tiles::kThreads, 1)
    addSplits(MLP_GRID_CONSTANT LargeProducts<Role::kGradient> all) {
  const TilePlace tile = placeOfTile<Tiles>(all, blockIdx.x);
  const Product& product = all.list[tile.product];
  const int model = blockIdx.y;
  const Step<float> step = all.step.settings(model);
  const int splits = ceilDiv(step.rows, all.termsPerSplit(step.rows));
  const int row = tile.top + threadIdx.x / (Tiles::kCols / 4);
  const int col = tile.left + threadIdx.x % (Tiles::kCols / 4) * 4;
  gridDependencyWait();
  if (row >= product.rows || col >= product.out.cols) return;

  const Epilogue<Role::kGradient, true> epilogue{
      all, product, step, Rows(product.out, model), model, all.halves[tile.product].out.ofModel(model)};
  const auto loaded = epilogue.load(row, col);
  const View& partialSums = all.partialSums[tile.product];
  const float* from = Rows(partialSums, all.outputOf(model, 0)).at(row, col);
  Quad total{};
  MLP_NO_UNROLL
  for (int first = 0; first < splits; first += Tiles::kLoadsInFlight) {
    Quad parts[Tiles::kLoadsInFlight];
    MLP_UNROLL
    for (int i = 0; i < Tiles::kLoadsInFlight; ++i, from += partialSums.modelStride)
      parts[i] = first + i < splits ? loadQuad(from) : Quad{};
    MLP_UNROLL
    for (int n = 0; n < 4 * Tiles::kLoadsInFlight; ++n) total[n % 4] += parts[n / 4][n % 4];
  }
  epilogue.store(row, col, total, loaded);
}

}  // namespace mlp::graph
