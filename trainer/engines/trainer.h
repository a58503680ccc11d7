// The one training loop, over any engine with any number of models.
//
//   Training done = train(engine, job);  // from each recipe's initial weights
//   done.runs[0].state.weights;  done.runs[0].epochs.back().trainLoss;  done.microsecondsPerStep();
//
// A step can be far shorter than a call to the engine, so the loop asks for many steps at a time. How
// many depends on the clock. Nothing else does: the losses are read one by one afterwards.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/console.h"
#include "divergence.h"
#include "engine.h"
#include "progress.h"

namespace mlp {

// Everything here is optional.
struct TrainingHooks {
  // Called after each call to the engine, with the share of the run that is done, the epoch from 1, and the
  // lowest of the models' latest losses.
  std::function<void(double fraction, int epoch, double loss)> onProgress;
  // Asked before each call to the engine. If so, the run ends after a checkpoint, with `stopped` set.
  std::function<bool()> shouldStop;
  // Scores weights on held-out rows after each epoch. Early stopping needs it.
  std::function<Score(int model, const std::vector<double>& weights)> validate;
  bool validateOnlyForPatience = false;
  std::function<void(int model, const Run&)> onEpoch;  // the run's `state` is not filled in
  // Takes each run as it ends, stops early or diverges. The result then has no weights.
  std::function<void(int model, Run)> onFinish;
  // Called about once a second, at the end, and on being stopped.
  std::function<void(const std::vector<Run>&)> checkpoint;
};

struct Training {
  std::vector<Run> runs;  // one for each model; look at `divergence` first
  int64_t steps = 0;      // that the engine ran
  double seconds = 0;     // spent inside Engine::run
  bool stopped = false;   // by TrainingHooks::shouldStop; each unfinished run then holds its latest state

  double microsecondsPerStep() const { return steps > 0 ? 1e6 * seconds / double(steps) : 0; }
};

class Trainer {
 public:
  // `starts` has a Run, or just a TrainingState, for each model, all at one step unless they have finished.
  // With none, each model starts from its seed's initial weights.
  Trainer(Engine& engine, const Job& job, std::vector<Run> starts = {}, TrainingHooks hooks = {})
      : engine_(engine),
        job_(job),
        hooks_(std::move(hooks)),
        largestTarget_(largestMagnitude(job.data.host().targets)) {
    result_.runs = std::move(starts);
    for (int model = 0; model < job.models(); ++model) {
      const Recipe& recipe = job.recipes[model];
      if (model == int(result_.runs.size())) {
        result_.runs.emplace_back(TrainingState{initialWeights(job.network, recipe), {}, {}});
      }
      Run& run = result_.runs[model];
      if (run.watch.weightScale == 0)
        run.watch.weightScale = std::max(1.0, largestMagnitude(run.state.weights));
      if (run.step == 0 && recipe.alpha != 0)
        run.squaredWeights = squaredWeights(job.network, run.state.weights);
      if (run.plateau.rateCuts > 0) engine.setRate(model, adaptedRate(recipe, run.plateau));
      engine.load(model, std::exchange(run.state, {}));
      active_.push_back(model);
      lastStep_ = std::max(lastStep_, recipe.totalSteps(job.rows()));
      step_ = std::max(step_, run.step);
    }
  }

  // Trains until `step` steps are done or every model has finished. Returns the engine's time for that.
  double runUntil(int64_t step) {
    const double before = result_.seconds;
    for (retire(); !active_.empty() && step_ < step; retire()) {
      result_.stopped = hooks_.shouldStop && hooks_.shouldStop();
      if (result_.stopped || checkpointIsDue()) takeCheckpoint();
      if (result_.stopped) break;
      advance(int(std::min({step, nextStop(), step_ + stride_}) - step_));
    }
    return result_.seconds - before;
  }

  // Trains to the end.
  Training finish() {
    runUntil(lastStep_);
    if (!result_.stopped && hooks_.checkpoint) takeCheckpoint();
    return std::move(result_);
  }

 private:
  static constexpr double kSecondsPerCall = 0.05;  // keeps progress and stopping lively
  static constexpr int kMostStepsPerCall = 1 << 14;
  static constexpr double kSecondsPerCheckpoint = 1;

  bool validates(int model) const {
    return hooks_.validate && (job_.recipes[model].patience > 0 || !hooks_.validateOnlyForPatience);
  }

  // Whether the end of each epoch may change the model's course, or needs its weights.
  bool pausesAtEpochs(int model) const {
    const Recipe& recipe = job_.recipes[model];
    return validates(model) || watchesProgress(recipe) || recipe.alpha != 0 ||
           recipe.optimizer == Optimizer::kLbfgs;
  }

  // The next step after which some model's weights are needed here.
  int64_t nextStop() const {
    int64_t stop = lastStep_;
    for (const int model : active_) {
      stop = std::min(stop, pausesAtEpochs(model) ? roundUp(step_ + 1, job_.stepsPerEpoch())
                                                  : job_.recipes[model].totalSteps(job_.rows()));
    }
    return stop;
  }

  void advance(int count) {
    const Stopwatch clock;
    const std::vector<double> losses = engine_.run(step_, count);
    const double seconds = clock.seconds();
    result_.seconds += seconds;
    result_.steps += count;
    step_ += count;
    const double fitting = kSecondsPerCall * count / std::max(seconds, 1e-9);
    stride_ = int(std::clamp(fitting, 1.0, double(std::min(256 * stride_, int(kMostStepsPerCall)))));

    double lowest = HUGE_VAL;
    for (const int model : active_) {
      const double* own = losses.data() + size_t(model) * count;
      for (int i = 0; i < count && !hasEnded(result_.runs[model]); ++i) record(model, own[i]);
      lowest = std::min(lowest, own[count - 1]);
    }
    const double fraction = double(result_.steps) / double(lastStep_ - step_ + result_.steps);
    if (hooks_.onProgress) hooks_.onProgress(fraction, int(ceilDiv(step_, job_.stepsPerEpoch())), lowest);
  }

