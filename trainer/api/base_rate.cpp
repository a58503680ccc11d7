// The base rate of scoring.h: the best answer that takes no look at a row's features.

#include <algorithm>
#include <vector>

#include "scoring.h"

namespace mlp {
namespace {

// The constant with the least Huber loss, by steps of gradient descent from a guess.
double huberCentre(const WeightedValues& targets, double centre) {
  for (int step = 0; step < 20; ++step) {
    double pull = 0;
    double total = 0;
    for (const auto& [target, weight] : targets) {
      pull += exact::mul(weight, std::clamp(target - centre, -1.0, 1.0));
      total += weight;
    }
    centre += pull / total;
  }
  return centre;
}

}  // namespace

double weightedQuantile(WeightedValues values, double level) {
  std::sort(values.begin(), values.end());
  double total = 0;
  for (const auto& [value, weight] : values) total += weight;
  double below = 0;
  for (const auto& [value, weight] : values) {
    below += weight;
    if (below >= exact::mul(level, total)) return value;
  }
  return values.back().first;
}

std::vector<double> baseRateOutputs(const Dataset& data, Loss loss, int outputs) {
  constexpr double kLeastRows = 0.5;  // stands for none, whose logarithm is infinite
  std::vector<double> best(outputs);
  if (targetScaleOf(loss) == TargetScale::kRobust) {
    for (int output = 0; output < outputs; ++output) {
      WeightedValues targets(data.rows);
      for (int row = 0; row < data.rows; ++row)
        targets[row] = {data.targets[size_t(row) * outputs + output], data.weightOf(row)};
      best[output] = weightedQuantile(targets, loss == Loss::kQuantile ? data.quantiles[output] : 0.5);
      if (loss == Loss::kHuber) best[output] = huberCentre(targets, best[output]);
    }
    return best;
  }
  for (size_t row = 0; row < data.labels.size(); ++row) best[data.labels[row]] += data.lossWeightOf(int(row));
  for (size_t at = 0; at < data.targets.size(); ++at)
    best[at % outputs] += exact::mul(data.weightOf(int(at / outputs)), data.targets[at]);
  const double total = data.totalWeight();
  for (double& sum : best) {
    const double against = loss == Loss::kBce ? std::max(total - sum, kLeastRows) : total;
    sum = loss == Loss::kMse ? sum / total : exact::log(std::max(sum, kLeastRows) / against);
  }
  return best;
}

}  // namespace mlp
