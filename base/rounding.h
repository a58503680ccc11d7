// Arithmetic that gives the same bits on every CPU and GPU.
//
// Compilers fuse a*b + c into one rounding whenever they like. So code whose result reaches a model
// never writes a bare product next to a sum: it says fma() to fuse and mul() not to. Division and
// square root are correctly rounded everywhere. exp and log are not, so arithmetic.h builds its own.
#pragma once

#include <cmath>

#include "compiler.h"

namespace mlp {

namespace exact {

MLP_HOST_DEVICE float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
MLP_HOST_DEVICE double fma(double a, double b, double c) { return ::fma(a, b, c); }
MLP_HOST_DEVICE float sqrt(float x) { return ::sqrtf(x); }
MLP_HOST_DEVICE double sqrt(double x) { return ::sqrt(x); }
MLP_HOST_DEVICE float abs(float x) { return ::fabsf(x); }
MLP_HOST_DEVICE double abs(double x) { return ::fabs(x); }

// A product that is rounded before anything is added to it.
template <class T>
MLP_HOST_DEVICE T mul(T a, T b) {
#if defined(__CUDA_ARCH__)
  if constexpr (sizeof(T) == 4) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#elif defined(__x86_64__)
  T product = a * b;
  asm("" : "+x"(product));
  return product;
#elif defined(__aarch64__)
  T product = a * b;
  asm("" : "+w"(product));
  return product;
#else
  const volatile T product = a * b;
  return product;
#endif
}

// The deltas of a confident row, and whatever no gradient feeds, sink into the subnormal numbers, where many
// CPUs are a hundred times slower. So a step makes any value below kTiny zero. A product of two that are left
// is normal, with 26 bits to spare for a third factor.
template <class T>
constexpr T kTiny = T(sizeof(T) == sizeof(float) ? 0x1p-50 : 0x1p-100);

template <class T>
MLP_HOST_DEVICE T flushBelow(T x, T least) {
  return abs(x) < least ? T(0) : x;
}

template <class T>
MLP_HOST_DEVICE T flushTiny(T x) {
  return flushBelow(x, kTiny<T>);
}

template <class T>
MLP_HOST_DEVICE T exp(T x);
template <class T>
MLP_HOST_DEVICE T log(T x);

}  // namespace exact
}  // namespace mlp
