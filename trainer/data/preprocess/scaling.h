// Fits the scaling of features and targets to the training rows, and applies it to any rows.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "../cell_loops.h"
#include "../../model/dataset.h"
#include "../request.h"
#include "preprocessing.h"

namespace mlp {

// columnMeans, in which a row of weight k counts as k rows. The weights' own mean is 1.
inline std::vector<double> weightedMeans(const Cells& cells, size_t columns, const double* centres,
                                         const std::vector<double>& weights, int threads) {
  if (weights.empty()) return columnMeans(cells, columns, centres, threads);
  const auto means = [&](const auto& stored) {
    // The sums are of distances from the first row, so that a constant column's mean is exact.
    std::vector<double> sums(columns);
    for (size_t row = 0; row < weights.size(); ++row) {
      for (size_t i = 0; i < columns; ++i) {
        const double gap = stored[row * columns + i] - (centres != nullptr ? centres[i] : stored[i]);
        sums[i] += exact::mul(weights[row], centres != nullptr ? exact::mul(gap, gap) : gap);
      }
    }
    for (size_t i = 0; i < columns; ++i)
      sums[i] = sums[i] / double(weights.size()) + (centres != nullptr ? 0 : stored[i]);
    return sums;
  };
  return std::visit(means, cells);
}

// Each column's mean and standard deviation, over the population as in scikit-learn. A column that
// varies only by the rounding of its mean is constant, and is not divided.
inline Scaling standardScaling(const Cells& cells, size_t columns, const std::vector<double>& weights,
                               int threads) {
  Scaling scaling{weightedMeans(cells, columns, nullptr, weights, threads), {}};
  scaling.divisors = weightedMeans(cells, columns, scaling.offsets.data(), weights, threads);
  for (size_t i = 0; i < columns; ++i) {
    const double deviation = exact::sqrt(scaling.divisors[i]);
    scaling.divisors[i] = deviation > 1e-13 * std::fabs(scaling.offsets[i]) ? deviation : 1;
  }
  return scaling;
}

// For Scale::kSparse. A feature that is mostly zeros is only divided, by its largest size. Values within 1
// are left as they are, so that TF-IDF keeps its weights, unless all such features are smaller.
inline Scaling sparseScaling(const Dataset& train, int threads) {
  const auto forEachEntry = [&](const auto& visit) {
    const auto walk = [&](const auto& cells) {
      for (int row = 0; row < train.rows; ++row)
        train.forEachStored(cells, row, [&](int feature, double cell) { visit(row, feature, cell); });
    };
    std::visit(walk, train.cells);
  };
  Scaling scaling = Scaling::uniform(train.features, 0);
  std::vector<size_t> zeros(train.features, train.rows);
  forEachEntry([&](int /*row*/, int feature, double cell) {
    zeros[feature] -= size_t(cell != 0);
    scaling.divisors[feature] = std::max(scaling.divisors[feature], std::fabs(cell));
  });
  std::vector<int> places(train.features, -1);  // of the other features, among themselves
  int others = 0;
  double largest = 0;
  for (int feature = 0; feature < train.features; ++feature) {
    if (!isMostlyZeros(zeros[feature], train.rows)) places[feature] = others++;
    if (places[feature] < 0) largest = std::max(largest, scaling.divisors[feature]);
  }
  std::vector<double> cells(size_t(train.rows) * others);
  forEachEntry([&](int row, int feature, double cell) {
    if (places[feature] >= 0) cells[size_t(row) * others + places[feature]] = cell;
  });
  const Scaling standard =
      others > 0 ? standardScaling(std::move(cells), others, train.rowWeights, threads) : Scaling();
  const double least = largest > 0 ? std::min(largest, 1.0) : 1;
  for (int feature = 0; feature < train.features; ++feature) {
    const int place = places[feature];
    scaling.offsets[feature] = place < 0 ? 0 : standard.offsets[place];
    scaling.divisors[feature] =
        place < 0 ? std::max(scaling.divisors[feature], least) : standard.divisors[place];
  }
  return scaling;
}

// The median, and the mean distance from it with the outer hundredths brought in, which wild values do not
// sway. The factor makes that a normal distribution's deviation.
inline std::pair<double, double> medianAndSpread(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const size_t outer = values.size() / 100;
  const double median = values[values.size() / 2];
  double sum = 0;
  for (const double value : values)
    sum += std::fabs(std::clamp(value, values[outer], values[values.size() - 1 - outer]) - median);
  return {median, exact::mul(1.25, sum / double(values.size()))};
}

// Counts are divided by their mean and keep their zero, since the network gives their logarithm.
inline Scaling targetScaling(const Dataset& train, size_t targets, const DataRequest& request) {
  Scaling scaling = standardScaling(CellArray<double>::borrowing(train.targets.data(), train.targets.size()),
                                    targets, train.rowWeights, request.threads);
  for (size_t i = 0; i < targets && request.targetScale != TargetScale::kStandard; ++i) {
    std::vector<double> values;
    for (size_t at = i; at < train.targets.size(); at += targets) values.push_back(train.targets[at]);
    const auto [offset, divisor] = request.targetScale == TargetScale::kCounts
                                       ? std::pair(0.0, scaling.offsets[i])
                                       : medianAndSpread(std::move(values));
    scaling.offsets[i] = offset;
    if (divisor > 0) scaling.divisors[i] = divisor;
  }
  return scaling;
}

// `train` is encoded but not yet scaled. The 0s and 1s of categories and marks stay as they are: a rare
// one, standardised, would be huge. Ramps are only centred.
inline void fitScaling(const Dataset& train, const DataRequest& request, Preprocessing& fitted) {
  const auto features = size_t(train.features);
  fitted.inputs = Scaling::uniform(features, fitted.scale == Scale::kPixels ? 255 : 1);
  if (fitted.scale == Scale::kSparse) fitted.inputs = sparseScaling(train, request.threads);
  const std::vector<int> stored = train.featuresOfCells();
  if (fitted.scale == Scale::kStandard && !stored.empty()) {
    const Scaling standard = standardScaling(train.cells, stored.size(), train.rowWeights, request.threads);
    for (size_t i = 0; i < stored.size(); ++i) {
      fitted.inputs.offsets[stored[i]] = standard.offsets[i];
      fitted.inputs.divisors[stored[i]] = standard.divisors[i];
    }
  }
  size_t feature = 0;
  for (const ColumnRule& rule : fitted.columns) {
    const size_t unscaled = rule.features() - rule.lookup.width;
    for (size_t i = size_t(rule.isNumeric() && !rule.ramps); i < unscaled && fitted.transposeRows == 0; ++i) {
      if (!rule.ramps) fitted.inputs.offsets[feature + i] = 0;
      fitted.inputs.divisors[feature + i] = 1;
    }
    feature += rule.features();
  }
  fitted.byteArithmetic = fitted.scale != Scale::kNone && train.cells.index() == 0;
  if (fitted.classifies()) return;
  const size_t outputs = fitted.targetNames.size();
  fitted.targets = fitted.scale == Scale::kNone || fitted.isMultilabel()
                       ? Scaling::uniform(outputs, 1)
                       : targetScaling(train, outputs, request);
}

// A Dataset scales bytes in float32 and other cells in float64, and whether a file fits in bytes depends
// on all its rows. So that no row's result depends on its neighbours, the training rows' way is imposed.
inline void applyScaling(const Preprocessing& fitted, Dataset& data) {
  Scaling scaling = fitted.inputs;
  const auto* bytes = std::get_if<0>(&data.cells);
  if (bytes != nullptr && !fitted.byteArithmetic && fitted.scale != Scale::kNone) {
    data.cells = std::vector<float>(bytes->begin(), bytes->end());
  } else if (bytes == nullptr && fitted.byteArithmetic) {
    std::vector<float> scaled = std::visit(
        [](const auto& cells) { return std::vector<float>(cells.begin(), cells.end()); }, data.cells);
    const std::vector<int> stored = data.featuresOfCells();
    for (size_t i = 0; i < scaled.size(); ++i) {
      const int feature = stored[i % stored.size()];
      scaled[i] = (scaled[i] - float(scaling.offsets[feature])) / float(scaling.divisors[feature]);
    }
    data.cells = std::move(scaled);
    for (const int feature : stored) {
      scaling.offsets[feature] = 0;
      scaling.divisors[feature] = 1;
    }
  }
  data.offsets = std::move(scaling.offsets);
  data.divisors = std::move(scaling.divisors);
  const size_t outputs = fitted.targetNames.size();
  for (size_t first = 0; first < data.targets.size(); first += outputs) {
    double* row = &data.targets[first];
    for (size_t i = 0; i < outputs; ++i)
      row[i] = (row[i] - fitted.targets.offsets[i]) / fitted.targets.divisors[i];
  }
  if (fitted.quantiles.empty()) return;
  for (size_t i = 0; i < fitted.targetNames.size(); ++i)
    data.quantiles.insert(data.quantiles.end(), fitted.quantiles.begin(), fitted.quantiles.end());
  for (const double target : std::exchange(data.targets, {}))  // each quantile's output has the same target
    data.targets.insert(data.targets.end(), fitted.quantiles.size(), target);
}

}  // namespace mlp
