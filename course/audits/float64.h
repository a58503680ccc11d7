// What each kernel should compute, in float64, on the operands of one call.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "base/array2d.h"

namespace mlp::course {

using float64::Array2d;
using float64::View;

// Entry (r, c) is entry(r, c).
template <class Entry>
Array2d tabulate(int rows, int cols, Entry entry) {
  Array2d array{rows, cols};
  double* next = array.values.data();
  for (int row = 0; row < rows; ++row) {
    for (int col = 0; col < cols; ++col) *next++ = entry(row, col);
  }
  return array;
}

// The audits are compiled for a short build, and this one loop for speed.
#ifndef __clang__
__attribute__((optimize("O3")))
#endif
inline void
addScaled(double* sums, double factor, const double* terms, int count) {
  for (int i = 0; i < count; ++i) sums[i] += factor * terms[i];
}

inline Array2d product(View a, View b) {
  const Array2d right = tabulate(b.rows, b.cols, b);  // with each row's values side by side
  Array2d out{a.rows, b.cols};
  for (int row = 0; row < a.rows; ++row) {
    for (int k = 0; k < a.cols; ++k) {
      if (a(row, k) != 0) addScaled(&out(row, 0), a(row, k), &right.values[size_t(k) * b.cols], b.cols);
    }
  }
  return out;
}

inline Array2d columnSums(const Array2d& array) {
  const std::vector<double> ones(array.rows, 1);
  return product({ones.data(), 1, array.rows}, array.view());
}

struct Losses {
  Array2d ofRows;  // one column
  Array2d slopes;  // d(their mean) / d(logits)
};

inline Losses crossEntropy(const Array2d& logits, const int* labels) {
  // Without the type's name, g++ 12 frees the first member twice if the second throws.
  Losses losses{Array2d{logits.rows, 1}, logits};
  for (int row = 0; row < logits.rows; ++row) {
    double* slopes = &losses.slopes(row, 0);
    const double top = *std::max_element(slopes, slopes + logits.cols);
    double sum = 0;
    for (int c = 0; c < logits.cols; ++c) sum += slopes[c] = std::exp(slopes[c] - top);
    for (int c = 0; c < logits.cols; ++c)
      slopes[c] = (slopes[c] / sum - double(c == labels[row])) / logits.rows;
    losses.ofRows(row, 0) = std::log(sum) - (logits(row, labels[row]) - top);
  }
  return losses;
}

struct Moved {
  std::vector<double> weights, velocity;

  void step(const float* gradients, double rate, double momentum) {
    for (size_t i = 0; i < weights.size(); ++i)
      weights[i] += velocity[i] = momentum * velocity[i] - rate * gradients[i];
  }
};

}  // namespace mlp::course
