// What happens to one hidden unit, forward and backward: its activation and its dropout.
#pragma once

#include <type_traits>

#include "../model/streams.h"
#include "base/random.h"
#include "../model/choices.h"

namespace mlp {

template <class T>
MLP_HOST_DEVICE T relu(T z) {
  return z < 0 ? T(0) : z;  // keeps a NaN, which fmax would hide
}

template <class T>
MLP_HOST_DEVICE T sigmoid(T z) {
  return 1 / (1 + exact::exp(-z));
}

// exact::exp for |x| < 80 or a NaN, which needs none of its tests.
template <class T>
MLP_HOST_DEVICE T moderateExp(T x) {
  using F = exact::Format<T>;
  using Bits = std::make_unsigned_t<typename F::Bits>;
  constexpr T kRounder = T(int64_t(3) << (F::kFraction - 1));  // adding this leaves n in the low bits
  const T rounded = exact::fma(x, T(1.4426950408889634), kRounder);
  const T n = rounded - kRounder;
  const T r = exact::fma(n, -F::kLn2Low, exact::fma(n, -F::kLn2High, x));
  const T twoToN = exact::bitCast<T>(Bits(exact::bitCast<Bits>(rounded) + F::kBias) << F::kFraction);
  return exact::mul(exact::fma(exact::expSeries<T, 1, 1>(r), r, T(1)), twoToN);
}

// The sigmoid of a hidden unit, which is 0 rather than tiny.
template <class T>
MLP_HOST_DEVICE T sigmoidUnit(T z) {
  constexpr T kFloor = exact::kExpFloor<T>;
  return exact::flushTiny(1 / (1 + moderateExp(greater(lesser(-z, -kFloor), kFloor))));
}

template <class T>
MLP_HOST_DEVICE T hyperbolicTangent(T z) {
  constexpr T kFloor = exact::kExpFloor<T>;
  const T twice = greater(-(exact::abs(z) + exact::abs(z)), kFloor);
  // e^twice - 1, which near zero must not be formed by subtraction.
  const T near = exact::mul(twice, exact::expSeries<T, 1, 1>(twice)), far = moderateExp(twice) - 1;
  const T less = twice > T(-0.34) ? near : far;
  return (z < 0 ? less : -less) / (less + 2);
}

template <class T>
struct Activated {
  T value;
  T slope;  // the activation's derivative
};

// Mills' ratio, the standard normal's tail beyond x over its density at x, for a float or a CPU vector of
// them. This is a minimax fit from 0 to 8.25, where the density becomes tiny. It puts x times the tail within
// 6e-8, and up to x = 4 the tail within 0.02%.
MLP_EITHER_SIDE
template <class V>
MLP_HOST_DEVICE V millsRatio(const V& x) {
  using exact::fma;
  V sum = fma(V(-3.4304e-9F), x, V(1.5527674e-7F));
  sum = fma(sum, x, V(-3.1173568e-6F));
  sum = fma(sum, x, V(3.690843e-5F));
  sum = fma(sum, x, V(-2.9014383e-4F));
  sum = fma(sum, x, V(1.6257586e-3F));
  sum = fma(sum, x, V(-6.8615684e-3F));
  sum = fma(sum, x, V(0.022969859F));
  sum = fma(sum, x, V(-0.06411009F));
  sum = fma(sum, x, V(0.15531717F));
  sum = fma(sum, x, V(-0.332915F));
  sum = fma(sum, x, V(0.626592F));
  sum = fma(sum, x, V(-0.9999965F));
  return fma(sum, x, V(1.2533141F));
}

// z times the standard normal distribution function. In float32 it has one exp, and no branch or division.
MLP_HOST_DEVICE Activated<float> gelu(float z) {
  const float x = lesser(12.0F, exact::abs(z));
  const float density =
      exact::flushTiny(exact::mul(0.3989422804014327F, moderateExp(exact::mul(-0.5F, exact::mul(x, x)))));
  const float tail = exact::mul(density, millsRatio(x));
  const float probability = z < 0 ? tail : 1 - tail;
  return {exact::mul(z, probability), exact::fma(z, density, probability)};
}

// In float64 that function is 1/2 + density (z + z^3/3 + z^5/(3 5) + ...) near zero, and Laplace's continued
// fraction density / (x + 1/(x + 2/(x + ...))) for each tail.
MLP_HOST_DEVICE Activated<double> gelu(double z) {
  const double x = exact::abs(z), square = exact::mul(z, z);
  const double density =
      exact::flushTiny(exact::mul(0.3989422804014327, exact::flooredExp(exact::mul(-0.5, square))));
  double probability = 0;
  if (x < 2.5) {
    double series = 1;
    MLP_UNROLL
    for (int n = 28; n >= 1; --n) series = exact::fma(exact::mul(square, 1.0 / (2 * n + 1)), series, 1.0);
    probability = exact::fma(exact::mul(z, series), density, 0.5);
  } else {
    double fraction = x;
    for (int n = 70; n >= 1; --n) fraction = x + n / fraction;
    probability = z < 0 ? density / fraction : 1 - density / fraction;
  }
  return {exact::mul(z, probability), exact::fma(z, density, probability)};
}

template <class T>
MLP_HOST_DEVICE T activate(Activation activation, T z) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  if (activation == Activation::kRelu) return relu(z);
  if (activation == Activation::kTanh) return hyperbolicTangent(z);
  if (activation == Activation::kSigmoid) return sigmoidUnit(z);
  if (activation == Activation::kIdentity) return z;
  return gelu(z).value;
}

