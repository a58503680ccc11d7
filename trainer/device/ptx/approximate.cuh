// Arithmetic from the hardware's approximate instructions. The emulator's twins come second.
#pragma once

#include "../kernel_code.h"

namespace mlp {

#ifndef MLP_EMULATED

// One instruction each, and about 22 bits. Subnormal numbers count as zero.
__device__ inline float approxExp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504F));
  return x;
}

__device__ inline float approxSqrt(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float approxReciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Correctly rounded, with no branch, for a finite x of at least 2^-100: one Newton step from an estimate.
__device__ inline float moderateSqrt(float x) {
  float inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
  const float root = exact::mul(x, inverse);
  return exact::fma(exact::fma(-root, root, x), exact::mul(inverse, 0.5F), root);
}

// The same for a / b, where a is zero or from 2^-100 to 2^90 in size, and b is from 2^-30 to 2^20.
__device__ inline float moderateQuotient(float a, float b) {
  const float estimate = approxReciprocal(b);
  const float inverse = exact::fma(estimate, exact::fma(-b, estimate, 1.0F), estimate);
  const float quotient = exact::mul(a, inverse);
  return exact::fma(inverse, exact::fma(-b, quotient, a), quotient);
}

#else

inline float approxExp(float x) { return exact::exp(x); }
inline float approxSqrt(float x) { return exact::sqrt(x); }
inline float approxReciprocal(float x) { return 1 / x; }
inline float moderateSqrt(float x) { return exact::sqrt(x); }
inline float moderateQuotient(float a, float b) { return a / b; }

#endif

}  // namespace mlp
