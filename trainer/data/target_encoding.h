// Target encoding: a column with many values gains each value's mean target, and the logarithm of its count.
//
// A row's own target must not reach its features, or the network would learn to read it there. So a training
// row's means come from the other folds of the training rows, and any other row's from them all.
// A row's copies are in its fold, and count once, and so is the rest of its group. Where rows have times, its
// means come only from earlier ones.
#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

#include "base/random.h"
#include "../model/dataset.h"
#include "split_rule.h"

namespace mlp {

class TargetEncoding {
 public:
  struct Column {
    size_t firstFeature;
    size_t values;
    std::vector<int> ofRow;  // each training row's value, or -1
  };

  std::vector<Column> columns;
  size_t means = 0;             // for each value
  std::vector<double> targets;  // training rows x means

  // A line of `means` + 1 features for each value, from some of the training rows.
  std::vector<double> table(const Column& column, const std::vector<int>& rows) const {
    constexpr double kSmoothing = 10;  // rows at the overall mean that each value starts with
    const size_t width = means + 1;
    std::vector<double> overall(means);
    for (const int row : rows) {
      for (size_t i = 0; i < means; ++i) overall[i] += targets[row * means + i] / double(rows.size());
    }
    std::vector<double> lines(column.values * width);
    for (const int row : rows) {
      if (column.ofRow[row] < 0) continue;
      double* line = &lines[column.ofRow[row] * width];
      for (size_t i = 0; i < means; ++i) line[i] += targets[row * means + i] - overall[i];
      line[means] += 1;
    }
    for (size_t at = 0; at < lines.size(); at += width) {
      for (size_t i = 0; i < means; ++i) lines[at + i] /= lines[at + means] + kSmoothing;
      lines[at + means] = exact::log(1 + lines[at + means]);
    }
    return lines;
  }

  // `data` holds the training rows. Encodes each of them out of fold.
  void encodeOutOfFold(const RowGroups& copies, const SplitRule& rule, Dataset& data) const {
    constexpr int kFolds = 10;
    if (columns.empty()) return;
    const bool onlyByTime = rule.isTimed() && !rule.isGrouped();
    const auto foldOf = [&](int row) {
      return onlyByTime ? 0 : int(mix(rule.isGrouped() ? rule.groupKeys[row] : copies.ofRow[row]) % kFolds);
    };
    std::vector<std::vector<int>> periods{firstRows(data.rows)};
    if (rule.isTimed()) {
      const RowSequence sequence = SplitRule{{}, rule.times}.chronological();
      periods = sequence.parts(std::min(sequence.runs(), onlyByTime ? 3 * kFolds : kFolds));
    }
    for (const std::vector<int>& period : periods) {
      const std::vector<bool> isEarlier =
          rule.trainableWithout(rule.isTimed() ? period : std::vector<int>(), data.rows);
      for (int fold = 0; fold < (onlyByTime ? 1 : kFolds); ++fold) {
        std::vector<int> own;
        std::copy_if(period.begin(), period.end(), std::back_inserter(own),
                     [&](int row) { return foldOf(row) == fold; });
        std::vector<int> others;
        std::copy_if(copies.leaders.begin(), copies.leaders.end(), std::back_inserter(others),
                     [&](int row) { return isEarlier[row] && (onlyByTime || foldOf(row) != fold); });
        for (const Column& column : columns) encode(column, table(column, others), own, data);
      }
    }
  }

 private:
  void encode(const Column& column, const std::vector<double>& lines, const std::vector<int>& rows,
              Dataset& data) const {
    std::vector<float>& cells = std::get<1>(data.cells).writable();
    const size_t stride = data.cellsPerRow();
    const size_t firstCell = data.cellOf(int(column.firstFeature));
    for (const int row : rows) {
      if (column.ofRow[row] < 0) continue;
      const size_t at =
          data.sparse.isUsed() ? data.sparse.find(row, column.firstFeature) : row * stride + firstCell;
      std::copy_n(&lines[column.ofRow[row] * (means + 1)], means + 1, &cells[at]);
    }
  }
};

}  // namespace mlp
