// mlp_train bench: times every engine that can run here.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "bench_timing.h"
#include "outputs.h"
#include "tables.h"

namespace mlp {
namespace bench {

constexpr int kMostModels = 100000;

// Empty if the engine can be timed.
inline std::string whyUntimed(EngineKind kind, const Job& job) {
  const std::string reason = whyNot(kind, job);
  const bool emulated = kind != EngineKind::kSimd && !job.data.device().isGpu();
  return reason.empty() && emulated ? "with no GPU it runs on the emulator, whose time is not a speed"
                                    : reason;
}

inline std::vector<EngineKind> candidates(const Options& options, const Job& job) {
  if (!options.has("--engine")) {
    return {EngineKind::kResident, EngineKind::kGraph, EngineKind::kFused, EngineKind::kUnfused,
            EngineKind::kSimd};
  }
  const EngineKind wanted = engineRequest(options);
  return {wanted == EngineKind::kAuto ? chooseEngine(job) : wanted};
}

inline std::string deviceOf(const Timing& timing, const Device& device) {
  return timing.engine == EngineKind::kSimd ? "CPU" : device.name();
}

// The timings come fastest first.
inline void printTable(const std::vector<Timing>& timings, const Workload& workload) {
  printResult(workload.models == 1 ? "microseconds a step"
                                   : format("microseconds a step and model: %d models, %d at a time",
                                            workload.models, workload.wave()));
  std::vector<TextRow> rows{{"engine", "median", "min", "max", "ratio", "runs", "epochs", "device"}};
  for (const Timing& timing : timings) {
    const std::vector<double>& times = timing.microseconds;
    const auto [least, most] = std::minmax_element(times.begin(), times.end());
    rows.push_back({engineName(timing.engine), format("%.2f", median(times)), format("%.2f", *least),
                    format("%.2f", *most), format("%.2f", median(times) / median(timings[0].microseconds)),
                    std::to_string(times.size()), std::to_string(timing.epochs),
                    deviceOf(timing, workload.data.device())});
  }
  printResult(alignedTable(rows));
}

inline void printDetails(const Timing& timing) {
  std::vector<TextRow> rows;
  for (const auto& [name, cycles] : timing.milestones) rows.push_back({name, format("%.0f", cycles)});
  for (const KernelTime& time : timing.kernels)
    rows.push_back({time.kernel, format("%.1f", time.microseconds)});
  if (rows.empty()) return;
  printResult(format("\n%s: %s", engineName(timing.engine),
                     timing.kernels.empty() ? "cycles from the start of a step, by the kernel's own clock"
                                            : "microseconds for each launch of a step, from event to event"));
  printResult(alignedTable(rows));
}

inline Json timingJson(const Timing& timing, const Device& device) {
  const std::vector<double>& times = timing.microseconds;
  Json json = Json::object({{"engine", engineName(timing.engine)},
                            {"device", deviceOf(timing, device)},
                            {"us_per_step", median(times)},
                            {"us_per_step_min", *std::min_element(times.begin(), times.end())},
                            {"us_per_step_max", *std::max_element(times.begin(), times.end())},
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

}  // namespace bench

inline Exit runBench(const Options& options) {
  using namespace bench;
  const int models = options.integer("--models", 1, 1, kMostModels);
  engineRequest(options);  // a mistyped name is refused before the data is read
  checkOutputs(options, {"--json"});
  TrainingSetup setup(options);
  setup.describe();
  const Model model = setup.plan(options);
  if (model.recipe.epochs == 0) throw badUsage("--epochs 0 leaves nothing to time");
  printMessage("network: " + model.network.shape());
  printMessage("recipe: " + recipeFlags(model.recipe));

  // A sweep validates between epochs only to stop early.
  const bool validates = models == 1 ? setup.data().validation.rows > 0 : model.recipe.patience > 0;
  const Workload workload{setup.train(), model, models, validates};
  const Job job = workload.job(0, workload.wave());
  if (const std::string reason = whyNot(EngineKind::kAuto, job); !reason.empty()) throw deviceError(reason);

  std::vector<Timing> timings;
  Json untimed = Json::array();
  for (const EngineKind kind : candidates(options, job)) {
    const std::string reason = whyUntimed(kind, job);
    if (reason.empty()) {
      timings.push_back(timeEngine(workload, kind));
      continue;
    }
    const std::string refusal = format("the %s engine is not timed: %s", engineName(kind), reason.c_str());
    if (options.has("--engine")) throw deviceError(refusal);
    printMessage(refusal);
    untimed.push(Json::object({{"engine", engineName(kind)}, {"reason", reason}}));
  }
  std::sort(timings.begin(), timings.end(),
            [](const Timing& a, const Timing& b) { return median(a.microseconds) < median(b.microseconds); });

  printTable(timings, workload);
  Json results = Json::array();
  for (const Timing& timing : timings) {
    printDetails(timing);
    results.push(timingJson(timing, setup.device()));
  }
  writeJsonIfAsked(options, Json::object({{"device", setup.device().name()},
                                          {"train_rows", job.rows()},
                                          {"network", networkJson(model.network)},
                                          {"recipe", recipeJson(model.recipe)},
                                          {"models", models},
                                          {"models_per_wave", job.models()},
                                          {"results", std::move(results)},
                                          {"not_timed", std::move(untimed)}}));
  return Exit::kDone;
}

}  // namespace mlp
