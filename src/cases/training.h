// Cases 6 to 8: training.
//
// Each begins with audited steps. A wrong kernel is named there, where a missed accuracy would say nothing.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "step.h"
#include "timed_run.h"

namespace mlp {

constexpr double kOverfitLoss = 0.01;

// In points of test accuracy. The recipe is chaotic in float32: once rounding flips one ReLU, two right
// runs part for good. So only a short run from the reference's own state is held close to it.
constexpr double kRedoneGap = 1;
constexpr double kFreeShortfall = 5;
constexpr double kLeastAccuracy = 70;

inline std::string kernelsOn(const std::string& engine) {
  return format("the kernels (%s) on the %s engine", kernelPath().c_str(), engine.c_str());
}

inline Error trainingFailure(const std::string& engine, const std::string& what) {
  if (!isTextbook(engine))
    return failure(format("the %s engine, which uses no textbook kernel, ", engine.c_str()) + what);
  return failure(
      kernelsOn(engine) + " " + what +
      "\n  likely cause: they were right on single steps, so look for a race, for state kept between "
      "launches, or for a read out of bounds; `make check` finds races and stray reads");
}

inline std::vector<double> finalWeights(const Run& run, const std::string& engine) {
  if (!run.divergence) return run.state.weights;
  throw trainingFailure(
      engine, format("diverged at step %d: %s", int(run.divergence->step), run.divergence->cause.c_str()));
}

// By the reference, so that no verdict rests on the kernels' own word.
inline double testAccuracy(Fixture& fixture, const std::vector<double>& weights) {
  return reference::accuracy(fixture.model, weights, fixture.test);
}

// The kernels redo the end of the reference's run, from its own weights and velocity.
// Returns their launches a step.
inline int checkRedone(Fixture& fixture, const Verdict& verdict, const std::string& engine,
                       const ReferenceRun& reference, const ReferenceRun::Snapshot& from) {
  verdict.running(kernelsOn(engine));
  TextbookRun run(fixture.device, fixture.shuffled, fixture.network(), fixture.recipe, engine == "fused",
                  "redoing the reference's last steps");
  Run start(from.state);
  start.step = from.step;
  run.start(start);
  const Run done = run.finish();
  const int steps = int(done.step - from.step);
  const double accuracy = testAccuracy(fixture, finalWeights(done, engine));
  const double gap = std::fabs(accuracy - reference.accuracy);
  verdict.note(format(" %s, last %d steps from the reference's weights: %.2f percent, gap %.2f, gate %.1f",
                      engine.c_str(), steps, accuracy, gap, kRedoneGap));
  verdict.record(format("%s_redone", engine.c_str()),
                 Json::object({{"steps", steps}, {"accuracy_percent", accuracy}, {"gap", gap}}));
  if (gap <= kRedoneGap) return run.launchesPerStep();
  throw trainingFailure(
      engine, format("redid the last %d steps badly\n  test accuracy: got %.2f, wanted %.2f, allowed +-%.1f",
                     steps, accuracy, reference.accuracy, kRedoneGap));
}

// Reports a whole run, and returns its test accuracy. The CRC tells whether two runs gave the same bits.
inline double reportRun(Fixture& fixture, const Verdict& verdict, const std::string& title,
                        const TrainingRun& how, const EpochTimes& times, const Run& run) {
  const std::vector<double> weights = finalWeights(run, how.engine());
  const double accuracy = testAccuracy(fixture, weights);
  const std::vector<float> stored = converted<float>(weights);
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(stored.data()), stored.size() * sizeof(float));
  times.report(verdict, title, accuracy);
  verdict.record(how.engine(), Json::object({{"variant", how.variant()},
                                             {"accuracy_percent", accuracy},
                                             {"epoch_ms", times.milliseconds},
                                             {"us_per_step", 1e3 * times.mean() / times.stepsPerEpoch},
                                             {"weights_crc32", crc}}));
  return accuracy;
}

