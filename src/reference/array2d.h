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

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "../base/isa.h"
#include "../base/threads.h"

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

// A patch of 6 x 8 sums fits in the CPU's registers, and each value that is loaded serves several.
constexpr int kPatchRows = 6;
constexpr int kPatchCols = 8;

// sums[i][j] = the sum over k of rows[i][k * stride] * strip[k][j].
struct Patch {
  const double* rows[kPatchRows];
  ptrdiff_t stride;
  const double* strip;
  int depth;
  double sums[kPatchRows][kPatchCols];
};

inline void fillPatch(Patch& patch) {
  for (int i = 0; i < kPatchRows; ++i) {
    double sums[kPatchCols] = {};
    for (ptrdiff_t k = 0; k < patch.depth; ++k) {
      const double factor = patch.rows[i][k * patch.stride];
      for (int j = 0; j < kPatchCols; ++j)
        sums[j] = std::fma(factor, patch.strip[k * kPatchCols + j], sums[j]);
    }
    std::copy_n(sums, kPatchCols, patch.sums[i]);
  }
}

#ifdef __x86_64__
// The same chains, four to an instruction. Left to vectorise the loops above, compilers ran 4 to 10
// times slower. Each line with `...` is repeated for every row i.
template <size_t... i>
MLP_AVX2 void fillPatchWithAvx2(Patch& patch, std::index_sequence<i...> /*rows*/) {
  __m256d left[kPatchRows] = {};
  __m256d right[kPatchRows] = {};
  for (ptrdiff_t k = 0, at = 0; k < patch.depth; ++k, at += patch.stride) {
    const __m256d low = _mm256_loadu_pd(patch.strip + k * kPatchCols);
    const __m256d high = _mm256_loadu_pd(patch.strip + k * kPatchCols + 4);
    ((left[i] = _mm256_fmadd_pd(_mm256_set1_pd(patch.rows[i][at]), low, left[i]),
      right[i] = _mm256_fmadd_pd(_mm256_set1_pd(patch.rows[i][at]), high, right[i])),
     ...);
  }
  ((_mm256_storeu_pd(patch.sums[i], left[i]), _mm256_storeu_pd(patch.sums[i] + 4, right[i])), ...);
}
#endif

inline void fillPatchQuickly(Patch& patch) {
#ifdef __x86_64__
  if (bestIsa() >= Isa::kAvx2) return fillPatchWithAvx2(patch, std::make_index_sequence<kPatchRows>());
#endif
  fillPatch(patch);
}

// The columns of a b that start at `left`, one patch wide.
inline void multiplyStrip(View a, View b, int left, double* out) {
  const int width = std::min(int(kPatchCols), b.cols - left);
  std::vector<double> strip(size_t(b.rows) * kPatchCols);  // b's part, side by side in memory
  for (int k = 0; k < b.rows; ++k) {
    for (int j = 0; j < width; ++j) strip[size_t(k) * kPatchCols + j] = b(k, left + j);
  }
  Patch patch{{}, a.colStride, strip.data(), a.cols, {}};
  for (int top = 0; top < a.rows; top += kPatchRows) {
    const int height = std::min(int(kPatchRows), a.rows - top);
    for (int i = 0; i < kPatchRows; ++i)
      patch.rows[i] = a.data + (top + std::min(i, height - 1)) * a.rowStride;
    fillPatchQuickly(patch);
    for (int i = 0; i < height; ++i)
      std::copy_n(patch.sums[i], width, out + ptrdiff_t(top + i) * b.cols + left);
  }
}

// out = a b, row-major.
inline void multiply(View a, View b, double* out, ThreadPool& threads) {
  threads.forEach(ceilDiv(b.cols, kPatchCols),
                  [&](int strip) { multiplyStrip(a, b, strip * kPatchCols, out); });
}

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
