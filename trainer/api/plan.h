// From what a caller said, and the data, to the network and the recipe that will be trained.
#pragma once

#include <algorithm>
#include <vector>

#include "defaults.h"
#include "merge.h"
#include "setup.h"
#include "solver.h"

namespace mlp {

inline Network withSettings(Network network, const Settings& settings) {
  if (settings.hidden) {
    network.widths = {network.inputs(), network.outputs()};
    network.widths.insert(network.widths.begin() + 1, settings.hidden->begin(), settings.hidden->end());
  }
  network.activation = settings.activation.value_or(network.activation);
  network.bias = network.bias && settings.bias;
  checkSize(network);
  return network;
}

inline Recipe withSettings(Recipe recipe, const Settings& settings) {
  recipe.epochs = settings.epochs.value_or(recipe.epochs);
  recipe.batch = settings.batch.value_or(recipe.batch);
  recipe.loss = settings.loss.value_or(recipe.loss);
  recipe.labelSmoothing =
      settings.labelSmoothing.value_or(recipe.loss == Loss::kCrossEntropy ? recipe.labelSmoothing : 0);
  recipe.dropout = settings.dropout.value_or(recipe.dropout);
  recipe.optimizer = settings.optimizer.value_or(recipe.optimizer);
  recipe.learningRate = settings.learningRate.value_or(recipe.learningRate);
  recipe.momentum = settings.momentum.value_or(settings.beta1.value_or(recipe.momentum));
  recipe.weightDecay = settings.weightDecay.value_or(recipe.weightDecay);
  recipe.clipNorm = settings.clipNorm.value_or(recipe.clipNorm);
  recipe.schedule = settings.schedule.value_or(recipe.schedule);
  recipe.shuffle = settings.shuffle.value_or(recipe.shuffle);
  recipe.patience = settings.patience.value_or(recipe.patience);
  recipe.seed = settings.seed.value_or(recipe.seed);
  recipe.precision = settings.precision.value_or(recipe.precision);
  recipe.metric = settings.metric.value_or(recipe.metric);
  recipe.classWeights = settings.classWeights.value_or(recipe.classWeights);
  recipe.convention = settings.convention.value_or(recipe.convention);
  recipe.alpha = settings.alpha.value_or(recipe.alpha);
  recipe.nesterov = settings.nesterov.value_or(recipe.nesterov);
  recipe.beta2 = settings.beta2.value_or(recipe.beta2);
  recipe.epsilon = settings.epsilon.value_or(recipe.epsilon);
  recipe.power = settings.power.value_or(recipe.power);
  recipe.tolerance = settings.tolerance.value_or(recipe.tolerance);
  recipe.noChange = settings.noChange.value_or(recipe.noChange);
  recipe.earlyStopping = recipe.earlyStopping || settings.earlyStopping;
  recipe.evaluations = settings.evaluations.value_or(recipe.evaluations);
  if (recipe.labelSmoothing > 0 && recipe.loss != Loss::kCrossEntropy) {
    throw badUsage(setting("label-smoothing") + " is for cross-entropy, and the loss here is " +
                   kLossNames[int(recipe.loss)]);
  }
  return recipe;
}

inline void checkFit(const Recipe& recipe, const Preprocessing& preprocessing) {
  const std::string task = preprocessing.classifies()  ? format("%d classes", preprocessing.outputs())
                           : preprocessing.regresses() ? "numbers"
                                                       : "yes-or-no labels";
  const auto refusal = [&](const std::string& asked, const char* needs) {
    return badUsage(asked + " is for " + needs + ", and the target here holds " + task);
  };
  const std::string metric = setting("metric", kMetricNames[int(recipe.metric)]);
  const bool twoWay =
      preprocessing.isMultilabel() || (preprocessing.classifies() && preprocessing.outputs() == 2);
  if (recipe.classWeights != ClassWeights::kNone && !preprocessing.classifies())
    throw refusal(setting("class-weight"), "classes");
  if (recipe.metric == Metric::kAccuracy && preprocessing.regresses())
    throw refusal(metric, "classes or labels");
  if (recipe.metric == Metric::kAuc && !twoWay) throw refusal(metric, "two classes or for labels");
  if (recipe.metric >= Metric::kRmse && !preprocessing.regresses()) throw refusal(metric, "regression");
}

// Fills in the fields that follow from the data.
inline Recipe forData(Recipe recipe, const TrainingData& data) {
  recipe.batch = recipe.batchRows(data.train.rows);
  recipe.outputs = data.preprocessing.outputs();
  recipe.meanWeight = data.train.meanWeight;
  return recipe;
}

// The state that a run takes over from the model that it goes on from, or null.
inline const Run* inheritedRun(const Recipe& recipe, const Settings& settings) {
  if (settings.sequel != Sequel::kPartialFit || !settings.init || !settings.init->file.checkpoint)
    return nullptr;
  const Recipe& earlier = settings.init->file.model.recipe;
  const bool alike = earlier.optimizer == recipe.optimizer && earlier.convention == recipe.convention;
  return alike ? &settings.init->file.checkpoint->runs.front() : nullptr;
}

// Trials serve a table whose owner has said nothing of the optimiser.
inline bool leftToTrials(const TrainingData& data, const Settings& settings) {
  return settings.isBest() || (settings.preset != Preset::kCapstone && !namesOptimizer(settings) &&
                               standardises(data.preprocessing.scale) &&
                               data.groups.count() >= kFewestRowsToTry && data.canHoldOut());
}

// The outputs of a Poisson model are logarithms, and those of a quantile model are quantiles.
inline void checkSameOutputs(const SavedModel& saved, Loss loss) {
  const Loss earlier = saved.file.model.recipe.loss;
  const auto isSpecial = [](Loss each) { return each == Loss::kPoisson || each == Loss::kQuantile; };
  if (earlier == loss || !(isSpecial(earlier) || isSpecial(loss))) return;
  throw badFile(saved.name, "was trained with " + setting("loss", kLossNames[int(earlier)]) +
                                ", whose outputs do not suit " + setting("loss", kLossNames[int(loss)]));
}

inline Recipe planRecipe(const TrainingData& data, const DefaultRecipes& defaults, const Network& network,
                         const Settings& settings) {
  const bool byHand = namesOptimizer(settings);
  Recipe recipe = byHand ? defaults.plain(settings.optimizer.value_or(Optimizer::kSgd)) : defaults.tuned();
  if (settings.isBest()) {
    recipe = defaults.ensemble(network);
    widened(network, recipe.members);  // refuses an ensemble that would be too large to save
  } else if (settings.preset == Preset::kCapstone) {
    const Loss loss = recipe.loss;
    recipe = capstoneRecipe();
    recipe.loss = loss;
  } else if (recipe.optimizer == Optimizer::kSgd) {
    // A smaller batch has a noisier gradient, and takes a rate smaller in proportion.
    const int batch = std::min(settings.batch.value_or(recipe.batch), recipe.batch);
    recipe.learningRate *= double(batch) / recipe.batch;
  }
  if (data.preprocessing.regresses()) recipe.loss = regressionLoss(settings);
  if (conventionOf(settings) == Convention::kScikitLearn)
    recipe = withScikitLearnsDefaults(recipe, settings, data.train.rows);
  if (settings.optimizer == Optimizer::kLbfgs) recipe = withLbfgsDefaults(recipe, data.train);
  recipe = forData(withSettings(recipe, settings), data);
  if (recipe.earlyStopping) {  // by scikit-learn's score, where the loss is one of its own
    const bool explains = recipe.loss == Loss::kMse || recipe.loss == Loss::kPoisson;
    recipe.metric = settings.metric.value_or(!data.preprocessing.regresses() ? Metric::kAccuracy
                                             : explains                      ? Metric::kR2
                                                                             : Metric::kLoss);
    if (recipe.patience == 0) recipe.patience = std::max(recipe.epochs, 1);  // which keeps the best epoch
  }
  if (settings.sequel != Sequel::kNone && settings.init && settings.init->file.checkpoint) {
    recipe.before = settings.init->file.checkpoint->elapsed;
    if (inheritedRun(recipe, settings) == nullptr) recipe.before.steps = 0;
  }
  checkFit(recipe, data.preprocessing);
  if (settings.init && !settings.init->file.foreign) checkSameOutputs(*settings.init, recipe.loss);
  checkSolver(recipe, settings);
  if (recipe.patience > 0 && recipe.members == 1 && data.validation.rows == 0)
    throw badUsage(setting(recipe.earlyStopping ? "early-stopping" : "patience") +
                   " needs rows to judge by; give " + setting("validation") + " above 0");
  return recipe;
}

// In a single run, a metric alone keeps the best epoch without stopping early.
inline void keepBestEpochIfAsked(Plan& plan, const TrainingData& data) {
  if (plan.recipe.metric == Metric::kAuto || plan.recipe.patience > 0) return;
  if (data.validation.rows == 0 || plan.said.patience == 0)
    throw badUsage(setting("metric") + " picks the best epoch, which needs " + setting("validation") +
                   " and " + setting("patience") + " above 0");
  plan.recipe.patience = std::max(plan.recipe.epochs, 1);
}

// Bare weights for two classes may have a single output, as scikit-learn's do.
inline bool hasOneLogit(const ModelFile& saved, int classes) {
  return saved.foreign && saved.model.network.outputs() == 1 && classes == 2;
}

inline Network planNetwork(const TrainingData& data, const Settings& settings, bool scaleIsNamed) {
  const Preprocessing& preprocessing = data.preprocessing;
  const int features = preprocessing.features();
  const int outputs = preprocessing.outputs();
  if (!settings.init)
    return withSettings(defaultNetwork(data, settings.isBest(), leftToTrials(data, settings)), settings);

  Network saved = settings.init->file.model.network;
  if (hasOneLogit(settings.init->file, preprocessing.classifies() ? outputs : 0)) saved.widths.back() = 2;
  const auto refusal = [&](const std::string& cause) {
    return badFile(settings.init->name, "holds a " + saved.shape() + " network" + cause);
  };
  if (saved.inputs() != features || saved.outputs() != outputs)
    throw refusal(format(", but the data has %d features and needs %d outputs", features, outputs));
  Network network = withSettings(saved, settings);
  if (network.widths != saved.widths)
    throw refusal(", which " + setting("hidden") + " contradicts; leave that out");
  if (network.bias != saved.bias) throw refusal(" with biases, which " + setting("no-bias") + " contradicts");
  // Bare weights do not say how they were used, and a wrong guess would undo their training.
  std::vector<std::string> unknown;
  if (!settings.activation && saved.layerCount() > 1) unknown.push_back(setting("activation"));
  if (!scaleIsNamed) unknown.push_back(setting("scale"));
  if (settings.init->file.foreign && !unknown.empty())
    throw badFile(settings.init->name,
                  "holds only weights; give " + joined(unknown, " and ") + " as they were trained");
  return network;
}

inline Run startOf(const Plan& plan) {
  if (!plan.init) return TrainingState{initialWeights(plan.network, plan.recipe), {}, {}};
  std::vector<double> weights = plan.init->file.model.weights;
  if (hasOneLogit(plan.init->file, plan.network.outputs())) {  // it becomes the second, beside a first of 0
    const size_t first = plan.network.layer(plan.network.layerCount() - 1).weightsAt;
    const std::vector<double> last(weights.begin() + ptrdiff_t(first), weights.end());
    weights.resize(first);
    for (const double weight : last) weights.insert(weights.end(), {0, weight});
  }
  Run run;
  if (const Run* earlier = inheritedRun(plan.recipe, plan.said)) {
    run.state = earlier->state;
    run.plateau = earlier->plateau;
  }
  run.state.weights = inFormFor(plan.recipe, plan.network, std::move(weights));
  return run;
}

}  // namespace mlp
