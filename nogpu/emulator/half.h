// __half and __half2. Each operation is done in double precision and rounded once, to the nearest even.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/half.h"
#include "vectors.h"

namespace mlp::emulator {

inline uint16_t halfBits(double value) {
  const auto sign = uint16_t(exact::bitCast<uint64_t>(value) >> 48 & 0x8000);
  const double size = exact::abs(value);
  if (size != size) return 0x7fff;
  if (size >= 65520) return sign | 0x7c00;
  // Adding 2^42 times the size's power of two leaves ten bits of its fraction at the low end.
  const int exponent = greater(int(exact::bitCast<int64_t>(size) >> 52) - 1023, -14);
  const auto steps = int(exact::bitCast<int64_t>(size + exact::powerOfTwo<double>(exponent + 42)) & 0xfff);
  return sign | uint16_t(((exponent + 14) << 10) + steps);
}

struct Half {
  uint16_t bits;

  Half() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Half(T value) : bits(halfBits(double(value))) {}
  operator float() const { return toFloat(mlp::Half{bits}); }
  double wide() const { return float(*this); }

  friend Half operator+(Half a, Half b) { return a.wide() + b.wide(); }
  friend Half operator-(Half a, Half b) { return a.wide() - b.wide(); }
  friend Half operator*(Half a, Half b) { return a.wide() * b.wide(); }
  friend Half operator/(Half a, Half b) { return a.wide() / b.wide(); }
  Half operator-() const { return -wide(); }
  Half& operator+=(Half other) { return *this = *this + other; }
  Half& operator-=(Half other) { return *this = *this - other; }
  Half& operator*=(Half other) { return *this = *this * other; }
  Half& operator/=(Half other) { return *this = *this / other; }
};

struct alignas(4) Half2 {
  Half x, y;

  Half2() = default;
  Half2(Half low, Half high) : x(low), y(high) {}
  friend Half2 operator+(Half2 a, Half2 b) { return {a.x + b.x, a.y + b.y}; }
  friend Half2 operator-(Half2 a, Half2 b) { return {a.x - b.x, a.y - b.y}; }
  friend Half2 operator*(Half2 a, Half2 b) { return {a.x * b.x, a.y * b.y}; }
  Half2& operator+=(Half2 other) { return *this = *this + other; }
};

}  // namespace mlp::emulator

namespace emulated {

using __half = emulator::Half;
using __half2 = emulator::Half2;
using half = __half;
using half2 = __half2;

inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __double2half(double x) { return x; }
inline __half __int2half_rn(int x) { return x; }
inline float __half2float(__half x) { return x; }
inline unsigned short __half_as_ushort(__half x) { return x.bits; }
inline __half __ushort_as_half(unsigned short bits) {
  __half x;
  x.bits = bits;
  return x;
}

inline __half __hadd(__half a, __half b) { return a + b; }
inline __half __hsub(__half a, __half b) { return a - b; }
inline __half __hmul(__half a, __half b) { return a * b; }
inline __half __hdiv(__half a, __half b) { return a / b; }
inline __half __hfma(__half a, __half b, __half c) { return a.wide() * b.wide() + c.wide(); }
inline __half __hneg(__half x) { return -x; }
inline __half __habs(__half x) { return std::fabs(x.wide()); }
inline __half __hmax(__half a, __half b) { return std::fmax(a.wide(), b.wide()); }
inline __half __hmin(__half a, __half b) { return std::fmin(a.wide(), b.wide()); }
inline __half hexp(__half x) { return std::exp(x.wide()); }
inline __half hlog(__half x) { return std::log(x.wide()); }
inline __half hsqrt(__half x) { return std::sqrt(x.wide()); }
inline bool __heq(__half a, __half b) { return a.wide() == b.wide(); }
inline bool __hlt(__half a, __half b) { return a.wide() < b.wide(); }
inline bool __hle(__half a, __half b) { return a.wide() <= b.wide(); }
inline bool __hgt(__half a, __half b) { return a.wide() > b.wide(); }
inline bool __hge(__half a, __half b) { return a.wide() >= b.wide(); }

inline __half2 make_half2(__half low, __half high) { return {low, high}; }
inline __half2 __halves2half2(__half low, __half high) { return {low, high}; }
inline __half2 __half2half2(__half x) { return {x, x}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
inline __half2 __floats2half2_rn(float low, float high) { return {low, high}; }
inline __half2 __float22half2_rn(const float2& pair) { return {pair.x, pair.y}; }
inline float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
inline __half __low2half(__half2 pair) { return pair.x; }
inline __half __high2half(__half2 pair) { return pair.y; }
inline float __low2float(__half2 pair) { return pair.x; }
inline float __high2float(__half2 pair) { return pair.y; }
inline __half2 __hadd2(__half2 a, __half2 b) { return a + b; }
inline __half2 __hsub2(__half2 a, __half2 b) { return a - b; }
inline __half2 __hmul2(__half2 a, __half2 b) { return a * b; }
inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

}  // namespace emulated
