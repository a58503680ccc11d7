// The lengths that trials climb through, and the length of the run that follows from them.
#pragma once

#include <algorithm>
#include <cmath>

#include "../data/row_groups.h"
#include "base/rounding.h"

namespace mlp {

// A rung's epochs count from the start, though its trial goes on from the rung below.
class Ladder {
 public:
  static constexpr int kRungs = 5;
  static constexpr int kLastTried =
      3;  // the top rung is left to the run itself, unless that is named and longer

  explicit Ladder(const RowGroups& groups) : groups_(groups), longest_(longestRun(groups)) {}

  // In epochs. More rows need fewer, so from 8,192 on the steps grow only as the root of the rows.
  static double longestRun(const RowGroups& groups) {
    return std::clamp(120 * exact::sqrt(8192.0 / groups.count()), 8.0, 120.0);
  }

  int epochsAt(int rung) const {
    constexpr int kEpochs[] = {3, 8, 20, 50};  // of a table with no copies
    if (rung > kLastTried) return groups_.epochsFor(int(longest_));
    return groups_.epochsFor(std::min(kEpochs[rung], std::max(int(std::lround(longest_ / kStride)), 8)));
  }

  bool has(int rung) const { return rung < 2 || (rung < kRungs && epochsAt(rung) > epochsAt(rung - 1)); }

  // After a trial of that length did best. If the loss was still falling, the run itself is the next rung. If
  // not, it is a little longer all the same: it has more rows, and is annealed only once.
  int runAfter(int epochs, bool isPeak) const {
    return std::min(int(epochs * (isPeak ? 1.5 : kStride)), epochsAt(kRungs - 1));
  }

 private:
  static constexpr double kStride = 2.4;  // about the ratio of one rung to the last

  const RowGroups& groups_;
  double longest_;  // a run's epochs
};

}  // namespace mlp
