// What __half and __nv_bfloat16 have in common. Each operation is done in double precision and rounded once,
// to the nearest even.
#pragma once

#include <cstdint>
#include <type_traits>

#include "math_functions.h"
#include "vectors.h"

namespace mlp::emulator {

// A float of 16 bits, of which one is the sign and kFraction are the fraction.
template <int kFraction>
struct Narrow {
  uint16_t bits;

  Narrow() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Narrow(T value) : bits(bitsOf(double(value))) {}
  operator float() const { return float(wide()); }

  double wide() const {
    const int exponent = (bits & 0x7fff) >> kFraction;
    const int steps = (bits & (kOne - 1)) + (exponent > 0 ? kOne : 0);
    double size = steps * exact::powerOfTwo<double>(greater(exponent, 1) - kBias - kFraction);
    if ((bits & 0x7fff) >= kInfinity) size = steps == kOne ? HUGE_VAL : NAN;
    return bits >= 0x8000 ? -size : size;
  }

  friend Narrow operator+(Narrow a, Narrow b) { return a.wide() + b.wide(); }
  friend Narrow operator-(Narrow a, Narrow b) { return a.wide() - b.wide(); }
  friend Narrow operator*(Narrow a, Narrow b) { return a.wide() * b.wide(); }
  friend Narrow operator/(Narrow a, Narrow b) { return a.wide() / b.wide(); }
  Narrow operator-() const { return -wide(); }
  Narrow& operator+=(Narrow other) { return *this = *this + other; }
  Narrow& operator-=(Narrow other) { return *this = *this - other; }
  Narrow& operator*=(Narrow other) { return *this = *this * other; }
  Narrow& operator/=(Narrow other) { return *this = *this / other; }

  static Narrow fromBits(uint16_t bits) {
    Narrow x;
    x.bits = bits;
    return x;
  }

 private:
  static constexpr int kOne = 1 << kFraction;
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr int kInfinity = 0x8000 - kOne;

  static uint16_t bitsOf(double value) {
    const auto sign = uint16_t(exact::bitCast<uint64_t>(value) >> 48 & 0x8000);
    const double size = exact::abs(value);
    if (size != size) return 0x7fff;
    const int exponent = greater(int(exact::bitCast<int64_t>(size) >> 52) - 1023, 1 - kBias);
    if (exponent > kBias) return sign | kInfinity;
    // Adding a far larger power of two leaves just the fraction's bits at the low end.
    const auto steps =
        int(exact::bitCast<int64_t>(size + exact::powerOfTwo<double>(exponent + 52 - kFraction)) & 0xfff);
    return sign | uint16_t((exponent + kBias - 1) * kOne + steps);
  }
};

template <class One>
struct alignas(4) NarrowPair {
  One x, y;

  NarrowPair() = default;
  NarrowPair(One low, One high) : x(low), y(high) {}
  friend NarrowPair operator+(NarrowPair a, NarrowPair b) { return {a.x + b.x, a.y + b.y}; }
  friend NarrowPair operator-(NarrowPair a, NarrowPair b) { return {a.x - b.x, a.y - b.y}; }
  friend NarrowPair operator*(NarrowPair a, NarrowPair b) { return {a.x * b.x, a.y * b.y}; }
  friend NarrowPair operator/(NarrowPair a, NarrowPair b) { return {a.x / b.x, a.y / b.y}; }
  NarrowPair operator-() const { return {-x, -y}; }
  NarrowPair& operator+=(NarrowPair other) { return *this = *this + other; }
  NarrowPair& operator-=(NarrowPair other) { return *this = *this - other; }
  NarrowPair& operator*=(NarrowPair other) { return *this = *this * other; }
};

}  // namespace mlp::emulator

// A function of one such number, and its twin for pairs.
#define MLP_NARROW_OF_ONE(One, Two, name, twin, result) \
  MLP_FUNCTION One name(One a) { return result; }       \
  MLP_FUNCTION Two twin(Two a) { return {name(a.x), name(a.y)}; }
#define MLP_NARROW_OF_TWO(One, Two, Result, name, result)   \
  MLP_FUNCTION Result name(One a, One b) { return result; } \
  MLP_FUNCTION Two name##2(Two a, Two b) { return {name(a.x, b.x), name(a.y, b.y)}; }

