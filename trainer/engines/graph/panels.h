// A matrix of halves that lies in global memory just as the tensor cores want it in shared memory.
//
// It is cut into panels of 32 columns. A panel's rows are contiguous, and in wgmma's 64-byte swizzle: it is a
// run of SwizzledTiles. So a plain copy fetches any rows of a panel, and TMA needs no tensor map. wgmma and
// ldmatrix can both transpose, so one copy of a matrix serves every product that reads it.
#pragma once

#include "base/half.h"

namespace mlp::graph {

struct Panels {
  static constexpr int kCols = 32;
  static constexpr int kPadTo = 64;  // rows and columns both end in zeros, up to a multiple of this

  Half* data = nullptr;
  int rows = 0, cols = 0;
  int paddedRows = 0, paddedCols = 0;

  // Where an entry is, among panels of `height` rows. The swizzle repeats every eight rows.
  MLP_HOST_DEVICE static size_t offset(unsigned row, unsigned col, unsigned height) {
    return size_t(col / kCols * height + row) * kCols + (col % kCols ^ row / 2 % 4 * 8);
  }

  MLP_HOST_DEVICE size_t size() const { return size_t(paddedRows) * paddedCols; }
  MLP_HOST_DEVICE Half* at(int row, int col) const { return data + offset(row, col, paddedRows); }

  // The models' matrices follow each other.
  MLP_HOST_DEVICE Panels ofModel(int model) const {
    return {data + model * size(), rows, cols, paddedRows, paddedCols};
  }
};

// A product's matrices as halves. Deltas carry the loss scale.
struct HalfViews {
  Panels a, b;
  Panels out;   // has no rows if the result stays float32. Weights have no row for the bias
  Panels mask;  // ReLU's outputs, in the backward pass
};

}  // namespace mlp::graph
