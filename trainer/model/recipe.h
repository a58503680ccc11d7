// How a network is trained, and the capstone as one Network and one Recipe.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/rounding.h"
#include "network.h"

namespace mlp {

enum class Schedule : uint8_t { kConstant, kCosine, kInvScaling, kAdaptive, kCount };
enum class Shuffle : uint8_t { kEpoch, kOnce, kNever, kCount };
enum class Precision : uint8_t { kF32, kF64, kF16, kCount };
enum class ClassWeights : uint8_t { kNone, kBalanced, kGiven };
enum class Metric : uint8_t { kAuto, kAccuracy, kLoss, kAuc, kRmse, kMae, kR2 };

// Whose formulas a run follows where the two libraries differ: docs/solvers.md lists the places.
enum class Convention : uint8_t { kPyTorch, kScikitLearn };

constexpr uint64_t kCapstoneSeed = 20260829;

// The training that a model had before a run, which the run's shuffles and rates count on from.
struct Elapsed {
  int64_t steps = 0;  // of the optimiser whose state the run takes over
  int64_t rows = 0;
  int epochs = 0;
};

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

  Convention convention = Convention::kPyTorch;
  double alpha = 0;  // a batch's loss gains alpha / 2 |weights|^2 / its rows. Biases go free
  bool nesterov = false;
  double beta2 = kAdamBeta2;
  double epsilon = kAdamEpsilon;
  double power = 0.5;     // of Schedule::kInvScaling
  double tolerance = -1;  // the least gain that is progress, or L-BFGS's least gradient; below 0 for none
  int noChange = 10;      // the epochs without progress that are borne
  bool earlyStopping = false;  // progress is that of the validation metric, and not of the training loss
  int evaluations = 15'000;    // of the loss, after which L-BFGS ends

  // These follow from the data and the model, and no file holds them.
  int outputs = 1;
  double meanWeight = 1;  // the training Dataset's
  Elapsed before{};

  // scikit-learn gives two classes one logit. Here the first of the two stays at 0, which is the same.
  MLP_HOST_DEVICE bool pinsFirstLogit() const {
    return convention == Convention::kScikitLearn && loss == Loss::kCrossEntropy && outputs == 2;
  }

  // What an engine's loss, a mean over the outputs, is multiplied by: for the gradient, and as it is
  // reported. scikit-learn halves the squared error, and sums its gradient over the outputs.
  MLP_HOST_DEVICE double gradientScale() const {
    return convention == Convention::kScikitLearn && loss == Loss::kMse ? outputs / 2.0 : lossScale();
  }
  MLP_HOST_DEVICE double lossScale() const {
    if (convention == Convention::kPyTorch) return 1;
    return loss == Loss::kMse ? 0.5 : loss == Loss::kBce || loss == Loss::kPoisson ? outputs : 1;
  }

  // alpha's part of the gradient is this times the weights.
  MLP_HOST_DEVICE double penalty(int rows) const { return alpha / exact::mul(meanWeight, double(rows)); }

  int batchRows(int rows) const { return std::min(batch, rows); }
  int stepsPerEpoch(int rows) const { return ceilDiv(rows, batchRows(rows)); }
  int64_t totalSteps(int rows) const { return int64_t(epochs) * stepsPerEpoch(rows); }
};

// The weights of the same function, in the form that the recipe trains.
inline std::vector<double> inFormFor(const Recipe& recipe, const Network& network,
                                     std::vector<double> weights) {
  const Layer last = network.layer(network.layerCount() - 1);
  for (size_t at = last.weightsAt; recipe.pinsFirstLogit() && at < last.end; at += 2)
    weights[at + 1] -= std::exchange(weights[at], 0);
  return weights;
}

// scikit-learn draws the biases as it does the weights. Its narrower range for the sigmoid is not followed:
// such a network starts out nearly linear, and L-BFGS often takes that plateau for the minimum.
inline std::vector<double> initialWeights(const Network& network, const Recipe& recipe) {
  if (recipe.convention == Convention::kPyTorch) return initialWeights(network, recipe.seed);
  std::vector<double> weights(network.parameterCount());
  for (int index = 0; index < network.layerCount(); ++index) {
    const Layer layer = network.layer(index);
    const size_t pinned = index + 1 == network.layerCount() && recipe.pinsFirstLogit() ? 1 : 0;
    const double bound = std::sqrt(6 / double(layer.inputs + layer.outputs - pinned));
    for (size_t i = pinned; i < layer.end - layer.weightsAt; i += 1 + pinned)
      weights[layer.weightsAt + i] = float(uniform(recipe.seed + 7 + index, i) * bound);
  }
  return weights;
}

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
