// The first layer's input X, and its two products: X·W forward, and Xᵀ·dH for the gradient.
//
// One-hot columns and sparse rows are mostly zeros, which neither product multiplies by. The features are cut
// into bands, each of whole segments of the forward sum (ops/segments.h). A dense band lies in a matrix, for
// the micro-kernel. A sparse band is a list of terms for each row of the batch (CSR), and for the gradient a
// list for each feature (CSC). The bits are the same wherever the cuts fall.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "../../model/nonzeros.h"
#include "product.h"

namespace mlp::simd {

struct Band {
  RowRange features;  // which are rows of W
  int column;         // of its first feature in the dense matrix, or -1 if it is sparse

  bool isSparse() const { return column < 0; }
};

// Where a dataset's bands fall.
class InputLayout {
 public:
  MLP_SETUP explicit InputLayout(const Dataset& data) : data_(data) {
    const int segment = segmentLength(data.features);
    const std::vector<bool> sparse = sparseSegments(segment);
    for (int first = 0; first < data.features; first += segment) {
      const int end = std::min(first + segment, data.features);
      const bool isSparse = sparse[first / segment];
      if (bands_.empty() || bands_.back().isSparse() != isSparse)
        bands_.push_back({{first, end}, isSparse ? -1 : denseColumns_});
      bands_.back().features.end = end;
      denseColumns_ += isSparse ? 0 : end - first;
    }
  }

  const Dataset& data() const { return data_; }
  const NonzeroReader& nonzeros() const { return *nonzeros_; }
  const std::vector<Band>& bands() const { return bands_; }
  int denseColumns() const { return denseColumns_; }
  bool anySparse() const { return denseColumns_ < data_.features; }

 private:
  // Judged by a sample of the rows.
  std::vector<bool> sparseSegments(int segment) {
    constexpr int kSampleRows = 64;
    constexpr int kTermCost = 5;  // in terms of the micro-kernel, which reuses each weight for several rows
    std::vector<bool> sparse(ceilDiv(data_.features, segment));
    if (data_.isDense()) return sparse;
    nonzeros_.emplace(data_);
    std::vector<int> counts(sparse.size());
    int rows = 0;
    for (int row = 0; row < data_.rows; row += ceilDiv(data_.rows, kSampleRows), ++rows)
      nonzeros_->read<float>(row, [&](int feature, float /*value*/) { ++counts[feature / segment]; });
    for (int i = 0; i < int(sparse.size()); ++i)
      sparse[i] = kTermCost * counts[i] < rows * std::min(segment, data_.features - i * segment);
    return sparse;
  }

  const Dataset& data_;
  std::optional<NonzeroReader> nonzeros_;
  std::vector<Band> bands_;
  int denseColumns_ = 0;
};

// A dataset's rows as the first layer takes them: the dense bands side by side, and the terms of the sparse
// ones.
template <class T>
class InputRows {
 public:
  // Scaling a cell takes a division in float64, as long as a narrow layer takes to multiply by it. So rows
  // that will be read several `times` are scaled once, if they are few enough. Bytes are quick to scale.
  MLP_SETUP explicit InputRows(const Dataset& data, int64_t times = 1) : layout_(data) {
    constexpr size_t kMostBytes = 64 << 20;
    const size_t width = layout_.denseColumns();
    const size_t entries = data.sparse.isUsed() ? data.sparse.columns.size()
                                                : data.rows * (data.cellsPerRow() + data.oneHots.size());
    const size_t bytes =
        data.rows * width * sizeof(T) + (layout_.anySparse() ? entries * sizeof(Term<T>) : 0);
    if (times < 3 || bytes > kMostBytes || (data.cells.index() == 0 && data.isDense())) return;
    dense_.resize(data.rows * width);
    starts_.push_back(0);
    for (int row = 0; row < data.rows; ++row) {
      scale(row, dense_.data() + row * width, terms_);
      starts_.push_back(terms_.size());
    }
  }

  const InputLayout& layout() const { return layout_; }

  // A shuffled batch misses the cache at every row. Asking for them all first lets those waits overlap.
  void prefetch(int row) const {
    const size_t width = starts_.empty() ? 0 : layout_.denseColumns();
    for (size_t i = 0; i < width; i += kCacheLine / sizeof(T))
      __builtin_prefetch(&dense_[row * width + i], 0, 2);
  }

  // Writes the dense bands, and adds the terms.
  void read(int row, T* dense, std::vector<Term<T>>& terms) const {
    if (starts_.empty()) return scale(row, dense, terms);
    std::copy_n(dense_.data() + size_t(row) * layout_.denseColumns(), layout_.denseColumns(), dense);
    if (layout_.anySparse())
      terms.insert(terms.end(), terms_.data() + starts_[row], terms_.data() + starts_[row + 1]);
  }