// The derivative of tanh or the sigmoid, where its value is y.
template <class T>
MLP_HOST_DEVICE T slopeFromValue(Activation activation, T y) {
  return exact::fma(-y, y, activation == Activation::kTanh ? T(1) : y);
}

// The gradient before the activation, given its input and the gradient after it.
// For ReLU the output serves as well as the input.
template <class T>
MLP_HOST_DEVICE T activateBackward(Activation activation, T z, T gradient) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  if (activation == Activation::kRelu) return z > 0 ? gradient : T(0);
  if (activation == Activation::kIdentity) return gradient;
  if (activation == Activation::kGelu) return exact::mul(gradient, gelu(z).slope);
  const T y = activation == Activation::kTanh ? hyperbolicTangent(z) : sigmoidUnit(z);
  return exact::mul(gradient, slopeFromValue(activation, y));
}

// The value and the slope at once, which is cheaper. For any activation but ReLU, whose value serves as its
// slope.
template <class T>
MLP_HOST_DEVICE Activated<T> activateWithSlope(Activation activation, T z) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  if (activation == Activation::kIdentity) return {z, 1};
  if (activation == Activation::kGelu) return gelu(z);
  const T value = activation == Activation::kTanh ? hyperbolicTangent(z) : sigmoidUnit(z);
  return {value, slopeFromValue(activation, value)};
}

// One step's dropout. Any thread can draw the mask again, so it need not be stored.
template <class T>
struct Dropout {
  uint64_t stream = 0;
  uint32_t threshold = 0;  // a unit is dropped if its 32 random bits are below this
  T scale = 1;

  MLP_HOST_DEVICE static Dropout at(double probability, uint64_t seed, int64_t step) {
    return {streamFor(seed, Purpose::kDropout, step), uint32_t(probability * 0x1p32),
            T(1 / (1 - probability))};
  }

  MLP_HOST_DEVICE bool active() const { return threshold != 0; }

  // `row` counts within the batch. Calls that differ only in `unitsOn` share some of their arithmetic.
  MLP_HOST_DEVICE bool drops(int layer, int row, int unit, int unitsOn = 0) const {
    return uint32_t(randomBits(stream + layer, (uint64_t(row) << 32 | uint32_t(unit)) + unitsOn) >> 32) <
           threshold;
  }

  // Serves an activation and its gradient alike.
  MLP_HOST_DEVICE T apply(T value, int layer, int row, int unit) const {
    if (!active()) return value;
    return drops(layer, row, unit) ? T(0) : exact::mul(value, scale);
  }
};

}  // namespace mlp
