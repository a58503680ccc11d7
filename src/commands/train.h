// mlp_train train: one model, from data to a saved file.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "../engines/choose.h"
#include "../engines/trainer.h"
#include "outputs.h"
#include "plots.h"
#include "resume.h"
#include "scores.h"

namespace mlp {
namespace train_command {

// A long run prints about this many of its epochs.
constexpr int kEpochLines = 50;

inline void printEpoch(const Model& model, const Run& run, bool verbose) {
  const int epoch = int(run.epochs.size());
  const int total = model.recipe.epochs;
  if (!verbose && epoch % ceilDiv(total, kEpochLines) != 0 && epoch != total) return;
  const EpochRecord& last = run.epochs.back();
  printMessage(format("epoch %*d/%d  loss %s", int(std::to_string(total).size()), epoch, total,
                      lossText(model, last.trainLoss).c_str()) +
               (last.validation ? "  validation " + scoreText(model, *last.validation) : ""));
}

// The hooks borrow `model`, and put the weights of the moment into it.
inline TrainingHooks hooksFor(const Options& options, TrainingSetup& setup, Model& model) {
  TrainingHooks hooks;
  hooks.onEpoch = [&](int, const Run& run) { printEpoch(model, run, options.has("--verbose")); };
  if (setup.data().validation.rows > 0) {
    hooks.validate = [&](int, const std::vector<double>& weights) {
      model.weights = weights;
      return evaluate(setup.validation(), model).score;
    };
  }
  if (options.has("--checkpoint")) {
    hooks.checkpoint = [&, fingerprint = setup.fingerprint()](int, const Run& run) {
      model.weights = run.state.weights;
      const Checkpoint checkpoint{run, dataRequest(options).validation, fingerprint};
      writeFile(options.text("--checkpoint"), modelBytes(model, &checkpoint));
    };
  }
  return hooks;
}

inline Json trainingJson(TrainingSetup& setup, const Model& model, EngineKind engine,
                         const Training& training) {
  const Run& run = training.runs.front();
  Json epochs = Json::array();
  for (const EpochRecord& record : run.epochs) {
    Json epoch = Json::object({{"epoch", epochs.items().size() + 1}, {"train_loss", record.trainLoss}});
    if (record.validation) addScore(epoch, "validation", model.preprocessing, *record.validation);
    epochs.push(std::move(epoch));
  }
  Json json = Json::object({{"status", run.divergence ? "diverged" : "ok"},
                            {"engine", engineName(engine)},
                            {"device", setup.device().name()},
                            {"train_rows", setup.data().train.rows},
                            {"features", model.network.inputs()},
                            {"network", networkJson(model.network)},
                            {"recipe", recipeJson(model.recipe)},
                            {"steps", run.step},
                            {"us_per_step", training.microsecondsPerStep()},
                            {"epochs", std::move(epochs)}});
  if (model.preprocessing.classifies()) json.set("classes", model.preprocessing.classNames);
  if (run.bestEpoch > 0) json.set("best_epoch", run.bestEpoch);
  if (run.divergence) json.set("diverged_at_step", run.divergence->step);
  return json;
}

inline void writeReports(const Options& options, const Model& model, const Run& run, const Json& json) {
  writeJsonIfAsked(options, json);
  if (!options.has("--plot")) return;
  const std::string loss = std::string(kLossNames[int(model.recipe.loss)]) + " loss";
  writeFile(options.text("--plot"), learningCurvesSvg(run, "Training " + model.network.shape(), loss,
                                                      metricKey(model.preprocessing)));
}

inline Error diverged(const Divergence& divergence, const Model& model, int stepsPerEpoch) {
  return {Exit::kFailed,
          "training diverged at step " + std::to_string(divergence.step) +
              format(", in epoch %d: %s. No model was saved. Try a smaller --lr than %g, or --clip-norm 1%s",
                     int(ceilDiv(divergence.step, stepsPerEpoch)), divergence.cause.c_str(),
                     model.recipe.learningRate,
                     model.preprocessing.scale == Scale::kNone ? ", or --scale standard" : "")};
}

}  // namespace train_command

inline Exit runTrain(Options options) {
  using namespace train_command;
  const std::string out = options.required("--out");
  const EngineKind wanted = engineRequest(options);
  checkOutputs(options, {"--out", "--checkpoint", "--json", "--plot"});
  const std::optional<Resumption> resumed = Resumption::from(options);
  if (resumed) options.set("--validation", exactDecimal(resumed->validation()));
  TrainingSetup setup(options, deviceRequest(options), resumed ? resumed->starts() : readInit(options));
  setup.describe();

  Model model;
  Run start;
  if (resumed) {
    std::tie(model, start) = resumed->continueOn(setup, options);
  } else {
    model = setup.plan(options);
    start = startOf(model);
  }
  const Job job{setup.train(), model.network, {model.recipe}};
  const std::unique_ptr<Engine> engine = makeEngine(wanted, job);
  printMessage(format("network: %s, %s, %zu parameters", model.network.shape().c_str(),
                      kActivationNames[int(model.network.activation)], model.network.parameterCount()));
  printMessage("recipe: " + recipeFlags(model.recipe));
  printMessage(std::string("engine: ") + engineName(engine->kind()));

  const Training training = train(*engine, job, {std::move(start)}, hooksFor(options, setup, model));
  const Run& run = training.runs.front();
  Json json = trainingJson(setup, model, engine->kind(), training);
  if (run.divergence) {
    writeReports(options, model, run, json);
    throw diverged(*run.divergence, model, job.stepsPerEpoch());
  }
  model.weights = run.keptWeights();
  writeFile(out, modelBytes(model));
  printMessage("saved " + out);

  if (run.bestEpoch > 0)
    printResult(format("kept epoch %d of %zu, which had the lowest validation loss", run.bestEpoch,
                       run.epochs.size()));
  if (!run.epochs.empty()) printResult("train loss " + lossText(model, run.keptTrainLoss()));
  for (const auto& [split, rows] :
       {std::pair("validation", &setup.validation()), std::pair("test", &setup.test())}) {
    if (rows->host().rows == 0) continue;
    const Evaluation result = evaluate(*rows, model);
    printResult(split + (" " + evaluationText(model, result)));
    addEvaluation(json, split, model.preprocessing, result);
  }
  writeReports(options, model, run, json);
  return Exit::kDone;
}

}  // namespace mlp
