// What a training run came to, as JSON or as an error.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "../training.h"
#include "scores.h"

namespace mlp {

// Each fold's scores, and for each score the mean over the folds and their standard deviation.
inline void addFolds(Json& json, const TrainResult& result) {
  Json::Array folds(result.folds.size(), Json::object());
  for (size_t i = 0; i < folds.size(); ++i)
    addEvaluation(folds[i], "cv", result.model.preprocessing, result.folds[i]);
  for (const Json::Member& score : folds.front().members()) {
    if (score.key == "cv_rows") continue;
    std::vector<double> values;
    for (const Json& fold : folds) {
      if (const double value = fold.at(score.key).asNumber(); !std::isnan(value)) values.push_back(value);
    }
    const auto [mean, deviation] = meanAndDeviation(values);
    json.set(score.key, mean).set(score.key + "_std", deviation);
  }
  json.set("cv_rows", result.rows).set("folds", std::move(folds));
}

inline Json trainingJson(const TrainResult& result) {
  const Model& model = result.model;
  const Run& run = result.run;
  Json epochs = Json::array();
  for (const EpochRecord& record : run.epochs) {
    Json epoch = Json::object({{"epoch", epochs.items().size() + 1}, {"train_loss", record.trainLoss}});
    if (record.validation) addScore(epoch, "validation", model.preprocessing, *record.validation);
    if (record.validation && model.recipe.earlyStopping) {
      const double value = valueOf(*record.validation, model.recipe.metric);
      epoch.set("validation_score", higherIsBetter(model.recipe.metric) ? value : -value);
    }
    epochs.push(std::move(epoch));
  }
  Json json = Json::object({{"status", run.divergence ? "diverged" : "ok"},
                            {"engine", engineName(result.engine.kind)},
                            {"variant", result.engine.variant},
                            {"device", result.device},
                            {"train_rows", result.rows},
                            {"features", model.network.inputs()},
                            {"network", networkJson(model.network)},
                            {"recipe", recipeJson(model.recipe)},
                            {"steps", run.step},
                            {"us_per_step", result.microsecondsPerStep},
                            {"epochs", std::move(epochs)}});
  if (model.preprocessing.classifies()) json.set("classes", model.preprocessing.classNames);
  if (run.bestEpoch > 0 && model.recipe.members == 1) json.set("best_epoch", run.bestEpoch);
  if (run.ending != Ending::kNone) json.set("ended_by", kEndingNames[int(run.ending)]);
  if (!result.folds.empty()) addFolds(json, result);
  if (run.divergence) json.set("diverged_at_step", run.divergence->step);
  if (result.validation) addEvaluation(json, "validation", model.preprocessing, *result.validation);
  if (result.test) addEvaluation(json, "test", model.preprocessing, *result.test);
  return json;
}

inline Error diverged(const TrainResult& result) {
  const Divergence& divergence = *result.run.divergence;
  const Recipe& recipe = result.model.recipe;
  const int epoch = int(ceilDiv(divergence.step, recipe.stepsPerEpoch(result.rows)));
  const bool unscaled = result.model.preprocessing.scale == Scale::kNone;
  return {Fault::kFailed, "training diverged at step " + std::to_string(divergence.step) +
                              format(", in epoch %d: ", epoch) + divergence.cause +
                              ". No model was saved. Try a smaller " + setting("lr") +
                              format(" than %g, or ", recipe.learningRate) + setting("clip-norm", "1") +
                              (unscaled ? ", or " + setting("scale", "standard") : "")};
}

}  // namespace mlp
