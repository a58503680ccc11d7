// What the trainer's tuned kernels are written against.
//
// nvcc compiles such a kernel for the GPU alone: on a CPU the program has faster code with the same bits.
// A C++ compiler compiles it for the emulator, which is how the tests check it on a machine with no GPU.
#pragma once

#include "base/arithmetic.h"
#include "base/matrix.h"
#include "launch_macros.h"

#ifdef __CUDACC__
#include "base/device/launch_shape.h"
#else
#include "nogpu/emulator/block.h"
#include "nogpu/emulator/intrinsics.h"
#include "nogpu/emulator/begin_keywords.h"
#endif

namespace mlp {

#ifdef MLP_EMULATED

using namespace emulated;

template <class T>
T* dynamicShared() {
  return static_cast<T*>(emulator::dynamicSharedMemory());
}

// As in base/device/launch_shape.h.
template <auto kKernel, class Argument>
void launchCooperative(const char* name, dim3 grid, dim3 block, size_t sharedBytes, const Argument& argument,
                       unsigned clusterBlocks = 1) {
  const auto body = [=]() MLP_KERNEL_LAMBDA { kKernel(argument); };
  emulator::runTogether(emulator::withBody({name, grid, block, sharedBytes}, body), clusterBlocks);
}

#else

// The shared memory whose size a launch gives.
template <class T>
__device__ T* dynamicShared() {
  extern __shared__ __align__(512) unsigned char dynamicSharedBytes[];
  return reinterpret_cast<T*>(dynamicSharedBytes);
}

#endif

// The thread's warp, by a shuffle, which tells the compiler that a branch on it keeps the warp
// together. Once it doubts that of one branch, it guards every later one, at some 30 cycles each.
__device__ __forceinline__ int warpIndex() { return __shfl_sync(~0U, int(threadIdx.x / 32), 0); }

// The compute capability that this pass of the compiler is for. The emulator plays an H100.
#if defined(MLP_EMULATED)
constexpr int kCodeCapability = 90;
#elif defined(__CUDA_ARCH__)
constexpr int kCodeCapability = __CUDA_ARCH__ / 10;
#else
constexpr int kCodeCapability = 0;  // nvcc's pass for the host
#endif

#ifdef MLP_EMULATED
constexpr bool kIsEmulated = true;
#else
constexpr bool kIsEmulated = false;
#endif

constexpr bool kHasTma = kCodeCapability >= 90;

#if defined(MLP_EMULATED) || MLP_IS_SM90A
constexpr bool kIsSm90a = true;
#else
constexpr bool kIsSm90a = false;
#endif

// A large kernel argument that is read where it lies, even at a computed index.
#ifdef MLP_EMULATED
#define MLP_GRID_CONSTANT const
#else
#define MLP_GRID_CONSTANT const __grid_constant__
#endif

}  // namespace mlp
