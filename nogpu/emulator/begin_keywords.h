// Defines CUDA's keywords so that a C++ compiler takes the trainer's kernels untranslated, until
// end_keywords.h puts the old meanings back. Under nvcc, one file can so be compiled for the GPU and then for
// the emulator. There is no include guard.

#pragma push_macro("MLP_EMULATED")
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

#define __shared__ thread_local  // a CPU thread runs one block at a time

#define MLP_EMULATED
