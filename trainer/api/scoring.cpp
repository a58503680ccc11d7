// Defines what scoring.h declares. Sums have a fixed order, since early stopping and a sweep's ranking depend
// on them.
#include "scoring.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "../engines/inference.h"
#include "../ops/activation.h"
#include "ranking.h"
#include "../ops/loss.h"
#include "../ops/for_each.h"
#include "../ops/sample.h"
#include "../ops/tensor_op_host.h"

namespace mlp {
namespace {

// The network's outputs for some consecutive rows.
struct OutputPiece {
  int firstRow;
  int rows;
  std::vector<double> values;  // rows x outputs

  std::optional<int> overflowRow() const {
    const auto bad = std::find_if(values.begin(), values.end(), [](double x) { return !std::isfinite(x); });
    if (bad == values.end()) return std::nullopt;
    return firstRow + int(size_t(bad - values.begin()) / (values.size() / rows));
  }

  // Of equal outputs the first wins.
  int likeliest(int row, int classes) const {
    const double* first = &values[size_t(row) * classes];
    return int(std::max_element(first, first + classes) - first);
  }
};

// Rows that make one piece are used where they lie, so a validation set goes to the GPU only once.
void forEachPiece(const Model& model, DeviceData& data, const std::function<void(OutputPiece)>& take) {
  constexpr int kMostOutputs = 1 << 21;
  constexpr int kMostCellsCopied = 1 << 22;
  const auto outputsOf = [&](DeviceData& part) {
    return networkOutputs(part, model.network, model.weights, model.recipe.precision);
  };
  const int rows = data.host().rows;
  const int fitting = kMostOutputs / model.network.outputs();
  if (rows <= fitting) return take({0, rows, outputsOf(data)});

  const int each = std::min(fitting, kMostCellsCopied / model.network.inputs());
  for (int first = 0; first < rows; first += each) {
    std::vector<int> chosen(std::min(each, rows - first));
    std::iota(chosen.begin(), chosen.end(), first);
    const Dataset copied = data.host().select(chosen);
    DeviceData part(data.device(), copied);
    take({first, copied.rows, outputsOf(part)});
  }
}

// Leaves the losses of the piece's rows in their places.
void takeLosses(ThreadPool& threads, Loss loss, const Dataset& data, const OutputPiece& piece,
                std::vector<double>& losses) {
  const int count = int(piece.values.size() / piece.rows);
  const std::vector<double>& values = data.labels.empty() ? data.targets : data.classWeights;
  const Targets<double> targets{data.labels.empty() ? nullptr : data.labels.data(),
                                values.empty() ? nullptr : values.data()};
  std::vector<double> gradients(piece.values.size());
  forEachRowOnHost(threads, piece.rows, count, [&](int i) MLP_INLINE_LAMBDA {
    const size_t first = size_t(i) * count;
    losses[piece.firstRow + i] = rowLoss(SerialTeam(), loss, 0.0, 1.0, targets.row(piece.firstRow + i, count),
                                         count, &piece.values[first], &gradients[first])
                                     .value();
  });
}

double meanOf(ThreadPool& threads, const std::vector<double>& values) {
  double sum = 0;
  HostTensorOps(threads).sum(Tensor(&sum, {1}), op::Copy(), Tensor(values.data(), {int64_t(values.size())}));
  return sum / double(values.size());
}

std::vector<int> trueClasses(const Dataset& data) {
  std::vector<int> labels = data.labels;
  for (const int row : data.ofUnknownClass) labels[row] = -1;
  return labels;
}

void scoreClasses(const Model& model, DeviceData& data, Evaluation& result) {
  ThreadPool& threads = data.device().threads();
  const std::vector<int> labels = trueClasses(data.host());
  const int classes = model.network.outputs();
  std::vector<double> losses(result.rows);
  result.predicted.resize(result.rows);
  result.chances.resize(result.rows);
  forEachPiece(model, data, [&](OutputPiece piece) {
    if (!result.overflowRow) result.overflowRow = piece.overflowRow();
    takeLosses(threads, model.recipe.loss, data.host(), piece, losses);
    forEachRowOnHost(threads, piece.rows, classes, [&](int i) MLP_INLINE_LAMBDA {
      const int row = piece.firstRow + i;
      result.predicted[row] = piece.likeliest(i, classes);
      const int shown = classes == 2 ? 1 : result.predicted[row];
      double* values = &piece.values[size_t(i) * classes];
      softmaxRow(SerialTeam(), classes, values, values);
      result.chances[row] = {values[shown], labels[row] == shown};
    });
  });
  int right = 0;
  for (int row = 0; row < result.rows; ++row) right += int(result.predicted[row] == labels[row]);
  size_t known = 0;
  for (int row = 0; row < result.rows; ++row) {
    if (labels[row] >= 0) losses[known++] = losses[row];
  }
  losses.resize(known);
  result.unknownClassRows = result.rows - int(known);
  result.score = {meanOf(threads, losses), double(right) / result.rows};
  if (classes == 2)
    std::tie(result.score.auc, result.score.averagePrecision) = aucAndAveragePrecision(result.chances);
}

// As in scikit-learn, a row is right if all its labels are, and the other measures are means over the labels.
void scoreLabels(const Model& model, DeviceData& data, Evaluation& result) {
  const int count = model.network.outputs();
  std::vector<double> losses(result.rows);
  forEachPiece(model, data, [&](const OutputPiece& piece) {
    if (!result.overflowRow) result.overflowRow = piece.overflowRow();
    takeLosses(data.device().threads(), Loss::kBce, data.host(), piece, losses);
    for (const double value : piece.values)
      result.chances.emplace_back(sigmoid(value), data.host().targets[result.chances.size()] > 0);
  });
  result.score = {meanOf(data.device().threads(), losses), 0, 0, 0};
  std::vector<bool> wrong(result.rows);
  int ranked = 0;   // labels that have both answers
  int present = 0;  // labels that have a yes
  for (int label = 0; label < count; ++label) {
    Chances chances;
    int right = 0;
    for (int row = 0; row < result.rows; ++row) {
      const auto [chance, yes] = chances.emplace_back(result.chances[size_t(row) * count + label]);
      right += int((chance > 0.5) == yes);
      if ((chance > 0.5) != yes) wrong[row] = true;
    }
    const auto [auc, precision] = aucAndAveragePrecision(chances);
    result.labels.push_back({NAN, double(right) / result.rows, auc, precision});
    ranked += int(!std::isnan(auc));
    result.score.auc += std::isnan(auc) ? 0 : auc;
    present += int(!std::isnan(precision));
    result.score.averagePrecision += std::isnan(precision) ? 0 : precision;
  }
  result.score.averagePrecision = present > 0 ? result.score.averagePrecision / present : NAN;
  result.score.auc = ranked > 0 ? result.score.auc / ranked : NAN;
  result.score.metric = double(std::count(wrong.begin(), wrong.end(), false)) / result.rows;
}

void scoreTargets(const Model& model, DeviceData& data, Evaluation& result) {
  forEachPiece(model, data, [&](const OutputPiece& piece) {
    if (!result.overflowRow) result.overflowRow = piece.overflowRow();
    result.outputs.insert(result.outputs.end(), piece.values.begin(), piece.values.end());
  });
  const int rows = result.rows;
  const int count = model.network.outputs();
  const Tensor truth(data.host().targets.data(), {rows, count});
  std::vector<double> errors(count);  // mean squares, in the network's units
  std::vector<double> means(count);
  std::vector<double> variances(count);
  const auto meanInto = [&](std::vector<double>& values) {
    return blended(Tensor(values.data(), {count}), 1.0 / rows);
  };
  HostTensorOps ops(data.device().threads());
  ops.sum(meanInto(errors), op::SquaredDifference(), truth, Tensor(result.outputs.data(), {rows, count}));
  ops.sum(meanInto(means), op::Copy(), truth);
  ops.sum(meanInto(variances), op::SquaredDifference(), truth, Tensor(means.data(), {count}));

  std::vector<double> distances(count);
  for (size_t at = 0; at < result.outputs.size(); ++at)
    distances[at % count] += std::fabs(result.outputs[at] - data.host().targets[at]) / rows;

  double meanSquare = 0;
  int varying = 0;
  result.score.mae = 0;
  for (int i = 0; i < count; ++i) {
    const double mae = exact::mul(distances[i], model.preprocessing.targets.divisors[i]);
    result.score.mae += mae / count;
    const double rmse = exact::mul(std::sqrt(errors[i]), model.preprocessing.targets.divisors[i]);
    // Of a constant target there is no variance to explain. Its mean may be off by a rounding.
    const bool constant = std::sqrt(variances[i]) <= 1e-14 * std::fabs(means[i]);
    result.targets.push_back({rmse, constant ? NAN : 1 - errors[i] / variances[i], mae});
    result.score.loss += errors[i] / count;
    varying += int(!constant);
    result.r2 += constant ? 0 : result.targets.back().r2;
    meanSquare += exact::mul(rmse, rmse) / count;
  }
  result.score.metric = std::sqrt(meanSquare);
  result.r2 = varying > 0 ? result.r2 / varying : NAN;
}

void classify(Device& device, const OutputPiece& piece, int classes, const PredictRequest& request,
              Answers& answers) {
  for (int row = 0; row < piece.rows; ++row) answers.classes.push_back(piece.likeliest(row, classes));
  if (request.sample) {
    const Sampling sampling{request.temperature, request.seed, piece.firstRow};
    forEachRowOnHost(device.threads(), piece.rows, classes, [&](int row) MLP_INLINE_LAMBDA {
      answers.classes[row] = sampling.draw(row, classes, &piece.values[size_t(row) * classes]);
    });
  }
  if (!request.probabilities) return;
  answers.numbers = piece.values;
  forEachRowOnHost(device.threads(), piece.rows, classes, [&](int row) MLP_INLINE_LAMBDA {
    double* values = &answers.numbers[size_t(row) * classes];
    softmaxRow(SerialTeam(), classes, values, values);
  });
}

}  // namespace

Evaluation evaluate(const Model& model, DeviceData& rows) {
  Evaluation result;
  result.rows = rows.host().rows;
  if (model.preprocessing.classifies()) scoreClasses(model, rows, result);
  if (model.preprocessing.isMultilabel()) scoreLabels(model, rows, result);
  if (model.preprocessing.regresses()) scoreTargets(model, rows, result);
  return result;
}

std::vector<double> rowLosses(ThreadPool& threads, Loss loss, const Dataset& data,
                              const std::vector<double>& outputs) {
  std::vector<double> losses(data.rows);
  takeLosses(threads, loss, data, {0, data.rows, outputs}, losses);
  return losses;
}

std::vector<double> baseRateOutputs(const Dataset& data, Loss loss, int outputs) {
  constexpr double kLeastRows = 0.5;  // stands for none, whose logarithm is infinite
  std::vector<double> sums(outputs);
  for (const int label : data.labels) sums[label] += data.classWeights.empty() ? 1 : data.classWeights[label];
  for (size_t at = 0; at < data.targets.size(); ++at) sums[at % outputs] += data.targets[at];
  for (double& sum : sums) {
    const double against = loss == Loss::kBce ? std::max(data.rows - sum, kLeastRows) : data.rows;
    sum = loss == Loss::kMse ? sum / data.rows : exact::log(std::max(sum, kLeastRows) / against);
  }
  return sums;
}

Confusion confusionOf(const Dataset& data, const std::vector<int>& predicted) {
  const std::vector<int> labels = trueClasses(data);
  Confusion confusion;
  for (size_t row = 0; row < labels.size(); ++row) ++confusion[{labels[row], predicted[row]}];
  return confusion;
}

std::vector<ClassFit> classFits(const Confusion& confusion, int classes) {
  std::vector<int> rows(classes);
  std::vector<int> predicted(classes);
  std::vector<int> right(classes);
  for (const auto& [cell, count] : confusion) {
    if (cell.first >= 0) rows[cell.first] += count;
    predicted[cell.second] += count;
    if (cell.first == cell.second) right[cell.first] = count;
  }
  const auto share = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  std::vector<ClassFit> fits(classes);
  for (int i = 0; i < classes; ++i) {
    fits[i] = {rows[i], share(right[i], predicted[i]), share(right[i], rows[i]),
               share(2.0 * right[i], rows[i] + predicted[i])};
  }
  return fits;
}

void predict(const Model& model, DeviceData& rows, const PredictRequest& request,
             const std::function<void(const Answers&)>& take) {
  forEachPiece(model, rows, [&](OutputPiece piece) {
    if (const std::optional<int> row = piece.overflowRow()) throw overflowError(request.source, *row);
    Answers answers{piece.firstRow, piece.rows, {}, {}};
    if (model.preprocessing.classifies()) {
      classify(rows.device(), piece, model.network.outputs(), request, answers);
    } else if (model.preprocessing.isMultilabel()) {
      for (const double value : piece.values) answers.numbers.push_back(sigmoid(value));
    } else {
      answers.numbers = inUsersUnits(model.preprocessing, std::move(piece.values));
    }
    take(answers);
  });
}

std::vector<double> inUsersUnits(const Preprocessing& preprocessing, std::vector<double> values) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = preprocessing.unscale(int(i % preprocessing.outputs()), values[i]);
  return values;
}

}  // namespace mlp
