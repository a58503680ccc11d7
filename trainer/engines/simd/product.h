// The CPU's matrix product: one micro-kernel, for every instruction set.
#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <vector>

#include "../../ops/segments.h"
#include "lanes.h"

// For code that only takes or frees memory. The compiler then spends little on it, and never copies it.
#define MLP_SETUP __attribute__((cold, noinline))

namespace mlp::simd {

constexpr int kCacheLine = 64;

template <class T>
struct LineAllocator {
  using value_type = T;
  LineAllocator() = default;
  template <class U>
  explicit LineAllocator(const LineAllocator<U>& /*other*/) {}
  T* allocate(size_t count) {
    return static_cast<T*>(operator new(count * sizeof(T), std::align_val_t(kCacheLine)));
  }
  void deallocate(T* memory, size_t /*count*/) { operator delete(memory, std::align_val_t(kCacheLine)); }
  bool operator==(const LineAllocator& /*other*/) const { return true; }
  bool operator!=(const LineAllocator& /*other*/) const { return false; }
};

// A matrix whose rows end in zeros, so that a vector may run past the last column. A row is an odd
// number of cache lines, so that the lines of one column do not compete for a few sets of the cache.
template <class T>
class PaddedMatrix {
 public:
  PaddedMatrix() = default;
  MLP_SETUP PaddedMatrix(int rows, int cols)
      : pitch_(padded(cols) + kPerLine), values_(size_t(rows) * pitch_) {}

  // How many columns a product may read and write.
  static int padded(int cols) { return roundUp(cols, 2 * kPerLine); }

  T* row(int index) { return values_.data() + index * pitch_; }
  const T* row(int index) const { return values_.data() + index * pitch_; }
  ptrdiff_t pitch() const { return pitch_; }

 private:
  static constexpr int kPerLine = kCacheLine / sizeof(T);
  ptrdiff_t pitch_ = 0;
  std::vector<T, LineAllocator<T>> values_;
};

struct RowRange {
  int first;
  int end;

