// Training: one model, many side by side, or only to time the engines. training.cpp defines these.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../device/kernel_times.h"
#include "scoring.h"
#include "setup.h"

namespace mlp {

// The engine that ran, and which of its kernels.
struct EngineUsed {
  EngineKind kind = EngineKind::kAuto;
  std::string variant;
};

struct TrainCallbacks : Callbacks {
  // Before the first step. The model has no weights yet.
  std::function<void(const Model&, const EngineUsed&)> onStart;
  std::function<void(const Model&, const Run&)> onEpoch;
  // About once a second, at the end, and before stopping.
  std::function<void(const Model&, const Checkpoint&)> onCheckpoint;
  std::function<void(const Model&, int fold, const Evaluation&)> onFold;
  // The finished model, before it is scored, so that a failure there cannot lose it.
  std::function<void(const Model&)> onTrained;
};

struct TrainResult {
  Model model;  // has no weights if the run diverged
  Run run;      // look at `divergence` first. Of an ensemble, the first member's
  EngineUsed engine;
  std::string device;
  int rows = 0;  // trained on
  double microsecondsPerStep = 0;
  std::optional<Evaluation> validation;
  std::optional<Evaluation> test;
  std::vector<Evaluation> folds;
  bool isRunsOwn =
      false;  // the model's weights are the run's, unadjusted, so its optimiser's state suits them
};

TrainResult trainModel(const TrainRequest& request, const TrainCallbacks& callbacks = {});

// Whether a checkpoint's run has nothing left to do.
bool isFinished(const ModelFile& checkpoint);

// What became of one model among many.
struct Outcome {
  int64_t divergedAt = 0;  // a step, or 0 if it did not
  int epochs = 0;
  double trainLoss = NAN;
  Score validation{NAN, NAN};
  Score test{NAN, NAN};  // NaN without test rows

  bool ok() const { return divergedAt == 0; }
};

// A wave is as many models as share one engine's launches.
struct WaveResult {
  EngineUsed engine;
  int models = 0;
  int64_t steps = 0;
  double seconds = 0;  // inside the engine
};

struct SweepCallbacks : Callbacks {
  // Takes each model as it ends, with its place among the plans.
  std::function<void(int index, Model, const Outcome&)> onModel;
  std::function<void(const WaveResult&)> onWave;
};

// Each model gets the weights that trainModel would give it. The setup must have validation rows.
void trainModels(TrainingSetup& setup, const std::vector<Plan>& plans, EngineKind engine,
                 const SweepCallbacks& callbacks);

struct BenchRequest {
  Plan plan;
  int models = 1;                    // under consecutive seeds
  std::optional<EngineKind> engine;  // by default, all that can run
};

struct Timing {
  EngineUsed engine;
  int epochs = 0;                                          // in each run
  std::vector<double> microseconds;                        // a step and model, for each run, in rising order
  std::vector<KernelTime> kernels;                         // the launches of one step
  std::vector<std::pair<std::string, double>> milestones;  // cycles from the start of a step
};

struct BenchResult {
  int modelsPerWave = 0;
  std::vector<Timing> timings;                              // the fastest first
  std::vector<std::pair<EngineKind, std::string>> untimed;  // each with the reason
};

BenchResult timeEngines(TrainingSetup& setup, const BenchRequest& request, const Callbacks& callbacks = {});

// Of values in rising order.
inline double median(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace mlp
