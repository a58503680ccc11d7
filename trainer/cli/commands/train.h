// mlp_train train: one model, from data to a saved file.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "../../api/training.h"
#include "../../files/kinds.h"
#include "../interrupt.h"
#include "../report/messages.h"
#include "../leftovers.h"
#include "../report/plots.h"
#include "../../api/report/training.h"
#include "saved_model.h"

namespace mlp::cli {
namespace train_command {

// Reads the model or the checkpoint that the run starts from. A job that may be requeued names one file to
// resume from and to checkpoint to, which its first run lacks.
inline Request withSavedModels(const TrainCommand& command) {
  Request request = command.request;
  if (command.checkpoint.given() && command.resume == command.checkpoint.path &&
      !pathExists(command.resume)) {
    printMessage(command.resume + " does not exist yet, so training starts from the beginning");
  } else {
    request.resume = readSaved(command.resume);
  }
  if (!request.resume) request.settings.init = readSaved(command.request.init);
  return request;
}

// A new run must not take the place of one that has yet to finish.
inline void protectUnfinishedRun(const TrainCommand& command) {
  const std::string& path = command.checkpoint.path;
  if (!pathExists(path) || files::isWrittenInPlace(path) || isSameFile(path, command.resume) ||
      !kCheckpointFile.includes(path))
    return;
  if (isFinished(readModelFile(path))) return;
  throw badFile(path, "holds a run that is not finished; go on with it by --resume " + path +
                          ", or remove it to start over");
}

inline void printPlan(Messages& messages, const Model& model, const EngineUsed& engine) {
  const std::string members =
      model.recipe.members > 1 ? format("%d members, each ", model.recipe.members) : "";
  messages.say(format("network: %s%s, %s, %zu parameters", members.c_str(), model.network.shape().c_str(),
                      kActivationNames[int(model.network.activation)], model.network.parameterCount()));
  messages.say("recipe: " + recipeFlags(model.recipe));
  messages.say("engine: " + engineText(engine));
}

inline void printEpoch(Messages& messages, const Model& model, const Run& run, bool verbose) {
  constexpr int kEpochLines = 50;  // of a long run, about
  const int epoch = int(run.epochs.size());
  const int total = model.recipe.epochs;
  if (!verbose && epoch % ceilDiv(total, kEpochLines) != 0 && epoch != total) return;
  const EpochRecord& last = run.epochs.back();
  messages.say(format("epoch %*d/%d  loss %s", int(std::to_string(total).size()), epoch, total,
                      lossText(model, last.trainLoss).c_str()) +
               (last.validation ? "  validation " + scoreText(model, *last.validation) : ""));
}

// Trains, and saves the model and any checkpoints as they come.
inline TrainResult trainAndSave(const TrainCommand& command) {
  Messages messages;
  std::optional<DeferredInterrupt> interrupt;  // while there is a checkpoint to save first
  TrainCallbacks callbacks;
  messages.listenTo(callbacks);
  callbacks.onStart = [&](const Model& model, const EngineUsed& engine) {
    printPlan(messages, model, engine);
    if (command.checkpoint.given() && !interrupt) interrupt.emplace();
  };
  callbacks.onEpoch = [&](const Model& model, const Run& run) {
    printEpoch(messages, model, run, command.verbose);
  };
  callbacks.onFold = [&](const Model& model, int fold, const Evaluation& result) {
    messages.say(format("fold %d: ", fold + 1) + evaluationText(model, result));
  };
  callbacks.shouldStop = DeferredInterrupt::arrived;
  if (command.checkpoint.given()) {
    callbacks.onCheckpoint = [&](const Model& model, const Checkpoint& checkpoint) {
      if (!interrupt) interrupt.emplace();
      writeFile(command.checkpoint.path, modelBytes(model, &checkpoint));
    };
  }
  callbacks.onTrained = [&](const Model& model) {
    interrupt.reset();
    if (!command.out.given()) return;
    writeFile(command.out.path, modelBytes(model));
    messages.say("saved " + command.out.path);
  };
  try {
    return trainModel(withSavedModels(command), callbacks);
  } catch (const Error& error) {
    if (error.fault() != Fault::kInterrupted) throw;
    throw Error(Fault::kInterrupted, error.what() + std::string("; --resume goes on from the checkpoint"));
  }
}

inline std::string foldsText(const TrainResult& result) {
  const Preprocessing& preprocessing = result.model.preprocessing;
  std::vector<std::string> parts;
  for (const Metric metric : {usualMetric(preprocessing), Metric::kLoss, Metric::kAuc, Metric::kMae}) {
    std::vector<double> values;
    for (const Evaluation& fold : result.folds) {
      if (!std::isnan(valueOf(fold.score, metric))) values.push_back(valueOf(fold.score, metric));
    }
    if (!values.empty()) parts.push_back(kMetricNames[int(metric)] + (" " + spreadText(metric, values)));
  }
  return "cv " + joined(parts, ", ") +
         format(", over %zu folds of %d rows", result.folds.size(), result.rows);
}

inline std::string resultPlot(const TrainResult& result) {
  const Model& model = result.model;
  return learningCurvesSvg(result.run, "Training " + model.network.shape(),
                           std::string(kLossNames[int(model.recipe.loss)]) + " loss",
                           metricKey(model.preprocessing));
}

inline void printScores(const TrainResult& result) {
  const Run& run = result.run;
  const Model& model = result.model;
  if (run.bestEpoch > 0 && model.recipe.members == 1) {
    const Metric metric = model.recipe.metric == Metric::kAuto ? Metric::kLoss : model.recipe.metric;
    printResult(format("kept epoch %d of %zu, which had the %s validation %s", run.bestEpoch,
                       run.epochs.size(), higherIsBetter(metric) ? "highest" : "lowest",
                       kMetricNames[int(metric)]));
  }
  if (run.ending == Ending::kConverged) printMessage(format("converged after epoch %zu", run.epochs.size()));
  if (run.ending == Ending::kEvaluations) printMessage("stopped by --evaluations, before it had converged");
  if (!run.epochs.empty()) printResult("train loss " + lossText(model, run.keptTrainLoss()));
  if (!result.folds.empty()) printResult(foldsText(result));
  for (const auto& [split, scored] :
       {std::pair("validation", &result.validation), std::pair("test", &result.test)}) {
    if (*scored)
      printResult(split + (" " + evaluationText(model, **scored)) +
                  moreMeasuresLine(split, model.preprocessing, (*scored)->score));
  }
}

}  // namespace train_command

inline void runTrain(const TrainCommand& command) {
  using namespace train_command;
  const NamedFile predecessor = command.resume.empty() ? NamedFile{"--out", command.request.init}
                                                       : NamedFile{"--checkpoint", command.resume};
  protectUnfinishedRun(command);
  prepareOutputs({command.out, command.checkpoint, command.json, command.plot}, predecessor);
  const TrainResult result = trainAndSave(command);
  writeJson(command.json, trainingJson(result));
  if (command.plot.given()) writeFile(command.plot.path, resultPlot(result));
  if (result.run.divergence) throw diverged(result);
  printScores(result);
}

}  // namespace mlp::cli
