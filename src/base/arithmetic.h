// Arithmetic that gives the same bits on every CPU and GPU.
//
// Compilers fuse a*b + c into one rounding whenever they like. So code whose result reaches a model
// never writes a bare product next to a sum: it says fma() to fuse and mul() not to. Division and
// square root are correctly rounded everywhere. exp and log are not, so they are built here.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "compiler.h"

namespace mlp {

// A long sum is cut into blocks of this many terms. Each block is an ascending fma chain from zero,
// and the block sums are added in ascending order. A block is two to seven whole 16-wide tiles, and
// a sum of up to 896 terms has at most eight blocks: 784 = 7 x 112, 256 = 8 x 32, 128 = 4 x 32.
constexpr int kLongestSumBlock = 112;
MLP_SHARED constexpr int sumBlock(int terms) {
  return lesser(greater(16 * ceilDiv(terms, 128), 32), int(kLongestSumBlock));
}

namespace exact {

MLP_SHARED float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
MLP_SHARED double fma(double a, double b, double c) { return ::fma(a, b, c); }
MLP_SHARED float sqrt(float x) { return ::sqrtf(x); }
MLP_SHARED double sqrt(double x) { return ::sqrt(x); }
MLP_SHARED float abs(float x) { return ::fabsf(x); }
MLP_SHARED double abs(double x) { return ::fabs(x); }

// A product that is rounded before anything is added to it.
template <class T>
MLP_SHARED T mul(T a, T b) {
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

// Optimiser state that no gradient feeds decays into the subnormal numbers and stays there, where
// many CPUs are a hundred times slower. Anything this small becomes zero instead.
constexpr double kTiny = 0x1p-100;
template <class T>
MLP_SHARED T flushTiny(T x) {
  return abs(x) < T(kTiny) ? T(0) : x;
}

template <class T>
struct Format;

template <>
struct Format<float> {
  using Bits = int32_t;
  static constexpr int kFraction = 23, kBias = 127, kExpTerms = 7, kLogTerms = 5;
  static constexpr float kExpLimit = 105, kLn2High = 0.693359375F, kLn2Low = -2.12194440e-4F;
};

template <>
struct Format<double> {
  using Bits = int64_t;
  static constexpr int kFraction = 52, kBias = 1023, kExpTerms = 13, kLogTerms = 11;
  static constexpr double kExpLimit = 750, kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;
};

template <class To, class From>
MLP_SHARED To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
MLP_SHARED T powerOfTwo(int exponent) {
  return bitCast<T>(typename Format<T>::Bits(exponent + Format<T>::kBias) << Format<T>::kFraction);
}

template <class T>
MLP_SHARED T infinity() {
  return powerOfTwo<T>(Format<T>::kBias + 1);
}

// 1/n! + r/(n+1)! + ..., to the precision of T for |r| <= ln(2)/2.
template <class T, int kN, int64_t kFactorial>
MLP_SHARED T expSeries(T r) {
  constexpr T kCoefficient = T(1.0 / double(kFactorial));
  if constexpr (kN == Format<T>::kExpTerms) {
    return kCoefficient;
  } else {
    return fma(expSeries<T, kN + 1, kFactorial*(kN + 1)>(r), r, kCoefficient);
  }
}

// e^x = 2^n e^r, where n is the integer nearest x / ln 2. Within one unit in the last place.
template <class T>
MLP_SHARED T expOfNumber(T x) {
  using F = Format<T>;
  const T bounded = x > -F::kExpLimit ? lesser(x, T(F::kExpLimit)) : -F::kExpLimit;
  const T rounder = T(3) * powerOfTwo<T>(F::kFraction - 1);  // adding this leaves no fraction
  const T n = fma(bounded, T(1.4426950408889634), rounder) - rounder;
  const T r = fma(n, -F::kLn2Low, fma(n, -F::kLn2High, bounded));
  const T series = fma(expSeries<T, 1, 1>(r), r, T(1));
  const int half = int(n) / 2;  // 2^n itself may be out of range
  return mul(mul(series, powerOfTwo<T>(half)), powerOfTwo<T>(int(n) - half));
}

template <class T>
MLP_SHARED T exp(T x) {
  return x != x ? x : expOfNumber(x);
}

// ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^n m and m is near 1. Within three units.
template <class T>
MLP_SHARED T log(T x) {
  using F = Format<T>;
  using Bits = typename F::Bits;
  if (x == 0) return -infinity<T>();
  if (x < 0) return bitCast<T>(bitCast<Bits>(infinity<T>()) | Bits(1) << (F::kFraction - 1));
  if (!(x < infinity<T>())) return x;
  const int lift = x < powerOfTwo<T>(1 - F::kBias) ? F::kFraction : 0;  // subnormal
  const Bits bits = bitCast<Bits>(mul(x, powerOfTwo<T>(lift)));
  const Bits exponent = (bits - bitCast<Bits>(T(0.7071067811865476))) >> F::kFraction;
  const T m = bitCast<T>(bits - exponent * (Bits(1) << F::kFraction));
  const T n = T(int(exponent) - lift);
  const T s = (m - 1) / (m + 1);
  const T square = mul(s, s);
  T series = 0;
  MLP_UNROLL
  for (int term = F::kLogTerms; term >= 1; --term) series = fma(series, square, T(2) / T(2 * term + 1));
  return fma(n, F::kLn2High, fma(n, F::kLn2Low, fma(mul(series, square), s, s + s)));
}

// cos(x) for 0 <= x <= pi/2.
MLP_SHARED double cos(double x) {
  const double square = mul(x, x);
  double series = 1;
  for (int n = 24; n >= 2; n -= 2) series = fma(-square / (n * (n - 1)), series, 1.0);
  return series;
}

// base^exponent by repeated squaring.
MLP_SHARED double power(double base, int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base = flushTiny(mul(base, base))) {
    if (exponent % 2 == 1) result = mul(result, base);
  }
  return result;
}

}  // namespace exact
}  // namespace mlp
