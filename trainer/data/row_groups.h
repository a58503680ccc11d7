// Rows that stay together in every split, since holding out one would not hide it: see preprocess/copies.h.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "base/huge_pages.h"
#include "base/random.h"

namespace mlp {

// 0 .. count - 1.
inline std::vector<int> firstRows(int count) {
  std::vector<int> rows = largeVector<int>(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

// Groups are numbered from 0, in the order of their first rows. Most have one row.
struct RowGroups {
  std::vector<int> ofRow;
  std::vector<int> leaders;  // the first row of each

  // Rows with the same label make a group. Labels are from 0 to `labelCount` - 1.
  static RowGroups byLabel(const std::vector<int>& labels, int labelCount) {
    RowGroups groups;
    reserveLarge(groups.ofRow, labels.size());
    std::vector<int> groupOf = largeVector(labelCount, -1);
    for (int row = 0; row < int(labels.size()); ++row) {
      int& group = groupOf[labels[row]];
      if (group < 0) {
        group = groups.count();
        groups.leaders.push_back(row);
      }
      groups.ofRow.push_back(group);
    }
    return groups;
  }

  int count() const { return int(leaders.size()); }
  int rows() const { return int(ofRow.size()); }

  std::vector<int> sizes() const {
    std::vector<int> sizes(count());
    for (const int group : ofRow) ++sizes[group];
    return sizes;
  }

  // The groups of these rows alone.
  RowGroups select(const std::vector<int>& chosen) const {
    std::vector<int> labels(chosen.size());
    for (size_t i = 0; i < chosen.size(); ++i) labels[i] = ofRow[chosen[i]];
    return byLabel(labels, count());
  }

  // All the rows, group after group. `order` has each group once.
  std::vector<int> rowsInOrder(const std::vector<int>& order) const {
    std::vector<int> next = sizes();
    for (int at = 0, i = 0; i < count(); ++i) at += std::exchange(next[order[i]], at);
    std::vector<int> ordered(rows());
    for (int row = 0; row < rows(); ++row) ordered[next[ofRow[row]]++] = row;
    return ordered;
  }

  // The groups of `order` with each class spread evenly among them, by the label of a group's first row. With
  // no labels, as they are.
  std::vector<int> stratified(std::vector<int> order, const std::vector<int>& labels, uint64_t seed) const {
    if (labels.empty()) return order;
    std::vector<double> counts(*std::max_element(labels.begin(), labels.end()) + 1);
    for (const int row : leaders) ++counts[labels[row]];
    std::vector<double> seen(counts.size());
    std::vector<std::pair<double, int>> places;
    for (const int group : order) {
      const int label = labels[leaders[group]];
      // Each class starts at an offset of its own, or all those with one row would meet in the middle.
      places.emplace_back((seen[label]++ + randomFraction(seed, label)) / counts[label], group);
    }
    std::sort(places.begin(), places.end());
    for (size_t i = 0; i < order.size(); ++i) order[i] = places[i].second;
    return order;
  }

  // The mean size of a group.
  double repeats() const { return double(rows()) / count(); }

  // The epochs that show each group about this many times.
  int epochsFor(int passes) const { return std::max(int(std::lround(passes / repeats())), 1); }
};

inline RowGroups groupsOfEqual(const std::vector<uint64_t>& keys) {
  std::vector<int> firsts =
      largeVector(2 * keys.size() + 1, -1);  // a hash table of the first row with each key
  std::vector<int> labels(keys.size());
  for (size_t row = 0; row < keys.size(); ++row) {
    size_t slot = mix(keys[row]) % firsts.size();
    while (firsts[slot] >= 0 && keys[firsts[slot]] != keys[row]) slot = (slot + 1) % firsts.size();
    if (firsts[slot] < 0) firsts[slot] = int(row);
    labels[row] = firsts[slot];
  }
  return RowGroups::byLabel(labels, int(keys.size()));
}

}  // namespace mlp
