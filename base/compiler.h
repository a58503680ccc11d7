// The few spellings that differ between nvcc, g++ and clang.
#pragma once

#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ < 12
#error "mlp_train needs CUDA 12.0 or later; with an older one, build it with g++ for the CPU"
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
#error "mlp_train needs -arch=sm_75 or later; for an older card, build it with g++ for the CPU"
#endif

// A function that both the CPU and the GPU run. It is always inlined, so on the CPU it takes on the
// instruction set of its caller: see base/isa.h.
#ifdef __CUDACC__
#define MLP_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define MLP_HOST_DEVICE inline __attribute__((always_inline))
#endif

// Goes before an MLP_HOST_DEVICE template whose arguments may belong to one side only, such as a warp or a
// CPU vector. nvcc would else object that the other side cannot use them.
#ifdef __CUDACC__
#define MLP_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define MLP_EITHER_SIDE
#endif

// MLP_HOST_DEVICE for a function, or a lambda, that only the CPU runs.
#define MLP_INLINE inline __attribute__((always_inline))
#define MLP_INLINE_LAMBDA __attribute__((always_inline))

#if defined(__CUDA_ARCH__)
#define MLP_UNROLL _Pragma("unroll")
#define MLP_PRAGMA(words) _Pragma(#words)
#define MLP_UNROLL_BY(turns) MLP_PRAGMA(unroll(turns))
#define MLP_NO_UNROLL _Pragma("unroll 1")
#else
#define MLP_UNROLL
#define MLP_UNROLL_BY(turns)
#define MLP_NO_UNROLL
#endif

// For a short loop of a CPU micro-kernel. nvcc does not pass this pragma on, and unrolls at -O3 anyway.
#ifdef __CUDACC__
#define MLP_UNROLL_HOST
#define MLP_NO_UNROLL_HOST
#else
#define MLP_UNROLL_HOST _Pragma("GCC unroll 8")
#define MLP_NO_UNROLL_HOST _Pragma("GCC unroll 1")  // g++ seldom vectorises what it has unrolled
#endif

namespace mlp {

template <class A, class B>
MLP_HOST_DEVICE constexpr A ceilDiv(A value, B divisor) {
  return (value + A(divisor) - 1) / A(divisor);
}

template <class A, class B>
MLP_HOST_DEVICE constexpr A roundUp(A value, B multiple) {
  return ceilDiv(value, multiple) * A(multiple);
}

// std::min and std::max are not available to device code.
template <class T>
MLP_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
MLP_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace mlp
