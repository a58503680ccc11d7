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

// A power of two that lifts gradients, which carry a factor of 1 / batch, clear of float16's underflow.
MLP_SHARED float lossScaleFor(int batch) {
  float scale = 1;
  while (scale < float(batch)) scale += scale;
  return scale;
}

}  // namespace mlp

#define MLP_DEVICE_CODE "../device/primitives.cuh"
#include "compile_twice.h"

#define MLP_DEVICE_CODE "../device/tensor_cores.cuh"
#include "compile_twice.h"
