// Cross-validation: each fold is scored by a model that was prepared, chosen and trained without it.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "fit.h"
#include "side_by_side.h"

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

// Its `test` has the fold's scores, unless it diverged.
inline TrainResult fitFold(const FitRequest& whole, int fold, const std::vector<int>& rows,
                           const std::string& task, std::shared_ptr<Device> device,
                           const TrainCallbacks& callbacks) {
  TrainingSetup setup(whole.setup, rows, whole.plan.said, std::move(device));
  Settings said = whole.plan.said;  // fewer rows might get other layers
  said.hidden.emplace(whole.plan.network.widths.begin() + 1, whole.plan.network.widths.end() - 1);
  Plan plan = setup.plan(said);
  plan.recipe.seed += 1000 * uint64_t(fold);  // a seed's layers take the streams after it
  plan.byTrials =
      whole.plan.byTrials && setup.data().groups.count() >= kFewestRowsToTry / 2 && setup.data().canHoldOut();
  keepBestEpochIfAsked(plan, setup.data());
  TrainResult result = Fit({setup, plan, whole.engine, task}, callbacks).run();
  if (!result.run.divergence) result.test = evaluate(result.model, setup.test());
  return result;
}

// A GPU and the emulator take the folds in turn. So does the CPU if they are large, since each holds several
// copies of the rows.
inline int foldsAtOnce(const FitRequest& whole, int count) {
  constexpr double kMostValues = 1 << 26;
  Device& device = whole.setup.device();
  const Dataset& rows = whole.setup.data().train;
  const double values = double(std::visit([](const auto& cells) { return cells.size(); }, rows.cells)) +
                        4.0 * double(whole.plan.network.parameterCount()) * whole.plan.recipe.members;
  return device.isGpu() || (whole.engine != EngineKind::kAuto && whole.engine != EngineKind::kSimd)
             ? 1
             : int(std::clamp<double>(kMostValues / values, 1, std::min(count, device.threads().size())));
}

// Only the scores are kept, so memory does not grow with the folds. If a fold diverges, the result is its.
inline TrainResult crossValidate(const FitRequest& whole, int count, const TrainCallbacks& callbacks) {
  const std::vector<std::vector<int>> folds = foldsOf(whole.setup.data(), count);
  const auto work = [&](int fold, std::shared_ptr<Device> device, const Callbacks& given) {
    const std::string task = format("fold %d of %d", fold + 1, count);
    TrainCallbacks quiet;
    quiet.note = [&](const std::string& line) { given.note(line + " (" + task + ")"); };
    quiet.progress = given.progress;
    quiet.shouldStop = given.shouldStop;
    return fitFold(whole, fold, folds[fold], task, std::move(device), quiet);
  };
  TrainResult result;
  const auto take = [&](int fold, TrainResult part) {
    if (part.run.divergence) {
      result = std::move(part);
      return false;
    }
    result.folds.push_back(std::move(*part.test));
    if (callbacks.onFold) callbacks.onFold(part.model, fold, result.folds.back());
    return true;
  };
  if (const int atOnce = foldsAtOnce(whole, count); atOnce > 1) {
    runSideBySide(count, atOnce, whole.setup.device().threads().size(), "folds", callbacks, work, take);
  } else {
    for (int fold = 0; fold < count && take(fold, work(fold, nullptr, callbacks));) ++fold;
  }
  return result;
}

}  // namespace mlp
