// One parameter's update, for each optimiser. V is a number, or a CPU vector of them (simd/lanes.h).
#pragma once

#include "base/arithmetic.h"
#include "../model/choices.h"

namespace mlp {

// The coefficients of one step.
template <class T>
struct UpdateRates {
  T rate;         // for AdamW, divided by the first moment's bias correction
  T momentum;     // for AdamW, beta1
  T decay;        // SGD adds decay w to the gradient; AdamW first multiplies w by it
  T freshShare;   // AdamW: 1 - beta1
  T secondScale;  // AdamW: 1 / sqrt(the second moment's bias correction)
  T penalty;      // anyUpdate adds this times a weight to its gradient
  T lookAhead;    // SGD: Nesterov's momentum, or 0
};

// Adam's constants. The fast kernels have the usual ones compiled in.
template <class T>
struct AdamConstants {
  T beta2 = T(kAdamBeta2);
  T freshShare = T(1 - kAdamBeta2);
  T epsilon = T(kAdamEpsilon);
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
MLP_HOST_DEVICE void adamMoments(const UpdateRates<T>& rates, const V& gradient, V& first, V& second,
                                 AdamConstants<T> adam = {}) {
  using exact::flushBelow, exact::flushTiny, exact::fma, exact::mul;
  const V kept = flushTiny(gradient);
  first = flushTiny(fma(V(rates.momentum), first, mul(V(rates.freshShare), kept)));
  second = flushBelow(fma(V(adam.beta2), second, mul(V(adam.freshShare), mul(kept, kept))),
                      V(exact::kTiny<T> * exact::kTiny<T>));
}

// What the first moment is divided by, from the second's square root.
MLP_EITHER_SIDE
template <class V, class T>
MLP_HOST_DEVICE V adamSpread(const UpdateRates<T>& rates, const V& root, AdamConstants<T> adam = {}) {
  using exact::fma;
  return fma(root, V(rates.secondScale), V(adam.epsilon));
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
                                V& second, AdamConstants<T> adam = {}) {
  using exact::sqrt;
  adamMoments(rates, gradient, first, second, adam);
  weight = adamWeight(rates, weight, V(first / adamSpread(rates, V(sqrt(second)), adam)));
}

// What stays the same in all the updates of a job.
template <class T>
struct UpdateRule {
  Optimizer optimizer;
  AdamConstants<T> adam;
};

// The update under any recipe. A bias has no penalty, and only Adam touches `second`.
//
// L-BFGS moves the weights itself (engines/lbfgs.cpp). Its steps only add up the gradient in `first`.
MLP_EITHER_SIDE
template <class V, class T>
MLP_HOST_DEVICE void anyUpdate(const UpdateRule<T>& rule, const UpdateRates<T>& rates, bool isBias,
                               V gradient, V& weight, V& first, V& second) {
  static_assert(areAll(Optimizer::kSgd, Optimizer::kAdamW, Optimizer::kLbfgs));
  using exact::flushTiny, exact::fma, exact::mul;
  if (rule.optimizer == Optimizer::kLbfgs) {
    first = fma(V(rates.rate), gradient, first);
    return;
  }
  const bool penalised = rates.penalty != 0 && !isBias;
  if (penalised) gradient = fma(V(rates.penalty), weight, gradient);
  if (rule.optimizer == Optimizer::kAdamW)
    return adamUpdate(rates, gradient, weight, first, second, rule.adam);
  if (rates.lookAhead == 0) {
    sgdUpdate(rates, gradient, weight, first);
  } else {
    const V push = mul(V(-rates.rate), fma(V(rates.decay), weight, gradient));
    first = flushTiny(fma(V(rates.momentum), first, push));
    weight = weight + fma(V(rates.lookAhead), first, push);
  }
  if (penalised) weight = flushTiny(weight);  // a weight that nothing uses shrinks without end
}

// The factor that holds a gradient's length to `limit`.
template <class T>
MLP_HOST_DEVICE T clipFactor(T sumOfSquares, T limit) {
  return lesser(limit / (exact::sqrt(sumOfSquares) + T(1e-6)), T(1));
}

}  // namespace mlp
