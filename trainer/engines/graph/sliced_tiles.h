// The shapes of the sliced kernel's tiles (sliced_kernel.cuh), and where a block keeps what in shared memory.
#pragma once

#include "tiles.h"

namespace mlp::graph {

constexpr int kSlicedStageTerms = 16;

// Each is a kernel of its own. A slice is one warp, whose lanes lie four down and eight across.
struct SlicedShape {
  Role role;
  int ownRows, ownCols;  // of a thread
  int mostWarps;         // on a multiprocessor, which has the registers for no more
  bool keepsTotals;      // a slice then has a tile to itself, and adds up all the segments in its registers

  MLP_HOST_DEVICE constexpr int rows() const { return 4 * ownRows; }
  MLP_HOST_DEVICE constexpr int cols() const { return 8 * ownCols; }

  // Slices that keep totals come in fours, one for each scheduler.
  MLP_HOST_DEVICE constexpr int tilesOfBlock() const { return keepsTotals ? 4 : 1; }

  // Of the sums in shared memory. The gap keeps the lanes that store together in different banks.
  MLP_HOST_DEVICE constexpr int sumsPitch() const {
    return cols() + (role == Role::kForward ? 16 : role == Role::kDelta ? 8 : 4);
  }

  // The sums end in a row for a bias, and a stage has A and then B.
  MLP_HOST_DEVICE constexpr int sumsFloats() const { return roundUp((rows() + 1) * sumsPitch(), 32); }
  MLP_HOST_DEVICE constexpr int stageFloats() const { return (rows() + cols()) * kSlicedStageTerms; }

  // A slice has two stages, whose place its sums then take.
  MLP_HOST_DEVICE constexpr int sliceFloats() const { return greater(2 * stageFloats(), sumsFloats()); }
};

constexpr SlicedShape kSlicedShapes[] = {
    {Role::kForward, 4, 4, 16, false},  {Role::kForward, 8, 4, 16, false},
    {Role::kForward, 12, 4, 12, false}, {Role::kDelta, 4, 4, 16, false},
    {Role::kDelta, 8, 4, 12, false},    {Role::kGradient, 4, 4, 16, false},
    {Role::kGradient, 8, 4, 16, false}, {Role::kGradient, 8, 8, 12, false},
    {Role::kGradient, 12, 8, 8, false}, {Role::kGradient, 4, 4, 16, true},
    {Role::kGradient, 8, 4, 16, true}};
constexpr int kSlicedShapeCount = sizeof(kSlicedShapes) / sizeof(SlicedShape);

// How a launch is sliced.
struct Slicing {
  int shape = 0;  // among kSlicedShapes
  int slices = 0;
  int rounds = 0;
  int totalsAt = 0;  // in floats. After a single round, they replace the first slice's sums

  Slicing() = default;
  Slicing(int shapeIndex, int sliceCount, int segments)
      : shape(shapeIndex),
        slices(kSlicedShapes[shape].keepsTotals ? kSlicedShapes[shape].tilesOfBlock() : sliceCount),
        rounds(kSlicedShapes[shape].keepsTotals ? 1 : ceilDiv(segments, slices)),
        totalsAt(rounds == 1 ? 0 : slices * kSlicedShapes[shape].sliceFloats()) {}

  size_t sharedBytes() const {
    const SlicedShape& tile = kSlicedShapes[shape];
    return sizeof(float) * greater(slices * tile.sliceFloats(), totalsAt + tile.sumsFloats());
  }
};

// The kernel for a launch, and for the sliced one how it runs.
struct TileChoice {
  Tiling tiling;
  Slicing slicing = {};
};

template <Role kRole>
struct SlicedProducts : LargeProducts<kRole> {
  Slicing slicing;
  int tiles = 0;  // of one model and one K split
};

}  // namespace mlp::graph
