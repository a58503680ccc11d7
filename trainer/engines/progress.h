// What Trainer makes of each finished epoch: its loss with the penalty, and whether the run still gains.
#pragma once

#include <cmath>
#include <vector>

#include "../model/recipe.h"
#include "../model/run.h"

namespace mlp {

inline double valueOf(const Score& score, Metric metric) {
  const double values[] = {score.loss,   score.metric, score.loss, score.auc,
                           score.metric, score.mae,    score.r2};
  return values[int(metric)];
}

inline bool higherIsBetter(Metric metric) {
  return metric == Metric::kAccuracy || metric == Metric::kAuc || metric == Metric::kR2;
}

// Early stopping keeps the epoch for which this is lowest. NaN is the worst.
inline double badness(const Score& score, Metric metric) {
  const double value = valueOf(score, metric);
  return std::isnan(value) ? HUGE_VAL : higherIsBetter(metric) ? -value : value;
}

// The sum of the squares of the weights, without the biases. engines/lbfgs.cpp defines it.
double squaredWeights(const Network& network, const std::vector<double>& weights);

// The mean of alpha's penalty over an epoch, given squaredWeights at its start and its end. In between they
// are taken to move evenly, so it is exact where an epoch is one step. L-BFGS reports the loss after its
// step.
inline double meanPenalty(const Recipe& recipe, int rows, double atStart, double atEnd) {
  const int steps = recipe.stepsPerEpoch(rows);
  const double moved = recipe.optimizer == Optimizer::kLbfgs ? 1 : (steps - 1) / (2.0 * steps);
  return exact::mul(exact::mul(recipe.penalty(rows), steps / 2.0),
                    exact::fma(moved, atEnd - atStart, atStart));
}

// The rate after the cuts of Schedule::kAdaptive.
inline double adaptedRate(const Recipe& recipe, const Plateau& plateau) {
  double rate = recipe.learningRate;
  for (int cut = 0; cut < plateau.rateCuts; ++cut) rate /= 5;
  return rate;
}

inline bool watchesProgress(const Recipe& recipe) {
  return recipe.optimizer != Optimizer::kLbfgs &&
         (recipe.tolerance >= 0 || recipe.earlyStopping || recipe.schedule == Schedule::kAdaptive);
}

// scikit-learn's rule, for the run's latest epoch. After more than `noChange` epochs in a row that do not
// beat the best by the tolerance, the run ends; or an adaptive rate is cut, until it is down to 1e-6.
//
// With no tolerance, only early stopping ends a run, and for it any gain is progress.
inline void watchProgress(const Recipe& recipe, Run& run) {
  const EpochRecord& epoch = run.epochs.back();
  const bool validated = recipe.earlyStopping && epoch.validation;
  const double now = validated ? badness(*epoch.validation, recipe.metric) : epoch.trainLoss;
  const double tolerance = recipe.tolerance >= 0 ? recipe.tolerance : validated ? 1e-12 : 1e-4;
  Plateau& plateau = run.plateau;
  plateau.stalls = now < HUGE_VAL && now <= plateau.best - tolerance ? 0 : plateau.stalls + 1;
  plateau.best = std::min(plateau.best, now);
  if (plateau.stalls <= recipe.noChange) return;
  if (recipe.schedule == Schedule::kAdaptive && adaptedRate(recipe, plateau) > 1e-6) {
    ++plateau.rateCuts;
    plateau.stalls = 0;
  } else if (recipe.tolerance >= 0 || validated) {
    run.ending = Ending::kConverged;
  }
}

}  // namespace mlp
