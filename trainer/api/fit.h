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
        settled_(request_.setup, request_.plan, callbacks, earlier().adjustments, journal()),
        model_{request_.plan.network, settled_.recipe, request_.setup.data().preprocessing, {}} {}

  // Leaves the result without scores, and without weights if any member diverged.
  TrainResult run() {
    const Job job = makeJob();
    std::vector<Run> runs = starts(job);
    std::unique_ptr<Engine> engine = makeEngine(request_.engine, job, callbacks_.note);
    TrainResult result;
    result.engine = engineUsed(*engine);
    result.device = job.data.device().name();
    result.rows = request_.setup.data().train.rows;
    if (callbacks_.onStart) callbacks_.onStart(model_, result.engine);

    Training training = train(*engine, job, std::move(runs), hooks());
    if (training.stopped) throw interruptedAfter(training.runs.front().step);
    engine.reset();  // a wide first layer makes each copy of the weights count
    result.microsecondsPerStep = training.microsecondsPerStep();
    result.model = model_;
    result.model.weights.clear();
    std::vector<std::vector<double>> members;
    for (Run& run : training.runs) {
      members.push_back(run.keptWeights());
      if (members.size() == 1 || run.divergence) result.run = std::move(run);
      if (result.run.divergence) return result;
    }
    result.isRunsOwn = !held_ && settled_.adjustments.gains.empty() && settled_.adjustments.shrinkage == 0;
    if (held_) settled_.calibrate(*held_, members);
    for (std::vector<double>& weights : members) weights = settled_.finished(std::move(weights));
    result.model.weights = merged(model_.network, std::move(members));
    result.model.network = widened(model_.network, training.runs.size());
    return result;
  }

 private:
  // The checkpoint that the run goes on from, or an empty one.
  const Checkpoint& earlier() const {
    static const Checkpoint kNone{};
    return request_.resume != nullptr ? *request_.resume->file.checkpoint : kNone;
  }

  Checkpoint checkpointOf(std::vector<Run> runs, const Adjustments& adjustments) const {
    return {std::move(runs), adjustments, request_.heldOutShare, fingerprint_,
            request_.setup.data().compared};
  }

  // A checkpoint from among the trials has the plan's recipe and the initial weights.
  TrialJournal journal() const {
    const auto save = [this](const Json& trials, const Networks& latest) {
      const Plan& plan = request_.plan;
      Checkpoint checkpoint = checkpointOf(std::vector(plan.recipe.members, startOf(plan)), {});
      checkpoint.trials = trials;
      checkpoint.trialWeights = latest;
      callbacks_.onCheckpoint({plan.network, plan.recipe, request_.setup.data().preprocessing,
                               checkpoint.runs.front().state.weights},
                              checkpoint);
    };
    return {request_.plan.said, earlier(), callbacks_.onCheckpoint ? save : TrialJournal::Save()};
  }

  Job makeJob() {
    constexpr int kMostHeldOut = 3000;  // by each member, without their copies
    const Recipe& recipe = model_.recipe;
    if (recipe.members == 1) return {settled_.rows(), model_.network, {recipe}};
    const TrainingData& data = request_.setup.data();
    const double rows =
        std::min<double>(data.train.rows / std::max(recipe.members, 8), kMostHeldOut * data.groups.repeats());
    held_.emplace(request_.setup.device(), data, recipe.members, std::max(int(rows), 1),
                  settled_.adjustments.gains);
    return held_->job(model_.network, recipe);
  }

  std::vector<Run> starts(const Job& job) const {
    if (request_.resume != nullptr && earlier().trials.isNull())
      return resuming::runs(*request_.resume, job, callbacks_);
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
      hooks.checkpoint = [this](const std::vector<Run>& runs) {
        Model model = model_;
        model.weights = runs.front().state.weights;
        applyGains(settled_.adjustments.gains, model.preprocessing.inputs.divisors);
        callbacks_.onCheckpoint(model, checkpointOf(runs, settled_.adjustments));
      };
    }
    return hooks;
  }

  FitRequest request_;
  const TrainCallbacks& callbacks_;
  std::string fingerprint_ = callbacks_.onCheckpoint ? request_.setup.fingerprint() : "";
  SettledPlan settled_;
  Model model_;  // one member's
  std::optional<HeldOutBlocks> held_;
};

}  // namespace mlp
