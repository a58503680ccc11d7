// Complex numbers, as pairs of floats or doubles.
#pragma once

#include "../emulator/math_functions.h"
#include "../emulator/vectors.h"

namespace emulated {

using cuFloatComplex = float2;
using cuDoubleComplex = double2;
using cuComplex = float2;

#define MLP_COMPLEX(Z, T, f)                                                                            \
  inline Z make_##Z(T real, T imaginary) { return {real, imaginary}; }                                  \
  inline T cuCreal##f(const Z& a) { return a.x; }                                                       \
  inline T cuCimag##f(const Z& a) { return a.y; }                                                       \
  inline T cuCabs##f(const Z& a) { return ::hypot(a.x, a.y); }                                          \
  inline Z cuConj##f(const Z& a) { return {a.x, -a.y}; }                                                \
  inline Z cuCadd##f(const Z& a, const Z& b) { return {a.x + b.x, a.y + b.y}; }                         \
  inline Z cuCsub##f(const Z& a, const Z& b) { return {a.x - b.x, a.y - b.y}; }                         \
  inline Z cuCmul##f(const Z& a, const Z& b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  inline Z cuCfma##f(const Z& a, const Z& b, const Z& c) { return cuCadd##f(cuCmul##f(a, b), c); }      \
  inline Z cuCdiv##f(const Z& a, const Z& b) {                                                          \
    const T size = cuCabs##f(b);                                                                        \
    return cuCmul##f({a.x / size, a.y / size}, {b.x / size, -b.y / size});                              \
  }
MLP_COMPLEX(cuFloatComplex, float, f)
MLP_COMPLEX(cuDoubleComplex, double, )
#undef MLP_COMPLEX

inline cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }

}  // namespace emulated
