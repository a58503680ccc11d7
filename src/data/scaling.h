// Fits the scaling of features and targets to the training rows, and applies it to any rows.
#pragma once

#include <vector>

#include "../ops/tensor_op.h"
#include "array.h"
#include "preprocessing.h"

namespace mlp {

// Each column's mean and standard deviation, over the population as in scikit-learn. A column that
// varies only by the rounding of its mean is constant, and is not divided.
template <class Stored>
Scaling standardScaling(const std::vector<Stored>& cells, size_t columns, int threads) {
  const size_t rows = cells.size() / columns;
  Scaling scaling = Scaling::uniform(columns, 1);
  ThreadPool pool(threads);
  TensorOps ops(pool);
  const Tensor values(cells.data(), {rows, columns});
  const Tensor means(scaling.offsets.data(), {columns});
  ops.sum(blended(means, 1.0 / double(rows)), op::Copy(), values);
  ops.sum(blended(Tensor(scaling.divisors.data(), {columns}), 1.0 / double(rows)), op::SquaredDifference(),
          values, means);
  for (size_t i = 0; i < columns; ++i) {
    const double deviation = exact::sqrt(scaling.divisors[i]);
    scaling.divisors[i] = deviation > 1e-13 * std::fabs(scaling.offsets[i]) ? deviation : 1;
  }
  return scaling;
}

// `train` is encoded but not yet scaled. The 0s and 1s of categories and marks stay as they are: a rare
// one, standardised, would be huge.
inline void fitScaling(const Dataset& train, int threads, Preprocessing& fitted) {
  const auto features = size_t(train.features);
  fitted.inputs = Scaling::uniform(features, fitted.scale == Scale::kPixels ? 255 : 1);
  if (fitted.scale == Scale::kStandard) {
    fitted.inputs =
        std::visit([&](const auto& cells) { return standardScaling(cells, features, threads); }, train.cells);
  }
  size_t feature = 0;
  for (const ColumnRule& rule : fitted.columns) {
    for (size_t i = size_t(rule.isNumeric()); i < rule.features() && fitted.transposeRows == 0; ++i) {
      fitted.inputs.offsets[feature + i] = 0;
      fitted.inputs.divisors[feature + i] = 1;
    }
    feature += rule.features();
  }
  fitted.byteArithmetic = fitted.scale != Scale::kNone && train.cells.index() == 0;
  if (fitted.classifies()) return;
  const size_t outputs = fitted.targetNames.size();
  fitted.targets = fitted.scale == Scale::kNone ? Scaling::uniform(outputs, 1)
                                                : standardScaling(train.targets, outputs, threads);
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
    for (size_t i = 0; i < scaled.size(); ++i) {
      scaled[i] = (scaled[i] - float(scaling.offsets[i % data.features])) /
                  float(scaling.divisors[i % data.features]);
    }
    data.cells = std::move(scaled);
    scaling = Scaling::uniform(data.features, 1);
  }
  data.offsets = std::move(scaling.offsets);
  data.divisors = std::move(scaling.divisors);
  for (size_t i = 0; i < data.targets.size(); ++i) {
    const size_t output = i % fitted.targetNames.size();
    data.targets[i] = (data.targets[i] - fitted.targets.offsets[output]) / fitted.targets.divisors[output];
  }
}

}  // namespace mlp
