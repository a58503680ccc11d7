// Defines what setup.h and training.h declare.
#include "training.h"

#include <algorithm>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "../data/limits.h"
#include "../files/model_file.cpp"  // NOLINT(bugprone-suspicious-include): it reads the same headers
#include "device_choice.h"
#include "folds.h"
#include "resume.h"
#include "timing.h"
#include "waves.h"

namespace mlp {
namespace {

double heldOutShare(const TrainRequest& request) {
  if (request.data.hasOwnValidation() && request.validation > 0)
    throw badUsage(setting("validation-data") + " takes the place of " + setting("validation") +
                   "; give one of them");
  if (request.data.hasOwnValidation()) return 0;
  if (request.resume) return resuming::validationShare(*request.resume, request.validation);
  const bool picksEpoch =
      request.settings.patience > 0 || request.settings.metric || request.settings.earlyStopping;
  return request.validation.value_or(picksEpoch && !request.settings.isBest() ? kDefaultValidation : 0);
}

// As in scikit-learn, each class gets the same weight in all, and the mean weight of a row is 1.
void balanceClasses(TrainingData& data) {
  std::vector<double> weights(data.preprocessing.classNames.size());
  for (size_t row = 0; row < data.train.labels.size(); ++row)
    weights[data.train.labels[row]] += data.train.weightOf(int(row));
  const auto present = double(weights.size() - size_t(std::count(weights.begin(), weights.end(), 0)));
  for (double& weight : weights) weight = weight > 0 ? data.train.rows / (present * weight) : 1;
  data.train.classWeights = data.validation.classWeights = weights;
}

std::string dataSettings() {
  std::vector<std::string> names;
  for (const char* key : {"target", "ignore", "categorical", "numeric", "scale", "transpose", "quantiles"})
    names.push_back(setting(key));
  return joined(names, ", ") + " or " + setting("loss");
}

// Our own weights expect their inputs scaled, and their classes ordered, as when they were trained.
TrainingData loadFor(const TrainRequest& request) {
  DataRequest wanted = request.data;
  wanted.task = request.settings.task();
  wanted.targetScale = targetScaleOf(regressionLoss(request.settings));
  if (!wanted.quantiles.empty() && request.settings.loss != Loss::kQuantile)
    throw badUsage(setting("quantiles") + " is for " + setting("loss", "quantile"));
  wanted.stratified =
      request.resume ? request.resume->file.model.recipe.earlyStopping : request.settings.earlyStopping;
  wanted.widensRanges = request.settings.sequel != Sequel::kNone;
  wanted.rich = request.settings.isBest();
  wanted.validation = heldOutShare(request);
  wanted.forFolds = request.folds > 0;
  if (request.resume) wanted.compared = request.resume->file.checkpoint->compared;
  wanted.splitSeed =
      kCapstoneSeed;  // not the recipe's, so runs that differ in that are judged on the same rows
  const SavedModel* start = request.resume ? request.resume.get() : request.settings.init.get();
  if (start != nullptr) wanted.modelInputs = start->file.model.network.inputs();
  if (start == nullptr || start->file.foreign) {
    if (request.settings.loss == Loss::kQuantile && wanted.quantiles.empty()) wanted.quantiles = {0.5};
    const bool given = request.preprocessing && agreesWith(*request.preprocessing, wanted);
    return loadTrainingData(wanted, given ? &*request.preprocessing : nullptr);
  }

  Preprocessing saved = start->file.model.preprocessing;
  if (request.resume) {
    const std::vector<double>& gains = start->file.checkpoint->adjustments.gains;
    for (size_t i = 0; i < gains.size(); ++i) saved.inputs.divisors[i] *= gains[i];
  }
  if (!agreesWith(saved, wanted)) {
    throw badFile(start->name,
                  "was trained with another " + dataSettings() + "; leave those out" +
                      (request.resume ? ""
                                      : ", since its weights expect the same columns, or train without " +
                                            setting("init")));
  }
  TrainingData data = loadTrainingData(wanted, &saved);
  data.notes.push_back("columns, scaling and classes are those of " + start->name);
  return data;
}

TrainingData withClassWeights(TrainingData data, ClassWeights kind, const std::vector<double>& given) {
  if (kind == ClassWeights::kBalanced) balanceClasses(data);
  if (kind == ClassWeights::kGiven) {
    if (given.size() != data.preprocessing.classNames.size())
      throw badUsage(setting("class-weight") + " needs one weight for each class");
    data.train.classWeights = data.validation.classWeights = given;
  }
  return data;
}

std::shared_ptr<Device> openDevice(const TrainRequest& request, const DeviceRequest& wanted) {
  if (wanted.kind != DeviceRequest::kCpu) request.beforeGpu();
  return std::make_shared<Device>(wanted);
}

// A caller's row-major matrix is as a rule trained on as it lies. So a large one crosses the bus while it is
// still being checked, unless rows are to be held out, or the GPU has little room to spare.
std::future<UploadedCells> uploadEarly(const TrainRequest& request, Device& device) {
  constexpr size_t kLeastBytes = 16 << 20;
  const TableInMemory* given = request.data.rows;
  if (given == nullptr || given->matrix == nullptr || given->rowStarts != nullptr || !given->isRowMajor() ||
      !device.isGpu() || device.threads().size() == 1 || request.settings.isBest() ||
      heldOutShare(request) > 0)
    return {};
  if (given->rows > limits::kRows || given->width > limits::kColumns) return {};  // loading refuses it
  const size_t bytes = given->rows * given->width * (given->float64 ? sizeof(double) : sizeof(float));
  if (bytes < kLeastBytes || bytes > std::min(device.freeBytes() / 8, limits::kBytes)) return {};
  return std::async(std::launch::async, [&device, given, bytes] {
    device.backend().attachThread();
    return uploadCells(device, given->matrix, bytes);
  });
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
  if (settings.isBest() && settings.optimizer == Optimizer::kLbfgs)
    throw badUsage(setting("recipe", "best") + " trains its members by Adam, so it does not go with " +
                   setting("optimizer", "lbfgs"));
  if (settings.classWeights > ClassWeights::kNone && settings.labelSmoothing > 0)
    throw badUsage(setting("class-weight") + " does not go with " + setting("label-smoothing"));
}

struct TrainingSetup::Loaded {
  std::shared_ptr<Device> device;
  TrainingData data;
  UploadedCells early{};
};

// Opening a GPU takes about as long as reading a large file, so the two overlap. `auto` first waits a moment,
// since a file that is read by then may be too small for a GPU.
TrainingSetup::Loaded TrainingSetup::loadWhileOpening(const TrainRequest& request) {
  checkSettings(request.settings);
  const auto when = request.data.rows != nullptr ? std::launch::deferred : std::launch::async;
  std::future<TrainingData> loading = std::async(when, loadFor, std::cref(request));
  const bool weighs = request.device.kind == DeviceRequest::kAuto && eitherDeviceServes(request);
  std::shared_ptr<Device> device;
  if (!weighs || loading.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout)
    device = openDevice(request, request.device);
  std::future<UploadedCells> uploading =
      device ? uploadEarly(request, *device) : std::future<UploadedCells>();
  TrainingData data = loading.get();
  if (!device) device = openDevice(request, deviceToTrain(request, data));
  const ClassWeights weights = request.resume ? request.resume->file.model.recipe.classWeights
                                              : request.settings.classWeights.value_or(ClassWeights::kNone);
  return {device, withClassWeights(std::move(data), weights, request.settings.givenWeights),
          uploading.valid() ? uploading.get() : UploadedCells()};
}

TrainingSetup::TrainingSetup(const TrainRequest& request)
    : TrainingSetup(loadWhileOpening(request), request.data.scale != Scale::kAuto) {}

TrainingSetup::TrainingSetup(TrainingSetup& whole, const std::vector<int>& heldOut, const Settings& settings,
                             std::shared_ptr<Device> device)
    : TrainingSetup(Loaded{device ? std::move(device) : whole.device_,
                           withClassWeights(whole.data_.holdingOut(heldOut),
                                            settings.classWeights.value_or(ClassWeights::kNone),
                                            settings.givenWeights)},
                    whole.scaleIsNamed_) {}

TrainingSetup::TrainingSetup(Loaded loaded, bool scaleIsNamed)
    : device_(loaded.device),
      scaleIsNamed_(scaleIsNamed),
      data_(std::move(loaded.data)),
      defaults_(data_),
      train_(*device_, data_.train),
      validation_(*device_, data_.validation),
      test_(*device_, data_.test) {
  train_.offer(std::move(loaded.early));
}

void TrainingSetup::describe(const Callbacks& callbacks) const {
  for (const std::string& line : data_.notes) callbacks.note(line);
  callbacks.note(device_->description());
}

std::string TrainingSetup::fingerprint() const {
  return hexDigits(mlp::fingerprint(data_.train)) + hexDigits(mlp::fingerprint(data_.validation)) +
         (data_.rule.isGiven() ? hexDigits(mlp::fingerprint(data_.rule)) : "");
}

Plan TrainingSetup::plan(const Settings& settings) const {
  const Network network = planNetwork(data_, settings, scaleIsNamed_);
  return {network, planRecipe(data_, defaults_, network, settings), settings.init,
          leftToTrials(data_, settings), settings};
}

TrainResult trainModel(const TrainRequest& request, const TrainCallbacks& callbacks) {
  if (request.folds > 0 && (request.resume || callbacks.onCheckpoint))
    throw badUsage(setting("folds") + " trains several models, so it does not go with " +
                   setting("checkpoint") + " or " + setting("resume"));
  if (request.settings.optimizer == Optimizer::kLbfgs && callbacks.onCheckpoint)
    throw badUsage(setting("optimizer", "lbfgs") + " has no " + setting("checkpoint") +
                   ", which would not hold the curvature that it has gathered");
  TrainingSetup setup(request);
  setup.describe(callbacks);
  if (request.settings.isBest() && setup.data().groups.count() < kFewestRowsToTry)
    throw badUsage(setting("recipe", "best") +
                   format(" needs %d rows or more, not counting copies, since its members each hold some out",
                          kFewestRowsToTry));
  Plan plan = request.resume ? resuming::plan(*request.resume, setup, request.settings)
                             : setup.plan(request.settings);
  keepBestEpochIfAsked(plan, setup.data());
  const FitRequest whole{
      setup, plan, request.engine, "training", request.resume.get(), heldOutShare(request)};
  TrainResult validated = request.folds > 0 ? crossValidate(whole, request.folds, callbacks) : TrainResult();
  if (validated.run.divergence) return validated;
  TrainResult result = Fit(whole, callbacks).run();
  result.folds = std::move(validated.folds);
  if (result.run.divergence) return result;

  if (result.run.ending == Ending::kDivergedLater) {
    callbacks.note(
        warning(format("training diverged in epoch %zu, and the model is that of epoch %d. Try a smaller ",
                       result.run.epochs.size(), result.run.bestEpoch) +
                setting("lr")));
  }
  if (callbacks.onTrained) callbacks.onTrained(result.model);
  if (setup.data().validation.rows > 0) result.validation = evaluate(result.model, setup.validation());
  if (setup.data().test.rows > 0) result.test = evaluate(result.model, setup.test());
  warnIfNoBetter(setup, result, callbacks);
  return result;
}

bool isFinished(const ModelFile& checkpoint) {
  const Recipe& recipe = checkpoint.model.recipe;
  const std::vector<Run>& runs = checkpoint.checkpoint->runs;
  return checkpoint.checkpoint->trials.isNull() && std::all_of(runs.begin(), runs.end(), [&](const Run& run) {
           const int epochs = int(run.epochs.size());
           return epochs >= recipe.epochs || run.ending != Ending::kNone ||
                  (recipe.patience > 0 && epochs - run.bestEpoch >= recipe.patience);
         });
}

void trainModels(TrainingSetup& setup, const std::vector<Plan>& plans, EngineKind engine,
                 const SweepCallbacks& callbacks) {
  size_t trained = 0;
  for (const std::vector<int>& group : waves::groupsOf(plans)) {
    SettledPlan settled(setup, plans[group.front()], callbacks);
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
  for (const EngineKind kind : bench::candidates(request.engine)) {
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
