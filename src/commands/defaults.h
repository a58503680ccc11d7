// The recipe for someone who gave none. docs/training.md has the measurements behind it.
#pragma once

#include <algorithm>
#include <optional>

#include "../data/preprocessing.h"
#include "../model/recipe.h"

namespace mlp {

constexpr int kDefaultHiddenWidth = 256;

// With an `optimizer` the user has taken over, and gets plain training with nothing added.
inline Recipe defaultRecipe(const Preprocessing& preprocessing, int rows,
                            std::optional<Optimizer> optimizer) {
  const bool images = preprocessing.scale == Scale::kPixels && preprocessing.classifies();
  Recipe recipe;
  recipe.loss = preprocessing.classifies() ? Loss::kCrossEntropy : Loss::kMse;
  recipe.epochs = 30;
  recipe.optimizer = optimizer.value_or(images ? Optimizer::kSgd : Optimizer::kAdamW);
  recipe.learningRate = recipe.optimizer == Optimizer::kAdamW ? 0.003 : images ? 0.1 : 0.01;
  if (!images) recipe.batch = rows < 4096 ? 32 : 128;
  return recipe;
}

}  // namespace mlp
