// Trains one model on some rows: a single network, or an ensemble whose members train together.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "resume.h"
#include "settled_plan.h"

namespace mlp {

struct FitRequest {
  TrainingSetup& setup;
  DeviceData& rows;
  const Plan& plan;
  EngineKind engine;
  std::string task = "training";       // for the progress bar
  const SavedModel* resume = nullptr;  // a checkpoint
  double heldOutShare = 0;             // for checkpoints to record
};

class Fit {
 public:
  Fit(FitRequest request, const TrainCallbacks& callbacks)
      : request_(std::move(request)),
        callbacks_(callbacks),
        settled_(request_.rows, request_.setup.data().preprocessing, request_.plan, callbacks,
                 request_.resume != nullptr ? request_.resume->file.checkpoint->adjustments : Adjustments()),
        model_{request_.plan.network, settled_.recipe, request_.setup.data().preprocessing, {}} {}

  // Leaves the result without scores, and without weights if any member diverged.
  TrainResult run() {
    const Job job = makeJob();
    std::vector<Run> runs = starts(job);
    const std::unique_ptr<Engine> engine = makeEngine(request_.engine, job, callbacks_.note);
    TrainResult result;
    result.engine = engineUsed(*engine);
    result.device = job.data.device().name();
    result.rows = request_.rows.host().rows;
    if (callbacks_.onStart) callbacks_.onStart(model_, result.engine);

    Training training = train(*engine, job, std::move(runs), hooks());
    if (training.stopped) throw interruptedAfter(training.runs.front().step);
    result.microsecondsPerStep = training.microsecondsPerStep();
    result.model = model_;
    result.model.weights.clear();
    std::vector<std::vector<double>> members;
    for (const Run& run : training.runs) {
      if (members.empty() || run.divergence) result.run = run;
      if (run.divergence) return result;
      members.push_back(run.keptWeights());
    }
    if (held_) settled_.calibrate(*held_, members);
    for (std::vector<double>& weights : members) weights = settled_.finished(std::move(weights));
    result.model.weights = merged(model_.network, members);
    result.model.network = widened(model_.network, members.size());
    return result;
  }

 private:
  Job makeJob() {
    constexpr int kMostHeldOut = 3000;  // by each member
    const Recipe& recipe = model_.recipe;
    if (recipe.members == 1) return {settled_.rows(), model_.network, {recipe}};
    const Dataset& rows = request_.rows.host();
    held_.emplace(request_.rows.device(), rows, recipe.members,
                  std::min(rows.rows / std::max(recipe.members, 8), kMostHeldOut),
                  settled_.adjustments.gains);
    return held_->job(model_.network, {recipe});
  }

  std::vector<Run> starts(const Job& job) const {
    if (request_.resume != nullptr) return resuming::runs(*request_.resume, job, callbacks_);
    return held_ ? std::vector<Run>() : std::vector{startOf(request_.plan)};
  }

  TrainingHooks hooks() {
    TrainingHooks hooks = hooksFor(callbacks_, request_.task);
    if (callbacks_.onEpoch && !held_)
      hooks.onEpoch = [this](int, const Run& run) { callbacks_.onEpoch(model_, run); };
    if (held_ || request_.setup.data().validation.rows > 0) {
      hooks.validate = [this](int member, const std::vector<double>& weights) {
        model_.weights =
            held_ ? weights : settled_.finished(weights);  // the blocks have the gains themselves
        return evaluate(model_, held_ ? held_->block(member) : request_.setup.validation()).score;
      };
    }
    if (callbacks_.onCheckpoint) {
      hooks.checkpoint = [this, fingerprint = request_.setup.fingerprint()](const std::vector<Run>& runs) {
        Model model = model_;
        model.weights = runs.front().state.weights;
        applyGains(settled_.adjustments.gains, model.preprocessing.inputs.divisors);
        callbacks_.onCheckpoint(model, {runs, settled_.adjustments, request_.heldOutShare, fingerprint});
      };
    }
    return hooks;
  }

  FitRequest request_;
  const TrainCallbacks& callbacks_;
  SettledPlan settled_;
  Model model_;  // one member's
  std::optional<HeldOutBlocks> held_;
};

// Each fold is scored by a model that was chosen and trained without it. The result is the mean of those
// models.
inline TrainResult crossValidate(const FitRequest& whole, int folds, const TrainCallbacks& callbacks) {
  const TrainingData& data = whole.setup.data();
  if (folds > data.train.rows)
    throw badUsage(setting("folds", std::to_string(folds)) +
                   format(" needs as many rows, and there are %d", data.train.rows));
  widened(widened(whole.plan.network, whole.plan.recipe.members),
          folds);  // refuses a result that would be too large
  const std::vector<int> order = stratifiedOrder(data.train, 2);
  TrainCallbacks quiet = callbacks;
  quiet.onEpoch = nullptr;
  quiet.onCheckpoint = nullptr;
  quiet.onTrained = nullptr;
  TrainResult result;
  std::vector<Evaluation> scores;
  std::vector<std::vector<double>> models;
  for (int fold = 0; fold < folds; ++fold) {
    const auto edge = [&](int index) { return order.begin() + int64_t(order.size()) * index / folds; };
    std::vector<int> own(edge(fold), edge(fold + 1));
    std::vector<int> others(order.begin(), edge(fold));
    others.insert(others.end(), edge(fold + 1), order.end());
    std::sort(others.begin(), others.end());
    Dataset training = data.train.select(others);
    Dataset scored = data.train.select(own);
    scored.classWeights.clear();
    data.targetEncoding.encodeForTraining(others, training);
    data.targetEncoding.encode(others, own, scored);

    DeviceData trainingRows(whole.setup.device(), training);
    DeviceData scoredRows(whole.setup.device(), scored);
    Plan plan = whole.plan;
    plan.recipe.seed += 1000 * uint64_t(fold);  // a seed's layers take the streams after it
    plan.byTrials = plan.byTrials && training.rows >= kFewestRowsToTry / 2;
    quiet.onStart = fold == 0 ? callbacks.onStart : nullptr;
    TrainResult part =
        Fit({whole.setup, trainingRows, plan, whole.engine, format("fold %d of %d", fold + 1, folds)}, quiet)
            .run();
    if (part.run.divergence) return part;
    scores.push_back(evaluate(part.model, scoredRows));
    if (callbacks.onFold) callbacks.onFold(part.model, fold, scores.back());
    models.push_back(part.model.weights);
    if (fold == 0) result = std::move(part);
  }
  result.model.weights = merged(result.model.network, models);
  result.model.network = widened(result.model.network, folds);
  result.model.recipe.members *= folds;
  result.rows = data.train.rows;
  result.folds = std::move(scores);
  return result;
}

}  // namespace mlp