// Now and then a right run ends in a passing dip. So a second, from other weights, must fall short too.
inline void checkFreeRun(Fixture& fixture, const Verdict& verdict, const std::string& engine, double accuracy,
                         const ReferenceRun& reference) {
  const auto passes = [&] {
    verdict.note(
        format(" %s, free-running: %+.2f points from the reference, gate -%.1f and above %.0f percent",
               engine.c_str(), accuracy - reference.accuracy, kFreeShortfall, kLeastAccuracy));
    return accuracy >= reference.accuracy - kFreeShortfall && accuracy > kLeastAccuracy;
  };
  if (passes()) return;
  TimedRun again(fixture, engine,
                 TrainingState{initialWeights(fixture.network(), fixture.recipe.seed + 2), {}, {}});
  accuracy = testAccuracy(fixture, finalWeights(again.finish(), engine));
  if (passes()) return;
  throw trainingFailure(
      engine,
      format(
          "trained badly, twice\n  test accuracy: got %.2f, wanted %.2f, allowed %.1f less, and above %.0f",
          accuracy, reference.accuracy, kFreeShortfall, kLeastAccuracy));
}

inline void checkOverfit(Fixture& fixture, const Verdict& verdict) {
  constexpr int kRows = 32;
  checkTrainingSteps(fixture, verdict, Path::kFused, {kRows});

  std::vector<int> rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  const Dataset images = fixture.shuffled.select(rows);
  Recipe recipe = fixture.recipe;
  recipe.epochs = 200;  // of one step each
  verdict.running(kernelsOn("fused"));
  TextbookRun run(fixture.device, images, fixture.network(), recipe, true, "overfitting 32 images");
  run.start(fixture.classicStart());
  const Run done = run.finish();
  const int steps = int(done.step);

  // The reference takes the loss: the kernels' own word for it is not enough.
  const reference::Batch batch = fixture.firstRows(kRows);
  const std::vector<double> weights = finalWeights(done, "fused");
  const double loss = fixture.model.losses(fixture.model.forward(weights, batch), batch).mean();
  verdict.note(format("case 6 overfit-32: loss after %d steps %.6f, gate %.3f", steps, loss, kOverfitLoss));
  verdict.record("classic", Json::object({{"steps", steps}, {"loss", loss}, {"gate", kOverfitLoss}}));
  if (loss < kOverfitLoss) return;
  throw trainingFailure("fused", format("did not learn %d images\n  loss: got %.6f, wanted below %.3f", kRows,
                                        loss, kOverfitLoss));
}

inline void checkTraining(Fixture& fixture, const Verdict& verdict) {
  const ReferenceRun& reference = fixture.referenceRun(verdict);
  checkTrainingSteps(fixture, verdict, Path::kFused, {fixture.shuffled.rows % fixture.recipe.batch});
  checkRedone(fixture, verdict, "fused", reference, reference.beforeLastEpoch);

  const bool emulated = !fixture.device.isGpu() && fixture.extras.startEngine != nullptr;
  if (emulated)
    verdict.note(" with no GPU, the simd engine makes the free-running epochs in place of the kernels");
  TimedRun timed(fixture, emulated ? "simd" : "fused");
  const Run run =
      emulated ? verdict.offTheClock("the simd engine", [&] { return timed.finish(); }) : timed.finish();
  checkFreeRun(fixture, verdict, timed.run().engine(),
               reportRun(fixture, verdict, "case 7 train", timed.run(), timed.times(), run), reference);
}

