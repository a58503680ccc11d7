// The tiles of each GEMM kernel, and how a launch's blocks are dealt out among its products.
#pragma once

#include "product.h"

namespace mlp::graph {

// Small products, which fill the GPU only if a block's warps split the sum: see narrow_kernel.cuh.
template <int kRowCount, int kWarpCount>
struct SplitKTiles {
  static constexpr int kRows = kRowCount, kCols = 32, kWarps = kWarpCount, kThreads = 32 * kWarps;
  static constexpr int kBlocksAtOnce = 16 / kWarps;  // on a multiprocessor
  static constexpr int kSumsPitch = kCols + 4;
  // Holds a warp's operands, and then its sums.
  static constexpr int kWarpFloats = greater(kRows * kSumsPitch, 16 * (kRows + kCols + 8));
};

using Small = SplitKTiles<16, 8>;
using SmallDeep = SplitKTiles<16, 16>;
using Narrow = SplitKTiles<32, 8>;

// Large float32 products: see wide_kernel.cuh. Four warps multiply kWarpRows x 64 each.
template <int kWarpRowCount, int kColCount, int kBlocks, bool kAligned>
struct WideTiles {
  static constexpr int kRows = 64, kCols = kColCount, kWarpRows = kWarpRowCount, kWarpCols = 64;
  static constexpr int kThreads = 32 * (kRows / kWarpRows) * (kCols / kWarpCols);
  static constexpr int kBlocksAtOnce = kBlocks;      // on a multiprocessor
  static constexpr bool kNeedsAlignment = kAligned;  // of the weights' rows, to 16 bytes

  // Where the epilogue finds a sum in shared memory.
  MLP_HOST_DEVICE static constexpr int sumAt(int row, int col) { return row * (kCols + 4) + col; }
};

using Medium = WideTiles<16, 64, 4, false>;
using Wide = WideTiles<32, 128, 2, true>;

// A gradient as those tiles take it. A row of them for the bias alone would cost as much as any other, so the
// bias is taken off the rows, and the first row of tiles sums the deltas' columns instead.
inline Product withBiasApart(Product gradient) {
  gradient.bias = gradient.rows > gradient.a.cols;
  gradient.rows = gradient.a.cols;
  return gradient;
}

// Large float16 products: see tensor_kernel.cuh.
struct TensorTiles {
  static constexpr int kRows = 128, kCols = 128, kThreads = 256;
  static constexpr int kStageTerms = Panels::kPadTo;

  struct Stage {
    Half a[kRows * kStageTerms], b[kCols * kStageTerms];
  };

  // The sums take the place of two stages, which is all the shared memory of sm_75. So a swizzle, and not
  // padding, keeps the rows of a fragment in different banks.
  MLP_HOST_DEVICE static constexpr int sumAt(unsigned row, unsigned col) {
    return row * kCols + (col ^ row % 4 * 8);
  }
};

// The kernel and the tiles that take a product. The last two are for float16.
enum class Tiling : uint8_t { kSmall, kSmallDeep, kNarrow, kMedium, kWide, kSliced, kNarrowHalves, kTensor };

template <class Tiles>
int64_t tileCount(const Product& product) {
  return int64_t(ceilDiv(product.rows, Tiles::kRows)) * ceilDiv(product.out.cols, Tiles::kCols);
}

// Gives each product its run of the launch's tiles, and returns how many there are in all.
template <class Tiles, Role kRole>
int numberTiles(Products<kRole>& products) {
  int tiles = 0;
  for (int i = 0; i < products.count; ++i) {
    products.list[i].firstTile = tiles;
    products.list[i].tilesAcross = ceilDiv(products.list[i].out.cols, Tiles::kCols);
    tiles += int(tileCount<Tiles>(products.list[i]));
  }
  return tiles;
}

struct TilePlace {
  int product, top, left;
};

template <class Tiles, Role kRole>
MLP_HOST_DEVICE TilePlace placeOfTile(const Products<kRole>& products, int tile) {
  int which = 0;
  MLP_UNROLL
  for (int i = 1; i < Products<kRole>::kMost; ++i)
    which += int(i < products.count && tile >= products.list[i].firstTile);
  const Product& product = products.list[which];
  const unsigned index = tile - product.firstTile;
  return {which, int(index / product.tilesAcross * Tiles::kRows),
          int(index % product.tilesAcross * Tiles::kCols)};
}

}  // namespace mlp::graph
