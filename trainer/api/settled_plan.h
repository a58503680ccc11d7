// A plan after its trials.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "merge.h"
#include "trials.h"

namespace mlp {

// A plan with nothing left open, and its rows as the engine is to see them.
class SettledPlan {
 public:
  // `known` comes from a checkpoint.
  SettledPlan(DeviceData& rows, const Preprocessing& preprocessing, const Plan& plan,
              const Callbacks& callbacks, Adjustments known = {})
      : recipe(plan.recipe), adjustments(std::move(known)), network_(plan.network), given_(rows) {
    if (plan.byTrials)
      std::tie(recipe, adjustments) =
          Trials(rows.device(), rows.host(), preprocessing, plan, callbacks).run();
    if (adjustments.shrinkage > 0) scorer();
  }

  Recipe recipe;
  Adjustments adjustments;

  DeviceData& rows() {
    if (adjustments.gains.empty()) return given_;
    if (!onDevice_) {
      gained_ = given_.host();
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
  }

  // From an engine's weights to a model's.
  std::vector<double> finished(std::vector<double> weights) const {
    return adjusted(std::move(weights), network_, adjustments,
                    scorer_ ? scorer_->baseRate() : std::vector<double>());
  }

 private:
  // Made when first needed, since it goes through every row for the base rate.
  const ShrunkScorer& scorer() {
    if (!scorer_) scorer_.emplace(given_.host(), network_, recipe.loss);
    return *scorer_;
  }

  Network network_;
  DeviceData& given_;
  Dataset gained_;
  std::unique_ptr<DeviceData> onDevice_;
  std::optional<ShrunkScorer> scorer_;
};

}  // namespace mlp
