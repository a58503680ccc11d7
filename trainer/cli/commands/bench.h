// mlp_train bench: times every engine that can run here.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "../../api/training.h"
#include "../report/messages.h"
#include "../leftovers.h"
#include "../report/tables.h"
#include "saved_model.h"

namespace mlp::cli {
namespace bench_command {

inline std::string deviceOf(const Timing& timing, const Device& device) {
  return timing.engine.kind == EngineKind::kSimd ? "CPU" : device.name();
}

inline std::string tableText(const BenchResult& result, int models, const Device& device) {
  std::vector<TextRow> rows{{"engine", "median", "min", "max", "ratio", "runs", "epochs", "device"}};
  for (const Timing& timing : result.timings) {
    const std::vector<double>& times = timing.microseconds;
    rows.push_back({engineName(timing.engine.kind), format("%.2f", median(times)),
                    format("%.2f", times.front()), format("%.2f", times.back()),
                    format("%.2f", median(times) / median(result.timings[0].microseconds)),
                    std::to_string(times.size()), std::to_string(timing.epochs), deviceOf(timing, device)});
  }
  return (models == 1 ? "microseconds a step\n"
                      : format("microseconds a step and model: %d models, %d at a time\n", models,
                               result.modelsPerWave)) +
         alignedTable(rows);
}

// Where the time of a step goes, if that is known.
inline std::string detailsText(const Timing& timing) {
  std::vector<TextRow> rows;
  for (const auto& [name, cycles] : timing.milestones) rows.push_back({name, format("%.0f", cycles)});
  for (const KernelTime& time : timing.kernels)
    rows.push_back({time.kernel, format("%.1f", time.microseconds)});
  if (rows.empty()) return "";
  return format("\n\n%s: %s\n", engineName(timing.engine.kind),
                timing.kernels.empty() ? "cycles from the start of a step, by the kernel's own clock"
                                       : "microseconds for each launch of a step, from event to event") +
         alignedTable(rows);
}

inline Json timingJson(const Timing& timing, const Device& device) {
  const std::vector<double>& times = timing.microseconds;
  Json json = Json::object({{"engine", engineName(timing.engine.kind)},
                            {"variant", timing.engine.variant},
                            {"device", deviceOf(timing, device)},
                            {"us_per_step", median(times)},
                            {"us_per_step_min", times.front()},
                            {"us_per_step_max", times.back()},
                            {"runs", times.size()},
                            {"epochs", timing.epochs}});
  Json kernels = Json::array();
  for (const KernelTime& time : timing.kernels)
    kernels.push(Json::object({{"kernel", time.kernel}, {"us", time.microseconds}}));
  if (!timing.kernels.empty()) json.set("kernels", std::move(kernels));
  Json milestones = Json::object();
  for (const auto& [name, cycles] : timing.milestones) milestones.set(name, cycles);
  if (!timing.milestones.empty()) json.set("milestone_cycles", std::move(milestones));
  return json;
}

inline Json resultJson(const BenchRequest& request, const BenchResult& result, TrainingSetup& setup) {
  Json timed = Json::array();
  for (const Timing& timing : result.timings) timed.push(timingJson(timing, setup.device()));
  Json untimed = Json::array();
  for (const auto& [kind, reason] : result.untimed)
    untimed.push(Json::object({{"engine", engineName(kind)}, {"reason", reason}}));
  return Json::object({{"device", setup.device().name()},
                       {"train_rows", setup.data().train.rows},
                       {"network", networkJson(request.plan.network)},
                       {"recipe", recipeJson(request.plan.recipe)},
                       {"models", request.models},
                       {"models_per_wave", result.modelsPerWave},
                       {"results", std::move(timed)},
                       {"not_timed", std::move(untimed)}});
}

}  // namespace bench_command

inline void runBench(BenchCommand command) {
  using namespace bench_command;
  prepareOutputs({command.json});
  Messages messages;
  Callbacks callbacks;
  messages.listenTo(callbacks);
  command.request.settings.init = readSaved(command.request.init);
  command.request.alike = 0;
  TrainingSetup setup(command.request);
  setup.describe(callbacks);
  const BenchRequest request{setup.plan(command.request.settings), command.models, command.engine};
  if (request.plan.recipe.epochs == 0) throw badUsage("--epochs 0 leaves nothing to time");
  messages.say("network: " + request.plan.network.shape());
  messages.say("recipe: " + recipeFlags(request.plan.recipe));

  const BenchResult result = timeEngines(setup, request, callbacks);
  std::string text = tableText(result, request.models, setup.device());
  for (const Timing& timing : result.timings) {
    messages.say("engine: " + engineText(timing.engine));
    text += detailsText(timing);
  }
  writeJson(command.json, resultJson(request, result, setup));
  printResult(text);
}

}  // namespace mlp::cli
