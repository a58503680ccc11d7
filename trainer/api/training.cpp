// Defines what setup.h and training.h declare.
#include "training.h"

#include <algorithm>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "fit.h"
#include "resume.h"
#include "timing.h"
#include "waves.h"

namespace mlp {
namespace {

double heldOutShare(const TrainRequest& request) {
  if (request.resume) return resuming::validationShare(*request.resume, request.validation);
  const bool picksEpoch = request.settings.patience > 0 || request.settings.metric;
  return request.validation.value_or(picksEpoch && !request.settings.isBest() ? kDefaultValidation : 0);
}

// As in scikit-learn, each class gets the same weight in all, and the mean weight of a row is 1.
void balanceClasses(TrainingData& data) {
  std::vector<double> weights(data.preprocessing.classNames.size());
  for (const int label : data.train.labels) ++weights[label];
  const auto present = double(weights.size() - size_t(std::count(weights.begin(), weights.end(), 0)));
  for (double& weight : weights) weight = weight > 0 ? data.train.rows / (present * weight) : 1;
  data.train.classWeights = data.validation.classWeights = weights;
}

std::string dataSettings() {
  std::vector<std::string> names;
  for (const char* key : {"target", "ignore", "categorical", "numeric", "scale", "transpose"})
    names.push_back(setting(key));
  return joined(names, ", ") + " or " + setting("loss");
}

// Our own weights expect their inputs scaled, and their classes ordered, as when they were trained.
TrainingData loadFor(const TrainRequest& request) {
  DataRequest wanted = request.data;
  wanted.task = request.settings.task();
  wanted.rich = request.settings.isBest();
  wanted.validation = heldOutShare(request);
  wanted.splitSeed =
      kCapstoneSeed;  // not the recipe's, so runs that differ in that are judged on the same rows
  const SavedModel* start = request.resume ? request.resume.get() : request.settings.init.get();
  if (start != nullptr) wanted.modelInputs = start->file.model.network.inputs();
  if (start == nullptr || start->file.foreign) {
    const bool given = request.preprocessing && agreesWith(*request.preprocessing, wanted);
    return loadTrainingData(wanted, given ? &*request.preprocessing : nullptr);
  }

  Preprocessing saved = start->file.model.preprocessing;
  if (request.resume) {
    const std::vector<double>& gains = start->file.checkpoint->adjustments.gains;
    for (size_t i = 0; i < gains.size(); ++i) saved.inputs.divisors[i] *= gains[i];
  }
  const bool agrees = agreesWith(saved, wanted);
  if (request.resume && !agrees) {
    throw badFile(start->name, "was trained with another " + dataSettings() + "; leave those out");
  }
  TrainingData data = loadTrainingData(wanted, agrees ? &saved : nullptr);
  data.notes.push_back(agrees ? "columns, scaling and classes are those of " + start->name
                              : "the data flags differ from those of " + start->name +
                                    ", so the preprocessing is fitted anew");
  return data;
}

// Opening a GPU takes about as long as reading a file, so the two overlap.
TrainingData loadWhileOpening(const TrainRequest& request, std::unique_ptr<Device>& device) {
  checkSettings(request.settings);
  const auto when = request.data.rows != nullptr ? std::launch::deferred : std::launch::async;
  std::future<TrainingData> loading = std::async(when, loadFor, std::cref(request));
  device = std::make_unique<Device>(request.device);
  TrainingData data = loading.get();
  const ClassWeights weights = request.resume ? request.resume->file.model.recipe.classWeights
                                              : request.settings.classWeights.value_or(ClassWeights::kNone);
  if (weights == ClassWeights::kBalanced) balanceClasses(data);
  if (weights == ClassWeights::kGiven) {
    if (request.settings.givenWeights.size() != data.preprocessing.classNames.size())
      throw badUsage(setting("class-weight") + " needs one weight for each class");
    data.train.classWeights = data.validation.classWeights = request.settings.givenWeights;
  }
  return data;
}

void warnIfNoBetter(TrainingSetup& setup, const TrainResult& result, const Callbacks& callbacks) {
  const std::optional<Evaluation>& scored = result.test ? result.test : result.validation;
  if (!scored) return;
  Model constant = result.model;
  constant.network = {{constant.network.inputs(), constant.network.outputs()}};
  if (constant.network.parameterCount() > result.model.weights.size() * 16)
    return;  // it would cost more than the model
  constant.weights.assign(constant.network.layer(0).biasAt, 0);
  for (const double output :
       baseRateOutputs(setup.data().train, constant.recipe.loss, constant.network.outputs()))
    constant.weights.push_back(output);
  const double base = evaluate(constant, result.test ? setup.test() : setup.validation()).score.loss;
  if (scored->score.loss > base * (1 - 1e-6)) {
    callbacks.note(
        format("warning: on the %s rows the model is no better than the base rate, whose loss is %.6g",
               result.test ? "test" : "validation", base));
  }
}

}  // namespace

void checkSettings(const Settings& settings) {
  withSettings(Network{{1, 1}}, settings);
  withSettings(Recipe(), settings);
  if (settings.isBest() && settings.init)
    throw badUsage(setting("recipe", "best") + " starts its members afresh, so it does not go with " +
                   setting("init"));
  if (settings.classWeights > ClassWeights::kNone && settings.labelSmoothing > 0)
    throw badUsage(setting("class-weight") + " does not go with " + setting("label-smoothing"));
}

TrainingSetup::TrainingSetup(const TrainRequest& request)
    : data_(loadWhileOpening(request, device_)),
      defaults_(data_.train, data_.preprocessing),
      train_(*device_, data_.train),
      validation_(*device_, data_.validation),
      test_(*device_, data_.test) {}

void TrainingSetup::describe(const Callbacks& callbacks) const {
  for (const std::string& line : data_.notes) callbacks.note(line);
  callbacks.note(device_->description());
}

std::string TrainingSetup::fingerprint() const {
  return hexDigits(mlp::fingerprint(data_.train)) + hexDigits(mlp::fingerprint(data_.validation));
}

Plan TrainingSetup::plan(const Settings& settings) const {
  const Network network = planNetwork(data_.preprocessing, settings);
  return {network, planRecipe(data_, defaults_, network, settings), settings.init,
          leftToTrials(data_, settings), settings};
}

TrainResult trainModel(const TrainRequest& request, const TrainCallbacks& callbacks) {
  if (request.folds > 0 && (request.resume || callbacks.onCheckpoint))
    throw badUsage(setting("folds") + " trains several models in turn, so it does not go with " +
                   setting("checkpoint") + " or " + setting("resume"));
  TrainingSetup setup(request);
  setup.describe(callbacks);
  Plan plan = request.resume ? resuming::plan(*request.resume, setup, request.settings)
                             : setup.plan(request.settings);
  if (plan.recipe.metric != Metric::kAuto && plan.recipe.patience == 0) {
    if (setup.data().validation.rows == 0 || request.settings.patience == 0)
      throw badUsage(setting("metric") + " picks the best epoch, which needs " + setting("validation") +
                     " and " + setting("patience") + " above 0");
    plan.recipe.patience = std::max(plan.recipe.epochs, 1);
  }
  const FitRequest whole{
      setup, setup.train(), plan, request.engine, "training", request.resume.get(), heldOutShare(request)};
  TrainResult result =
      request.folds > 0 ? crossValidate(whole, request.folds, callbacks) : Fit(whole, callbacks).run();
  if (result.run.divergence) return result;

  if (callbacks.onTrained) callbacks.onTrained(result.model);
  if (setup.data().validation.rows > 0) result.validation = evaluate(result.model, setup.validation());
  if (setup.data().test.rows > 0) result.test = evaluate(result.model, setup.test());
  warnIfNoBetter(setup, result, callbacks);
  return result;
}

void trainModels(TrainingSetup& setup, const std::vector<Plan>& plans, EngineKind engine,
                 const SweepCallbacks& callbacks) {
  size_t trained = 0;
  for (const std::vector<int>& group : waves::groupsOf(plans)) {
    SettledPlan settled(setup.train(), setup.data().preprocessing, plans[group.front()], callbacks);
    const size_t width = modelsPerWave(waves::jobOf(settled, plans, group));
    for (size_t first = 0; first < group.size(); first += width) {
      const std::vector<int> wave(group.data() + first, group.data() + std::min(first + width, group.size()));
      const std::string task =
          format("models %zu to %zu of %zu", trained + 1, trained + wave.size(), plans.size());
      const WaveResult result = waves::trainWave(setup, settled, plans, wave, engine, task, callbacks);
      trained += wave.size();
      if (callbacks.onWave) callbacks.onWave(result);
    }
  }
}

BenchResult timeEngines(TrainingSetup& setup, const BenchRequest& request, const Callbacks& callbacks) {
  // A sweep validates between epochs only to stop early.
  const bool validates =
      request.models == 1 ? setup.data().validation.rows > 0 : request.plan.recipe.patience > 0;
  const bench::Workload workload{setup.train(), request.plan, request.models, validates, callbacks};
  const Job job = workload.job(0, workload.wave());
  if (const EnginePlan best = planEngine(EngineKind::kAuto, job); !best.start) throw deviceError(best.whyNot);

  BenchResult result;
  result.modelsPerWave = job.models();
  for (const EngineKind kind : bench::candidates(request.engine, job)) {
    const std::string reason = bench::whyUntimed(kind, job);
    if (reason.empty()) {
      result.timings.push_back(bench::timeEngine(workload, kind));
      continue;
    }
    const std::string refusal = format("the %s engine is not timed: %s", engineName(kind), reason.c_str());
    if (request.engine) throw deviceError(refusal);
    callbacks.note(refusal);
    result.untimed.emplace_back(kind, reason);
  }
  std::sort(result.timings.begin(), result.timings.end(),
            [](const Timing& a, const Timing& b) { return median(a.microseconds) < median(b.microseconds); });
  return result;
}

}  // namespace mlp