  // Takes in the loss of a model's next step.
  void record(int model, double loss) {
    Run& run = result_.runs[model];
    const int rowsLeft = job_.rows() - int(run.step % job_.stepsPerEpoch()) * job_.batch();
    run.divergence = watchLoss(run.watch, ++run.step, loss, largestTarget_);
    run.epochLossSum = exact::fma(loss, double(std::min(rowsLeft, job_.batch())), run.epochLossSum);
    if (run.divergence && job_.recipes[model].earlyStopping && run.bestEpoch > 0) {
      run.divergence.reset();  // the best epoch's weights are still good
      run.ending = Ending::kDivergedLater;
      run.epochs.push_back({NAN, Score{NAN, NAN}});
    }
    if (!hasEnded(run) && rowsLeft <= job_.batch()) endEpoch(model);
  }

  static bool hasEnded(const Run& run) { return run.divergence || run.ending != Ending::kNone; }

  void endEpoch(int model) {
    Run& run = result_.runs[model];
    const Recipe& recipe = job_.recipes[model];
    double loss = exact::mul(std::exchange(run.epochLossSum, 0) / job_.rows(), recipe.lossScale());
    std::vector<double> weights;
    if (validates(model) || recipe.alpha != 0) weights = engine_.save(model).weights;
    if (recipe.alpha != 0) {
      const double atStart = std::exchange(run.squaredWeights, squaredWeights(job_.network, weights));
      loss += meanPenalty(recipe, job_.rows(), atStart, run.squaredWeights);
    }
    run.epochs.push_back({loss, std::nullopt});
    if (validates(model)) validate(model, std::move(weights));
    run.ending = engine_.ending(model);
    const int cuts = run.plateau.rateCuts;
    if (watchesProgress(recipe)) watchProgress(recipe, run);
    if (run.plateau.rateCuts > cuts) engine_.setRate(model, adaptedRate(recipe, run.plateau));
    if (hooks_.onEpoch) hooks_.onEpoch(model, run);
  }

  void validate(int model, std::vector<double> weights) {
    Run& run = result_.runs[model];
    const Score score = hooks_.validate(model, weights);
    run.epochs.back().validation = score;
    const Recipe& recipe = job_.recipes[model];
    const auto rank = [&](const Score& of) {
      return std::pair(badness(of, recipe.metric), badness(of, Metric::kLoss));
    };
    const auto best = run.bestEpoch > 0 ? rank(run.epochs[run.bestEpoch - 1].validation.value_or(score))
                                        : std::pair(HUGE_VAL, HUGE_VAL);
    if (recipe.patience > 0 && rank(score) < best) {
      run.bestEpoch = int(run.epochs.size());
      run.bestWeights = std::move(weights);
    }
  }

  bool finished(int model) const {
    const Run& run = result_.runs[model];
    const Recipe& recipe = job_.recipes[model];
    const bool stalled =
        validates(model) && recipe.patience > 0 && int(run.epochs.size()) - run.bestEpoch >= recipe.patience;
    return hasEnded(run) || stalled || run.step >= recipe.totalSteps(job_.rows());
  }

  // Takes the state of the models that have just finished. The engine may go on stepping them, unseen.
  void retire() {
    for (const int model : std::exchange(active_, {})) {
      if (!finished(model)) {
        active_.push_back(model);
        continue;
      }
      Run& run = result_.runs[model];
      run.state = engine_.save(model);
      if (run.ending == Ending::kDivergedLater) run.state = {run.bestWeights, {}, {}};
      if (!run.divergence) run.divergence = watchWeights(run);
      engine_.retire(model);
      if (hooks_.onFinish) hooks_.onFinish(model, std::move(run));
    }
  }

  bool checkpointIsDue() const {
    return hooks_.checkpoint && result_.steps > 0 && clock_.seconds() >= checkpointDue_;
  }

  // A slow disk gets fewer checkpoints, so that they take at most a tenth of the time.
  void takeCheckpoint() {
    const double started = clock_.seconds();
    for (const int model : active_) result_.runs[model].state = engine_.save(model);
    const auto sound = [](const Run& run) {
      return !run.divergence && std::isfinite(largestMagnitude(run.state.weights));
    };
    if (hooks_.checkpoint && std::all_of(result_.runs.begin(), result_.runs.end(), sound))
      hooks_.checkpoint(result_.runs);
    checkpointDue_ = started + std::max(double(kSecondsPerCheckpoint), 10 * (clock_.seconds() - started));
  }

  Engine& engine_;
  const Job& job_;
  TrainingHooks hooks_;
  double largestTarget_;
  Training result_;
  std::vector<int> active_;  // the models that have not finished
  int64_t step_ = 0;
  int64_t lastStep_ = 0;
  int stride_ = engine_.briefSteps();  // steps in the next call
  Stopwatch clock_;
  double checkpointDue_ = 0;
};

inline Training train(Engine& engine, const Job& job, std::vector<Run> starts = {},
                      TrainingHooks hooks = {}) {
  return Trainer(engine, job, std::move(starts), std::move(hooks)).finish();
}

}  // namespace mlp
