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

template <bool kInTail, class V>
MLP_INLINE Activated<V> geluOf(const V& z) {
  const V square = mul(z, z);
  const V density = flushTiny(mul(V(0.3989422804014327F), moderateExp<float>(mul(V(-0.5F), square))));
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
__attribute__((noinline)) inline void activateRow(Activation activation, const double* sums, int width,
                                                  double* values, double* slopes) {
  if (activation != Activation::kTanh && activation != Activation::kSigmoid)
    return activateOneByOne(activation, sums, width, values, slopes);
  withLanes<double>([&](auto lanes) MLP_INLINE_LAMBDA {
    using V = typename decltype(lanes)::Type;
    for (int i = 0; i < width; i += V::kWidth) {
      const V z(sums + i);
      const Activated<V> unit = activation == Activation::kTanh ? tanhOf<double>(z) : sigmoidOf<double>(z);
      unit.value.store(values + i);
      unit.slope.store(slopes + i);
    }
    for (int i = 0; i < width; ++i) {
      if (!(exact::abs(sums[i]) < 32)) activateOneByOne(activation, sums + i, 1, values + i, slopes + i);
    }
  });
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
                                  : activation == Activation::kTanh ? tanhOf<float>(z)
                                                                    : sigmoidOf<float>(z);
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
