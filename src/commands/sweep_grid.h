// The combinations that a sweep's lists and ranges stand for.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "../base/files.h"
#include "options.h"

namespace mlp {

// Models are numbered from 0 in the option table's order, the last flag changing fastest.
class SweepGrid {
 public:
  struct Axis {
    std::string flag;
    std::vector<std::string> values;
  };

  explicit SweepGrid(Options options) : base_(std::move(options)) {
    for (const OptionInfo& option : kOptions) {
      const std::string flag(option.flag);
      if (!option.sweepable() || !base_.has(flag)) continue;
      if (flag == "--init" && pathExists(base_.text(flag))) continue;  // a file's name may hold a comma
      const std::vector<std::string> values = alternatives(flag);
      if (values == std::vector{base_.text(flag)}) continue;
      checkCount(double(size_) * double(values.size()));
      size_ *= int(values.size());
      axes_.push_back({flag, values});
    }
  }

  int size() const { return size_; }
  const std::vector<Axis>& axes() const { return axes_; }

  // A model's value on each axis.
  std::vector<std::string> values(int model) const {
    std::vector<std::string> chosen(axes_.size());
    for (size_t axis = axes_.size(); axis-- > 0; model /= int(axes_[axis].values.size())) {
      chosen[axis] = axes_[axis].values[model % axes_[axis].values.size()];
    }
    return chosen;
  }

  // The command line that would train this model alone.
  Options options(int model) const {
    Options single = base_;
    const std::vector<std::string> chosen = values(model);
    for (size_t axis = 0; axis < axes_.size(); ++axis) single.set(axes_[axis].flag, chosen[axis]);
    return single;
  }

  // The model's swept flags. Without the seed they name its setting.
  std::string flags(int model, bool withSeed) const {
    std::vector<std::string> words;
    const std::vector<std::string> chosen = values(model);
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (withSeed || axes_[axis].flag != "--seed") words.push_back(axes_[axis].flag + " " + chosen[axis]);
    }
    return words.empty() ? "as given" : joined(words, " ");
  }

 private:
  static void checkCount(double models) {
    constexpr int kMostModels = 100'000;
    if (models > kMostModels)
      throw badUsage(format("a sweep may have at most %d models; shorten its lists", kMostModels));
  }

  std::vector<std::string> alternatives(const std::string& flag) const {
    std::vector<std::string> values;
    for (const std::string& part : base_.list(flag)) {
      const size_t dots = part.find("..");
      if (part.empty()) throw base_.badValue(flag, "a list with no empty entry");
      if (dots == std::string::npos || flag == "--init") {
        values.push_back(part);
        continue;
      }
      const auto first = wholeNumber<uint64_t>(part.substr(0, dots));
      const auto last = wholeNumber<uint64_t>(part.substr(dots + 2));
      if (!first || !last || *first > *last)
        throw base_.badValue(flag,
                             "a range of whole numbers that rises, such as 1..8, or a list with commas");
      checkCount(double(values.size()) + double(*last - *first) + 1);
      for (uint64_t offset = 0; offset <= *last - *first; ++offset)
        values.push_back(std::to_string(*first + offset));
    }
    if (std::set(values.begin(), values.end()).size() < values.size())
      throw base_.badValue(flag, "each value once");
    return values;
  }

  Options base_;
  std::vector<Axis> axes_;
  int size_ = 1;
};

}  // namespace mlp