// All of CUDA's functions for the type One and its pair Two, in whose names they are called `one` and `two`.
#define MLP_NARROW_FUNCTIONS(One, Two, one, two)                                                           \
  MLP_FUNCTION One __float2##one(float x) { return x; }                                                    \
  MLP_FUNCTION One __float2##one##_rn(float x) { return x; }                                               \
  MLP_FUNCTION One __double2##one(double x) { return x; }                                                  \
  MLP_FUNCTION One __int2##one##_rn(int x) { return x; }                                                   \
  MLP_FUNCTION One __uint2##one##_rn(unsigned x) { return x; }                                             \
  MLP_FUNCTION float __##one##2float(One x) { return x; }                                                  \
  MLP_FUNCTION int __##one##2int_rn(One x) { return mlp::emulator::saturated<int>(::rint(x.wide())); }     \
  MLP_FUNCTION int __##one##2int_rz(One x) { return mlp::emulator::saturated<int>(x.wide()); }             \
  MLP_FUNCTION unsigned short __##one##_as_ushort(One x) { return x.bits; }                                \
  MLP_FUNCTION short __##one##_as_short(One x) { return short(x.bits); }                                   \
  MLP_FUNCTION One __ushort_as_##one(unsigned short bits) { return One::fromBits(bits); }                  \
  MLP_FUNCTION One __short_as_##one(short bits) { return One::fromBits(uint16_t(bits)); }                  \
  MLP_FUNCTION Two make_##two(One low, One high) { return {low, high}; }                                   \
  MLP_FUNCTION Two __halves2##two(One low, One high) { return {low, high}; }                               \
  MLP_FUNCTION Two __##one##2##two(One x) { return {x, x}; }                                               \
  MLP_FUNCTION Two __float2##two##_rn(float x) { return {x, x}; }                                          \
  MLP_FUNCTION Two __floats2##two##_rn(float low, float high) { return {low, high}; }                      \
  MLP_FUNCTION Two __float22##two##_rn(const float2& pair) { return {pair.x, pair.y}; }                    \
  MLP_FUNCTION float2 __##two##2float2(Two pair) { return {pair.x, pair.y}; }                              \
  MLP_FUNCTION One __low2##one(Two pair) { return pair.x; }                                                \
  MLP_FUNCTION One __high2##one(Two pair) { return pair.y; }                                               \
  MLP_FUNCTION float __low2float(Two pair) { return pair.x; }                                              \
  MLP_FUNCTION float __high2float(Two pair) { return pair.y; }                                             \
  MLP_FUNCTION Two __lowhigh2highlow(Two pair) { return {pair.y, pair.x}; }                                \
  MLP_FUNCTION One __hfma(One a, One b, One c) { return a.wide() * b.wide() + c.wide(); }                  \
  MLP_FUNCTION Two __hfma2(Two a, Two b, Two c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
  MLP_FUNCTION One __hdiv(One a, One b) { return a / b; }                                                  \
  MLP_FUNCTION Two __h2div(Two a, Two b) { return a / b; }                                                 \
  MLP_FUNCTION bool __hisnan(One a) { return ::isnan(a.wide()); }                                          \
  MLP_FUNCTION int __hisinf(One a) { return ::isinf(a.wide()) ? (a.wide() < 0 ? -1 : 1) : 0; }             \
  MLP_NARROW_OF_TWO(One, Two, One, __hadd, a + b)                                                          \
  MLP_NARROW_OF_TWO(One, Two, One, __hsub, a - b)                                                          \
  MLP_NARROW_OF_TWO(One, Two, One, __hmul, a* b)                                                           \
  MLP_NARROW_OF_TWO(One, Two, One, __hmax, ::fmax(a.wide(), b.wide()))                                     \
  MLP_NARROW_OF_TWO(One, Two, One, __hmin, ::fmin(a.wide(), b.wide()))                                     \
  MLP_NARROW_OF_TWO(One, Two, bool, __heq, a.wide() == b.wide())                                           \
  MLP_NARROW_OF_TWO(One, Two, bool, __hne, a.wide() < b.wide() || a.wide() > b.wide())                     \
  MLP_NARROW_OF_TWO(One, Two, bool, __hlt, a.wide() < b.wide())                                            \
  MLP_NARROW_OF_TWO(One, Two, bool, __hle, a.wide() <= b.wide())                                           \
  MLP_NARROW_OF_TWO(One, Two, bool, __hgt, a.wide() > b.wide())                                            \
  MLP_NARROW_OF_TWO(One, Two, bool, __hge, a.wide() >= b.wide())                                           \
  MLP_NARROW_OF_ONE(One, Two, __hneg, __hneg2, -a)                                                         \
  MLP_NARROW_OF_ONE(One, Two, __habs, __habs2, ::fabs(a.wide()))                                           \
  MLP_NARROW_OF_ONE(One, Two, hexp, h2exp, ::exp(a.wide()))                                                \
  MLP_NARROW_OF_ONE(One, Two, hexp2, h2exp2, ::exp2(a.wide()))                                             \
  MLP_NARROW_OF_ONE(One, Two, hlog, h2log, ::log(a.wide()))                                                \
  MLP_NARROW_OF_ONE(One, Two, hlog2, h2log2, ::log2(a.wide()))                                             \
  MLP_NARROW_OF_ONE(One, Two, hsin, h2sin, ::sin(a.wide()))                                                \
  MLP_NARROW_OF_ONE(One, Two, hcos, h2cos, ::cos(a.wide()))                                                \
  MLP_NARROW_OF_ONE(One, Two, htanh, h2tanh, ::tanh(a.wide()))                                             \
  MLP_NARROW_OF_ONE(One, Two, hsqrt, h2sqrt, ::sqrt(a.wide()))                                             \
  MLP_NARROW_OF_ONE(One, Two, hrsqrt, h2rsqrt, 1 / ::sqrt(a.wide()))                                       \
  MLP_NARROW_OF_ONE(One, Two, hrcp, h2rcp, 1 / a.wide())                                                   \
  MLP_NARROW_OF_ONE(One, Two, hfloor, h2floor, ::floor(a.wide()))                                          \
  MLP_NARROW_OF_ONE(One, Two, hceil, h2ceil, ::ceil(a.wide()))                                             \
  MLP_NARROW_OF_ONE(One, Two, hrint, h2rint, ::rint(a.wide()))
