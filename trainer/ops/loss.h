// The loss of one row and its gradient, by a team (team.h).
#pragma once

#include "../model/choices.h"
#include "softmax_row.h"

namespace mlp {

// What a row should give: a label for cross-entropy and Brier's loss, and else values. Beside a label,
// `values` is null or holds the weight of each class.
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
//
// These four losses are those that the fast kernels have: cross-entropy, Brier's, MSE and BCE.
MLP_EITHER_SIDE
template <class Team, class T, class Outputs, class Gradients>
MLP_HOST_DEVICE LossTerms<T> rowLoss(const Team& team, Loss loss, T smoothing, T perRow, RowTarget<T> target,
                                     int count, const Outputs& outputs, Gradients&& gradients) {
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

template <class T>
struct OutputLoss {
  T value;
  T slope;  // by the output
};

// The regression losses other than MSE, for one output. `level` is the quantile's.
template <class T>
MLP_HOST_DEVICE OutputLoss<T> outputLoss(Loss loss, T output, T target, T level) {
  using exact::mul;
  if (loss == Loss::kPoisson) {  // half the deviance, where the output is the logarithm of the mean
    const T excess = exact::exp(output) - target;
    return {target > 0 ? exact::fma(target, exact::log(target) - output, excess) : excess, excess};
  }
  const T error = output - target;
  const T sign = T(int(error > 0) - int(error < 0));
  if (loss == Loss::kMae) return {exact::abs(error), sign};
  if (loss == Loss::kHuber) {  // a parabola within 1 of the target, and straight beyond
    if (exact::abs(error) < 1) return {mul(T(0.5), mul(error, error)), error};
    return {exact::abs(error) - T(0.5), sign};
  }
  const T slope = error > 0 ? 1 - level : error < 0 ? -level : T(0);  // the pinball loss
  return {mul(slope, error), slope};
}

// What stays the same in the losses of all a job's rows.
template <class T>
struct LossRule {
  Loss loss;
  bool pinsFirstLogit = false;   // see Recipe
  const T* quantiles = nullptr;  // one for each output, under the quantile loss
};

// rowLoss for any loss, and for a row of any weight.
MLP_EITHER_SIDE
template <class Team, class T>
MLP_HOST_DEVICE T anyRowLoss(const Team& team, const LossRule<T>& rule, T smoothing, T perRow,
                             RowTarget<T> target, T weight, int count, const T* outputs, T* gradients) {
  static_assert(areAll(Loss::kMse, Loss::kBce, Loss::kBrier, Loss::kCrossEntropy, Loss::kMae, Loss::kHuber,
                       Loss::kPoisson, Loss::kQuantile));
  using exact::mul;
  perRow = mul(perRow, weight);
  if (rule.loss <= Loss::kBce) {
    const T value = rowLoss(team, rule.loss, smoothing, perRow, target, count, outputs, gradients).value();
    if (rule.pinsFirstLogit) team.each(1, [&](int first) MLP_INLINE_LAMBDA { gradients[first] = 0; });
    return mul(weight, value);
  }
  const T total = team.template sum<T>(count, [&](int c) MLP_INLINE_LAMBDA {
    const T level = rule.loss == Loss::kQuantile ? rule.quantiles[c] : T(0);
    const OutputLoss<T> own = outputLoss(rule.loss, outputs[c], target.values[c], level);
    gradients[c] = exact::flushTiny(mul(own.slope, perRow / T(count)));
    return own.value;
  });
  return mul(weight, total / T(count));
}

}  // namespace mlp
