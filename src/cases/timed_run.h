// The whole recipe on one engine, an epoch at a time, so that several engines can take turns.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "../training/textbook_run.h"
#include "fixture.h"

namespace mlp {

struct EpochTimes {
  std::vector<double> milliseconds;
  int stepsPerEpoch = 0;
  const char* timed = "epochs,";

  double mean() const {
    return std::accumulate(milliseconds.begin(), milliseconds.end(), 0.0) / double(milliseconds.size());
  }

  // In the words of the classic program.
  void report(const Verdict& verdict, const std::string& title, double accuracy) const {
    const auto [least, most] = std::minmax_element(milliseconds.begin(), milliseconds.end());
    verdict.note(format("%s: %zu timed %s mean %.3f ms (min %.3f, max %.3f), test accuracy %.2f percent",
                        title.c_str(), milliseconds.size(), timed, mean(), *least, *most, accuracy));
    verdict.note(format(" per step %.4f ms over %d steps per epoch", mean() / stepsPerEpoch, stepsPerEpoch));
  }
};

inline bool isTextbook(const std::string& engine) { return engine == "fused" || engine == "unfused"; }

class TimedRun {
 public:
  // Only the textbook engines are there without Extras.
  TimedRun(Fixture& fixture, const std::string& engine) : TimedRun(fixture, engine, fixture.classicStart()) {}
  TimedRun(Fixture& fixture, const std::string& engine, Run from)
      : run_(
            isTextbook(engine)
                ? std::make_unique<TextbookRun>(fixture.device, fixture.shuffled, fixture.network(),
                                                fixture.recipe, engine == "fused", "training on " + engine)
                : fixture.extras.startEngine(engine, fixture.device, fixture.train, fixture.recipe, nullptr)),
        times_{{}, fixture.recipe.stepsPerEpoch(fixture.train.rows)},
        allEpochs_(fixture.recipe.epochs) {
    run_->start(std::move(from));
  }

  const TrainingRun& run() const { return *run_; }
  const EpochTimes& times() const { return times_; }

  // The first epoch is a warm-up, and is not timed.
  void nextEpoch() {
    const double seconds = run_->runUntil(int64_t(++epochs_) * times_.stepsPerEpoch);
    if (epochs_ > 1) times_.milliseconds.push_back(1e3 * seconds);
  }

  Run finish() {
    while (epochs_ < allEpochs_) nextEpoch();
    return run_->finish();
  }

 private:
  std::unique_ptr<TrainingRun> run_;
  EpochTimes times_;
  int allEpochs_;
  int epochs_ = 0;
};

}  // namespace mlp
