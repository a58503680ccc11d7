// What learning-rate schedules need, with the same bits on every CPU and GPU.
#pragma once

#include <cstdint>

#include "base/rounding.h"

namespace mlp::exact {

// cos(x) for 0 <= x <= pi/2.
MLP_HOST_DEVICE double cos(double x) {
  const double square = mul(x, x);
  double series = 1;
  for (int n = 24; n >= 2; n -= 2) series = fma(-square / (n * (n - 1)), series, 1.0);
  return series;
}

// base^exponent by repeated squaring.
MLP_HOST_DEVICE double power(double base, int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base = flushTiny(mul(base, base))) {
    if (exponent % 2 == 1) result = mul(result, base);
  }
  return result;
}

}  // namespace mlp::exact
