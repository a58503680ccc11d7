// The mathematical functions that CUDA has beyond the C library's.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): this one has exp(float) and its kin without std::

#include <limits>
#include <type_traits>

#include "base/arithmetic.h"

namespace mlp::emulator {

template <class... T>
using IfNumbers = std::enable_if_t<((std::is_arithmetic_v<T> || std::is_enum_v<T>)&&...)>;

// The x for which erfc(x) = y, by Newton's method on the logarithm, which is concave.
inline double inverseErfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? HUGE_VAL : y == 2 ? -HUGE_VAL : NAN;
  if (y >= 1) return y == 1 ? 0 : -inverseErfc(2 - y);
  double x = ::sqrt(-::log(y));
  for (int step = 0; step < 8; ++step) x += ::log(::erfc(x) / y) * ::erfc(x) * ::exp(x * x) / M_2_SQRTPI;
  return x;
}

// sin(pi x), exact where x is a multiple of a half.
inline double sinOfHalfTurns(double x) {
  const double turn = ::remainder(x, 2);
  return ::sin(M_PI * (::fabs(turn) > 0.5 ? ::copysign(1, turn) - turn : turn));
}

// A GPU's conversion to an integer saturates, and takes NaN to zero.
template <class Integer>
Integer saturated(double x) {
  using Limits = std::numeric_limits<Integer>;
  return x != x                       ? 0
         : x <= double(Limits::min()) ? Limits::min()
         : x >= double(Limits::max()) ? Limits::max()
                                      : Integer(x);
}

}  // namespace mlp::emulator

// Each is a template, so that a function of the same name in a newer C library, or in the program, is
// preferred to it rather than ambiguous.
namespace emulated {

template <class A, class B, class = mlp::emulator::IfNumbers<A, B>>
MLP_INLINE auto min(A a, B b) {
  using T = decltype(+a + +b);
  return T(b) < T(a) || a != a ? T(b) : T(a);  // like fminf, it passes over a NaN
}

template <class A, class B, class = mlp::emulator::IfNumbers<A, B>>
MLP_INLINE auto max(A a, B b) {
  using T = decltype(+a + +b);
  return T(a) < T(b) || a != a ? T(b) : T(a);
}

#define MLP_FUNCTION      \
  template <class = void> \
  MLP_INLINE

MLP_FUNCTION unsigned umin(unsigned a, unsigned b) { return min(a, b); }
MLP_FUNCTION unsigned umax(unsigned a, unsigned b) { return max(a, b); }
MLP_FUNCTION long long llmin(long long a, long long b) { return min(a, b); }
MLP_FUNCTION long long llmax(long long a, long long b) { return max(a, b); }
MLP_FUNCTION unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
MLP_FUNCTION unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

MLP_FUNCTION float rsqrtf(float x) { return 1 / ::sqrtf(x); }
MLP_FUNCTION float rsqrt(float x) { return 1 / ::sqrtf(x); }
MLP_FUNCTION double rsqrt(double x) { return 1 / ::sqrt(x); }
MLP_FUNCTION float fdividef(float x, float y) { return x / y; }
MLP_FUNCTION float __fdividef(float x, float y) { return ::fabsf(y) > 0x1p126F ? x * 0 : x * (1 / y); }
MLP_FUNCTION float __saturatef(float x) { return min(max(x, 0.0F), 1.0F); }

// name(double), name(float) and namef(float), all computed in double precision.
#define MLP_OF_ONE(name, result)                                      \
  MLP_FUNCTION double name(double x) { return result; }               \
  MLP_FUNCTION float name(float x) { return float(name(double(x))); } \
  MLP_FUNCTION float name##f(float x) { return float(name(double(x))); }
MLP_OF_ONE(exp10, ::pow(10.0, x))
MLP_OF_ONE(rcbrt, 1 / ::cbrt(x))
MLP_OF_ONE(sinpi, mlp::emulator::sinOfHalfTurns(x))
MLP_OF_ONE(cospi, mlp::emulator::sinOfHalfTurns(0.5 - ::fabs(::remainder(x, 2))))
MLP_OF_ONE(erfcinv, mlp::emulator::inverseErfc(x))
MLP_OF_ONE(erfinv,
           ::fabs(x) < 1e-4 ? (x + M_PI / 12 * x * x * x) / M_2_SQRTPI : mlp::emulator::inverseErfc(1 - x))
MLP_OF_ONE(normcdf, ::erfc(-x* M_SQRT1_2) / 2)
MLP_OF_ONE(normcdfinv, -M_SQRT2* mlp::emulator::inverseErfc(2 * x))
#undef MLP_OF_ONE

#define MLP_IN_PRECISION(T, f)                                                                     \
  MLP_FUNCTION void sincos##f(T x, T* sine, T* cosine) { *sine = ::sin(x), *cosine = ::cos(x); }   \
  MLP_FUNCTION void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); } \
  MLP_FUNCTION T rhypot##f(T x, T y) { return 1 / ::hypot(x, y); }                                 \
  MLP_FUNCTION T norm3d##f(T x, T y, T z) { return ::hypot(::hypot(x, y), z); }                    \
  MLP_FUNCTION T rnorm3d##f(T x, T y, T z) { return 1 / ::hypot(::hypot(x, y), z); }               \
  MLP_FUNCTION T norm4d##f(T x, T y, T z, T w) { return ::hypot(::hypot(x, y), ::hypot(z, w)); }
MLP_IN_PRECISION(double, )
MLP_IN_PRECISION(float, )
MLP_IN_PRECISION(float, f)
#undef MLP_IN_PRECISION

MLP_FUNCTION int __float_as_int(float x) { return mlp::exact::bitCast<int>(x); }
MLP_FUNCTION unsigned __float_as_uint(float x) { return mlp::exact::bitCast<unsigned>(x); }
MLP_FUNCTION float __int_as_float(int bits) { return mlp::exact::bitCast<float>(bits); }
MLP_FUNCTION float __uint_as_float(unsigned bits) { return mlp::exact::bitCast<float>(bits); }
MLP_FUNCTION long long __double_as_longlong(double x) { return mlp::exact::bitCast<long long>(x); }
MLP_FUNCTION double __longlong_as_double(long long bits) { return mlp::exact::bitCast<double>(bits); }
MLP_FUNCTION int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
MLP_FUNCTION int __double2loint(double x) { return int(__double_as_longlong(x)); }
MLP_FUNCTION double __hiloint2double(int high, int low) {
  return mlp::exact::bitCast<double>(uint64_t(unsigned(high)) << 32 | unsigned(low));
}

}  // namespace emulated
