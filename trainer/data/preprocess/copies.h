// Finds the rows that are copies of each other, as joins, oversampling and bagging make them.
//
// A model that is scored on copies of its training rows is rewarded for memorising them. But equal rows are
// not always copies: three booleans make only eight rows, new rows repeat those too, and holding one out
// altogether would test the model on something that it will never meet. So equal rows count as copies
// unless there is a sign that they arose separately:
//
//   - a third of the table's repeated rows come with more than one target
//   - the table has ten rows or more for each different one, and was not simply repeated whole
//   - the values are so common that a new row is likely to have them too
#pragma once

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

#include "../cell_loops.h"
#include "../row_groups.h"
#include "base/random.h"
#include "targets.h"

namespace mlp::loading {

class CopyFinder {
 public:
  // Compares the rows that have a target, in these columns of the table.
  CopyFinder(const Table& table, std::vector<size_t> columns, const EncodedTargets& targets)
      : table_(table),
        columns_(std::move(columns)),
        targets_(targets),
        rows_(int(targets.usable.size())),
        isCompared_(table.width()) {
    for (const size_t column : columns_) isCompared_[column] = true;
  }

  RowGroups find() const {
    bool allDiffer = columns_.empty();
    RowGroups single;
    sideBySide(rows_, table_.threads,
               {[&] { allDiffer = allDiffer || surelyAllDiffer(table_, targets_.usable, columns_); },
                [&] { single.ofRow = firstRows(rows_); }, [&] { single.leaders = firstRows(rows_); }});
    if (allDiffer) return single;
    single = {};
    RowGroups alike = equalInFeatures();
    if (alike.count() == rows_) return alike;
    const RowGroups equal = groupsOfEqual(keys([&](int row) { return withTarget(alike.ofRow[row], row); }));
    std::vector<int> targetCounts(alike.count());
    for (const int row : equal.leaders) ++targetCounts[alike.ofRow[row]];
    const auto severalIn = [](const std::vector<int>& counts) {
      return std::count_if(counts.begin(), counts.end(), [](int count) { return count > 1; });
    };
    const auto disagreeing = severalIn(targetCounts);
    int times = 0;  // that the whole table was repeated
    for (const int size : equal.sizes()) times = std::gcd(times, size);

    const bool saturated = rows_ / alike.count() >= 10 && (times == 1 || alike.count() < kFewDifferentRows);
    const std::vector<bool> separate = saturated || 3 * disagreeing >= severalIn(alike.sizes())
                                           ? std::vector<bool>(alike.count(), true)
                                           : likelyToRecur(alike);

    // Rows that arose separately may still have been repeated with the whole table. That matters only if the
    // targets are noisy: otherwise there is nothing false to memorise.
    const int together = disagreeing > 0 ? times : 1;
    std::vector<int> seen(equal.count());
    return groupsOfEqual(keys([&](int row) {
      if (!separate[alike.ofRow[row]]) return uint64_t(alike.ofRow[row]);
      const int group = equal.ofRow[row];
      return uint64_t(group + 1) << 32 | uint64_t(seen[group]++ / together);
    }));
  }

 private:
  static constexpr int kFewDifferentRows = 40;

  template <class KeyOf>
  std::vector<uint64_t> keys(const KeyOf& keyOf) const {
    std::vector<uint64_t> all(rows_);
    for (int row = 0; row < rows_; ++row) all[row] = keyOf(row);
    return all;
  }

  uint64_t cell(int row, size_t column) const {
    const double value = table_.at(targets_.usable[row], column);
    return value == 0 ? 0 : exact::bitCast<uint64_t>(value);
  }

  // Calls visit(column, key) for a row's cells that are compared and not zero. Equal cells have equal keys.
  template <class Visit>
  void forEachEntry(int row, const Visit& visit) const {
    table_.forEachNonzero(targets_.usable[row], [&](size_t column, double value) {
      if (isCompared_[column]) visit(column, mix(mix(column) + exact::bitCast<uint64_t>(value)));
    });
  }

