// Cross-validation: each fold is scored by a model that was prepared, chosen and trained without it.
#pragma once

#include <utility>
#include <vector>

#include "fit.h"

namespace mlp {

// The training rows of each fold, which together are all of them.
inline std::vector<std::vector<int>> foldsOf(const TrainingData& data, int count) {
  const RowGroups& groups = data.groups;
  if (count > groups.count()) {
    throw badUsage(setting("folds", std::to_string(count)) +
                   format(" needs as many rows, and there are %d%s", groups.count(),
                          groups.count() < groups.rows() ? " that are not copies" : ""));
  }
  const std::vector<int> order = stratifiedOrder(data, 2);
  std::vector<int> foldOf(groups.count());
  for (int64_t fold = 0, at = 0; fold < count; ++fold) {
    for (; at < groups.count() * (fold + 1) / count; ++at) foldOf[order[at]] = int(fold);
  }
  std::vector<std::vector<int>> folds(count);
  for (int row = 0; row < groups.rows(); ++row) folds[foldOf[groups.ofRow[row]]].push_back(row);
  return folds;
}

// Only the scores are kept, so memory does not grow with the folds. If a fold diverges, the result is its.
inline TrainResult crossValidate(const FitRequest& whole, int count, const TrainCallbacks& callbacks) {
  TrainCallbacks quiet;
  quiet.progress = callbacks.progress;
  quiet.shouldStop = callbacks.shouldStop;
  TrainResult result;
  for (const std::vector<int>& rows : foldsOf(whole.setup.data(), count)) {
    const int fold = int(result.folds.size());
    const std::string task = format("fold %d of %d", fold + 1, count);
    quiet.note = [&](const std::string& line) { callbacks.note(line + " (" + task + ")"); };
    TrainingSetup setup(whole.setup, rows, whole.plan.said);
    Plan plan = setup.plan(whole.plan.said);
    plan.recipe.seed += 1000 * uint64_t(fold);  // a seed's layers take the streams after it
    plan.byTrials = whole.plan.byTrials && setup.data().groups.count() >= kFewestRowsToTry / 2;
    keepBestEpochIfAsked(plan, setup.data());
    TrainResult part = Fit({setup, plan, whole.engine, task}, quiet).run();
    if (part.run.divergence) return part;
    result.folds.push_back(evaluate(part.model, setup.test()));
    if (callbacks.onFold) callbacks.onFold(part.model, fold, result.folds.back());
  }
  return result;
}

}  // namespace mlp
