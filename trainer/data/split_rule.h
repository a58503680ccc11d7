// What the caller says of the rows that every split must respect: their groups, and their times.
//
//   groups   no group has rows on both sides
//   times    held-out rows are later than every training row
//   both     held-out rows are those of the groups that start last. Older groups' rows from then on are on
//            neither side
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "row_groups.h"

namespace mlp {

// The rows in a line, and the places where a split may cut it.
struct RowSequence {
  std::vector<int> rows;
  std::vector<int> cuts;  // rising, from 0 to the number of rows. Between two lies a run that stays together

  // `order` has each group once.
  static RowSequence of(const RowGroups& groups, const std::vector<int>& order) {
    RowSequence sequence{groups.rowsInOrder(order), {0}};
    const std::vector<int> sizes = groups.sizes();
    for (const int group : order) sequence.cuts.push_back(sequence.cuts.back() + sizes[group]);
    return sequence;
  }

  int runs() const { return int(cuts.size()) - 1; }

  // Of the cuts numbered `least` to `most`, the one that is nearest to a place.
  int cutNear(int64_t place, int least, int most) const {
    const auto after = std::lower_bound(cuts.begin() + least, cuts.begin() + most, place);
    const int cut = int(after - cuts.begin());
    return cut > least && place - cuts[cut - 1] < cuts[cut] - place ? cut - 1 : cut;
  }

  // The rows between two cuts, in rising order.
  std::vector<int> between(int first, int last) const {
    std::vector<int> part(rows.begin() + cuts[first], rows.begin() + cuts[last]);
    std::sort(part.begin(), part.end());
    return part;
  }

  // About that many rows from the end, and never all. There must be two runs or more.
  std::vector<int> tail(int64_t count) const {
    return between(cutNear(cuts.back() - count, 1, runs() - 1), runs());
  }

  // Parts of about equal size, none empty. There must be as many runs.
  std::vector<std::vector<int>> parts(int count) const {
    std::vector<std::vector<int>> all;
    for (int part = 1, first = 0; part <= count; ++part) {
      const int last = cutNear(int64_t(cuts.back()) * part / count, first + 1, runs() - (count - part));
      all.push_back(between(std::exchange(first, last), last));
    }
    return all;
  }
};

struct SplitRule {
  std::vector<uint64_t> groupKeys;  // of each row: a hash of its group's name. Empty if there are no groups
  std::vector<double> times;        // of each row, or empty

  bool isGrouped() const { return !groupKeys.empty(); }
  bool isTimed() const { return !times.empty(); }
  bool isGiven() const { return isGrouped() || isTimed(); }
  RowGroups groups() const { return groupsOfEqual(groupKeys); }

  template <class Index>
  SplitRule select(const std::vector<Index>& chosen) const {
    SplitRule part;
    if (!isGiven()) return part;
    for (const Index row : chosen) {
      if (isGrouped()) part.groupKeys.push_back(groupKeys[row]);
      if (isTimed()) part.times.push_back(times[row]);
    }
    return part;
  }

  // The rows by their times or, with groups, by the time at which their group starts. Equal times stay
  // together.
  RowSequence chronological() const {
    std::vector<double> starts = times;
    if (isGrouped()) {
      const RowGroups all = groups();
      std::vector<double> ofGroup(all.count(), HUGE_VAL);
      for (int row = 0; row < all.rows(); ++row)
        ofGroup[all.ofRow[row]] = std::min(ofGroup[all.ofRow[row]], times[row]);
      for (int row = 0; row < all.rows(); ++row) starts[row] = ofGroup[all.ofRow[row]];
    }
    RowSequence sequence{firstRows(int(times.size())), {0}};
    std::vector<int>& rows = sequence.rows;
    std::stable_sort(rows.begin(), rows.end(), [&](int a, int b) { return starts[a] < starts[b]; });
    for (int at = 1; at <= int(rows.size()); ++at) {
      if (at == int(rows.size()) || starts[rows[at]] != starts[rows[at - 1]]) sequence.cuts.push_back(at);
    }
    return sequence;
  }

  // Whether the rows can be cut into that many parts.
  bool allows(int parts) const { return !isGiven() || mostParts() >= parts; }
  int mostParts() const { return isTimed() ? chronological().runs() : groups().count(); }

  // Which rows a model may train on, if it is to be scored on `held`.
  std::vector<bool> trainableWithout(const std::vector<int>& held, size_t rows) const {
    std::vector<bool> trainable(rows, true);
    double first = HUGE_VAL;
    for (const int row : held) {
      trainable[row] = false;
      if (isTimed()) first = std::min(first, times[row]);
    }
    for (size_t row = 0; row < times.size(); ++row) trainable[row] = times[row] < first;
    return trainable;
  }
};

}  // namespace mlp
