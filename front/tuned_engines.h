// The capstone's recipe on the trainer's engines: timed beside the learner's kernels in case 8, or profiled.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "course/run/verdict.h"
#include "idx_files.h"
#include "trainer/engines/choose.h"
#include "trainer/engines/trainer.h"

namespace mlp::front {

// The first 6,000 training images, which the capstone has already found to be sound.
inline Dataset capstoneImages(const std::string& folder) {
  auto [images, labels] = readIdxSplit(folder, Split::kTrain);
  Dataset data;
  data.rows = 6000;
  data.features = int(images.width);
  images.bytes.resize(data.rows * images.width);
  data.cells = std::move(images.bytes);
  data.offsets.assign(data.features, 0);
  data.divisors.assign(data.features, 255);
  data.labels.assign(labels.bytes.begin(), labels.bytes.begin() + data.rows);
  return data;
}

// One engine, driven by the same loop as in `mlp_train train`.
struct EngineRun {
  Dataset images;
  DeviceData data;
  Job job;
  std::unique_ptr<Engine> engine;
  std::optional<Trainer> trainer;

  EngineRun(EngineKind kind, Device& device, const std::string& folder, uint64_t seed)
      : images(capstoneImages(folder)),
        data(device, images),
        job{data, capstoneNetwork(), {capstoneRecipe(seed)}},
        engine(makeEngine(kind, job, printMessage)) {}

  void start() {
    const Run first = TrainingState{initialWeights(job.network, job.common().seed), {}, {}};
    trainer.emplace(*engine, job, std::vector<Run>{first}, TrainingHooks());
  }

  // Returns the milliseconds that the steps took.
  double runUntilEpoch(int epoch) {
    return 1e3 * trainer.value().runUntil(int64_t(epoch) * job.stepsPerEpoch());
  }
};

// The tuned engine runs many epochs to a launch, so in each turn it takes the whole recipe, as `train` would.
// A fused run takes a few epochs between its turns. The first turn is a warm-up, and is not timed.
inline void timeTunedEngine(course::Capstone& capstone, Device& device, const std::string& folder,
                            uint64_t seed, const course::Verdict& verdict) {
  constexpr int kEpochsPerTurn = 4;
  verdict.running("the tuned engine");
  EngineRun tuned(EngineKind::kAuto, device, folder, seed);
  const std::string name = engineName(tuned.engine->kind());
  if (const std::string why = planEngine(EngineKind::kResident, tuned.job).whyNot; !why.empty())
    verdict.note(" the resident engine cannot run here (" + why + "); the next best is " + name);

  verdict.running("the tuned engine " + name);
  const int epochs = tuned.job.common().epochs, steps = tuned.job.stepsPerEpoch();
  std::vector<double> times;
  const double fusedTime = capstone.timeFusedRun([&](int epoch) {
    if (epoch % kEpochsPerTurn != 0) return;
    tuned.start();
    const double milliseconds = tuned.runUntilEpoch(epochs);
    if (epoch > 0) times.push_back(milliseconds / epochs);
  });
  const Run run = tuned.trainer.value().finish().runs.front();
  if (run.divergence)
    throw Error(Fault::kFailed, "the " + name + " engine diverged: " + run.divergence->cause);

  const double accuracy = capstone.testAccuracy(run.state.weights);
  const double mean = std::accumulate(times.begin(), times.end(), 0.0) / double(times.size());
  const auto [least, most] = std::minmax_element(times.begin(), times.end());
  verdict.note(
      format("tuned engine %s: %zu timed whole runs, an epoch's mean %.3f ms (min %.3f, max %.3f), test "
             "accuracy %.2f percent",
             name.c_str(), times.size(), mean, *least, *most, accuracy));
  verdict.note(format(" per step %.4f ms over %d steps per epoch", mean / steps, steps));
  verdict.note(format(" variant %s", tuned.engine->variant()));
  verdict.note(format("fused / %s epoch time: %.3f", name.c_str(), fusedTime / mean));

  // The CRC tells whether two runs gave the same bits.
  const std::vector<float> stored = converted<float>(run.state.weights);
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(stored.data()), stored.size() * sizeof(float));
  verdict.record(name, Json::object({{"variant", tuned.engine->variant()},
                                     {"accuracy_percent", accuracy},
                                     {"epoch_ms", times},
                                     {"us_per_step", 1e3 * mean / steps},
                                     {"weights_crc32", crc}}));
}

inline Json profileEngine(const std::string& name, course::Capstone& capstone, Device& device,
                          const std::string& folder, uint64_t seed) {
  const auto kind =
      EngineKind(std::find(std::begin(kEngineNames), std::end(kEngineNames), name) - kEngineNames);
  EngineRun run(kind, device, folder, seed);
  run.start();
  int epochs = 0;
  double milliseconds = 0;
  capstone.profileOther([&] { milliseconds = run.runUntilEpoch(++epochs); });
  return Json::object({{"engine", engineName(run.engine->kind())},
                       {"variant", run.engine->variant()},
                       {"epoch_ms", milliseconds}});
}

}  // namespace mlp::front
