// Defines what scoring.h declares. Sums have a fixed order, since early stopping and a sweep's ranking depend
// on them.
#include "scoring.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "../ops/activation.h"
#include "base_rate.cpp"  // NOLINT(bugprone-suspicious-include): as a part it would read the same headers again
#include "output_piece.h"
#include "ranking.h"
#include "../ops/loss.h"
#include "../ops/for_each.h"
#include "../ops/sample.h"
#include "../ops/tensor_op_host.h"

namespace mlp {
namespace {

// Leaves the losses of the piece's rows in their places.
void takeLosses(ThreadPool& threads, Loss loss, const Dataset& data, const OutputPiece& piece,
                std::vector<double>& losses) {
  const int count = int(piece.values.size() / piece.rows);
  const std::vector<double>& values = data.labels.empty() ? data.targets : data.classWeights;
  const Targets<double> targets{data.labels.empty() ? nullptr : data.labels.data(),
                                values.empty() ? nullptr : values.data()};
  const LossRule<double> rule{loss, false, data.quantiles.data()};
  std::vector<double> gradients(piece.values.size());
  forEachRowOnHost(threads, piece.rows, count, [&](int i) MLP_INLINE_LAMBDA {
    const size_t first = size_t(i) * count;
    const int row = piece.firstRow + i;
    losses[row] = anyRowLoss(SerialTeam(), rule, 0.0, 1.0, targets.row(row, count), data.weightOf(row), count,
                             &piece.values[first], &gradients[first]);
  });
}

double sumOf(ThreadPool& threads, const std::vector<double>& values) {
  double sum = 0;
  HostTensorOps(threads).sum(Tensor(&sum, {1}), op::Copy(), Tensor(values.data(), {int64_t(values.size())}));
  return sum;
}

// The weight of the rows for which a test holds.
template <class Test>
double weightWhere(const Dataset& data, const Test& holds) {
  double sum = 0;
  for (int row = 0; row < data.rows; ++row) sum += holds(row) ? data.weightOf(row) : 0;
  return sum;
}

template <class Test>
double shareWhere(const Dataset& data, const Test& holds) {
  return weightWhere(data, holds) / data.totalWeight();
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
  size_t known = 0;
  for (int row = 0; row < result.rows; ++row) {
    if (labels[row] >= 0) losses[known++] = losses[row];
  }
  losses.resize(known);
  result.unknownClassRows = result.rows - int(known);
  result.score = {
      sumOf(threads, losses) / weightWhere(data.host(), [&](int row) { return labels[row] >= 0; }),
      shareWhere(data.host(), [&](int row) { return result.predicted[row] == labels[row]; })};
  if (classes == 2)
    std::tie(result.score.auc, result.score.averagePrecision) =
        aucAndAveragePrecision(result.chances, data.host().rowWeights);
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
  result.score = {sumOf(data.device().threads(), losses) / data.host().totalWeight(), 0, 0, 0};
  std::vector<bool> wrong(result.rows);
  int ranked = 0;   // labels that have both answers
  int present = 0;  // labels that have a yes
  for (int label = 0; label < count; ++label) {
    Chances chances;
    for (int row = 0; row < result.rows; ++row) {
      const auto [chance, yes] = chances.emplace_back(result.chances[size_t(row) * count + label]);
      if ((chance > 0.5) != yes) wrong[row] = true;
    }
    const auto [auc, precision] = aucAndAveragePrecision(chances, data.host().rowWeights);
    const auto isRight = [&](int row) { return (chances[row].first > 0.5) == chances[row].second; };
    result.labels.push_back({NAN, shareWhere(data.host(), isRight), auc, precision});
    ranked += int(!std::isnan(auc));
    result.score.auc += std::isnan(auc) ? 0 : auc;
    present += int(!std::isnan(precision));
    result.score.averagePrecision += std::isnan(precision) ? 0 : precision;
  }
  result.score.averagePrecision = present > 0 ? result.score.averagePrecision / present : NAN;
  result.score.auc = ranked > 0 ? result.score.auc / ranked : NAN;
  result.score.metric = shareWhere(data.host(), [&](int row) { return !wrong[row]; });
}

// Fills in the result's outputs, truths and coverage. Returns each row's loss.
std::vector<double> predictTargets(const Model& model, DeviceData& data, Evaluation& result) {
  const std::vector<double>& levels = model.preprocessing.quantiles;
  const auto nearerMedian = [](double a, double b) { return std::fabs(a - 0.5) < std::fabs(b - 0.5); };
  const auto middle = size_t(std::min_element(levels.begin(), levels.end(), nearerMedian) - levels.begin());
  const size_t perTarget = model.preprocessing.outputsPerTarget();
  const size_t outputs = model.network.outputs();
  const Dataset& rows = data.host();
  std::vector<double> losses(result.rows);
  double covered = 0;
  forEachPiece(model, data, [&](OutputPiece piece) {
    sortQuantiles(model, piece.values);
    if (model.recipe.loss != Loss::kMse)
      takeLosses(data.device().threads(), model.recipe.loss, rows, piece, losses);
    undoLink(model, piece.values);
    if (!result.overflowRow) result.overflowRow = piece.overflowRow();
    for (size_t at = 0; at < piece.values.size(); at += perTarget) {
      const double truth = result.truths.emplace_back(rows.targets[piece.firstRow * outputs + at]);
      result.outputs.push_back(piece.values[at + middle]);
      if (truth >= piece.values[at] && truth <= piece.values[at + perTarget - 1])
        covered += rows.weightOf(piece.firstRow + int(at / outputs));
    }
  });
  if (perTarget > 1) result.coverage = covered / rows.totalWeight() / double(outputs / perTarget);
  return losses;
}

void scoreTargets(const Model& model, DeviceData& data, Evaluation& result) {
  const std::vector<double> losses = predictTargets(model, data, result);
  const int count = int(model.preprocessing.targetNames.size());
  const double total = data.host().totalWeight();
  // For each target, the mean over the rows of term(its truth, its output, the target's number).
  const auto meansOf = [&](const auto& term) {
    std::vector<double> terms(result.outputs.size());
    for (size_t at = 0; at < terms.size(); ++at)
      terms[at] = exact::mul(data.host().weightOf(int(at / count)),
                             term(result.truths[at], result.outputs[at], at % count));
    std::vector<double> means(count);
    HostTensorOps(data.device().threads())
        .sum(blended(Tensor(means.data(), {count}), 1 / total), op::Copy(),
             Tensor(terms.data(), {result.rows, count}));
    return means;
  };
  const auto square = [](double x) { return exact::mul(x, x); };
  const auto errors = meansOf([&](double truth, double output, size_t) { return square(truth - output); });
  const auto distances =
      meansOf([](double truth, double output, size_t) { return std::fabs(truth - output); });
  const auto means = meansOf([](double truth, double, size_t) { return truth; });
  const auto variances = meansOf([&](double truth, double, size_t i) { return square(truth - means[i]); });

  double meanSquare = 0;
  int varying = 0;
  result.score.mae = result.score.r2 = 0;
  for (int i = 0; i < count; ++i) {
    const double mae = exact::mul(distances[i], model.preprocessing.targets.divisors[i]);
    result.score.mae += mae / count;
    const double rmse = exact::mul(std::sqrt(errors[i]), model.preprocessing.targets.divisors[i]);
    // Of a constant target there is no variance to explain. Its mean may be off by a rounding.
    const bool constant = std::sqrt(variances[i]) <= 1e-14 * std::fabs(means[i]);
    result.targets.push_back({rmse, constant ? NAN : 1 - errors[i] / variances[i], mae});
    result.score.loss += errors[i] / count;
    varying += int(!constant);
    result.score.r2 += constant ? 0 : result.targets.back().r2;
    meanSquare += exact::mul(rmse, rmse) / count;
  }
  if (model.recipe.loss != Loss::kMse) result.score.loss = sumOf(data.device().threads(), losses) / total;
  result.score.metric = std::sqrt(meanSquare);
  result.score.r2 = varying > 0 ? result.score.r2 / varying : NAN;
}

void classify(ThreadPool& threads, OutputPiece& piece, int classes, const PredictRequest& request,
              Answers& answers) {
  answers.classes.resize(piece.rows);
  for (int row = 0; row < piece.rows; ++row) answers.classes[row] = piece.likeliest(row, classes);
  if (request.sample) {
    const Sampling sampling{request.temperature, request.seed, piece.firstRow};
    forEachRowOnHost(threads, piece.rows, classes, [&](int row) MLP_INLINE_LAMBDA {
      answers.classes[row] = sampling.draw(row, classes, &piece.values[size_t(row) * classes]);
    });
  }
  if (!request.probabilities) return;
  answers.numbers = std::move(piece.values);
  forEachRowOnHost(threads, piece.rows, classes, [&](int row) MLP_INLINE_LAMBDA {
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

Confusion confusionOf(const Dataset& data, const std::vector<int>& predicted) {
  const std::vector<int> labels = trueClasses(data);
  Confusion confusion;
  for (size_t row = 0; row < labels.size(); ++row) ++confusion[{labels[row], predicted[row]}];
  return confusion;
}

std::vector<ClassFit> classFits(const Dataset& data, const std::vector<int>& predicted, int classes) {
  const std::vector<int> labels = trueClasses(data);
  std::vector<int> rows(classes);
  std::vector<double> truly(classes), said(classes), right(classes);  // the weights of a class's rows
  for (int row = 0; row < data.rows; ++row) {
    said[predicted[row]] += data.weightOf(row);
    if (labels[row] < 0) continue;
    ++rows[labels[row]];
    truly[labels[row]] += data.weightOf(row);
    if (labels[row] == predicted[row]) right[labels[row]] += data.weightOf(row);
  }
  const auto share = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  std::vector<ClassFit> fits(classes);
  for (int i = 0; i < classes; ++i) {
    fits[i] = {rows[i], share(right[i], said[i]), share(right[i], truly[i]),
               share(2 * right[i], truly[i] + said[i])};
  }
  return fits;
}

Answers answersFor(ThreadPool& threads, const Model& model, const PredictRequest& request, int firstRow,
                   std::vector<double> outputs) {
  const int rows = int(outputs.size() / model.network.outputs());
  OutputPiece piece{firstRow, rows, std::move(outputs)};
  sortQuantiles(model, piece.values);
  undoLink(model, piece.values);
  if (const std::optional<int> row = piece.overflowRow()) throw overflowError(request.source, *row);
  Answers answers{piece.firstRow, piece.rows, {}, {}};
  if (model.preprocessing.classifies()) {
    classify(threads, piece, model.network.outputs(), request, answers);
  } else if (model.preprocessing.isMultilabel()) {
    for (const double value : piece.values) answers.numbers.push_back(sigmoid(value));
  } else {
    answers.numbers =
        inUsersUnits(model.preprocessing, std::move(piece.values), model.preprocessing.outputsPerTarget());
  }
  return answers;
}

void predict(const Model& model, DeviceData& rows, const PredictRequest& request,
             const std::function<void(const Answers&)>& take) {
  forEachPiece(model, rows, [&](OutputPiece piece) {
    take(answersFor(rows.device().threads(), model, request, piece.firstRow, std::move(piece.values)));
  });
}

std::vector<double> inUsersUnits(const Preprocessing& preprocessing, std::vector<double> values,
                                 int perTarget) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = preprocessing.unscale(int(i / perTarget % preprocessing.targetNames.size()), values[i]);
  return values;
}

}  // namespace mlp
