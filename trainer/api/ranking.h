// How well chances put the yeses above the noes: the ROC curve, the area under it, and average precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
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

// From (0, 0), with a point for each different chance.
inline std::vector<RocPoint> rocCurve(Chances chances) {
  for (auto& [chance, yes] : chances) chance = std::isnan(chance) ? 0 : chance;
  std::sort(chances.begin(), chances.end(), std::greater<>());
  std::vector<RocPoint> curve{{0, 0}};
  for (size_t i = 0; i < chances.size(); ++i) {
    if (i == 0 || chances[i].first != chances[i - 1].first) curve.push_back(curve.back());
    ++(chances[i].second ? curve.back().yeses : curve.back().noes);
  }
  return curve;
}

// Both as scikit-learn has them. The area is NaN unless there are both yeses and noes, and
// the precision unless there is a yes.
inline std::pair<double, double> aucAndAveragePrecision(const Chances& chances) {
  const std::vector<RocPoint> curve = rocCurve(chances);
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
