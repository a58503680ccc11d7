// All that decides a sweep's results, by which its folder knows it again: no path, device, engine or rank.
#pragma once

#include <string>
#include <vector>

#include "../../files/preprocessing_json.h"
#include "../../api/setup.h"
#include "../options/grid.h"
#include "../options/options.h"

namespace mlp::cli {

// Without what format versions 2 and 3 added, which does not change a model's weights.
inline std::string fittedText(Preprocessing fitted) {
  fitted.dialect.reset();
  fitted.lows.clear();
  fitted.hasUnits = false;
  fitted.targetUnits.clear();
  for (ColumnRule& rule : fitted.columns) {
    if (rule.dayFirst == false) rule.dayFirst.reset();
    rule.otherDecimalMark = rule.unitIsOptional = false;
    rule.unit.clear();
  }
  return preprocessingJson(fitted).dump();
}

inline Json sweepIdentity(const SweepGrid& grid, const std::vector<Plan>& plans, const TrainingSetup& setup) {
  Json axes = Json::object();
  for (const SweepGrid::Axis& axis : grid.axes) axes.set(keyOfFlag(axis.flag), axis.values);
  uint64_t settings = 0;
  uint64_t weights = 0;
  for (const Plan& plan : plans) {
    settings = hashOf(networkJson(plan.network).dump() + recipeJson(plan.recipe).dump(), settings);
    if (plan.byTrials && (plan.said.epochs || plan.said.patience))  // which the trials then leave alone
      settings = hashOf(plan.said.epochs ? "epochs" : "patience", settings);
    if (!plan.init) continue;
    for (const double weight : plan.init->file.model.weights)
      weights = mix(weights + exact::bitCast<uint64_t>(weight));
  }
  return Json::object({{"swept", axes},
                       {"network", networkJson(plans.front().network)},
                       {"recipe", recipeJson(plans.front().recipe)},
                       {"settings", hexDigits(settings)},
                       {"init", hexDigits(weights)},
                       {"data", setup.fingerprint()},
                       {"test_data", hexDigits(fingerprint(setup.data().test))},
                       {"preprocessing", hexDigits(hashOf(fittedText(setup.data().preprocessing)))}});
}

}  // namespace mlp::cli
