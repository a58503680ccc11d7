// The settings of the optimiser: what they imply where others are left out, and which go together.
#pragma once

#include <algorithm>
#include <climits>
#include <string>
#include <utility>

#include "../engines/progress.h"
#include "requests.h"

namespace mlp {

inline bool namesOptimizer(const Settings& settings) {
  return settings.optimizer || settings.learningRate || settings.momentum || settings.nesterov;
}

// The loss for a numeric target: the one that is named, or else that of the model which the run starts from.
inline Loss regressionLoss(const Settings& settings) {
  const Loss saved = settings.init ? settings.init->file.model.recipe.loss : Loss::kMse;
  return settings.loss.value_or(taskOf(saved) == Task::kRegress ? saved : Loss::kMse);
}

inline Convention conventionOf(const Settings& settings) {
  const bool scikitLearns = settings.alpha || settings.optimizer == Optimizer::kLbfgs;
  return settings.convention.value_or(scikitLearns ? Convention::kScikitLearn : Convention::kPyTorch);
}

// Under scikit-learn's convention alpha and the rate mean what they do there, which depends on its batch and
// its constant rate. So those become the defaults.
inline Recipe withScikitLearnsDefaults(Recipe recipe, const Settings& settings, int rows) {
  constexpr int kMostSteps = 100'000;
  const int perEpochBefore = recipe.stepsPerEpoch(rows);
  recipe.convention = Convention::kScikitLearn;
  recipe.nesterov = recipe.optimizer == Optimizer::kSgd;
  const int batchBefore = std::exchange(recipe.batch, 200);
  if (settings.isBest()) return recipe;
  if (recipe.optimizer == Optimizer::kAdamW && !settings.batch)  // fewer steps must be longer
    recipe.learningRate *= std::min(double(recipe.batch) / batchBefore, 5.0);
  // Up to its 200 epochs: with our rate, for as many steps as that was chosen for.
  const int steps = settings.learningRate ? kMostSteps : recipe.epochs * perEpochBefore;
  recipe.epochs = std::clamp(steps / recipe.stepsPerEpoch(rows), settings.learningRate ? 10 : 1, 200);
  if (settings.learningRate || (settings.optimizer && settings.sequel != Sequel::kNone))
    recipe.schedule = Schedule::kConstant;
  return recipe;
}

// Its line search gains by a loss that is exact to many digits, so it works in float64 unless the rows have
// only float32's.
inline Recipe withLbfgsDefaults(Recipe recipe, const Dataset& train) {
  recipe.epochs = 200;
  recipe.batch = train.rows;
  recipe.alpha = 1e-4;
  recipe.learningRate = recipe.momentum = recipe.dropout = recipe.weightDecay = 0;
  recipe.schedule = Schedule::kConstant;
  recipe.shuffle = Shuffle::kNever;
  if (!std::holds_alternative<CellArray<float>>(train.cells)) recipe.precision = Precision::kF64;
  return recipe;
}

// Refuses a setting that the recipe would have no use for.
inline void checkSolver(const Recipe& recipe, const Settings& said) {
  const bool lbfgs = recipe.optimizer == Optimizer::kLbfgs;
  const auto refuseAny = [](std::initializer_list<std::pair<bool, const char*>> given,
                            const std::string& why) {
    for (const auto& [isGiven, key] : given) {
      if (isGiven) throw badUsage(setting(key) + why);
    }
  };
  const std::string here =
      std::string(", and the optimiser here is ") + kOptimizerNames[int(recipe.optimizer)];
  if (lbfgs) {
    refuseAny({{said.batch && *said.batch != INT_MAX, "batch"},
               {said.learningRate.has_value(), "lr"},
               {said.momentum.has_value(), "momentum"},
               {said.schedule.has_value(), "schedule"},
               {said.shuffle.has_value(), "shuffle"},
               {said.dropout > 0, "dropout"},
               {said.clipNorm > 0, "clip-norm"},
               {said.earlyStopping, "early-stopping"},
               {said.noChange.has_value(), "no-change"}},
              " does not go with " + setting("optimizer", "lbfgs") +
                  ", which takes all the rows at once and finds each step's length itself");
    refuseAny({{said.weightDecay > 0, "weight-decay"}}, " does not go with lbfgs; use " + setting("alpha"));
    refuseAny({{said.precision == Precision::kF16, "precision"}},
              " must be f32 or f64 for lbfgs's line search");
  } else {
    refuseAny({{said.evaluations.has_value(), "evaluations"}}, " is for lbfgs" + here);
  }
  if (recipe.optimizer != Optimizer::kSgd)
    refuseAny({{said.nesterov == true, "nesterov"}}, " is for sgd" + here);
  if (recipe.optimizer != Optimizer::kAdamW) {
    refuseAny({{said.beta1.has_value(), "beta-1"},
               {said.beta2.has_value(), "beta-2"},
               {said.epsilon.has_value(), "epsilon"}},
              " is for adam and adamw" + here);
  }
  refuseAny({{said.beta1 && said.momentum, "beta-1"}},
            " and " + setting("momentum") + " are the same for Adam; give one");
  refuseAny({{said.power && recipe.schedule != Schedule::kInvScaling, "power"}},
            " is for " + setting("schedule", "invscaling"));
  refuseAny({{said.noChange && !watchesProgress(recipe), "no-change"}},
            " needs " + setting("tol") + ", " + setting("early-stopping") + " or " +
                setting("schedule", "adaptive"));
}

}  // namespace mlp