  uint64_t withTarget(uint64_t hash, int row) const {
    const size_t at = targets_.usable[row];
    if (!targets_.labels.empty()) return mix(hash) + uint64_t(targets_.labels[at]);
    const size_t width = targets_.values.size() / table_.rows;
    for (size_t i = 0; i < width; ++i)
      hash = mix(hash) + exact::bitCast<uint64_t>(targets_.values[at * width + i]);
    return hash;
  }

  // A few columns tell most rows apart, so only the rest are read whole.
  RowGroups equalInFeatures() const {
    if (table_.sparse.isUsed()) {
      return groupsOfEqual(keys([&](int row) {
        uint64_t hash = 0;
        forEachEntry(row, [&](size_t /*column*/, uint64_t key) { hash = mix(hash + key); });
        return hash;
      }));
    }
    const auto hashOf = [&](int row, size_t stride) {
      uint64_t hash = 0;
      for (size_t i = 0; i < columns_.size(); i += stride) hash = mix(hash + cell(row, columns_[i]));
      return hash;
    };
    const size_t stride = columns_.size() / 24 | 1;
    RowGroups rough = groupsOfEqual(keys([&](int row) { return hashOf(row, stride); }));
    if (stride == 1) return rough;
    const std::vector<int> sizes = rough.sizes();
    return groupsOfEqual(keys([&](int row) { return sizes[rough.ofRow[row]] > 1 ? hashOf(row, 1) : row; }));
  }

  // Judges each of the different rows by the chance of drawing it, if each column were drawn on its own.
  std::vector<bool> likelyToRecur(const RowGroups& alike) const {
    const bool isSparse = table_.sparse.isUsed();
    std::vector<double> chances = isSparse ? chancesByEntries(alike) : std::vector<double>(alike.count(), 1);
    const double common = 1.0 / alike.count();
    const auto mostRowsAreKnown = [&] {
      return std::accumulate(chances.begin(), chances.end(), 0.0) > 2.0 / 3;
    };
    for (const size_t column : columns_) {
      if (isSparse || (!mostRowsAreKnown() && *std::max_element(chances.begin(), chances.end()) < common))
        break;
      const RowGroups values = groupsOfEqual(keys([&](int row) { return cell(row, column); }));
      const std::vector<int> counts = values.sizes();
      for (int i = 0; i < alike.count(); ++i)
        chances[i] *= double(counts[values.ofRow[alike.leaders[i]]]) / rows_;
    }
    std::vector<bool> likely(alike.count(), mostRowsAreKnown());
    for (int i = 0; i < alike.count(); ++i) likely[i] = likely[i] || chances[i] >= common;
    return likely;
  }

  // The same chances, as that of a row of zeros times a factor for each entry.
  std::vector<double> chancesByEntries(const RowGroups& alike) const {
    std::vector<int> zeros(table_.width(), rows_);
    std::unordered_map<uint64_t, int> counts;
    for (int row = 0; row < rows_; ++row) {
      forEachEntry(row, [&](size_t column, uint64_t key) {
        --zeros[column];
        ++counts[key];
      });
    }
    const auto logShare = [&](int count) { return exact::log(double(std::max(count, 1)) / rows_); };
    double ofZeros = 0;
    for (const int count : zeros) ofZeros += logShare(count);
    std::vector<double> chances;
    for (const int row : alike.leaders) {
      double sum = ofZeros;
      forEachEntry(
          row, [&](size_t column, uint64_t key) { sum += logShare(counts[key]) - logShare(zeros[column]); });
      chances.push_back(exact::exp(sum));
    }
    return chances;
  }

  const Table& table_;
  std::vector<size_t> columns_;
  const EncodedTargets& targets_;
  int rows_;
  std::vector<bool> isCompared_;
};

}  // namespace mlp::loading