  int count() const { return end - first; }
};

constexpr int kStripCols = 32;  // a whole number of every micro-kernel's tiles

// out(i, j) = the sum over k of a[i * rowStride + k * depthStride] * b[k * bPitch + j].
template <class T>
struct Product {
  const T* a;
  ptrdiff_t rowStride;
  ptrdiff_t depthStride;
  const T* b;
  ptrdiff_t bPitch;
  int rows;
  int cols;
  int depth;
  int wholeDepth = 0;  // if not 0, these terms are segments of a sum that long
  bool adds = false;   // to what is in `out`
  const RowRange* nonzero =
      nullptr;  // if given, for each strip of b's columns, the rows that are not all zeros
};

// Adds one segment of terms to a tile of `out`, of kRows rows and kVectors vectors. The sums stay in
// registers.
template <class V, int kRows, int kVectors, class T>
MLP_INLINE void microKernel(const Product<T>& p, const T* a, const T* b, int terms, bool fresh, T* out,
                            ptrdiff_t outPitch) {
  V sums[kRows][kVectors];
  for (auto& row : sums) {
    for (V& sum : row) sum = V(T(0));
  }
  for (; terms > 0; --terms, a += p.depthStride, b += p.bPitch) {
    const V left(b);
    const V right(b + (kVectors - 1) * V::kWidth);
    MLP_UNROLL_HOST
    for (int i = 0; i < kRows; ++i) {
      const V factor(a[i * p.rowStride]);
      sums[i][0] = fma(factor, left, sums[i][0]);
      if constexpr (kVectors == 2) sums[i][1] = fma(factor, right, sums[i][1]);
    }
  }
  MLP_UNROLL_HOST
  for (int i = 0; i < kRows; ++i) {
    T* to = out + i * outPitch;
    ((fresh ? V(T(0)) : V(to)) + sums[i][0]).store(to);
    if constexpr (kVectors == 2) ((fresh ? V(T(0)) : V(to + V::kWidth)) + sums[i][1]).store(to + V::kWidth);
  }
}

// One segment's work on a few columns of `out`, in all its rows.
template <class T>
struct TileColumn {
  const T* a;
  const T* b;
  int terms;
  bool fresh;
  T* out;
  ptrdiff_t outPitch;
};

// Takes as many whole tiles as there are from `row` on. As a lambda, it would not be inlined under nvcc.
template <class V, int kRows, int kVectors, class T>
MLP_INLINE void takeTiles(const Product<T>& p, const TileColumn<T>& tiles, int& row) {
  for (; row + kRows <= p.rows; row += kRows)
    microKernel<V, kRows, kVectors>(p, tiles.a + row * p.rowStride, tiles.b, tiles.terms, tiles.fresh,
                                    tiles.out + row * tiles.outPitch, tiles.outPitch);
}

// One segment of terms at a time, so that its strip of b stays in the first-level cache for all the rows.
template <class V, class T>
MLP_INLINE void multiplyWith(const Product<T> p, T* out, ptrdiff_t outPitch) {
  const int segment = segmentLength(p.wholeDepth > 0 ? p.wholeDepth : p.depth);
  for (int start = 0; start < p.depth; start += segment) {
    const bool fresh = start == 0 && !p.adds;
    for (int col = 0; col < p.cols; col += 2 * V::kWidth) {
      const RowRange used = p.nonzero != nullptr ? p.nonzero[col / kStripCols] : RowRange{0, p.depth};
      const int first = std::max(start, used.first);
      const int terms = std::min(start + segment, used.end) - first;
      if (terms <= 0 && !fresh) continue;
      const TileColumn<T> tiles{
          p.a + first * p.depthStride, p.b + first * p.bPitch + col, terms, fresh, out + col, outPitch};
      int row = 0;
      if (p.cols <= V::kWidth) takeTiles<V, 8, 1>(p, tiles, row);  // as the last layer's often are
      takeTiles<V, V::kRows, 2>(p, tiles, row);
      takeTiles<V, 4, 2>(p, tiles, row);
      takeTiles<V, 1, 2>(p, tiles, row);
    }
  }
}

// b and out are rows of a PaddedMatrix: their padding is read, and written, with the rest.
template <class T>
void multiply(const Product<T>& product, T* out, ptrdiff_t outPitch) {
  withLanes<T>([&](auto lanes) MLP_INLINE_LAMBDA {
    multiplyWith<typename decltype(lanes)::Type>(product, out, outPitch);
  });
}

// A factor that is not zero, and the row of b that it multiplies.
template <class T>
struct Term {
  int k;
  T factor;
};

// Adds to a row of `out` the sum of factor * b[k], with k rising. A zero would change no bit of a segment's
// chain, and a segment of zeros no bit of the sum, so this gives what the dense product does.
template <class V, class T>
MLP_INLINE void addSparseRow(const Term<T>* term, const Term<T>* end, int segment, const T* b,
                             ptrdiff_t bPitch, int cols, T* out) {
  constexpr int kVectors = 4 * sizeof(V) <= 2 * kCacheLine ? 4 : 2;  // no more than a row is padded to
  constexpr int kTermsAhead = 3;
  while (term != end) {
    const Term<T>* first = term;
    for (const int next = (term->k / segment + 1) * segment; term != end && term->k < next;) ++term;
    // The rows of a wide layer are far apart, and seldom in the cache.
    const Term<T>* ahead = end - term > kTermsAhead ? term + kTermsAhead : first;
    for (int col = 0; col < cols; col += kVectors * V::kWidth) {
      __builtin_prefetch(b + ahead->k * bPitch + col);
      __builtin_prefetch(b + ahead->k * bPitch + col + kVectors / 2 * V::kWidth);
      V sums[kVectors];
      for (V& sum : sums) sum = V(T(0));
      for (const Term<T>* each = first; each != term; ++each) {
        const T* from = b + each->k * bPitch + col;
        const V factor(each->factor);
        MLP_UNROLL_HOST
        for (int i = 0; i < kVectors; ++i) sums[i] = fma(factor, V(from + i * V::kWidth), sums[i]);
      }
      MLP_UNROLL_HOST
      for (int i = 0; i < kVectors; ++i) {
        T* to = out + col + i * V::kWidth;
        (V(to) + sums[i]).store(to);
      }
    }
  }
}

}  // namespace mlp::simd
