// Tells when a run has blown up.
//
// Waiting for a NaN is not enough: after one huge step a ReLU network often goes dead and stays finite.
// One huge loss proves nothing either, since a batch may hold an outlier. So the loss must stay huge.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "base/error.h"
#include "../model/run.h"

namespace mlp {

constexpr double kExplodedLoss = 1e3;    // times the loss scale,
constexpr int kExplodedSteps = 8;        // for this many steps in a row
constexpr double kExplodedWeight = 1e4;  // times the weight scale

// NaN counts as infinite.
inline double largestMagnitude(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values)
    largest = std::isnan(value) ? HUGE_VAL : std::max(largest, std::fabs(value));
  return largest;
}

// Judges the loss of step `step`, counted from 1. Unscaled targets may make any batch's loss large.
inline std::optional<Divergence> watchLoss(LossWatch& watch, int64_t step, double loss,
                                           double largestTarget) {
  if (watch.lossScale == 0) watch.lossScale = std::max({1.0, loss, largestTarget * largestTarget});
  watch.highSteps = loss <= kExplodedLoss * watch.lossScale ? 0 : watch.highSteps + 1;
  if (std::isfinite(loss) && watch.highSteps < kExplodedSteps) return std::nullopt;
  if (watch.highSteps <= 1)
    return Divergence{step, std::isnan(loss) ? "the loss is NaN" : "the loss is infinite"};
  return Divergence{step - watch.highSteps + 1, "the loss exploded"};
}

// Judges the weights after the last step, which no loss has seen. A bounded loss explodes only here.
inline std::optional<Divergence> watchWeights(const Run& run) {
  const double largest = largestMagnitude(run.state.weights);
  const double scale = run.watch.weightScale * std::sqrt(std::max(run.watch.lossScale, 1.0));
  if (!std::isfinite(largest)) return Divergence{run.step, "a weight is no longer finite"};
  if (largest > kExplodedWeight * scale)
    return Divergence{run.step, format("a weight has grown to %.3g", largest)};
  return std::nullopt;
}

}  // namespace mlp
