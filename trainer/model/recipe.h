// How a network is trained, and the capstone as one Network and one Recipe.
#pragma once

#include <algorithm>
#include <cstdint>

#include "network.h"

namespace mlp {

enum class Schedule : uint8_t { kConstant, kCosine, kCount };
enum class Shuffle : uint8_t { kEpoch, kOnce, kNever, kCount };
enum class Precision : uint8_t { kF32, kF64, kF16, kCount };
enum class ClassWeights : uint8_t { kNone, kBalanced, kGiven };
enum class Metric : uint8_t { kAuto, kAccuracy, kLoss, kAuc, kRmse, kMae };

constexpr uint64_t kCapstoneSeed = 20260829;

struct Recipe {
  int epochs = 20;
  int batch = 128;  // more than there are rows means all of them
  Loss loss = Loss::kCrossEntropy;
  double labelSmoothing = 0;
  double dropout = 0;
  Optimizer optimizer = Optimizer::kSgd;
  double learningRate = 0.1;
  double momentum = 0.9;  // for AdamW, the first beta
  double weightDecay = 0;
  double clipNorm = 0;  // 0 for no clipping
  Schedule schedule = Schedule::kCosine;
  Shuffle shuffle = Shuffle::kEpoch;
  int patience = 0;  // 0 for no early stopping
  uint64_t seed = kCapstoneSeed;
  Precision precision = Precision::kF32;
  Metric metric = Metric::kAuto;                    // that picks the best epoch
  ClassWeights classWeights = ClassWeights::kNone;  // how those of the rows were made
  int members = 1;                                  // of an ensemble
  int heldOutAt = 0;                                // a block of rows that this model never trains on
  int heldOutRows = 0;

  int batchRows(int rows) const { return std::min(batch, rows); }
  int stepsPerEpoch(int rows) const { return ceilDiv(rows, batchRows(rows)); }
  int64_t totalSteps(int rows) const { return int64_t(epochs) * stepsPerEpoch(rows); }
};

inline Network capstoneNetwork() { return {{784, 256, 10}}; }

// Its constants are float32 values, widened. With the doubles 0.1 and 0.9 a float64 run takes another
// path, and scores 81.76 rather than 83.18.
inline Recipe capstoneRecipe(uint64_t seed = kCapstoneSeed) {
  Recipe recipe;
  recipe.learningRate = 0.1F;
  recipe.momentum = 0.9F;
  recipe.schedule = Schedule::kConstant;
  recipe.shuffle = Shuffle::kOnce;
  recipe.seed = seed;
  return recipe;
}

// The row order of Shuffle::kOnce.
inline std::vector<int> fixedShuffle(int rows, uint64_t seed) { return shuffledIndices(rows, seed + 5); }

}  // namespace mlp
