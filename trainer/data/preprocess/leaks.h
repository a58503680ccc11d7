// Finds a column that gives the target away, as one does that was filled in after the outcome was known.
//
// Put the rows in the order of the column. If it decides the target, neighbours have nearly the same one: the
// steps between their targets are far shorter than in a random order. That is Chatterjee's correlation, which
// needs no model, and finds any function.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "../cell_loops.h"
#include "row_splits.h"
#include "targets.h"

namespace mlp::loading {

class LeakFinder {
 public:
  // Judges by a sample of `rows`, which have no copies. `output` is one of several targets.
  LeakFinder(const Table& table, const EncodedTargets& targets, const Rows& rows, size_t output)
      : table_(table), classifies_(!targets.labels.empty()) {
    const size_t width = targets.values.size() / table.rows;
    std::vector<std::pair<size_t, double>> inOrder;
    for (const size_t row : sampleOfEachClass(rows, targets.labels, kSampleRows, table.threads))
      inOrder.emplace_back(row, classifies_ ? targets.labels[row] : targets.values[row * width + output]);
    std::vector<double> sorted;
    sorted.reserve(inOrder.size());
    for (const auto& [row, target] : inOrder) sorted.push_back(target);
    std::sort(sorted.begin(), sorted.end());
    for (const int place : shuffledIndices(int(inOrder.size()), 0)) {
      const auto [first, end] = std::equal_range(sorted.begin(), sorted.end(), inOrder[place].second);
      sample_.push_back({inOrder[place].first, double((first - sorted.begin()) + (end - sorted.begin()))});
    }
  }

  // A few rows clear most columns.
  bool givesAway(size_t column) const {
    constexpr size_t kFewRows = 64;
    if (sample_.size() < kFewestRows) return false;
    const Steps few = stepsAlong(column, kFewRows);
    const bool cleared = few.share > 0.7 && (few.withinValues || !few.isText);
    return !cleared && stepsAlong(column, sample_.size()).share < 0.05;
  }

 private:
  static constexpr size_t kFewestRows = 100;
  static constexpr size_t kSampleRows = 2000;

  struct Sampled {
    size_t row;
    double rank;  // of its target
  };

  struct Steps {
    double share;       // their mean length, over that in a random order
    bool withinValues;  // only those between equal cells were counted
    bool isText;
  };

  double step(const Sampled& a, const Sampled& b) const {
    return classifies_ ? double(a.rank != b.rank) : std::fabs(a.rank - b.rank);
  }

  // Of the first `count` of the sample. Where values repeat, their own order means nothing.
  Steps stepsAlong(size_t column, size_t count) const {
    constexpr int kFewestChanges = 10;  // or there is hardly anything to give away
    std::vector<std::pair<std::pair<double, size_t>, size_t>> order;  // gaps and words come after the numbers
    double atRandom = 0;
    int changes = 0;
    for (size_t i = 0; i < count; ++i) {
      const double value = table_.at(sample_[i].row, column);
      order.push_back(
          {{std::isnan(value) ? HUGE_VAL : value, cell::isWord(value) ? cell::wordIndex(value) + 1 : 0}, i});
      atRandom += i > 0 ? step(sample_[i - 1], sample_[i]) : 0;
      changes += int(i > 0 && sample_[i - 1].rank != sample_[i].rank);
    }
    std::sort(order.begin(), order.end());
    double all = 0;
    double within = 0;
    size_t ties = 0;
    for (size_t i = 1; i < count; ++i) {
      const double length = step(sample_[order[i - 1].second], sample_[order[i].second]);
      const bool tied = order[i - 1].first == order[i].first;
      all += length;
      within += tied ? length : 0;
      ties += size_t(tied);
    }
    const bool isText = !table_.columns[column].words.empty();
    const bool withinValues = isText ? 4 * ties >= count : 20 * ties >= 19 * count;
    if (changes < kFewestChanges) return {0.5, withinValues, isText};
    return {(withinValues ? within * double(count - 1) / double(ties) : all) / atRandom, withinValues,
            isText};
  }

  const Table& table_;
  bool classifies_;
  std::vector<Sampled> sample_;  // in a random order
};

// For a table of a few features or more, whose columns are converted already. `distinct` is the training rows
// without their copies. With groups, one row stands for each.
inline void warnOfLeaks(const Table& table, const EncodedTargets& targets, const Splits& splits,
                        const Rows& distinct, const Preprocessing& fitted, Notes& notes) {
  constexpr size_t kMostTargets = 4;
  std::vector<size_t> features;
  for (size_t column = 0; column < fitted.columns.size(); ++column) {
    if (fitted.columns[column].features() > 0) features.push_back(column);
  }
  if (fitted.scale != Scale::kStandard || features.size() < 3) return;
  const Rows ofGroups = splits.leadersOf(splits.rule.groups());
  const Rows& rows = splits.rule.isGrouped() ? ofGroups : distinct;
  for (size_t output = 0; output < std::min(fitted.targetNames.size(), kMostTargets); ++output) {
    const LeakFinder finder(table, targets, rows, output);
    std::vector<std::string> names;
    for (const size_t column : features) {
      if (finder.givesAway(column)) names.push_back(table.label(column));
    }
    if (names.empty()) continue;
    notes.push_back(
        warning(listed(names) + ": alone gives the target " + inQuotes(fitted.targetNames[output]) +
                " away. If it is not known before the target is, leave it out with " + setting("ignore")));
  }
}

}  // namespace mlp::loading
