// A model's scores, in words and as JSON.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "../../engines/progress.h"
#include "../scoring.h"

namespace mlp {

// What Score::metric is.
inline Metric usualMetric(const Preprocessing& preprocessing) {
  return preprocessing.regresses() ? Metric::kRmse : Metric::kAccuracy;
}

inline std::string metricKey(const Preprocessing& preprocessing) {
  return kMetricNames[int(usualMetric(preprocessing))];
}

inline std::string metricText(Metric metric, double value) {
  return metric == Metric::kAccuracy ? format("%.2f%%", 100 * value)
                                     : format(metric == Metric::kAuc ? "%.4f" : "%.6g", value);
}

inline std::string metricText(const Preprocessing& preprocessing, double value) {
  return metricText(usualMetric(preprocessing), value);
}

// The mean and the sample standard deviation; NaN where there are too few values.
inline std::pair<double, double> meanAndDeviation(const std::vector<double>& values) {
  const auto count = double(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares = exact::fma(value - mean, value - mean, squares);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : NAN};
}

// Such as "81.11% +- 2.72".
inline std::string spreadText(Metric metric, const std::vector<double>& values) {
  if (values.empty()) return "-";
  const auto [mean, deviation] = meanAndDeviation(values);
  if (values.size() == 1) return metricText(metric, mean);
  return metricText(metric, mean) +
         (metric == Metric::kAccuracy ? format(" +- %.2f", 100 * deviation) : format(" +- %.3g", deviation));
}

// The measures beyond the loss and the usual metric that this task has, by their keys.
inline std::vector<std::pair<std::string, double>> moreMeasures(const Preprocessing& preprocessing,
                                                                const Score& score) {
  if (preprocessing.regresses()) return {{"mae", score.mae}};
  if (preprocessing.classifies() && preprocessing.outputs() != 2) return {};
  return {{"auc", score.auc}, {"average_precision", score.averagePrecision}};
}

// A second line, such as "test auc 0.912345, average precision 0.654321"; empty if there are no such
// measures.
inline std::string moreMeasuresLine(const std::string& split, const Preprocessing& preprocessing,
                                    const Score& score) {
  std::vector<std::string> parts;
  for (auto [key, value] : moreMeasures(preprocessing, score)) {
    std::replace(key.begin(), key.end(), '_', ' ');
    parts.push_back(key + (std::isnan(value) ? " undefined" : format(" %.6g", value)));
  }
  return parts.empty() ? "" : "\n" + split + " " + joined(parts, ", ");
}

inline std::string fourDecimals(double score) {
  return std::isnan(score) ? "undefined" : format("%.4f", score);
}

// With as many digits as the precision has.
inline std::string lossText(const Model& model, double loss) {
  return format("%#.*g", model.recipe.precision == Precision::kF64 ? 15 : 6, loss);
}

// Such as "accuracy 89.61%, loss 0.312049".
inline std::string scoreText(const Model& model, const Score& score) {
  return metricKey(model.preprocessing) + " " + metricText(model.preprocessing, score.metric) + ", loss " +
         lossText(model, score.loss);
}

inline std::string evaluationText(const Model& model, const Evaluation& result) {
  return scoreText(model, result.score) +
         (model.preprocessing.regresses() ? ", r2 " + fourDecimals(result.score.r2) : "") +
         (result.coverage ? format(", coverage %.2f%%", 100 * *result.coverage) : "") +
         format(", on %d rows", result.rows) +
         (result.unknownClassRows > 0
              ? format(", %d of a class that the model lacks", result.unknownClassRows)
              : "");
}

// Adds SPLIT_loss, SPLIT_accuracy or SPLIT_rmse, and any further measures.
inline void addScore(Json& json, const std::string& split, const Preprocessing& preprocessing,
                     const Score& score) {
  json.set(split + "_loss", score.loss).set(split + "_" + metricKey(preprocessing), score.metric);
  for (const auto& [key, value] : moreMeasures(preprocessing, score)) json.set(split + "_" + key, value);
}

inline void addEvaluation(Json& json, const std::string& split, const Preprocessing& preprocessing,
                          const Evaluation& result) {
  json.set(split + "_rows", result.rows);
  if (preprocessing.classifies() && split == "test")
    json.set("test_unknown_class_rows", result.unknownClassRows);
  addScore(json, split, preprocessing, result.score);
  if (preprocessing.regresses()) json.set(split + "_r2", result.score.r2);
  if (result.coverage) json.set(split + "_coverage", *result.coverage);
}

}  // namespace mlp
