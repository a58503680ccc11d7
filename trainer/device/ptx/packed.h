// Vectors of values in registers, and the outer product that every float32 GEMM here is built from.
#pragma once

#include <cstdint>

#include "base/half.h"

namespace mlp {

// Values that one instruction moves.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Packed {
  T at[kCount];

  MLP_HOST_DEVICE T& operator[](int index) { return at[index]; }
  MLP_HOST_DEVICE const T& operator[](int index) const { return at[index]; }
};

using Quad = Packed<float, 4>;

template <int kCount, class T>
MLP_HOST_DEVICE Packed<T, kCount> loadPacked(const T* from) {
  return *reinterpret_cast<const Packed<T, kCount>*>(from);
}

template <int kCount, class T>
MLP_HOST_DEVICE void storePacked(T* to, const Packed<T, kCount>& values) {
  *reinterpret_cast<Packed<T, kCount>*>(to) = values;
}

MLP_HOST_DEVICE Quad loadQuad(const float* from) { return loadPacked<4>(from); }

// Lays a warp out as 8 x 4. Shared memory serves a warp's 16-byte loads in two passes rather than four
// if lanes 1 apart, or lanes 2 apart, read the same address. Here the first share `across` and the second
// share `down`, so both operands of an outer product load at the higher rate.
struct LaneGrid {
  int down;    // 0 to 7
  int across;  // 0 to 3

  MLP_HOST_DEVICE explicit LaneGrid(int lane)
      : down(lane % 2 + lane / 4 % 4 * 2), across(lane / 2 % 2 + lane / 16 * 2) {}
};

// Adds left(i) times `right` to row i of `sums`. The order snakes, so that each multiply-add shares an
// operand with the last, which the register file then need not read again. Whether rows or
// columns then leave fewer conflicts between its banks is for the compiler's output to show.
MLP_EITHER_SIDE
template <int kRows, int kPacks, bool kByColumn = false, int kWidth, class Left>
MLP_HOST_DEVICE void addOuterProduct(Packed<float, kWidth>* sums, Left left,
                                     const Packed<float, kWidth>* right) {
  constexpr int kCols = kWidth * kPacks;
  MLP_UNROLL
  for (int n = 0; n < kRows * kCols; ++n) {
    const int run = kByColumn ? kRows : kCols;
    const int along = n / run % 2 == 0 ? n % run : run - 1 - n % run;
    const int i = kByColumn ? along : n / run;
    const int j = kByColumn ? n / run : along;
    float& sum = sums[i * kPacks + j / kWidth][j % kWidth];
    sum = exact::fma(left(i), right[j / kWidth][j % kWidth], sum);
  }
}

}  // namespace mlp
