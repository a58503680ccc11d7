// The loss of one row and its gradient, by a team (team.h).
#pragma once

#include "../model/choices.h"
#include "softmax_row.h"

namespace mlp {

// What a row should give: values for MSE and BCE, and a label for the other losses. Beside a label, `values`
// is null or holds the weight of each class.
template <class T>
struct RowTarget {
  int label;
  const T* values;
};

template <class T>
struct Targets {
  const int* labels = nullptr;
  const T* values = nullptr;

  MLP_HOST_DEVICE RowTarget<T> row(int index, int outputs) const {
    if (labels != nullptr) return {labels[index], values};
    return {0, values + size_t(index) * outputs};
  }
};

// A row's loss is log(sum) + rest. The gradient does not need it, so a kernel may take the log later.
template <class T>
struct LossTerms {
  T sum;
  T rest;

  MLP_HOST_DEVICE T value() const { return exact::log(sum) + rest; }
};

// Returns the row's loss, and writes d(the batch's mean loss) / d(outputs), given perRow = 1 / the batch's
// rows. Label smoothing moves that much of the label's probability evenly onto all classes.
MLP_EITHER_SIDE
template <class Team, class T, class Outputs, class Gradients>
MLP_HOST_DEVICE LossTerms<T> rowLoss(const Team& team, Loss loss, T smoothing, T perRow, RowTarget<T> target,
                                     int count, const Outputs& outputs, Gradients&& gradients) {
  static_assert(areAll(Loss::kMse, Loss::kBce, Loss::kBrier, Loss::kCrossEntropy));
  using exact::flushTiny, exact::mul;
  if (loss == Loss::kMse) {
    const T scale = (perRow + perRow) / T(count);
    const T squares = team.template sum<T>(count, [&](int c) MLP_INLINE_LAMBDA {
      const T error = outputs[c] - target.values[c];
      gradients[c] = flushTiny(mul(error, scale));
      return mul(error, error);
    });
    return {1, squares / T(count)};
  }

  if (loss == Loss::kBce) {  // a sigmoid for each output, taken from e^-|z| so that nothing overflows
    const T total = team.template sum<T>(count, [&](int c) MLP_INLINE_LAMBDA {
      const T z = outputs[c];
      const T small = exact::flooredExp(-exact::abs(z));
      gradients[c] =
          flushTiny(mul((z < 0 ? small : T(1)) / (1 + small) - target.values[c], perRow / T(count)));
      return exact::log(1 + small) + exact::fma(-z, target.values[c], greater(z, T(0)));
    });
    return {1, total / T(count)};
  }

  const bool weighted = target.values != nullptr;
  const T weight = weighted ? target.values[target.label] : T(1);
  if (weighted) perRow = mul(perRow, weight);
  auto& probabilities = gradients;
  const T spread = smoothing == 0 ? T(0) : smoothing / T(count);
  const T peak = (1 - smoothing) + spread;
  const auto error = [&](int c)
                         MLP_INLINE_LAMBDA { return probabilities[c] - (c == target.label ? peak : spread); };
  const SoftmaxScale<T> scale = softmaxRow<true>(team, count, outputs, probabilities);

  if (loss == Loss::kBrier) {
    const T squares =
        team.template sum<T>(count, [&](int c) MLP_INLINE_LAMBDA { return mul(error(c), error(c)); });
    const auto slope = [&](int c) MLP_INLINE_LAMBDA { return mul(error(c), perRow + perRow); };
    softmaxBackwardRow(team, count, probabilities, slope, gradients);
    team.each(count, [&](int c) MLP_INLINE_LAMBDA { gradients[c] = flushTiny<T>(gradients[c]); });
    return {1, weighted ? mul(weight, squares) : squares};
  }

  team.each(count, [&](int c) MLP_INLINE_LAMBDA { gradients[c] = flushTiny(mul(error(c), perRow)); });
  T expected = team.pick(outputs, target.label) - scale.top;
  if (smoothing != 0) {
    const T all =
        team.template sum<T>(count, [&](int c) MLP_INLINE_LAMBDA { return outputs[c] - scale.top; });
    expected = exact::fma(spread, all, mul(1 - smoothing, expected));
  }
  if (weighted) return {1, mul(weight, exact::log(scale.sum) - expected)};
  return {scale.sum, -expected};
}

}  // namespace mlp
