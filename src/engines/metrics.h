// How good a model is on labelled rows. The sums have a fixed order, since early stopping and a sweep's
// ranking depend on them.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "../model/model_file.h"
#include "../ops/loss.h"
#include "../ops/rows.h"
#include "../ops/tensor_op.h"
#include "inference.h"

namespace mlp {

// One target of a regression, in the user's units.
struct TargetFit {
  double rmse;
  double r2;
};

struct Evaluation {
  int rows = 0;
  Score score;                  // its loss is the recipe's, without smoothing or dropout
  std::vector<double> outputs;  // rows x outputs, as the network gives them

  std::vector<int> predicted;  // classification: a class for each row

  std::vector<TargetFit> targets;  // regression
  double r2 = 0;                   // their mean
};

// Rows x outputs.
inline std::vector<double> modelOutputs(DeviceData& data, const Model& model) {
  return networkOutputs(data, model.network, model.weights, model.recipe.precision);
}

// Of equal outputs the first wins.
inline std::vector<int> likeliestClasses(const std::vector<double>& outputs, int classes) {
  std::vector<int> chosen(outputs.size() / classes);
  for (size_t row = 0; row < chosen.size(); ++row) {
    const double* first = &outputs[row * classes];
    chosen[row] = int(std::max_element(first, first + classes) - first);
  }
  return chosen;
}

inline void scoreClasses(DeviceData& data, const Model& model, Evaluation& result) {
  const std::vector<int>& labels = data.host().labels;
  const int rows = result.rows;
  const int classes = model.network.outputs();
  std::vector<double> losses(rows);
  std::vector<double> gradients(result.outputs.size());
  forEachRowOnHost(data.device(), rows, classes, [&](int row) MLP_INLINE_LAMBDA {
    const size_t first = size_t(row) * classes;
    losses[row] = rowLoss(SerialTeam(), model.recipe.loss, 0.0, 1.0, RowTarget<double>{labels[row], nullptr},
                          classes, &result.outputs[first], &gradients[first])
                      .value();
  });
  result.predicted = likeliestClasses(result.outputs, classes);
  double loss = 0;
  double right = 0;
  TensorOps ops(data.device().threads());
  ops.sum(Tensor(&loss, {1}), op::Copy(), Tensor(losses.data(), {rows}));
  ops.sum(Tensor(&right, {1}), op::Equal(), Tensor(result.predicted.data(), {rows}),
          Tensor(labels.data(), {rows}));
  result.score = {loss / rows, right / rows};
}

inline void scoreTargets(DeviceData& data, const Model& model, Evaluation& result) {
  const int rows = result.rows;
  const int count = model.network.outputs();
  const Tensor truth(data.host().targets.data(), {rows, count});
  std::vector<double> errors(count);  // mean squares, in the network's units
  std::vector<double> means(count);
  std::vector<double> variances(count);
  const auto meanInto = [&](std::vector<double>& values) {
    return blended(Tensor(values.data(), {count}), 1.0 / rows);
  };
  TensorOps ops(data.device().threads());
  ops.sum(meanInto(errors), op::SquaredDifference(), truth, Tensor(result.outputs.data(), {rows, count}));
  ops.sum(meanInto(means), op::Copy(), truth);
  ops.sum(meanInto(variances), op::SquaredDifference(), truth, Tensor(means.data(), {count}));

  double meanSquare = 0;
  for (int i = 0; i < count; ++i) {
    const double rmse = exact::mul(std::sqrt(errors[i]), model.preprocessing.targets.divisors[i]);
    // Of a constant target there is no variance to explain. Its mean may be off by a rounding.
    const bool constant = std::sqrt(variances[i]) <= 1e-14 * std::fabs(means[i]);
    result.targets.push_back({rmse, constant ? double(errors[i] == 0) : 1 - errors[i] / variances[i]});
    result.score.loss += errors[i] / count;
    result.r2 += result.targets.back().r2 / count;
    meanSquare += exact::mul(rmse, rmse) / count;
  }
  result.score.metric = std::sqrt(meanSquare);
}

inline Evaluation evaluate(DeviceData& data, const Model& model) {
  Evaluation result;
  result.rows = data.host().rows;
  result.outputs = modelOutputs(data, model);
  model.preprocessing.classifies() ? scoreClasses(data, model, result) : scoreTargets(data, model, result);
  return result;
}

}  // namespace mlp
