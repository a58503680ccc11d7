// mlp_train, of the C interface.

#include "../api/report/training.h"
#include "calls.h"

using namespace mlp;
using namespace mlp::library;

namespace {

Request trainRequest(const mlp_settings& given) {
  Request request = given.request();
  if (request.engine == EngineKind::kFused || request.engine == EngineKind::kUnfused)
    throw badUsage(setting("engine", engineName(request.engine)) +
                   " runs the textbook kernels, which are for the command alone");
  Settings& settings = request.settings;
  if (!request.init.empty())
    settings.init = std::make_shared<const SavedModel>(SavedModel{request.init, readModelFile(request.init)});
  if (given.start) settings.init = given.start;
  settings.sequel = given.sequel;
  if (!given.classes.empty() && !settings.loss) settings.loss = Loss::kCrossEntropy;
  if (!given.classes.empty() && settings.task() != Task::kClassify)
    throw badUsage(setting("loss", kLossNames[int(*settings.loss)]) + " is not for classes");
  if (!given.classWeights.empty()) settings.classWeights = ClassWeights::kGiven;
  settings.givenWeights = given.classWeights;
  const auto address = [](const std::optional<TableInMemory>& table) { return table ? &*table : nullptr; };
  request.data.groups = address(given.groups);
  request.data.times = address(given.times);
  request.data.validationRows = address(given.validationRows);
  request.data.validationTargets = address(given.validationTargets);
  request.data.classes = given.classes;
  request.data.classType = given.classType;
  return request;
}

// What a later run needs, beside the weights, to go on from this one.
std::optional<Checkpoint> stateAfter(TrainResult& result) {
  const Recipe& recipe = result.model.recipe;
  Run& run = result.run;
  if (!result.isRunsOwn || run.epochs.empty() || recipe.optimizer == Optimizer::kLbfgs) return std::nullopt;
  const int epochs = int(run.epochs.size());
  Checkpoint state;
  state.elapsed = {recipe.before.steps + run.step, recipe.before.rows + int64_t(epochs) * result.rows,
                   (recipe.before.epochs + epochs) % (1 << 30)};
  state.runs.emplace_back(std::move(run.state)).plateau = run.plateau;
  state.runs.front().state.weights = result.model.weights;
  return state;
}

}  // namespace

mlp_status mlp_train(const mlp_table* features, const mlp_table* targets, const mlp_settings* settings,
                     mlp_model** model) {
  return guarded(settings, {features, targets, model}, [&] {
    const mlp_settings& given = orDefaults(settings);
    const TableInMemory x = named(*features, "X");
    const TableInMemory y = named(*targets, "y");
    Request request = trainRequest(given);
    request.data.rows = &x;
    request.data.targets = &y;

    bool cancelled = false;
    std::string notes;  // apart from `message`, since the callback may call the library too
    TrainCallbacks callbacks;
    callbacks.note = [&](const std::string& line) { notes += line + '\n'; };
    callbacks.shouldStop = [&] { return cancelled; };
    callbacks.progress = [&](const std::string& task, double fraction, const std::string& detail) {
      if (given.progress != nullptr &&
          given.progress(given.context, task.c_str(), fraction, detail.c_str()) != 0)
        cancelled = true;
    };
    if (given.onEpoch != nullptr) {
      callbacks.onEpoch = [&](const Model& now, const Run& run) {
        const EpochRecord& last = run.epochs.back();
        given.onEpoch(given.epochContext, int(run.epochs.size()), last.trainLoss,
                      last.validation ? valueOf(*last.validation, now.recipe.metric) : NAN);
      };
    }
    const auto stopIfCancelled = [&] {
      if (cancelled) throw Error(Fault::kInterrupted, "cancelled");
    };
    std::unique_lock<std::timed_mutex> turn;
    request.beforeGpu = [&] {
      turn = takeTurn(request.device, [&] {
        callbacks.progress("waiting for the GPU", 0, "");
        stopIfCancelled();
      });
    };
    TrainResult result = trainModel(request, callbacks);
    stopIfCancelled();
    if (result.run.divergence) throw diverged(result);
    Json json = trainingJson(result);
    std::optional<Checkpoint> state = stateAfter(result);
    *model = newModel(std::move(result.model), std::move(json));
    (*model)->state = std::move(state);
    message = notes;
  });
}
