// Softmax of one row and its general backward pass, by a team (team.h). A row is anything that takes [].
#pragma once

#include <type_traits>

#include "team.h"

namespace mlp {

// What turns a row's logits into probabilities: p = exp(logit - top) / sum.
template <class T>
struct SoftmaxScale {
  T top;
  T sum;
};

// y = softmax(logits). The two may be the same array.
MLP_EITHER_SIDE
template <bool kFloored = false, class Team, class Logits, class Probabilities>
MLP_HOST_DEVICE auto softmaxRow(const Team& team, int classes, const Logits& logits, Probabilities&& y) {
  using T = std::decay_t<decltype(y[0])>;
  const T top = team.template max<T>(classes, [&](int c) MLP_INLINE_LAMBDA { return logits[c]; });
  const T sum = team.template sum<T>(classes, [&](int c) MLP_INLINE_LAMBDA {
    return y[c] = kFloored ? exact::flooredExp<T>(logits[c] - top) : exact::exp(logits[c] - top);
  });
  team.each(classes, [&](int c) MLP_INLINE_LAMBDA { y[c] /= sum; });
  return SoftmaxScale<T>{top, sum};
}

// dx = y (dy - sum(y dy)), where dy(c) gives one entry. dx may be the same array as y.
MLP_EITHER_SIDE
template <class Team, class Probabilities, class Gradient, class Result>
MLP_HOST_DEVICE void softmaxBackwardRow(const Team& team, int classes, const Probabilities& y, Gradient dy,
                                        Result&& dx) {
  using T = std::decay_t<decltype(y[0])>;
  const T mean =
      team.template sum<T>(classes, [&](int c) MLP_INLINE_LAMBDA { return exact::mul(y[c], dy(c)); });
  team.each(classes, [&](int c) MLP_INLINE_LAMBDA { dx[c] = exact::mul(y[c], dy(c) - mean); });
}

}  // namespace mlp
