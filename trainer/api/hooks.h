// Joins the training loop to a caller's callbacks.
#pragma once

#include <string>

#include "../engines/choose.h"
#include "../engines/trainer.h"
#include "training.h"

namespace mlp {

inline EngineUsed engineUsed(const Engine& engine) { return {engine.kind(), engine.variant()}; }

// Hooks that report progress under the name `task`, and stop when asked.
inline TrainingHooks hooksFor(const Callbacks& callbacks, const std::string& task) {
  TrainingHooks hooks;
  hooks.onProgress = [&callbacks, task](double fraction, int epoch, double loss) {
    callbacks.progress(task, fraction, format("epoch %d  loss %.4g", epoch, loss));
  };
  hooks.shouldStop = callbacks.shouldStop;
  return hooks;
}

inline Error interruptedAfter(int64_t step) {
  return {Fault::kInterrupted, "interrupted after step " + std::to_string(step)};
}

}  // namespace mlp
