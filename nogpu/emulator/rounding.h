// CUDA's arithmetic and conversions in a named rounding: _rn to the nearest, _rz towards zero, _ru up and _rd
// down.
#pragma once

#include <cfenv>

#include "math_functions.h"

namespace mlp::emulator {

// The volatile copies keep the compiler from moving the operation out from between the two changes of mode.
template <class Operation, class... Operands>
auto rounded(int mode, Operation operation, Operands... operands) {
  std::fesetround(mode);
  const auto fresh = [](auto operand) {
    const volatile auto copy = operand;
    return copy;
  };
  const volatile auto result = operation(fresh(operands)...);
  std::fesetround(FE_TONEAREST);
  return result;
}

}  // namespace mlp::emulator

namespace emulated {

#define MLP_LIST(...) __VA_ARGS__
#define MLP_IN_MODE(T, name, parameters, arguments, result, mode)       \
  MLP_FUNCTION T name parameters {                                      \
    return mlp::emulator::rounded(                                      \
        mode, [] parameters { return T(result); }, MLP_LIST arguments); \
  }
#define MLP_IN_EACH_MODE(T, name, parameters, arguments, result)          \
  MLP_FUNCTION T name##_rn parameters { return T(result); }               \
  MLP_IN_MODE(T, name##_rz, parameters, arguments, result, FE_TOWARDZERO) \
  MLP_IN_MODE(T, name##_ru, parameters, arguments, result, FE_UPWARD)     \
  MLP_IN_MODE(T, name##_rd, parameters, arguments, result, FE_DOWNWARD)

// A product in a named rounding is never fused with a sum.
#define MLP_ARITHMETIC(T, letter, fused)                                          \
  MLP_IN_EACH_MODE(T, __##letter##add, (T a, T b), (a, b), a + b)                 \
  MLP_IN_EACH_MODE(T, __##letter##sub, (T a, T b), (a, b), a - b)                 \
  MLP_IN_EACH_MODE(T, __##letter##mul, (T a, T b), (a, b), mlp::exact::mul(a, b)) \
  MLP_IN_EACH_MODE(T, __##letter##div, (T a, T b), (a, b), a / b)                 \
  MLP_IN_EACH_MODE(T, __##letter##rcp, (T a), (a), 1 / a)                         \
  MLP_IN_EACH_MODE(T, __##letter##sqrt, (T a), (a), mlp::exact::sqrt(a))          \
  MLP_IN_EACH_MODE(T, fused, (T a, T b, T c), (a, b, c), mlp::exact::fma(a, b, c))
MLP_ARITHMETIC(float, f, __fmaf)
MLP_ARITHMETIC(double, d, __fma)
MLP_FUNCTION float __frsqrt_rn(float x) { return float(1 / ::sqrt(double(x))); }

#define MLP_CONVERSIONS(T, real, Integer, integer)               \
  MLP_IN_EACH_MODE(T, __##integer##2##real, (Integer a), (a), a) \
  MLP_FUNCTION Integer __##real##2##integer##_rn(T x) {          \
    return mlp::emulator::saturated<Integer>(::rint(x));         \
  }                                                              \
  MLP_FUNCTION Integer __##real##2##integer##_rz(T x) {          \
    return mlp::emulator::saturated<Integer>(::trunc(x));        \
  }                                                              \
  MLP_FUNCTION Integer __##real##2##integer##_ru(T x) {          \
    return mlp::emulator::saturated<Integer>(::ceil(x));         \
  }                                                              \
  MLP_FUNCTION Integer __##real##2##integer##_rd(T x) {          \
    return mlp::emulator::saturated<Integer>(::floor(x));        \
  }
#define MLP_OF_INTEGER(Integer, integer) \
  MLP_CONVERSIONS(float, float, Integer, integer) MLP_CONVERSIONS(double, double, Integer, integer)
MLP_OF_INTEGER(int, int)
MLP_OF_INTEGER(unsigned, uint)
MLP_OF_INTEGER(long long, ll)
MLP_OF_INTEGER(unsigned long long, ull)
MLP_IN_EACH_MODE(float, __double2float, (double a), (a), a)

#undef MLP_LIST
#undef MLP_IN_MODE
#undef MLP_IN_EACH_MODE
#undef MLP_ARITHMETIC
#undef MLP_CONVERSIONS
#undef MLP_OF_INTEGER

}  // namespace emulated
