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
      : pitch_(roundUp(cols, 2 * kPerLine) + kPerLine), values_(size_t(rows) * pitch_) {}

  T* row(int index) { return values_.data() + index * pitch_; }
  const T* row(int index) const { return values_.data() + index * pitch_; }
  ptrdiff_t pitch() const { return pitch_; }

 private:
  static constexpr int kPerLine = kCacheLine / sizeof(T);
  ptrdiff_t pitch_ = 0;
  std::vector<T, LineAllocator<T>> values_;
};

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
};

// Adds one segment of terms to kRows rows of `out`, two vectors wide. The sums stay in registers.
template <class V, int kRows, class T>
MLP_INLINE void microKernel(const Product<T>& p, const T* a, const T* b, int terms, bool fresh, T* out,
                            ptrdiff_t outPitch) {
  V sums[kRows][2];
  for (int i = 0; i < kRows; ++i) sums[i][0] = sums[i][1] = V(T(0));
  for (; terms > 0; --terms, a += p.depthStride, b += p.bPitch) {
    const V left(b);
    const V right(b + V::kWidth);
    MLP_UNROLL_HOST
    for (int i = 0; i < kRows; ++i) {
      const V factor(a[i * p.rowStride]);
      sums[i][0] = fma(factor, left, sums[i][0]);
      sums[i][1] = fma(factor, right, sums[i][1]);
    }
  }
  MLP_UNROLL_HOST
  for (int i = 0; i < kRows; ++i) {
    T* to = out + i * outPitch;
    ((fresh ? V(T(0)) : V(to)) + sums[i][0]).store(to);
    ((fresh ? V(T(0)) : V(to + V::kWidth)) + sums[i][1]).store(to + V::kWidth);
  }
}

// One segment of terms at a time, so that its strip of b stays in the first-level cache for all the rows.
template <class V, class T>
MLP_INLINE void multiplyWith(const Product<T> p, T* out, ptrdiff_t outPitch) {
  const int segment = segmentLength(p.depth);
  for (int first = 0; first < p.depth; first += segment) {
    const int terms = std::min(segment, p.depth - first);
    const T* a = p.a + first * p.depthStride;
    for (int col = 0; col < p.cols; col += 2 * V::kWidth) {
      const T* b = p.b + first * p.bPitch + col;
      int row = 0;
      for (; row + V::kRows <= p.rows; row += V::kRows) {
        microKernel<V, V::kRows>(p, a + row * p.rowStride, b, terms, first == 0, out + row * outPitch + col,
                                 outPitch);
      }
      for (; row + 4 <= p.rows; row += 4) {
        microKernel<V, 4>(p, a + row * p.rowStride, b, terms, first == 0, out + row * outPitch + col,
                          outPitch);
      }
      for (; row < p.rows; ++row) {
        microKernel<V, 1>(p, a + row * p.rowStride, b, terms, first == 0, out + row * outPitch + col,
                          outPitch);
      }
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

}  // namespace mlp::simd
