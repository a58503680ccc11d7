// The float64 reference's product of matrices.
//
// The reference shares no arithmetic with what it checks. Each sum here is one ascending fma chain,
// which one thread makes alone, so neither the number of threads nor their instructions change a bit.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/array2d.h"
#include "base/isa.h"
#include "base/threads.h"

namespace mlp::reference {

using float64::Array2d;
using float64::View;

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
