// Finds wild cells: a slip of the keyboard, or a 9999 that stands for "unknown". Standardising by one would
// squeeze all the other values into a point.
//
// A long tail is not wild, since each of its values has a neighbour. Wild ones lie beyond a gap that is many
// times as wide as the range of all the rest, and they are either very few or all the same.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "../cell_loops.h"

namespace mlp {

struct WildCells {
  double low;  // the range of the rest
  double high;
  size_t count;
  size_t firstRow;
  double middle;  // the width of the middle two thirds
};

// valueAt(row) is NaN for a gap, and `all` summarises those values. `gap` is in ranges of the rest.
template <class ValueAt>
std::optional<WildCells> findWildCells(const Rows& rows, const ValueAt& valueAt, const Summary& all,
                                       double gap) {
  constexpr size_t kFewestRows = 12;
  constexpr size_t kSampleRows = 256;
  constexpr double kSparseGap = 100;  // a column that is mostly one value has a narrow range by chance
  std::vector<double> sample;
  for (size_t i = 0; i < rows.size(); i += ceilDiv(rows.size(), kSampleRows)) {
    if (const double value = valueAt(rows[i]); !std::isnan(value)) sample.push_back(value);
  }
  if (sample.size() < kFewestRows) return {};
  std::sort(sample.begin(), sample.end());
  WildCells wild{sample[sample.size() / 6], sample[sample.size() - 1 - sample.size() / 6], 0, 0, 0};
  wild.middle = wild.high - wild.low;
  if (wild.low == wild.high) gap = std::max(gap, kSparseGap);
  if (all.high - all.low <= gap * (wild.high - wild.low)) return {};

  // The range grows from the middle of the sample, by the nearest value outside it, until that is too far.
  // It is sure to take those that are near already, so only the others need sorting.
  const double low = wild.low, high = wild.high, reach = exact::mul(gap, high - low);
  std::vector<double> below;  // each has its nearest last
  std::vector<double> above;
  for (const size_t row : rows) {
    const double value = valueAt(row);
    if (low - value <= reach && value - high <= reach) {
      wild.low = std::min(wild.low, value);
      wild.high = std::max(wild.high, value);
    } else if (value < low || value > high) {
      (value < low ? below : above).push_back(value);
    }
  }
  std::sort(below.begin(), below.end());
  std::sort(above.rbegin(), above.rend());
  while (!below.empty() || !above.empty()) {
    const double down = below.empty() ? HUGE_VAL : wild.low - below.back();
    const double up = above.empty() ? HUGE_VAL : above.back() - wild.high;
    if (wild.low < wild.high && std::min(down, up) > gap * (wild.high - wild.low)) break;
    const bool downwards = above.empty() || down < up;
    std::vector<double>& side = downwards ? below : above;
    (downwards ? wild.low : wild.high) = side.back();
    side.pop_back();
  }
  wild.count = below.size() + above.size();
  const auto fewOrAlike = [&](const std::vector<double>& side) {
    return side.size() <= 2 + all.present / 100 || side.front() == side.back();
  };
  if (wild.count == 0 || !fewOrAlike(below) || !fewOrAlike(above)) return {};
  wild.firstRow = *std::find_if(rows.begin(), rows.end(), [&](size_t row) {
    return valueAt(row) < wild.low || valueAt(row) > wild.high;
  });
  return wild;
}

}  // namespace mlp
