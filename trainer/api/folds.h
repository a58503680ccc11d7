// Cross-validation: each fold is scored by a model that was prepared, chosen and trained without it.
#pragma once

#include <utility>
#include <vector>

#include "fit.h"

namespace mlp {

// The rows that each fold is scored on. Together they are all the training rows, except under times: the
// first of count + 1 periods has no earlier rows to learn from, so it is in no fold.
inline std::vector<std::vector<int>> foldsOf(const TrainingData& data, int count) {
  const std::string asker = setting("folds", std::to_string(count));
  checkDivisible(data.rule, count + int(data.rule.isTimed()), asker);
  if (data.rule.isTimed()) {
    const std::vector<std::vector<int>> periods = data.rule.chronological().parts(count + 1);
    return {periods.begin() + 1, periods.end()};
  }
  const RowGroups groups = data.rule.isGrouped() ? data.rule.groups() : data.groups;
  if (count > groups.count()) {
    throw badUsage(asker + format(" needs as many rows, and there are %d%s", groups.count(),
                                  groups.count() < groups.rows() ? " that are not copies" : ""));
  }
  return RowSequence::of(groups, stratifiedOrder(data, groups, 2)).parts(count);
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
    plan.byTrials = whole.plan.byTrials && setup.data().groups.count() >= kFewestRowsToTry / 2 &&
                    setup.data().canHoldOut();
    keepBestEpochIfAsked(plan, setup.data());
    TrainResult part = Fit({setup, plan, whole.engine, task}, quiet).run();
    if (part.run.divergence) return part;
    result.folds.push_back(evaluate(part.model, setup.test()));
    if (callbacks.onFold) callbacks.onFold(part.model, fold, result.folds.back());
  }
  return result;
}

}  // namespace mlp
