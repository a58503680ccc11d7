// The instructions that the tuned kernels need beyond CUDA C++. Each has a twin for the emulator.
#pragma once

#include <cstdint>

#include "../base/half.h"

namespace mlp {

// Values that one instruction moves.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Packed {
  T at[kCount];

  MLP_SHARED T& operator[](int index) { return at[index]; }
  MLP_SHARED const T& operator[](int index) const { return at[index]; }
};

using Quad = Packed<float, 4>;

template <int kCount, class T>
MLP_SHARED Packed<T, kCount> loadPacked(const T* from) {
  return *reinterpret_cast<const Packed<T, kCount>*>(from);
}

template <int kCount, class T>
MLP_SHARED void storePacked(T* to, const Packed<T, kCount>& values) {
  *reinterpret_cast<Packed<T, kCount>*>(to) = values;
}

MLP_SHARED Quad loadQuad(const float* from) { return loadPacked<4>(from); }

// Lays a warp out as 8 x 4. Shared memory serves a warp's 16-byte loads in two passes rather than four
// if lanes 1 apart, or lanes 2 apart, read the same address. Here the first share `across` and the second
// share `down`, so both operands of an outer product load at the higher rate.
struct LaneGrid {
  int down;    // 0 to 7
  int across;  // 0 to 3

  MLP_SHARED explicit LaneGrid(int lane)
      : down(lane % 2 + lane / 4 % 4 * 2), across(lane / 2 % 2 + lane / 16 * 2) {}
};

// Eight rows of 32 halves in shared memory, as tensor cores read them: see group_products.cuh.
struct alignas(512) Panel {
  Packed<uint32_t, 4> parts[32];

  // Columns 8 part .. 8 part + 7. They are shuffled, so that those of the eight rows fall in different banks.
  MLP_SHARED Packed<uint32_t, 4>& at(unsigned row, unsigned part) {
    return parts[4 * row + (part ^ row / 2)];
  }
};

// Counts bytes as they arrive: see transfers.cuh. The members are the emulator's; a GPU's are its own affair.
struct alignas(8) Counter {
  int32_t owed;
  uint8_t announcers, announced;
  uint16_t rounds;
};

// Adds left(i) times `right` to row i of `sums`. The order snakes, so that each multiply-add shares an
// operand with the last, which the register file then need not read again. Whether rows or
// columns then leave fewer conflicts between its banks is for the compiler's output to show.
MLP_EITHER_SIDE
template <int kRows, int kQuads, bool kByColumn = false, class Left>
MLP_SHARED void addOuterProduct(Quad* sums, Left left, const Quad* right) {
  constexpr int kCols = 4 * kQuads;
  MLP_UNROLL
  for (int n = 0; n < kRows * kCols; ++n) {
    const int run = kByColumn ? kRows : kCols;
    const int along = n / run % 2 == 0 ? n % run : run - 1 - n % run;
    const int i = kByColumn ? along : n / run;
    const int j = kByColumn ? n / run : along;
    float& sum = sums[i * kQuads + j / 4][j % 4];
    sum = exact::fma(left(i), right[j / 4][j % 4], sum);
  }
}

// A power of two that lifts gradients, which carry a factor of 1 / batch, clear of float16's underflow.
MLP_SHARED float lossScaleFor(int batch) {
  float scale = 1;
  while (scale < float(batch)) scale += scale;
  return scale;
}

}  // namespace mlp

#define MLP_DEVICE_CODE "../device/primitives.cuh"
#include "compile_twice.h"

#define MLP_DEVICE_CODE "../device/estimates.cuh"
#include "compile_twice.h"

#define MLP_DEVICE_CODE "../device/signals.cuh"
#include "compile_twice.h"

#define MLP_DEVICE_CODE "../device/transfers.cuh"
#include "compile_twice.h"

#define MLP_DEVICE_CODE "../device/tensor_cores.cuh"
#include "compile_twice.h"

#define MLP_DEVICE_CODE "../device/group_products.cuh"
#include "compile_twice.h"