// The engines take turns by the epoch, so a GPU that warms up or slows down treats them alike.
inline void compareEpochTimes(Fixture& fixture, const Verdict& verdict, const ReferenceRun& reference) {
  verdict.running("the kernels (" + kernelPath() + ") on the fused and unfused engines");
  TimedRun fused(fixture, "fused");
  TimedRun unfused(fixture, "unfused");
  for (int epoch = 0; epoch < fixture.recipe.epochs; ++epoch) {
    fused.nextEpoch();
    unfused.nextEpoch();
  }
  const Run run = unfused.finish();
  const double accuracy =
      reportRun(fixture, verdict, "case 8 perf-unfused", unfused.run(), unfused.times(), run);
  checkFreeRun(fixture, verdict, "unfused", accuracy, reference);
  const double ratio = unfused.times().mean() / fused.times().mean();
  verdict.note(format("naive / fused epoch time: %.3f (naive %.3f ms over fused %.3f ms)", ratio,
                      unfused.times().mean(), fused.times().mean()));
  verdict.record("fused", Json::object({{"epoch_ms", fused.times().milliseconds}}));
  verdict.record("unfused_over_fused", ratio);
}

// The tuned engine runs many epochs to a launch, so in each turn it takes the whole recipe, as `train` would.
// A fused run takes a few epochs between its turns. The first turn is a warm-up, and is not timed.
inline void timeTunedEngine(Fixture& fixture, const Verdict& verdict) {
  constexpr int kEpochsPerTurn = 4;
  verdict.running("the tuned engine");
  std::string whyNotResident;
  const std::unique_ptr<TrainingRun> tuned =
      fixture.extras.startEngine("auto", fixture.device, fixture.train, fixture.recipe, &whyNotResident);
  const std::string engine = tuned->engine();
  if (!whyNotResident.empty())
    verdict.note(" the resident engine cannot run here (" + whyNotResident + "); the next best is " + engine);

  const std::string title = "tuned engine " + engine;
  verdict.running("the " + title);
  TimedRun fused(fixture, "fused");
  EpochTimes times{{}, fused.times().stepsPerEpoch, "whole runs, an epoch's"};
  for (int epoch = 0; epoch < fixture.recipe.epochs; ++epoch) {
    fused.nextEpoch();
    if (epoch % kEpochsPerTurn != 0) continue;
    tuned->start(fixture.classicStart());
    const double seconds = tuned->runUntil(fixture.recipe.totalSteps(fixture.train.rows));
    if (epoch > 0) times.milliseconds.push_back(1e3 * seconds / fixture.recipe.epochs);
  }
  reportRun(fixture, verdict, title, *tuned, times, tuned->finish());
  verdict.note(" variant " + tuned->variant());
  verdict.note(format("fused / %s epoch time: %.3f", engine.c_str(), fused.times().mean() / times.mean()));
}

inline void checkUnfused(Fixture& fixture, const Verdict& verdict) {
  const ReferenceRun& reference = fixture.referenceRun(verdict);
  checkThreeSteps(fixture, verdict, Path::kUnfused);

  const bool emulated = !fixture.device.isGpu();
  const ReferenceRun::Snapshot& from = emulated ? reference.beforeLastSteps : reference.beforeLastEpoch;
  const int unfusedLaunches = checkRedone(fixture, verdict, "unfused", reference, from);
  const int fusedLaunches = checkRedone(fixture, verdict, "fused", reference, reference.beforeLastSteps);
  if (emulated) {
    verdict.note(" with no GPU, epochs are not timed: the emulator's time says nothing of a kernel's speed");
  } else {
    compareEpochTimes(fixture, verdict, reference);
  }

  verdict.note(format("launches per step: fused %d, naive %d", fusedLaunches, unfusedLaunches));
  verdict.record("launches_per_step", Json::object({{"fused", fusedLaunches}, {"unfused", unfusedLaunches}}));
  if (fusedLaunches >= unfusedLaunches) {
    throw failure(format(
        "the fused step takes %d launches and the unfused step %d; fused must take fewer\n  likely cause: "
        "gemm (%s) applies its epilogue in launches of its own",
        fusedLaunches, unfusedLaunches, kernelPath("gemm.cuh").c_str()));
  }

  // Last, since a kernel that faults leaves the GPU unusable to this process.
  verdict.settle();
  if (!emulated && fixture.extras.startEngine != nullptr) timeTunedEngine(fixture, verdict);
}

}  // namespace mlp
