// A network's outputs when one column after another is shuffled among the rows.
//
// A column changes the first layer's sums by dX·W over its own features alone. So X·W is formed once, and the
// time for all the columns grows with their number, where a whole forward pass for each would grow with its
// square.
#pragma once

#include <algorithm>
#include <vector>

#include "model.h"

namespace mlp::simd {

class ColumnShuffler {
 public:
  MLP_SETUP ColumnShuffler(const Dataset& data, const Network& network, const std::vector<double>& weights)
      : rows_(data.rows),
        network_(network),
        inputs_(data),
        weights_(network),
        changes_(rows_, data.features),
        sums_(rows_, network.widths[1]) {
    weights_.load(weights);
    for (int row = 0; row < rows_; ++row) data.readRow(row, changes_.row(row));
    multiply(firstLayer({0, rows_}, {0, data.features}, 0), sums_.row(0), sums_.pitch());
    for (int row = 0; 2 * row < rows_; ++row) {
      float *own = changes_.row(row), *other = changes_.row(rows_ - 1 - row);
      for (int i = 0; i < data.features; ++i) {
        own[i] = other[i] - own[i];
        other[i] = -own[i];
      }
    }
  }

  // See simdColumnShuffler in engines.h.
  std::vector<double> outputs(int firstFeature, int endFeature) const {
    constexpr int kBatch = 48;
    ForwardPass<float> pass(network_, inputs_, kBatch);
    PaddedMatrix<float>& sums = pass.sums(0);
    std::vector<double> found;
    for (int first = 0; first < rows_; first += kBatch) {
      const int count = std::min(kBatch, rows_ - first);
      for (int row = 0; row < count; ++row)
        std::copy_n(sums_.row(first + row), network_.widths[1], sums.row(row));
      multiply(firstLayer({first, first + count}, {firstFeature, endFeature}, network_.inputs()), sums.row(0),
               sums.pitch());
      pass.runOn(weights_, {}, {0, count});
      for (int row = 0; row < count; ++row)
        found.insert(found.end(), pass.outputs(row), pass.outputs(row) + network_.outputs());
    }
    return found;
  }

 private:
  Product<float> firstLayer(RowRange rows, RowRange features, int wholeDepth) const {
    return {changes_.row(rows.first) + features.first,
            changes_.pitch(),
            1,
            weights_[0].row(features.first),
            weights_[0].pitch(),
            rows.count(),
            network_.widths[1],
            features.count(),
            wholeDepth,
            wholeDepth > 0};
  }

  int rows_;
  Network network_;
  InputRows<float> inputs_;
  Parameters<float> weights_;
  PaddedMatrix<float> changes_;  // dX: the other row's features less a row's own. At first it holds X
  PaddedMatrix<float> sums_;     // X·W
};

}  // namespace mlp::simd
