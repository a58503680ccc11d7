// Matrices of doubles, for those who judge a result in float64. They do no arithmetic, so the judges share
// none.
#pragma once

#include <cstddef>
#include <vector>

#include "compiler.h"

namespace mlp::float64 {

// Someone else's matrix. Transposing it moves nothing.
struct View {
  const double* data;
  int rows;
  int cols;
  ptrdiff_t rowStride = cols;
  ptrdiff_t colStride = 1;

  MLP_INLINE double operator()(int row, int col) const { return data[row * rowStride + col * colStride]; }
  View transposed() const { return {data, cols, rows, colStride, rowStride}; }
};

struct Array2d {
  int rows = 0;
  int cols = 0;
  std::vector<double> values = std::vector<double>(size_t(rows) * cols);

  double& operator()(int row, int col) { return values[size_t(row) * cols + col]; }
  double operator()(int row, int col) const { return values[size_t(row) * cols + col]; }
  View view() const { return {values.data(), rows, cols}; }
};

}  // namespace mlp::float64
