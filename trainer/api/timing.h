// Measures one engine: whole runs of whole epochs, and where the time of a step goes.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/console.h"
#include "waves.h"

namespace mlp::bench {

// Empty if the engine can be timed.
inline std::string whyUntimed(EngineKind kind, const Job& job) {
  const EnginePlan plan = planEngine(kind, job);
  const bool emulated = plan.kind != EngineKind::kSimd && !job.data.device().isGpu();
  return plan.whyNot.empty() && emulated ? "with no GPU it runs on the emulator, whose time is not a speed"
                                         : plan.whyNot;
}

inline std::vector<EngineKind> candidates(std::optional<EngineKind> wanted) {
  if (wanted) return {*wanted};
  return {EngineKind::kResident, EngineKind::kGraph, EngineKind::kFused, EngineKind::kUnfused,
          EngineKind::kSimd};
}

// The models that are timed: one planned model, under consecutive seeds.
struct Workload {
  DeviceData& data;
  Plan plan;
  int models;
  bool pausesEachEpoch;  // as training does to validate
  const Callbacks& callbacks;

  Job job(int first, int count) const {
    Job job{data, plan.network, std::vector<Recipe>(count, plan.recipe)};
    for (int i = 0; i < count; ++i) job.recipes[i].seed += first + i;
    return job;
  }

  int wave() const { return modelsPerWave(job(0, models)); }
};

// One wave of models on one engine. Each run starts again from the initial weights.
class Wave {
 public:
  Wave(const Workload& workload, EngineKind kind, int first, int count)
      : callbacks_(workload.callbacks),
        pauses_(workload.pausesEachEpoch),
        job_(workload.job(first, count)),
        engine_(makeEngine(kind, job_, callbacks_.note)),
        starts_(count) {
    workload.data.device().threads().forEach(count, [&](int i) {
      starts_[i] = startOf({job_.network, job_.recipes[i], workload.plan.init});
    });
  }

  EngineUsed engine() const { return engineUsed(*engine_); }

  // The seconds that a run of the recipe's first epochs spends inside the engine.
  double run(int epochs) {
    Job shortened = job_;
    for (Recipe& recipe : shortened.recipes) recipe.epochs = epochs;
    Trainer trainer(*engine_, shortened, starts_, hooks());
    double seconds = 0;
    for (int64_t epoch = pauses_ ? 1 : epochs; epoch <= epochs; ++epoch)
      seconds += trainer.runUntil(epoch * job_.stepsPerEpoch());
    return seconds;
  }

  // A kernel that a step launches several times has an entry for each. Those that serve many steps have none.
  std::vector<KernelTime> timeOneStep() {
    constexpr int kSteps = 16;
    engine_->load(0, starts_.front().state);
    engine_->run(0, kSteps);  // a first call allocates, which may wait for the GPU
    const std::vector<KernelTime> launches = timeKernels([&] { engine_->run(0, kSteps); });
    std::map<std::string, std::vector<double>> times;
    for (const KernelTime& launch : launches) times[launch.kernel].push_back(launch.microseconds);
    std::map<std::string, size_t> seen;
    std::vector<KernelTime> step;
    for (const KernelTime& launch : launches) {
      const std::vector<double>& all = times[launch.kernel];
      const size_t perStep = all.size() / kSteps;
      std::vector<double> alike;
      const size_t place = seen[launch.kernel]++;
      for (size_t i = place; place < perStep && i < all.size(); i += perStep) alike.push_back(all[i]);
      std::sort(alike.begin(), alike.end());
      if (!alike.empty()) step.push_back({launch.kernel, median(alike)});
    }
    return step;
  }

  std::vector<std::pair<std::string, double>> timeMilestones(int epochs) {
    for (int model = 0; model < job_.models(); ++model) engine_->load(model, starts_[model].state);
    const int steps = int(std::min<int64_t>(int64_t(epochs) * job_.stepsPerEpoch(), 1000));
    const Engine::Milestones reached = engine_->timeMilestones(0, steps);
    return {reached.begin(), reached.end()};
  }

 private:
  // The loop stops once every model has diverged, and the time would then be that of fewer steps.
  TrainingHooks hooks() const {
    TrainingHooks hooks = hooksFor(callbacks_, std::string("timing ") + engineName(engine_->kind()));
    hooks.onFinish = [left = job_.models()](int, const Run& run) mutable {
      if (!run.divergence || --left > 0) return;
      throw Error(Fault::kFailed, "training diverged at step " + std::to_string(run.divergence->step) +
                                      ", so there is no run to time. Try a smaller " + setting("lr"));
    };
    return hooks;
  }

  const Callbacks& callbacks_;
  bool pauses_;
  Job job_;
  std::unique_ptr<Engine> engine_;
  std::vector<Run> starts_;
};

struct Effort {
  int epochs;  // in each run
  int runs;
};

// Makes longer and longer runs, until one is long enough to time or is the whole recipe.
inline Effort warmUp(Wave& wave, int mostEpochs, int waves) {
  constexpr double kShortestRun = 0.1, kAllRuns = 1;  // seconds
  constexpr double kFewestRuns = 3, kMostRuns = 15;
  for (int epochs = 1;;) {
    const Stopwatch clock;
    const double seconds = wave.run(epochs);
    if (seconds >= kShortestRun || epochs == mostEpochs)
      return {epochs, int(std::clamp(kAllRuns / waves / clock.seconds(), kFewestRuns, kMostRuns))};
    epochs = int(std::min(epochs * 2 * kShortestRun / seconds, double(mostEpochs)));
  }
}

// The first wave decides how long and how many the runs are. A run's time is summed over the waves.
inline Timing timeEngine(const Workload& workload, EngineKind kind) {
  const int width = workload.wave();
  Timing timing;
  for (int first = 0; first < workload.models; first += width) {
    Wave wave(workload, kind, first, std::min(width, workload.models - first));
    if (first == 0) {
      const Effort effort = warmUp(wave, workload.plan.recipe.epochs, ceilDiv(workload.models, width));
      timing.engine = wave.engine();
      timing.epochs = effort.epochs;
      timing.microseconds.resize(effort.runs);
    } else {
      wave.run(timing.epochs);
    }
    const double steps = double(timing.epochs) * workload.job(0, 1).stepsPerEpoch() * workload.models;
    for (double& total : timing.microseconds) total += 1e6 * wave.run(timing.epochs) / steps;
    if (first == 0 && timing.engine.kind == EngineKind::kResident)
      timing.milestones = wave.timeMilestones(timing.epochs);
  }
  if (timing.engine.kind == EngineKind::kFused || timing.engine.kind == EngineKind::kUnfused) {
    Wave alone(workload, kind, 0, 1);
    timing.kernels = alone.timeOneStep();
  }
  std::sort(timing.microseconds.begin(), timing.microseconds.end());
  return timing;
}

}  // namespace mlp::bench
