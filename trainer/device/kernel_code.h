// What every kernel outside src/kernels is written against.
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
#include "nogpu/emulator/keywords.h"
#endif

namespace mlp {

#ifdef MLP_EMULATED
using namespace emulated;
#endif

// The compute capability that this pass of the compiler is for. The emulator plays an H100.
#if defined(MLP_EMULATED)
constexpr int kCodeCapability = 90;
#elif defined(__CUDA_ARCH__)
constexpr int kCodeCapability = __CUDA_ARCH__ / 10;
#else
constexpr int kCodeCapability = 0;  // nvcc's pass for the host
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
