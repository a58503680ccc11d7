// Matrices of doubles for the float64 reference, and their product.
//
// The reference shares no arithmetic with what it checks. Each sum here is one ascending fma chain,
// which one thread makes alone, so neither the number of threads nor their instructions change a bit.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/isa.h"
#include "base/threads.h"

namespace mlp::reference {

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

// out = a b, row-major.
void multiply(View a, View b, double* out, ThreadPool& threads);

inline Array2d product(View a, View b, ThreadPool& threads) {
  Array2d out{a.rows, b.cols};
  multiply(a, b, out.values.data(), threads);
  return out;
}

inline std::vector<double> columnSums(const Array2d& array) {
  std::vector<double> sums(array.cols);
  for (int row = 0; row < array.rows; ++row) {
    for (int col = 0; col < array.cols; ++col) sums[col] += array(row, col);
  }
  return sums;
}

}  // namespace mlp::reference
