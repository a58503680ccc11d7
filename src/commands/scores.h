// A model's scores, in words and as JSON.
#pragma once

#include <string>

#include "../engines/metrics.h"

namespace mlp {

// What Score::metric is.
inline std::string metricKey(const Preprocessing& preprocessing) {
  return preprocessing.classifies() ? "accuracy" : "rmse";
}

inline std::string metricText(const Preprocessing& preprocessing, double metric) {
  return preprocessing.classifies() ? format("%.2f%%", 100 * metric) : format("%.6g", metric);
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
         (model.preprocessing.classifies() ? "" : format(", r2 %.4f", result.r2)) +
         format(", on %d rows", result.rows);
}

// Adds SPLIT_loss, and SPLIT_accuracy or SPLIT_rmse.
inline void addScore(Json& json, const std::string& split, const Preprocessing& preprocessing,
                     const Score& score) {
  json.set(split + "_loss", score.loss).set(split + "_" + metricKey(preprocessing), score.metric);
}

inline void addEvaluation(Json& json, const std::string& split, const Preprocessing& preprocessing,
                          const Evaluation& result) {
  json.set(split + "_rows", result.rows);
  addScore(json, split, preprocessing, result.score);
  if (!preprocessing.classifies()) json.set(split + "_r2", result.r2);
}

}  // namespace mlp
