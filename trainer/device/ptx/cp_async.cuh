// What a pipeline of several stages needs of cp.async, beyond the copies in primitives.cuh: groups. The
// emulator's twins come second.
#pragma once

#include "primitives.cuh"

namespace mlp {

constexpr bool kHasCpAsync = kCodeCapability >= 80;

#ifndef MLP_EMULATED

// Starts a copy of one float to shared memory, or of zero; `global` is then not read. Needs kHasCpAsync.
__device__ inline void cpAsync4OrZeros(float* shared, const float* global, bool copies) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(sharedAddress(shared)), "l"(global),
               "r"(copies ? 4 : 0));
}

// Ends a group of this thread's copies, which may be empty.
__device__ inline void cpAsyncCommit() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all groups but the last kLater.
template <int kLater>
__device__ void cpAsyncWait() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kLater) : "memory");
#endif
}

#else

inline void cpAsync4OrZeros(float* shared, const float* global, bool copies) {
  *shared = copies ? *global : 0;
}
inline void cpAsyncCommit() {}

template <int kLater>
void cpAsyncWait() {}

#endif

// Starts to copy a small struct to shared memory, a word by each of the block's first threads.
template <class T>
__device__ __forceinline__ void cpAsyncByBlock(T& shared, const T& global) {
  if (threadIdx.x < sizeof(T) / 4)
    cpAsync4(reinterpret_cast<int*>(&shared) + threadIdx.x,
             reinterpret_cast<const int*>(&global) + threadIdx.x);
}

}  // namespace mlp
