// The shapes of the sliced kernel's tiles (sliced_kernel.cuh), and where a block keeps what in shared memory.
#pragma once

#include "tiles.h"

namespace mlp::graph {

constexpr int kSlicedStageTerms = 16;

// A slice's warps lie side by side, and each has 32 columns. A thread owns four rows by one or two quads.
struct SlicedShape {
  int ownCols, warps;

  MLP_HOST_DEVICE constexpr int lanesDown() const { return ownCols; }
  MLP_HOST_DEVICE constexpr int rows() const { return 4 * lanesDown(); }
  MLP_HOST_DEVICE constexpr int cols() const { return 32 * warps; }

  // On a multiprocessor, which has the registers for no more.
  MLP_HOST_DEVICE constexpr int mostWarps(Role role) const {
    return role == Role::kDelta && ownCols > 4 ? 12 : 16;
  }

  // Where a sum is in shared memory. The gaps keep the lanes that store together in different banks.
  MLP_HOST_DEVICE constexpr int sumAt(unsigned row, int col) const {
    return row * cols() + row / 4 * (64 / lanesDown()) + col;
  }
  MLP_HOST_DEVICE constexpr int sumsFloats() const { return sumAt(rows() + 1, 0); }  // with a bias's row

  // A stage has A and then B, each with room for a gap of a quad after every four lines.
  MLP_HOST_DEVICE constexpr int stageFloatsOfA() const { return rows() * (kSlicedStageTerms + 1); }
  MLP_HOST_DEVICE constexpr int stageFloats() const { return (rows() + cols()) * (kSlicedStageTerms + 1); }
};

constexpr SlicedShape kSlicedShapes[] = {{4, 1}, {8, 1}, {8, 2}};  // 16 x 32, 32 x 32 and 32 x 64
constexpr int kSlicedShapeCount = sizeof(kSlicedShapes) / sizeof(SlicedShape);

// How a launch is sliced. Offsets are in floats.
struct Slicing {
  int shape = 0;  // among kSlicedShapes
  int slices = 0;
  int ringFloats = 0;               // from one slice's stages to the next's
  int partsAt = 0, partFloats = 0;  // each slice's sums of one segment
  int totalsAt = 0;
  int floats = 0;

  Slicing() = default;

  // Where the slices leave their sums only once, those take the place of the stages. So does a gradient's
  // only slice, which has the registers to add up its segments itself.
  Slicing(Role role, int shapeIndex, int sliceCount, int segments) : shape(shapeIndex), slices(sliceCount) {
    const SlicedShape& tile = kSlicedShapes[shape];
    const bool once = segments <= slices || (slices == 1 && role == Role::kGradient);
    ringFloats = greater(2 * tile.stageFloats(), once ? tile.sumsFloats() : 0);
    partsAt = once ? 0 : slices * ringFloats;
    partFloats = once ? ringFloats : tile.sumsFloats();
    totalsAt = once ? 0 : partsAt + slices * partFloats;
    floats = once ? slices * ringFloats : totalsAt + tile.sumsFloats();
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
};

}  // namespace mlp::graph
