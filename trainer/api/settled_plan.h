// A plan after its trials.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "merge.h"
#include "quantiles.h"
#include "trials.h"

namespace mlp {

// A plan with nothing left open, and its rows as the engine is to see them.
class SettledPlan {
 public:
  // `known` comes from a checkpoint.
  SettledPlan(TrainingSetup& setup, const Plan& plan, const Callbacks& callbacks, Adjustments known = {},
              TrialJournal journal = {})
      : recipe(plan.recipe), adjustments(std::move(known)), network_(plan.network), given_(setup.train()) {
    const bool seesAllRows = plan.said.sequel == Sequel::kNone;  // one part of a stream may well be constant
    if (taskOf(recipe.loss) == Task::kRegress && recipe.loss != Loss::kPoisson && recipe.epochs > 0 &&
        seesAllRows)
      constants_ = constantTargets();
    const bool varies =
        constants_.empty() || std::count(constants_.begin(), constants_.end(), std::nullopt) > 0;
    if (plan.byTrials && varies)
      std::tie(recipe, adjustments) = Trials(setup, plan, callbacks, std::move(journal)).run();
    if (plan.byTrials && varies && hasShifts() && recipe.members == 1 && !plan.init && recipe.epochs > 0 &&
        adjustments.shrinkage < 1)
      adjustments.shifts = quantileShifts(setup, network_, recipe, adjustments, scorer(), callbacks);
    if (adjustments.shrinkage > 0) scorer();
  }

  Recipe recipe;
  Adjustments adjustments;

  DeviceData& rows() {
    if (adjustments.gains.empty()) return given_;
    if (!onDevice_) {
      gained_ = given_.host().select(firstRows(given_.host().rows));
      applyGains(adjustments.gains, gained_.divisors);
      onDevice_ = std::make_unique<DeviceData>(given_.device(), gained_);
    }
    return *onDevice_;
  }

  // An ensemble's members keep their best epochs, and are far less overconfident than a trial. So their
  // shrinkage comes from the rows that they held out themselves.
  void calibrate(HeldOutBlocks& held, const std::vector<std::vector<double>>& members) {
    if (!network_.bias || adjustments.shrinkage == 1) return;
    adjustments.shrinkage = std::max(adjustments.shrinkage, scorer().best(held, members).shrinkage);
    if (hasShifts()) adjustments.shifts = quantileShifts(held, members, scorer(), adjustments.shrinkage);
  }

  // From an engine's weights to a model's.
  std::vector<double> finished(std::vector<double> weights) const {
    weights = adjusted(std::move(weights), network_, adjustments,
                       scorer_ ? scorer_->baseRate() : std::vector<double>());
    fixConstantOutputs(weights, network_, constants_);
    return weights;
  }

 private:
  bool hasShifts() const { return recipe.loss == Loss::kQuantile && network_.bias; }

  // For each target, its value if all the training rows have the same.
  std::vector<std::optional<double>> constantTargets() const {
    const std::vector<double>& targets = given_.host().targets;
    std::vector<std::optional<double>> constants(targets.begin(), targets.begin() + network_.outputs());
    for (size_t at = 0; at < targets.size(); ++at) {
      if (constants[at % constants.size()] != targets[at]) constants[at % constants.size()].reset();
    }
    return constants;
  }

  // Made when first needed, since it goes through every row for the base rate.
  const ShrunkScorer& scorer() {
    if (!scorer_) scorer_.emplace(given_.host(), network_, recipe.loss);
    return *scorer_;
  }

  Network network_;
  DeviceData& given_;
  std::vector<std::optional<double>> constants_;  // empty unless it regresses
  Dataset gained_;
  std::unique_ptr<DeviceData> onDevice_;
  std::optional<ShrunkScorer> scorer_;
};

}  // namespace mlp
