// Compiles the file that MLP_DEVICE_CODE names twice: in mlp::gpu by nvcc, and in mlp::emulated as
// plain C++ for the emulator. MLP_ON picks between the two at run time.
//
//   #define MLP_DEVICE_CODE "../ops/example.cuh"
//   #include "../device/compile_twice.h"
//
// That file holds kernels and the functions that launch them. It has no include guard, and the
// headers that it needs are included beforehand. Both forms launch through these macros:
//
//   LAUNCH(kernel, grid, block, arguments...);
//   LAUNCH_SHARED(kernel, grid, block, dynamicSharedBytes, arguments...);
//
// Defining MLP_INSPECTED too puts the file's __shared__ arrays where the emulator can guard them.

#include "../base/arithmetic.h"
#include "../base/matrix.h"
#include "emulator/intrinsics.h"
#ifndef MLP_KERNELS_ONLY
#include "emulator/launch.h"
#endif
#if defined(__CUDACC__) || !defined(MLP_KERNELS_ONLY)
#include "gpu_launch.h"
#endif

#define LAUNCH(kernel, grid, block, ...) LAUNCH_SHARED(kernel, grid, block, 0, __VA_ARGS__)

#ifdef __CUDACC__
// clang-format off
#define LAUNCH_SHARED(kernel, grid, block, bytes, ...) \
  (kernel<<<grid, block, bytes, ::mlp::gpuStream()>>>(__VA_ARGS__), ::mlp::gpu::finishLaunch(#kernel))
// clang-format on
namespace mlp::gpu {
#include MLP_DEVICE_CODE
}
#undef LAUNCH_SHARED
#endif

#pragma push_macro("__global__")
#pragma push_macro("__device__")
#pragma push_macro("__host__")
#pragma push_macro("__shared__")
#pragma push_macro("__forceinline__")
#pragma push_macro("__launch_bounds__")
#pragma push_macro("__align__")
#pragma push_macro("__restrict__")
#undef __global__
#undef __device__
#undef __host__
#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#undef __align__
#undef __restrict__

// A kernel must be inlined into its launch to get hardware fma. g++ does so by `flatten` (base/isa.h),
// which clang applies to one level of calls only.
#ifdef __clang__
#define __global__ __attribute__((always_inline))
#define __device__ __attribute__((always_inline))
#else
#define __global__
#define __device__
#endif
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __restrict__  // a CPU compiler would take it that no other thread writes there across a barrier

// A CPU thread runs one block at a time. An inspected array comes with padding, in which a stray access
// shows. The padding takes any `extern` that was meant for the array, and so makes that an error.
#ifdef MLP_INSPECTED
#define MLP_PASTE(a, b) a##b
#define MLP_PADDING(number) MLP_PASTE(use_dynamicShared_instead_of_extern_shared_, number)
#define __shared__                                                                \
  thread_local char MLP_PADDING(__COUNTER__)[8 << 10] __attribute__((used)) = {}; \
  __attribute__((used, aligned(16))) thread_local
#else
#define __shared__ thread_local
#endif

#define MLP_EMULATED
#define LAUNCH_SHARED(kernel, grid, block, bytes, ...)                                                    \
  launchEmulated(                                                                                         \
      {#kernel, grid, block, size_t(bytes)}, [](auto... copies) MLP_KERNEL_LAMBDA { kernel(copies...); }, \
      __VA_ARGS__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunknown-pragmas"  // #pragma unroll
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wignored-attributes"  // a __device__ variable
#pragma GCC diagnostic ignored "-Wpass-failed"         // a loop that it could not unroll
#endif
namespace mlp::emulated {
#include MLP_DEVICE_CODE
}
#pragma GCC diagnostic pop
#undef LAUNCH_SHARED
#undef MLP_EMULATED

#pragma pop_macro("__global__")
#pragma pop_macro("__device__")
#pragma pop_macro("__host__")
#pragma pop_macro("__shared__")
#pragma pop_macro("__forceinline__")
#pragma pop_macro("__launch_bounds__")
#pragma pop_macro("__align__")
#pragma pop_macro("__restrict__")

#undef LAUNCH
#undef MLP_PASTE
#undef MLP_PADDING
#undef MLP_INSPECTED
#undef MLP_DEVICE_CODE
