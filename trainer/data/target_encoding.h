// Target encoding: a column with many values gains each value's mean target, and the logarithm of its count.
//
// A row's own target must not reach its features, or the network would learn to read it there. So a training
// row's means come from the other folds of the training rows, and any other row's from them all.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/random.h"
#include "../model/dataset.h"

namespace mlp {

// 0 .. count - 1.
inline std::vector<int> firstRows(int count) {
  std::vector<int> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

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

  // `data` holds these training rows. Encodes each of them out of fold.
  void encodeForTraining(const std::vector<int>& rows, Dataset& data) const {
    constexpr uint64_t kFolds = 10;
    for (uint64_t fold = 0; fold < kFolds && !columns.empty(); ++fold) {
      std::vector<int> others;
      std::vector<int> own(rows.size(), -1);
      for (size_t i = 0; i < rows.size(); ++i) {
        if (mix(rows[i]) % kFolds == fold) {
          own[i] = rows[i];
        } else {
          others.push_back(rows[i]);
        }
      }
      encode(others, own, data);
    }
  }

  // `data` holds the training rows `rows`. Encodes them from the rows `from`, leaving any that is -1.
  void encode(const std::vector<int>& from, const std::vector<int>& rows, Dataset& data) const {
    for (const Column& column : columns) {
      const std::vector<double> lines = table(column, from);
      std::vector<float>& cells = std::get<1>(data.cells);
      const size_t width = data.cellsPerRow(), first = data.cellOf(int(column.firstFeature));
      for (size_t i = 0; i < rows.size(); ++i) {
        if (rows[i] < 0 || column.ofRow[rows[i]] < 0) continue;
        std::copy_n(&lines[column.ofRow[rows[i]] * (means + 1)], means + 1, &cells[i * width + first]);
      }
    }
  }
};

}  // namespace mlp
