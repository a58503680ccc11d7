// CUDA's built-in names, for code in mlp::emulated. They hide the real ones where nvcc declares those.
#pragma once

#include <cstring>

#include "../../base/arithmetic.h"
#include "launch.h"
#include "vectors.h"

namespace mlp::emulated {

using dim3 = emulator::Dim3;
using emulator::blockDim;
using emulator::blockIdx;
using emulator::gridDim;
using emulator::threadIdx;

constexpr int warpSize = emulator::kWarpSize;

template <class T>
T* dynamicShared() {
  return static_cast<T*>(emulator::runningBlock->dynamicShared());
}

template <auto kKernel, class Argument>
void launchTogether(const char* name, dim3 grid, dim3 block, size_t sharedBytes, Argument argument) {
  emulator::run({name, grid, block, sharedBytes}, emulator::runTogether,
                [=]() MLP_INLINE_LAMBDA { kKernel(argument); });
}

MLP_INLINE void __syncthreads(int line = __builtin_LINE()) {
  emulator::runningBlock->barrier(0, int(blockDim.count()), line);
}

inline void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE()) {
  emulator::runningBlock->warpCall(mask, 0, 0, line);
}

inline unsigned __ballot_sync(unsigned mask, int predicate, int line = __builtin_LINE()) {
  return emulator::runningBlock->warpCall(mask, predicate != 0 ? 1 : 0, 0, line).votes;
}

inline int __all_sync(unsigned mask, int predicate, int line = __builtin_LINE()) {
  return int(__ballot_sync(mask, int(predicate == 0), line) == 0);
}

template <class T>
T valueOfLane(unsigned mask, T value, int source, int line) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::runningBlock->warpCall(mask, bits, source, line).received;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize, int line = __builtin_LINE()) {
  return valueOfLane(mask, value, (emulator::runningBlock->lane() & -width) | (source & (width - 1)), line);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize, int line = __builtin_LINE()) {
  const int lane = emulator::runningBlock->lane();
  return valueOfLane(mask, value, (lane ^ flip) <= (lane | (width - 1)) ? lane ^ flip : lane, line);
}

template <class A, class B>
MLP_INLINE auto min(A a, B b) {
  return lesser<decltype(a + b)>(a, b);
}

template <class A, class B>
MLP_INLINE auto max(A a, B b) {
  return greater<decltype(a + b)>(a, b);
}

template <class T>
T atomicAdd(T* address, std::common_type_t<T> value) {
  T old{};
  for (T sum = value;
       !__atomic_compare_exchange(address, &old, &sum, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);)
    sum = old + value;
  return old;
}

}  // namespace mlp::emulated
