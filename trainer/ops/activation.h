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

// The same for a hidden unit, which is 0 rather than tiny.
template <class T>
MLP_HOST_DEVICE T sigmoidUnit(T z) {
  return exact::flushTiny(1 / (1 + exact::flooredExp(lesser(-z, -exact::kExpFloor<T>))));
}

template <class T>
MLP_HOST_DEVICE T hyperbolicTangent(T z) {
  const T twice = -(exact::abs(z) + exact::abs(z));
  // e^twice - 1, which near zero must not be formed by subtraction.
  const T less =
      twice > T(-0.34) ? exact::mul(twice, exact::expSeries<T, 1, 1>(twice)) : exact::flooredExp(twice) - 1;
  return (z < 0 ? less : -less) / (less + 2);
}

template <class T>
MLP_HOST_DEVICE T normalDensity(T z) {
  return exact::flushTiny(
      exact::mul(T(0.3989422804014327), exact::flooredExp(exact::mul(T(-0.5), exact::mul(z, z)))));
}

// The standard normal distribution function: 1/2 + density (z + z^3/3 + z^5/(3 5) + ...) near zero, and
// Laplace's continued fraction density / (x + 1/(x + 2/(x + ...))) for each tail.
template <class T>
MLP_HOST_DEVICE T normalProbability(T z) {
  const T x = exact::abs(z);
  if (x < T(2.5)) {
    const T square = exact::mul(z, z);
    T series = 1;
    MLP_UNROLL
    for (int n = std::is_same_v<T, float> ? 17 : 28; n >= 1; --n) {
      series = exact::fma(exact::mul(square, T(1) / T(2 * n + 1)), series, T(1));
    }
    return exact::fma(exact::mul(z, series), normalDensity(z), T(0.5));
  }
  T fraction = x;
  for (int n = std::is_same_v<T, float> ? 18 : 70; n >= 1; --n) fraction = x + T(n) / fraction;
  const T tail = normalDensity(z) / fraction;
  return z < 0 ? tail : 1 - tail;
}

template <class T>
MLP_HOST_DEVICE T activate(Activation activation, T z) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  if (activation == Activation::kRelu) return relu(z);
  if (activation == Activation::kTanh) return hyperbolicTangent(z);
  if (activation == Activation::kSigmoid) return sigmoidUnit(z);
  if (activation == Activation::kIdentity) return z;
  return exact::mul(z, normalProbability(z));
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
  if (activation == Activation::kGelu) {
    return exact::mul(gradient, exact::fma(z, normalDensity(z), normalProbability(z)));
  }
  const T y = activation == Activation::kTanh ? hyperbolicTangent(z) : sigmoidUnit(z);
  return exact::mul(gradient, slopeFromValue(activation, y));
}

template <class T>
struct Activated {
  T value;
  T slope;  // the activation's derivative
};

// Both at once, which is cheaper. For any activation but ReLU, whose value serves as its slope.
template <class T>
MLP_HOST_DEVICE Activated<T> activateWithSlope(Activation activation, T z) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  if (activation == Activation::kIdentity) return {z, 1};
  if (activation == Activation::kGelu)
    return {activate(Activation::kGelu, z), activateBackward(Activation::kGelu, z, T(1))};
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
