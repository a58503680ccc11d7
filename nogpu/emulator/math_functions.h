// The mathematical functions that CUDA has beyond the C library's.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): this one has exp(float) and its kin without std::

#include <type_traits>

#include "base/arithmetic.h"

namespace emulated {

template <class A, class B>
MLP_INLINE auto min(A a, B b) {
  using T = decltype(a + b);
  return T(b) < T(a) || a != a ? T(b) : T(a);  // like fminf, it passes over a NaN
}

template <class A, class B>
MLP_INLINE auto max(A a, B b) {
  using T = decltype(a + b);
  return T(a) < T(b) || a != a ? T(b) : T(a);
}

inline float rsqrtf(float x) { return 1 / ::sqrtf(x); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double rsqrt(double x) { return 1 / ::sqrt(x); }
inline float exp10f(float x) { return ::powf(10, x); }
inline float fdividef(float x, float y) { return x / y; }

// The fast forms take the GPU's route, through powers of two, so they lose about as much as it does.
inline float __expf(float x) { return ::exp2f(x * 1.44269504F); }
inline float __exp10f(float x) { return ::exp2f(x * 3.32192809F); }
inline float __log2f(float x) { return ::log2f(x); }
inline float __logf(float x) { return ::log2f(x) * 0.693147181F; }
inline float __log10f(float x) { return ::log2f(x) * 0.301029996F; }
inline float __powf(float x, float y) { return ::exp2f(y * ::log2f(x)); }
inline float __fdividef(float x, float y) { return ::fabsf(y) > 0x1p126F ? x * 0 : x * (1 / y); }
inline float __sinf(float x) { return ::sinf(x); }
inline float __cosf(float x) { return ::cosf(x); }
inline float __tanf(float x) { return ::tanf(x); }
inline float __tanhf(float x) { return ::tanhf(x); }
inline float __saturatef(float x) { return min(max(x, 0.0F), 1.0F); }

MLP_INLINE float __fadd_rn(float a, float b) { return a + b; }
MLP_INLINE float __fsub_rn(float a, float b) { return a - b; }
MLP_INLINE float __fmul_rn(float a, float b) { return mlp::exact::mul(a, b); }
MLP_INLINE float __fdiv_rn(float a, float b) { return a / b; }
MLP_INLINE float __fmaf_rn(float a, float b, float c) { return mlp::exact::fma(a, b, c); }
MLP_INLINE float __frcp_rn(float x) { return 1 / x; }
MLP_INLINE float __fsqrt_rn(float x) { return mlp::exact::sqrt(x); }
MLP_INLINE float __frsqrt_rn(float x) { return float(rsqrt(double(x))); }

MLP_INLINE int __float_as_int(float x) { return mlp::exact::bitCast<int>(x); }
MLP_INLINE unsigned __float_as_uint(float x) { return mlp::exact::bitCast<unsigned>(x); }
MLP_INLINE float __int_as_float(int bits) { return mlp::exact::bitCast<float>(bits); }
MLP_INLINE float __uint_as_float(unsigned bits) { return mlp::exact::bitCast<float>(bits); }
MLP_INLINE long long __double_as_longlong(double x) { return mlp::exact::bitCast<long long>(x); }
MLP_INLINE double __longlong_as_double(long long bits) { return mlp::exact::bitCast<double>(bits); }
MLP_INLINE float __int2float_rn(int x) { return float(x); }
MLP_INLINE int __float2int_rn(float x) { return int(::lrintf(x)); }

MLP_INLINE int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __mul24(int a, int b) { return a * b; }
inline unsigned __umul24(unsigned a, unsigned b) { return a * b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(uint64_t(a) * b >> 32); }
inline float __uint2float_rn(unsigned x) { return float(x); }
MLP_INLINE int __ffs(int bits) { return __builtin_ffs(bits); }
MLP_INLINE int __clz(int bits) { return bits == 0 ? 32 : __builtin_clz(unsigned(bits)); }

}  // namespace emulated
