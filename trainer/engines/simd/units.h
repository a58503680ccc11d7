// A row of hidden units at once: their activations, the slopes of those, and their dropout.
//
// The vector forms follow ops/activation.h operation for operation, and so give its bits. They hold only for
// values of a moderate size, which spares them its special cases; the few others go to it one by one.
#pragma once

#include <cstdint>

#include "../../ops/activation.h"
#include "lanes.h"

namespace mlp::simd {

// 1/n! + r/(n+1)! + ...
template <class T, int kN = 1, int64_t kFactorial = 1, class V>
MLP_INLINE V expSeries(const V& r) {
  const V coefficient(T(1.0 / double(kFactorial)));
  if constexpr (kN == exact::Format<T>::kExpTerms) {
    return coefficient;
  } else {
    return fma(expSeries<T, kN + 1, kFactorial*(kN + 1)>(r), r, coefficient);
  }
}

// For |x| < 80.
template <class T, class V>
MLP_INLINE V moderateExp(const V& x) {
  using Format = exact::Format<T>;
  const V rounder(T(int64_t(3) << (Format::kFraction - 1)));
  const V rounded = fma(x, V(T(1.4426950408889634)), rounder);
  const V n = rounded - rounder;
  const V r = fma(n, V(-Format::kLn2Low), fma(n, V(-Format::kLn2High), x));
  return timesPowerOfTwo(fma(expSeries<T>(r), r, V(T(1))), rounded);
}

template <class T, class V>
MLP_INLINE Activated<V> sigmoidOf(const V& z) {
  const V y = V(T(1)) / (V(T(1)) + moderateExp<T>(-z));
  return {y, fma(-y, y, y)};
}

template <class T, class V>
MLP_INLINE Activated<V> tanhOf(const V& z) {
  const V twice = -(abs(z) + abs(z));
  const V less =
      ifNegative(V(T(-0.34)) - twice, mul(twice, expSeries<T>(twice)), moderateExp<T>(twice) - V(T(1)));
  const V y = ifNegative(z + V(T(0)), less, -less) / (less + V(T(2)));  // the sum turns -0 into 0
  return {y, fma(-y, y, V(T(1)))};
}

template <class V>
MLP_INLINE Activated<V> geluOf(const V& z) {
  const V density = flushTiny(mul(V(0.3989422804014327F), moderateExp<float>(mul(V(-0.5F), mul(z, z)))));
  const V tail = mul(density, millsRatio(abs(z)));
  const V probability = ifNegative(z + V(0.0F), tail, V(1.0F) - tail);
  return {mul(z, probability), fma(z, density, probability)};
}

template <class T>
__attribute__((noinline)) void activateOneByOne(Activation activation, const T* sums, int count, T* values,
                                                T* slopes) {
  runSeries([&]() MLP_INLINE_LAMBDA {
    for (int i = 0; i < count; ++i) {
      const Activated<T> unit = activateWithSlope(activation, sums[i]);
      values[i] = unit.value;
      slopes[i] = unit.slope;
    }
  });
}

// For any activation but ReLU. The arrays are rows of a PaddedMatrix, whose padding is written too.
template <class T>
__attribute__((noinline)) void activateRow(Activation activation, const T* sums, int width, T* values,
                                           T* slopes) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  constexpr bool kSingle = std::is_same_v<T, float>;
  if (activation == Activation::kIdentity || (activation == Activation::kGelu && !kSingle))
    return activateOneByOne(activation, sums, width, values, slopes);
  withLanes<T>([&](auto lanes) MLP_INLINE_LAMBDA {
    using V = typename decltype(lanes)::Type;
    const auto unitsAt = [&](const V& z) MLP_INLINE_LAMBDA {
      if constexpr (kSingle) {
        if (activation == Activation::kGelu) return geluOf(z);
      }
      return activation == Activation::kTanh ? tanhOf<T>(z) : sigmoidOf<T>(z);
    };
    for (int i = 0; i < width; i += V::kWidth) {
      const Activated<V> unit = unitsAt(V(sums + i));
      unit.value.store(values + i);
      unit.slope.store(slopes + i);
    }
    for (int i = 0; i < width; ++i) {
      if (!(exact::abs(sums[i]) < (kSingle ? 12 : 32)))
        activateOneByOne(activation, sums + i, 1, values + i, slopes + i);
    }
  });
}

// Draws a row's dropout as factors: 0 for a unit that is dropped. The compiler vectorises this.
template <class T>
MLP_INLINE void drawDropout(const Dropout<T> dropout, int layer, int row, int width,
                            T* __restrict__ factors) {
  for (int i = 0; i < width; ++i) factors[i] = dropout.drops(layer, row, i) ? T(0) : dropout.scale;
}

// A dropped unit is 0 even if its value is a NaN.
template <class T>
MLP_INLINE void applyDropout(const T* __restrict__ factors, int width, T* __restrict__ values) {
  using Bits = typename exact::Format<T>::Bits;
  for (int i = 0; i < width; ++i) {
    const Bits kept = -Bits(exact::bitCast<Bits>(factors[i]) != 0);
    values[i] = exact::bitCast<T>(exact::bitCast<Bits>(values[i] * factors[i]) & kept);
  }
}

}  // namespace mlp::simd
