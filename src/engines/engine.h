// What every engine offers: run some training steps of one or more models.
#pragma once

#include <cstdint>
#include <vector>

#include "../model/recipe.h"
#include "device_data.h"

namespace mlp {

enum class EngineKind : uint8_t { kAuto, kUnfused, kFused, kGraph, kResident, kSimd };

constexpr const char* kEngineNames[] = {"auto", "unfused", "fused", "graph", "resident", "simd"};
inline const char* engineName(EngineKind kind) { return kEngineNames[int(kind)]; }

// Whether two recipes can share launches. The rest of their settings may differ.
inline bool trainTogether(const Recipe& a, const Recipe& b) {
  return a.batch == b.batch && a.loss == b.loss && a.optimizer == b.optimizer && a.precision == b.precision &&
         (a.clipNorm > 0) == (b.clipNorm > 0);
}

// Models of one shape, one for each recipe, on the same rows.
struct Job {
  DeviceData& data;
  Network network;
  std::vector<Recipe> recipes;

  int models() const { return int(recipes.size()); }
  int rows() const { return data.host().rows; }
  const Recipe& common() const { return recipes.front(); }
  int batch() const { return common().batchRows(rows()); }
  int stepsPerEpoch() const { return common().stepsPerEpoch(rows()); }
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
  virtual void load(int model, const TrainingState& state) = 0;
  virtual TrainingState save(int model) = 0;

  // A number of steps that is sure to be over before anyone wants to interrupt it.
  virtual int briefSteps() const { return 4; }

  // Runs steps first .. first + count - 1, counted from 0 across epochs, and waits for them.
  // Returns each batch's mean loss before its update, at [model * count + step - first].
  virtual std::vector<double> run(int64_t first, int count) = 0;
};

}  // namespace mlp