 private:
  __attribute__((noinline)) void scale(int row, T* dense, std::vector<Term<T>>& terms) const {
    if (!layout_.anySparse())
      return runWithFma([&]() MLP_INLINE_LAMBDA { layout_.data().readRow(row, dense); });
    std::fill_n(dense, layout_.denseColumns(), T(0));
    const Band* band = layout_.bands().data();
    layout_.nonzeros().template read<T>(row, [&](int feature, T value) {
      while (feature >= band->features.end) ++band;
      if (band->isSparse()) {
        terms.push_back({feature, value});
      } else {
        dense[band->column + feature - band->features.first] = value;
      }
    });
  }

  InputLayout layout_;
  std::vector<T> dense_;  // these three are empty unless the rows are kept
  std::vector<Term<T>> terms_;
  std::vector<size_t> starts_;
};

// X for one batch. Threads may set and multiply different rows at once.
template <class T>
class BatchInput {
 public:
  MLP_SETUP BatchInput(const InputRows<T>& rows, int batch)
      : rows_(rows), layout_(rows.layout()), dense_(batch, layout_.denseColumns() + 1), ofRow_(batch) {
    for (int row = 0; row < batch; ++row) dense_.row(row)[layout_.denseColumns()] = 1;
  }

  // The dense bands side by side, and then a column of ones for the bias.
  const PaddedMatrix<T>& dense() const { return dense_; }

  void setRow(int row, int dataRow) {
    ofRow_[row].clear();
    rows_.read(dataRow, dense_.row(row), ofRow_[row]);
  }

  // Some rows of sums = X·W, where W has `cols` columns.
  void forward(const PaddedMatrix<T>& weights, int cols, RowRange rows, PaddedMatrix<T>& sums) const {
    const int features = layout_.data().features;
    if (layout_.anySparse()) std::fill(sums.row(rows.first), sums.row(rows.end), T(0));
    for (const Band& band : layout_.bands()) {
      if (band.isSparse()) {
        addSparseBand(band, weights, cols, rows, sums);
        continue;
      }
      multiply<T>({dense_.row(rows.first) + band.column, dense_.pitch(), 1, weights.row(band.features.first),
                   weights.pitch(), rows.count(), cols, band.features.count(), features, layout_.anySparse()},
                  sums.row(rows.first), sums.pitch());
    }
  }

  // Sorts the terms of the batch's rows by feature, for sparseGradient().
  void transposeTerms(int rows) {
    if (!layout_.anySparse()) return;
    starts_.assign(layout_.data().features + 2, 0);
    for (int row = 0; row < rows; ++row) {
      for (const Term<T>& term : ofRow_[row]) ++starts_[term.k + 2];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    ofFeature_.resize(starts_.back());
    for (int row = 0; row < rows; ++row) {
      for (const Term<T>& term : ofRow_[row]) ofFeature_[starts_[term.k + 1]++] = {row, term.factor};
    }
  }

  // The rows of Xᵀ·dH for some features of a sparse band. `deltas` is `cols` columns of dH.
  void sparseGradient(RowRange features, const T* deltas, ptrdiff_t deltaPitch, int cols, T* out,
                      ptrdiff_t outPitch) const {
    withLanes<T>([&](auto lanes) MLP_INLINE_LAMBDA {
      for (int feature = features.first; feature < features.end; ++feature, out += outPitch) {
        std::fill_n(out, PaddedMatrix<T>::padded(cols), T(0));
        addSparseRow<typename decltype(lanes)::Type>(
            ofFeature_.data() + starts_[feature], ofFeature_.data() + starts_[feature + 1],
            segmentLength(int(ofRow_.size())), deltas, deltaPitch, cols, out);
      }
    });
  }

 private:
  void addSparseBand(const Band& band, const PaddedMatrix<T>& weights, int cols, RowRange rows,
                     PaddedMatrix<T>& sums) const {
    const int segment = segmentLength(layout_.data().features);
    const auto firstFrom = [&](int row, int feature) {
      const std::vector<Term<T>>& terms = ofRow_[row];
      return std::partition_point(terms.data(), terms.data() + terms.size(),
                                  [&](const Term<T>& term) { return term.k < feature; });
    };
    withLanes<T>([&](auto lanes) MLP_INLINE_LAMBDA {
      for (int row = rows.first; row < rows.end; ++row) {
        addSparseRow<typename decltype(lanes)::Type>(firstFrom(row, band.features.first),
                                                     firstFrom(row, band.features.end), segment,
                                                     weights.row(0), weights.pitch(), cols, sums.row(row));
      }
    });
  }

  const InputRows<T>& rows_;
  const InputLayout& layout_;
  PaddedMatrix<T> dense_;
  std::vector<std::vector<Term<T>>> ofRow_;  // the sparse bands' terms, where k is a feature
  std::vector<Term<T>> ofFeature_;           // the same, feature after feature, where k is a row
  std::vector<size_t> starts_;               // of each feature in ofFeature_
};

}  // namespace mlp::simd
