// One parameter's update, for each optimiser. V is a number, or a CPU vector of them (simd/lanes.h).
#pragma once

#include "base/arithmetic.h"
#include "../model/choices.h"

namespace mlp {

constexpr double kAdamBeta2 = 0.999;
constexpr double kAdamEpsilon = 1e-8;

// The coefficients of one step.
template <class T>
struct UpdateRates {
  T rate;         // for AdamW, divided by the first moment's bias correction
  T momentum;     // for AdamW, beta1
  T decay;        // SGD adds decay w to the gradient; AdamW first multiplies w by it
  T freshShare;   // AdamW: 1 - beta1
  T secondScale;  // AdamW: 1 / sqrt(the second moment's bias correction)
};

MLP_EITHER_SIDE
template <class V, class T>
MLP_HOST_DEVICE void sgdUpdate(const UpdateRates<T>& rates, const V& gradient, V& weight, V& velocity) {
  using exact::flushTiny, exact::fma, exact::mul;
  const V pull = fma(V(rates.decay), weight, gradient);
  velocity = flushTiny(fma(V(rates.momentum), velocity, mul(V(-rates.rate), pull)));
  weight = weight + velocity;
}

MLP_EITHER_SIDE
template <class V, class T>
MLP_HOST_DEVICE void adamMoments(const UpdateRates<T>& rates, const V& gradient, V& first, V& second) {
  using exact::flushBelow, exact::flushTiny, exact::fma, exact::mul;
  const V kept = flushTiny(gradient);
  first = flushTiny(fma(V(rates.momentum), first, mul(V(rates.freshShare), kept)));
  second = flushBelow(fma(V(T(kAdamBeta2)), second, mul(V(T(1 - kAdamBeta2)), mul(kept, kept))),
                      V(exact::kTiny<T> * exact::kTiny<T>));
}

// What the first moment is divided by, from the second's square root.
MLP_EITHER_SIDE
template <class V, class T>
MLP_HOST_DEVICE V adamSpread(const UpdateRates<T>& rates, const V& root) {
  using exact::fma;
  return fma(root, V(rates.secondScale), V(T(kAdamEpsilon)));
}

// The new weight, from that quotient.
MLP_EITHER_SIDE
template <class V, class T>
MLP_HOST_DEVICE V adamWeight(const UpdateRates<T>& rates, const V& weight, const V& change) {
  using exact::flushTiny, exact::fma, exact::mul;
  return flushTiny(fma(V(-rates.rate), change, mul(weight, V(rates.decay))));
}

MLP_EITHER_SIDE
template <class V, class T>
MLP_HOST_DEVICE void adamUpdate(const UpdateRates<T>& rates, const V& gradient, V& weight, V& first,
                                V& second) {
  using exact::sqrt;
  adamMoments(rates, gradient, first, second);
  weight = adamWeight(rates, weight, V(first / adamSpread(rates, V(sqrt(second)))));
}

// The factor that holds a gradient's length to `limit`.
template <class T>
MLP_HOST_DEVICE T clipFactor(T sumOfSquares, T limit) {
  return lesser(limit / (exact::sqrt(sumOfSquares) + T(1e-6)), T(1));
}

}  // namespace mlp
