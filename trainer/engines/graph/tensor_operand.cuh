// One operand of a tensor-core tile, a stage at a time: 64 terms for each of the tile's 128 lines, which are
// its rows for A and its columns for B.
//
// A stage holds that part of the source as panels (panels.h). It is copied in four boxes, each 64 rows of a
// panel, and so contiguous at both ends. A box beyond the source is not copied: whatever the stage holds
// there reaches only results that are never stored.
#pragma once

#include "../../device/ptx/mma.cuh"
#include "tiles.h"

namespace mlp::graph {

constexpr int kBoxRows = Panels::kPadTo, kBoxHalves = kBoxRows * Panels::kCols, kBoxes = 4;

// The source of one box, stage after stage.
struct Box {
  const Half* source;  // null if there is none
  size_t stageStride;

  __device__ const Half* at(unsigned term) const {
    return source + term / TensorTiles::kStageTerms * stageStride;
  }
};

// The source of a K-major operand has a row for each line, and that of any other a row for each term.
template <bool kIsKMajor>
struct TensorOperand {
  static constexpr bool kKMajor = kIsKMajor;
  static constexpr int kLines = TensorTiles::kRows, kTerms = TensorTiles::kStageTerms;
  static constexpr int kPanelRows = kKMajor ? kLines : kTerms;
  static_assert(kBoxes * kBoxHalves == kLines * kTerms);

  Panels source;
  int firstLine;

  // Where an entry is within a stage.
  __device__ static unsigned offset(int line, int term) {
    return unsigned(kKMajor ? Panels::offset(line, term, kPanelRows)
                            : Panels::offset(term, line, kPanelRows));
  }

  // Box i lies at i * kBoxHalves in a stage.
  __device__ Box box(int index) const {
    constexpr int kDown = kPanelRows / kBoxRows;
    const int row = (kKMajor ? firstLine : 0) + index % kDown * kBoxRows;
    const int col = (kKMajor ? 0 : firstLine) + index / kDown * Panels::kCols;
    return {row < source.rows && col < source.paddedCols ? source.at(row, col) : nullptr,
            kKMajor ? Panels::offset(0, kTerms, source.paddedRows)
                    : Panels::offset(kTerms, 0, source.paddedRows)};
  }
};

// Stores one 16 x 8 fragment of sums (mma.cuh) at (top, left) of the tile in shared memory.
__device__ __forceinline__ void spillFragment(const Quad& sums, int top, int left, float scale) {
  const int lane = threadIdx.x % 32;
  MLP_UNROLL
  for (int lower = 0; lower < 2; ++lower) {
    storePacked(dynamicShared<float>() + TensorTiles::sumAt(top + 8 * lower + lane / 4, left + lane % 4 * 2),
                Packed<float, 2>{{scale * sums[2 * lower], scale * sums[2 * lower + 1]}});
  }
}

}  // namespace mlp::graph
