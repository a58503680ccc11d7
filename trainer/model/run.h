// One model's training run: where it stands, and all that it takes to go on from there.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "network.h"

namespace mlp {

// How a model does on some rows.
struct Score {
  double loss = 0;
  double metric = 0;  // the accuracy of a classifier; else the root mean squared error, in the user's units
  double auc = NAN;   // these two for two classes, or for several labels
  double averagePrecision = NAN;
  double mae = NAN;  // these two for regression
  double r2 = NAN;
};

struct EpochRecord {
  double trainLoss = 0;  // the mean over the rows, each taken before the update that it fed
  std::optional<Score> validation;
};

// What tells an explosion from ordinary noise: see training/divergence.h.
struct LossWatch {
  double lossScale = 0;    // 0 before the first step
  double weightScale = 0;  // the largest initial weight, or 1
  int highSteps = 0;       // how many steps in a row had a loss far above the scale
};

struct Divergence {
  int64_t step = 0;  // from 1
  std::string cause;
};

// How long a run has gone without progress: see engines/progress.h.
struct Plateau {
  double best = HUGE_VAL;
  int stalls = 0;    // epochs in a row that have not beaten it by the tolerance
  int rateCuts = 0;  // that Schedule::kAdaptive has made
};

// What has ended a run before its last epoch, other than patience or a divergence that spoils it.
enum class Ending : uint8_t { kNone, kConverged, kEvaluations, kDivergedLater };

struct Run {
  TrainingState state;
  int64_t step = 0;  // steps done
  std::vector<EpochRecord> epochs;
  double epochLossSum = 0;  // over the rows of the unfinished epoch
  LossWatch watch;
  std::optional<Divergence> divergence;
  Plateau plateau;
  Ending ending = Ending::kNone;
  double squaredWeights = 0;  // as the unfinished epoch began, if the recipe has an alpha

  // Early stopping only.
  int bestEpoch = 0;  // from 1
  std::vector<double> bestWeights;

  Run() = default;
  Run(TrainingState start) : state(std::move(start)) {}

  // The weights of the finished model.
  const std::vector<double>& keptWeights() const { return bestEpoch > 0 ? bestWeights : state.weights; }

  // The training loss of their epoch; NaN if there was none.
  double keptTrainLoss() const {
    return epochs.empty() ? NAN : (bestEpoch > 0 ? epochs[bestEpoch - 1] : epochs.back()).trainLoss;
  }
};

}  // namespace mlp
