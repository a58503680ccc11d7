// exp and log from the operations of rounding.h alone, so with the same bits on every CPU and GPU.
#pragma once

#include <cstdint>
#include <cstring>

#include "rounding.h"

namespace mlp::exact {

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
MLP_HOST_DEVICE To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
MLP_HOST_DEVICE T powerOfTwo(int exponent) {
  return bitCast<T>(typename Format<T>::Bits(exponent + Format<T>::kBias) << Format<T>::kFraction);
}

template <class T>
MLP_HOST_DEVICE T infinity() {
  return powerOfTwo<T>(Format<T>::kBias + 1);
}

// 1/n! + r/(n+1)! + ..., to the precision of T for |r| <= ln(2)/2.
template <class T, int kN, int64_t kFactorial>
MLP_HOST_DEVICE T expSeries(T r) {
  constexpr T kCoefficient = T(1.0 / double(kFactorial));
  if constexpr (kN == Format<T>::kExpTerms) {
    return kCoefficient;
  } else {
    return fma(expSeries<T, kN + 1, kFactorial*(kN + 1)>(r), r, kCoefficient);
  }
}

// e^x = 2^n e^r, where n is the integer nearest x / ln 2. Within one unit in the last place. An x below
// `least` counts as that.
template <class T>
MLP_HOST_DEVICE T expOfNumber(T x, T least = -Format<T>::kExpLimit) {
  using F = Format<T>;
  const T bounded = x > least ? lesser(x, T(F::kExpLimit)) : least;
  const T rounder = T(3) * powerOfTwo<T>(F::kFraction - 1);  // adding this leaves no fraction
  const T n = fma(bounded, T(1.4426950408889634), rounder) - rounder;
  const T r = fma(n, -F::kLn2Low, fma(n, -F::kLn2High, bounded));
  const T series = fma(expSeries<T, 1, 1>(r), r, T(1));
  const int half = int(n) / 2;  // 2^n itself may be out of range
  return mul(mul(series, powerOfTwo<T>(half)), powerOfTwo<T>(int(n) - half));
}

template <class T>
MLP_HOST_DEVICE T exp(T x) {
  return x != x ? x : expOfNumber(x);
}

// A step drops any value below kTiny, so its e^x may stop a little under that, and then never underflows.
template <class T>
constexpr T kExpFloor = sizeof(T) == sizeof(float) ? -40 : -80;

template <class T>
MLP_HOST_DEVICE T flooredExp(T x) {
  return x != x ? x : expOfNumber(x, kExpFloor<T>);
}

// ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^n m and m is near 1. Within three units.
template <class T>
MLP_HOST_DEVICE T log(T x) {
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

}  // namespace mlp::exact
