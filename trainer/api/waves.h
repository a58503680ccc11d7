// Many models at once: which of them can share launches, and the training of one such wave.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "settled_plan.h"

namespace mlp::waves {

// The sets of plans that can share launches and end together.
inline std::vector<std::vector<int>> groupsOf(const std::vector<Plan>& plans) {
  std::vector<std::vector<int>> groups;
  std::map<std::string, std::vector<size_t>> candidates;
  for (int index = 0; index < int(plans.size()); ++index) {
    const Recipe& recipe = plans[index].recipe;
    // Trials serve all the models that differ only in their seed.
    const std::string length = plans[index].byTrials ? recipeJson(recipe).set("seed", 0).dump()
                                                     : format(" %d %d", recipe.epochs, recipe.batch);
    std::vector<size_t>& alike = candidates[networkJson(plans[index].network).dump() + length];
    auto group = std::find_if(alike.begin(), alike.end(), [&](size_t at) {
      return trainTogether(plans[groups[at].front()].recipe, recipe);
    });
    if (group == alike.end()) {
      group = alike.insert(group, groups.size());
      groups.emplace_back();
    }
    groups[*group].push_back(index);
  }
  return groups;
}

inline Job jobOf(SettledPlan& settled, const std::vector<Plan>& plans, const std::vector<int>& chosen) {
  Job job{settled.rows(), plans[chosen.front()].network, {}};
  for (const int index : chosen) {
    job.recipes.push_back(plans[index].byTrials ? settled.recipe : plans[index].recipe);
    job.recipes.back().seed = plans[index].recipe.seed;
  }
  return job;
}

// A model whose validation loss is not finite counts as diverged.
inline Outcome outcomeOf(TrainingSetup& setup, const Model& model, const Run& run) {
  Outcome outcome;
  outcome.epochs = int(run.epochs.size());
  if (run.divergence) {
    outcome.divergedAt = std::max<int64_t>(run.divergence->step, 1);
  } else if (const Score score = evaluate(model, setup.validation()).score; std::isfinite(score.loss)) {
    outcome.validation = score;
    if (setup.data().test.rows > 0) outcome.test = evaluate(model, setup.test()).score;
    outcome.trainLoss = run.keptTrainLoss();
  } else {
    outcome.divergedAt = std::max<int64_t>(run.step, 1);
  }
  return outcome;
}

inline WaveResult trainWave(TrainingSetup& setup, SettledPlan& settled, const std::vector<Plan>& plans,
                            const std::vector<int>& chosen, EngineKind kind, const std::string& task,
                            const SweepCallbacks& callbacks) {
  const Job job = jobOf(settled, plans, chosen);
  std::vector<Run> starts(chosen.size());
  setup.device().threads().forEach(job.models(), [&](int i) { starts[i] = startOf(plans[chosen[i]]); });
  const auto modelWith = [&](int i, const std::vector<double>& weights) {
    return Model{job.network, job.recipes[i], setup.data().preprocessing, settled.finished(weights)};
  };
  TrainingHooks hooks = hooksFor(callbacks, task);
  hooks.validateOnlyForPatience = true;
  hooks.validate = [&](int i, const std::vector<double>& weights) {
    return evaluate(modelWith(i, weights), setup.validation()).score;
  };
  hooks.onFinish = [&](int i, const Run& run) {
    Model model = modelWith(i, run.keptWeights());
    const Outcome outcome = outcomeOf(setup, model, run);
    callbacks.onModel(chosen[i], std::move(model), outcome);
  };
  const std::unique_ptr<Engine> engine = makeEngine(kind, job, callbacks.note);
  const Training done = train(*engine, job, std::move(starts), hooks);
  if (done.stopped) throw interruptedAfter(done.steps);
  return {engineUsed(*engine), job.models(), done.steps, done.seconds};
}

}  // namespace mlp::waves
