// How well chances put the yeses above the noes: the ROC curve, the area under it, and average precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/rounding.h"

namespace mlp {

using Chances = std::vector<std::pair<double, bool>>;  // each with whether it came true

// How many noes and yeses have at least some chance.
struct RocPoint {
  double noes;
  double yeses;
};

// From (0, 0), with a point for each different chance. `weights` has one for each chance, or is empty for
// ones.
inline std::vector<RocPoint> rocCurve(const Chances& chances, const std::vector<double>& weights = {}) {
  std::vector<std::tuple<double, bool, double>> ranked;
  for (const auto& [chance, yes] : chances)
    ranked.emplace_back(std::isnan(chance) ? 0 : chance, yes, weights.empty() ? 1 : weights[ranked.size()]);
  std::sort(ranked.begin(), ranked.end(), std::greater<>());
  std::vector<RocPoint> curve{{0, 0}};
  double previous = -1;
  for (const auto& [chance, yes, weight] : ranked) {
    if (chance != std::exchange(previous, chance)) curve.push_back(curve.back());
    (yes ? curve.back().yeses : curve.back().noes) += weight;
  }
  return curve;
}

// Both as scikit-learn has them. The area is NaN unless there are both yeses and noes, and
// the precision unless there is a yes.
inline std::pair<double, double> aucAndAveragePrecision(const Chances& chances,
                                                        const std::vector<double>& weights) {
  const std::vector<RocPoint> curve = rocCurve(chances, weights);
  double area = 0;
  double precision = 0;
  for (size_t i = 1; i < curve.size(); ++i) {
    const auto [noes, yeses] = curve[i];
    area = exact::fma(noes - curve[i - 1].noes, (yeses + curve[i - 1].yeses) / 2, area);
    precision = exact::fma(yeses - curve[i - 1].yeses, yeses / (yeses + noes), precision);
  }
  const auto [noes, yeses] = curve.back();
  return {noes * yeses > 0 ? area / (noes * yeses) : NAN, yeses > 0 ? precision / yeses : NAN};
}

}  // namespace mlp
