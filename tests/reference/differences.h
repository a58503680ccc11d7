// Gradients by central differences: a check on the backward pass that uses only the forward one.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "model.h"

namespace mlp::reference {

constexpr double kDifferenceStep = 1e-5;

inline bool sameUnitsOn(const Forward& a, const Forward& b) {
  const auto sameSide = [](double x, double y) { return (x > 0) == (y > 0); };
  return std::equal(a.hidden.begin(), a.hidden.end(), b.hidden.begin(),
                    [&](const Array2d& x, const Array2d& y) {
                      return std::equal(x.values.begin(), x.values.end(), y.values.begin(), sameSide);
                    });
}

// d(mean loss) / d(weights[index]). Nothing if the step crosses a ReLU's kink, where a difference is no
// derivative. The weights end as they began.
inline std::optional<double> centralDifference(const Model& model, std::vector<double>& weights,
                                               const Batch& batch, size_t index) {
  const double middle = weights[index];
  weights[index] = middle + kDifferenceStep;
  const Forward above = model.forward(weights, batch);
  weights[index] = middle - kDifferenceStep;
  const Forward below = model.forward(weights, batch);
  weights[index] = middle;
  if (model.network.activation == Activation::kRelu && !sameUnitsOn(above, below)) return std::nullopt;
  return (model.losses(above, batch).mean() - model.losses(below, batch).mean()) / (2 * kDifferenceStep);
}

}  // namespace mlp::reference
