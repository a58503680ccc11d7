// The combinations that a sweep's lists and ranges stand for.
#pragma once

#include <string>
#include <vector>

#include "base/spelling.h"

namespace mlp::cli {

// Models are numbered from 0 in the option table's order, the last flag changing fastest. The values are as
// they were typed, and serve to name the models.
struct SweepGrid {
  struct Axis {
    std::string flag;
    std::vector<std::string> values;
  };

  std::vector<Axis> axes;
  int size = 1;

  // A model's value on each axis.
  std::vector<std::string> values(int model) const {
    std::vector<std::string> chosen(axes.size());
    for (size_t axis = axes.size(); axis-- > 0; model /= int(axes[axis].values.size())) {
      chosen[axis] = axes[axis].values[model % axes[axis].values.size()];
    }
    return chosen;
  }

  // The model's swept flags. Without the seed they name its setting.
  std::string flags(int model, bool withSeed) const {
    std::vector<std::string> words;
    const std::vector<std::string> chosen = values(model);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (withSeed || axes[axis].flag != "--seed") words.push_back(axes[axis].flag + " " + chosen[axis]);
    }
    return words.empty() ? "as given" : joined(words, " ");
  }
};

}  // namespace mlp::cli
