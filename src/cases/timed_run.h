// The whole recipe on one engine, an epoch at a time, so that several engines can take turns.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "../engines/choose.h"
#include "../engines/trainer.h"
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

inline TrainingHooks labelled(const std::string& label) {
  TrainingHooks hooks;
  hooks.label = label;
  return hooks;
}

class TimedRun {
 public:
  TimedRun(Fixture& fixture, EngineKind kind)
      : job_{fixture.train, fixture.network(), {fixture.recipe}},
        engine_(makeEngine(kind, job_)),
        trainer_(*engine_, job_, {}, labelled(std::string("training on ") + engineName(engine_->kind()))),
        times_{{}, job_.stepsPerEpoch()} {}

  EngineKind kind() const { return engine_->kind(); }
  const EpochTimes& times() const { return times_; }

  // The first epoch is a warm-up, and is not timed.
  void nextEpoch() {
    const double seconds = trainer_.runUntil(int64_t(++epochs_) * job_.stepsPerEpoch());
    if (epochs_ > 1) times_.milliseconds.push_back(1e3 * seconds);
  }

  Run finish() {
    while (epochs_ < job_.common().epochs) nextEpoch();
    return trainer_.finish().runs.front();
  }

 private:
  Job job_;
  std::unique_ptr<Engine> engine_;
  Trainer trainer_;
  EpochTimes times_;
  int epochs_ = 0;
};

}  // namespace mlp
