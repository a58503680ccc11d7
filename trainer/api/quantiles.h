// Calibrates a model of quantiles, so that its intervals cover new rows as often as they say.
//
// A network fits its training rows better than new ones, so its own intervals are too narrow. Networks that
// held out some rows show by how much: each output is shifted until the right share of those rows lies below
// it. This is conformalised quantile regression, by cross-validation, so that the model keeps all its rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "hooks.h"
#include "merge.h"
#include "shrinkage.h"

namespace mlp {

// A shift for each output. `weights` has a network for each block, whose outputs are yet to be shrunk.
inline std::vector<double> quantileShifts(HeldOutBlocks& held,
                                          const std::vector<std::vector<double>>& weights,
                                          const ShrunkScorer& scorer, double shrinkage) {
  const std::vector<double>& levels = held.block(0).host().quantiles;
  std::vector<WeightedValues> misses(levels.size());
  for (int block = 0; block < held.count(); ++block) {
    const Dataset& rows = held.block(block).host();
    const std::vector<double> outputs =
        scorer.shrunk(scorer.outputs(held.block(block), weights[block]), shrinkage);
    for (size_t at = 0; at < outputs.size(); ++at)
      misses[at % levels.size()].emplace_back(rows.targets[at] - outputs[at],
                                              rows.weightOf(int(at / levels.size())));
  }
  std::vector<double> shifts(levels.size());
  for (size_t i = 0; i < levels.size(); ++i) {
    // A new row is one more than those seen, so the level moves out by up to one row's share.
    const double level = levels[i] + (levels[i] + levels[i] - 1) / double(misses[i].size());
    shifts[i] = weightedQuantile(std::move(misses[i]), level);
  }
  return shifts;
}

// The same from networks that are trained for it as the model will be, each without a tenth of the rows, or a
// fifth of a larger table. Empty if one of them diverges.
inline std::vector<double> quantileShifts(TrainingSetup& setup, const Network& network, Recipe recipe,
                                          const Adjustments& adjustments, const ShrunkScorer& scorer,
                                          const Callbacks& callbacks) {
  constexpr int kEnoughRows = 8000;  // to know a share of 80% within half a point
  const TrainingData& data = setup.data();
  const int enough = int(std::min<double>(kEnoughRows * data.groups.repeats(), data.train.rows));
  const bool oneSplit = data.ownValidation || data.rule.isTimed();  // which all the networks would share
  const int parts = data.groups.count() < kEnoughRows && !oneSplit ? 10 : 5;
  const int rows = std::min(data.train.rows / parts, enough);
  HeldOutBlocks held(setup.device(), data, oneSplit ? 1 : std::min(ceilDiv(enough, rows), parts), rows,
                     adjustments.gains);
  recipe.patience = 0;
  recipe.seed = kCapstoneSeed;  // as in a trial, so that a sweep's seeds share this
  Job job = held.job(network, recipe);
  // They take as many steps as the model will, or they would fit less closely than it does.
  for (Recipe& own : job.recipes)
    own.epochs = int(std::lround(double(recipe.totalSteps(data.train.rows)) / job.stepsPerEpoch()));
  Training done = train(*makeEngine(EngineKind::kAuto, job, callbacks.note), job, {},
                        hooksFor(callbacks, "calibrating the quantiles"));
  if (done.stopped) throw Error(Fault::kInterrupted, "interrupted while calibrating the quantiles");
  std::vector<std::vector<double>> weights;
  for (Run& run : done.runs) {
    if (run.divergence) return {};
    weights.push_back(std::move(run.state.weights));
  }
  return quantileShifts(held, weights, scorer, adjustments.shrinkage);
}

}  // namespace mlp
