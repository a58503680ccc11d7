// The recipe for someone who gave none. docs/training.md has it as a table, with what it achieves.
#pragma once

#include <algorithm>
#include <vector>

#include "../data/load.h"
#include "../model/nonzeros.h"
#include "../model/recipe.h"
#include "ladder.h"

namespace mlp {

constexpr int kDefaultHiddenWidth = 256;
constexpr int kMemberWidth = 64;  // of both hidden layers, under --recipe best and for a regression
constexpr int kMembers = 8;
constexpr int kFewestRowsToTry = 40;  // fewer cannot spare any to judge by

// A step updates every weight, however few entries its rows have. So a very wide sparse matrix gets fewer
// units.
inline int defaultHiddenWidth(const Preprocessing& preprocessing) {
  constexpr int kMostWeights = 1 << 21;
  int width = kDefaultHiddenWidth;
  while (preprocessing.scale == Scale::kSparse && width > 32 &&
         width * preprocessing.features() > kMostWeights)
    width /= 2;
  return width;
}

// A number needs a closer fit than a boundary between classes does, and depth gives that for less than width.
// But it takes rows to learn, and would be a bottleneck for many targets.
inline Network defaultNetwork(const TrainingData& data, bool best, bool byTrials) {
  const Preprocessing& fitted = data.preprocessing;
  const bool deep = byTrials && fitted.regresses() && fitted.outputs() <= kMemberWidth / 4 &&
                    fitted.scale == Scale::kStandard && data.groups.count() >= 1000;
  if (best || deep) return {{fitted.features(), kMemberWidth, kMemberWidth, fitted.outputs()}};
  return {{fitted.features(), defaultHiddenWidth(fitted), fitted.outputs()}};
}

class DefaultRecipes {
 public:
  explicit DefaultRecipes(const TrainingData& data)
      : groups_(data.groups),
        rows_(groups_.count()),
        classifies_(data.preprocessing.classifies()),
        multilabel_(data.preprocessing.isMultilabel()),
        energy_(meanSquaredLength(data.train)),
        // SGD makes no headway on a few images, or on very dim ones.
        images_(data.preprocessing.scale == Scale::kPixels && classifies_ && rows_ >= 4096 && energy_ >= 20) {
  }

  // For a user who names the optimiser or its rates: the length of the run is chosen, and nothing is added.
  Recipe plain(Optimizer optimizer) const {
    Recipe recipe;
    recipe.loss = classifies_ ? Loss::kCrossEntropy : multilabel_ ? Loss::kBce : Loss::kMse;
    recipe.batch = few() ? 32 : 128;
    const int perEpoch = recipe.stepsPerEpoch(rows_);
    recipe.epochs = groups_.epochsFor(
        images_ ? 30 : std::clamp(kMostSteps / perEpoch, 10, std::max(60, kFewestSteps / perEpoch)));
    recipe.optimizer = optimizer;
    recipe.learningRate = optimizer == Optimizer::kSgd ? sgdRate() : few() || images_ ? 0.002 : 0.005;
    return recipe;
  }

  // Tables get AdamW, whose steps stay bounded whatever an outlier does to the gradient.
  Recipe tuned() const {
    Recipe recipe = plain(images_ ? Optimizer::kSgd : Optimizer::kAdamW);
    recipe.weightDecay = images_ ? 1e-4 : few() ? 0.1 : 0.05;
    recipe.dropout = few() ? 0.2 : 0;
    return recipe;
  }

  // The members of --recipe best. Their number and their epochs are held to a budget of arithmetic.
  Recipe ensemble(const Network& network) const {
    constexpr double kBudget = 5e11;  // parameters x rows x epochs x members
    const double affordable = kBudget / (double(network.parameterCount()) * rows_);
    Recipe recipe = plain(Optimizer::kAdamW);
    recipe.members = affordable >= kMembers * 30 ? kMembers : kMembers / 2;
    const double longest = std::clamp(Ladder::longestRun(groups_), 15.0, 100.0);
    recipe.epochs = groups_.epochsFor(int(std::clamp(affordable / recipe.members, 15.0, longest)));
    recipe.patience = recipe.epochs;
    recipe.learningRate = 0.01;
    recipe.weightDecay = 0.1;
    return recipe;
  }

 private:
  static constexpr int kFewestSteps = 240;
  static constexpr int kMostSteps = 100'000;

  bool few() const { return rows_ < 2048; }

  // The largest stable rate falls as the inputs grow longer. Fashion-MNIST's energy is about 160.
  double sgdRate() const {
    double rate = classifies_ || multilabel_ ? 0.05 : 0.01;
    for (double energy = energy_; energy > 200 && rate > 1e-30; energy /= 2) rate /= 2;
    return rate;
  }

  // Of up to a thousand rows, evenly spaced.
  static double meanSquaredLength(const Dataset& data) {
    const NonzeroReader reader(data);
    double sum = 0;
    int count = 0;
    for (int row = 0; row < data.rows; row += ceilDiv(data.rows, 1000), ++count)
      reader.read<float>(row, [&](int /*feature*/, double value) { sum += exact::mul(value, value); });
    return sum / count;
  }

  const RowGroups& groups_;
  int rows_;  // without copies, which add nothing to learn from
  bool classifies_;
  bool multilabel_;
  double energy_;
  bool images_;
};

}  // namespace mlp
