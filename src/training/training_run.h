// One run of the capstone's recipe, on any engine, that can be taken forward a little at a time.
#pragma once

#include <cstdint>
#include <string>

#include "trainer/model/run.h"

namespace mlp {

class TrainingRun {
 public:
  TrainingRun() = default;
  TrainingRun(const TrainingRun&) = delete;
  TrainingRun& operator=(const TrainingRun&) = delete;
  virtual ~TrainingRun() = default;

  virtual std::string engine() const = 0;
  virtual std::string variant() const = 0;  // which of the engine's kernels run

  // Starts, or starts again, from these weights and this step.
  virtual void start(Run from) = 0;

  // Trains until `step` steps are done, or the run diverges. Returns the seconds that the steps took.
  virtual double runUntil(int64_t step) = 0;

  // Trains to the end. Look at the result's `divergence` first.
  virtual Run finish() = 0;
};

}  // namespace mlp
