// What every engine offers: run some training steps of one or more models.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "../model/recipe.h"
#include "../model/run.h"
#include "common/device_data.h"
#include "engine_kind.h"

namespace mlp {

// Whether two recipes can share launches. The rest of their settings may differ.
inline bool trainTogether(const Recipe& a, const Recipe& b) {
  return a.batch == b.batch && a.loss == b.loss && a.optimizer == b.optimizer && a.precision == b.precision &&
         (a.clipNorm > 0) == (b.clipNorm > 0) && a.heldOutRows == b.heldOutRows &&
         a.convention == b.convention && (a.alpha > 0) == (b.alpha > 0) && a.nesterov == b.nesterov &&
         a.beta2 == b.beta2 && a.epsilon == b.epsilon;
}

// Models of one shape, one for each recipe, on the same rows.
struct Job {
  DeviceData& data;
  Network network;
  std::vector<Recipe> recipes;

  int models() const { return int(recipes.size()); }
  int rows() const { return data.host().rows - common().heldOutRows; }  // that each model trains on
  const Recipe& common() const { return recipes.front(); }
  int batch() const { return common().batchRows(rows()); }
  int stepsPerEpoch() const { return common().stepsPerEpoch(rows()); }

  bool hasDropout() const {
    return std::any_of(recipes.begin(), recipes.end(),
                       [](const Recipe& recipe) { return recipe.dropout > 0; });
  }
  bool isPlainRelu() const { return network.activation == Activation::kRelu && !hasDropout(); }
};

// A step's rows, rates and dropout follow from the recipe and the step's number alone, so an engine
// can start anywhere. Models never affect each other, even if one diverges.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  virtual EngineKind kind() const = 0;
  virtual const char* variant() const = 0;  // which of its kernels run: docs/architecture.md has the names
  virtual void load(int model, const TrainingState& state) = 0;
  virtual TrainingState save(int model) = 0;

  // Replaces the learning rate of a model's recipe.
  virtual void setRate(int model, double rate) = 0;

  // Whether the optimiser itself sees no use in more steps, which only L-BFGS ever does.
  virtual Ending ending(int /*model*/) const { return Ending::kNone; }

  // Says that a model has finished, so its later losses and state do not matter.
  virtual void retire(int /*model*/) {}

  // A number of steps that is sure to be over before anyone wants to interrupt it.
  virtual int briefSteps() const { return 4; }

  // Runs steps first .. first + count - 1, counted from 0 across epochs, and waits for them.
  // Returns each batch's mean loss before its update, at [model * count + step - first].
  virtual std::vector<double> run(int64_t first, int count) = 0;

  // Runs steps with a persistent kernel's own clock on. Returns the name of each milestone that the kernel
  // has, and the mean cycles to it from a step's start. Other engines run nothing, and have none.
  using Milestones = std::vector<std::pair<const char*, double>>;
  virtual Milestones timeMilestones(int64_t /*first*/, int /*count*/) { return {}; }
};

}  // namespace mlp
