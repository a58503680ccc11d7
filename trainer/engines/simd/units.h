// A row of hidden units at once: their activations, the slopes of those, and their dropout.
//
// The vector forms follow ops/activation.h operation for operation, and so give its bits. They hold only for
// values of a moderate size, which spares them its special cases; the few others go to it one by one.
#pragma once

#include <cstdint>

#include "../../ops/activation.h"
#include "lanes.h"

namespace mlp::simd {

// 1/1! + r/2! + ...
template <class V>
MLP_INLINE V expSeries(const V& r) {
  static_assert(exact::Format<float>::kExpTerms == 7);
  V series(float(1.0 / 5040));
  for (const double factorial : {720, 120, 24, 6, 2, 1}) series = fma(series, r, V(float(1 / factorial)));
  return series;
}

// For |x| < 80.
template <class V>
MLP_INLINE V moderateExp(const V& x) {
  using Format = exact::Format<float>;
  const V rounder(0x3p22F);
  const V rounded = fma(x, V(1.4426950408889634F), rounder);
  const V n = rounded - rounder;
  const V r = fma(n, V(-Format::kLn2Low), fma(n, V(-Format::kLn2High), x));
  return timesPowerOfTwo(fma(expSeries(r), r, V(1.0F)), rounded);
}

template <class V>
MLP_INLINE Activated<V> sigmoidOf(const V& z) {
  const V y = V(1.0F) / (V(1.0F) + moderateExp(-z));
  return {y, fma(-y, y, y)};
}

template <class V>
MLP_INLINE Activated<V> tanhOf(const V& z) {
  const V twice = -(abs(z) + abs(z));
  const V less = ifNegative(V(-0.34F) - twice, mul(twice, expSeries(twice)), moderateExp(twice) - V(1.0F));
  const V y = ifNegative(z + V(0.0F), less, -less) / (less + V(2.0F));  // the sum turns -0 into 0
  return {y, fma(-y, y, V(1.0F))};
}

template <bool kInTail, class V>
MLP_INLINE Activated<V> geluOf(const V& z) {
  const V square = mul(z, z);
  const V density = flushTiny(mul(V(0.3989422804014327F), moderateExp(mul(V(-0.5F), square))));
  V probability;
  if constexpr (kInTail) {
    V fraction = abs(z);
    for (int n = 18; n >= 1; --n) fraction = abs(z) + V(float(n)) / fraction;
    probability = ifNegative(z, density / fraction, V(1.0F) - density / fraction);
  } else {
    V series(1.0F);
#ifndef __CUDACC__
#pragma GCC unroll 17
#endif
    for (int n = 17; n >= 1; --n) series = fma(mul(square, V(1.0F / float(2 * n + 1))), series, V(1.0F));
    probability = fma(mul(z, series), density, V(0.5F));
  }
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
inline void activateRow(Activation activation, const double* sums, int width, double* values,
                        double* slopes) {
  activateOneByOne(activation, sums, width, values, slopes);
}

__attribute__((noinline)) inline void activateRow(Activation activation, const float* sums, int width,
                                                  float* values, float* slopes) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  if (activation == Activation::kIdentity) return activateOneByOne(activation, sums, width, values, slopes);
  withLanes<float>([&](auto lanes) MLP_INLINE_LAMBDA {
    using V = typename decltype(lanes)::Type;
    constexpr int kPiece = 256;
    const bool isGelu = activation == Activation::kGelu;
    for (int first = 0; first < width; first += kPiece) {
      const int end = lesser(first + kPiece, width);
      for (int i = first; i < end; i += V::kWidth) {
        const V z(sums + i);
        const Activated<V> unit = isGelu                            ? geluOf<false>(z)
                                  : activation == Activation::kTanh ? tanhOf(z)
                                                                    : sigmoidOf(z);
        unit.value.store(values + i);
        unit.slope.store(slopes + i);
      }

      // The values that were too large for that, gathered with no branch to mispredict.
      int places[kPiece];
      int count = 0;
      for (int i = first; i < end; ++i) {
        places[count] = i;
        count += int(!(exact::abs(sums[i]) < (isGelu ? 2.5F : 12)));
      }
      for (int done = 0; done < count; done += V::kWidth) {
        float large[V::kWidth], tailValues[V::kWidth], tailSlopes[V::kWidth];
        for (int j = 0; j < V::kWidth; ++j) large[j] = sums[places[lesser(done + j, count - 1)]];
        const Activated<V> tail = geluOf<true>(V(large));
        tail.value.store(tailValues);
        tail.slope.store(tailSlopes);
        for (int j = 0; j < lesser(int(V::kWidth), count - done); ++j) {
          const int i = places[done + j];
          values[i] = tailValues[j];
          slopes[i] = tailSlopes[j];
          if (!(exact::abs(large[j]) < 12)) activateOneByOne(activation, sums + i, 1, values + i, slopes + i);
        }
      }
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
