// Rows of numbers, ready to train on: what every reader produces and every engine consumes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/arithmetic.h"
#include "base/huge_pages.h"
#include "cell_array.h"
#include "sparse_index.h"

namespace mlp {

// The value that the network sees for a stored cell. A byte is scaled in float32 at every precision,
// so that a pixel is always float(byte) / 255.0f.
template <class T, class Stored>
MLP_HOST_DEVICE T scaledCell(Stored cell, double offset, double divisor) {
  if constexpr (std::is_same_v<Stored, uint8_t>) {
    return T((float(cell) - float(offset)) / float(divisor));
  } else {
    return T((double(cell) - offset) / divisor);
  }
}

// The features of one column of categories: in each row one of them is 1, or none is.
struct OneHot {
  int first;
  int count;
};

// A row that takes its features first .. end - 1 from another. They must not cut through a OneHot.
struct Splice {
  int row;
  int donor;
  int first;
  int end;
};

struct Dataset {
  int rows = 0;
  int features = 0;

  // rows x cellsPerRow(), row-major, finite and unscaled. Byte images stay bytes. One-hot features have no
  // cells, so this is narrower than `features` wherever a table has categories.
  Cells cells;
  std::vector<double> offsets;   // one for each feature
  std::vector<double> divisors;  // one for each feature

  // Classification fills `labels` and regression `targets`. Rows to predict have neither.
  std::vector<int> labels;             // one for each row, from 0
  std::vector<double> targets;         // rows x outputs, already scaled
  std::vector<double> classWeights{};  // of each class's rows in the loss; empty if all count alike

  // Categories stay indices until a row is read.
  std::vector<OneHot> oneHots{};  // in ascending order
  std::vector<int> categories{};  // rows x oneHots: which of its features is 1, from 0; or -1 for none

  std::vector<int> ofUnknownClass{};  // rows to score whose class the model lacks. Their label is 0

  // Sparse rows have no OneHot, and `cells` then holds only their entries.
  SparseIndex sparse{};

  std::vector<double> rowWeights{};  // how much each row counts, in the loss and in scores; empty for ones
  double meanWeight = 1;             // of the weights as they were given, which are divided by it
  std::vector<double> quantiles{};   // for the quantile loss, the level of each output

  // Whether a row is stored with a cell for each feature.
  bool isDense() const { return oneHots.empty() && !sparse.isUsed(); }

  double weightOf(int row) const { return rowWeights.empty() ? 1 : rowWeights[row]; }

  double totalWeight() const {
    return rowWeights.empty() ? rows : std::accumulate(rowWeights.begin(), rowWeights.end(), 0.0);
  }

  // A class's weight is a weight for each of its rows that only the loss heeds.
  double lossWeightOf(int row) const {
    return classWeights.empty() ? weightOf(row) : exact::mul(weightOf(row), classWeights[labels[row]]);
  }

  // How many cells of a row come before a feature. So that is its cell, unless it is one-hot.
  int cellOf(int feature) const {
    int cell = feature;
    for (const OneHot& run : oneHots) cell -= std::clamp(feature - run.first, 0, run.count);
    return cell;
  }

  int cellsPerRow() const { return cellOf(features); }

  // The feature that each cell of a row holds.
  std::vector<int> featuresOfCells() const {
    std::vector<int> held;
    auto run = oneHots.begin();
    for (int feature = 0; feature < features;) {
      if (run != oneHots.end() && run->first == feature) {
        feature += (run++)->count;
      } else {
        held.push_back(feature++);
      }
    }
    return held;
  }

  // All the features of a row, unscaled. `stored` is `cells`. The result lasts until the thread's next call.
  template <class Stored>
  MLP_INLINE const Stored* unscaledRow(const CellArray<Stored>& stored, int row) const {
    return isDense() ? stored.data() + size_t(row) * features : expandedRow(stored, row);
  }

  // Calls visit(feature, unscaled cell) in ascending order, for all of a row but the zeros that are not
  // stored.
  template <class Stored, class Visit>
  MLP_INLINE void forEachStored(const CellArray<Stored>& stored, int row, const Visit& visit) const {
    if (sparse.isUsed()) {
      for (int64_t at = sparse.starts[row]; at < sparse.starts[row + 1]; ++at)
        visit(sparse.columns[at], stored[at]);
      return;
    }
    const Stored* cell = stored.data() + row * (stored.size() / rows);
    const int* category = categories.data() + row * oneHots.size();
    int feature = 0;
    for (const OneHot& run : oneHots) {
      while (feature < run.first) visit(feature++, *cell++);
      if (const int hot = *category++; hot >= 0) visit(feature + hot, Stored(1));
      feature += run.count;
    }
    while (feature < features) visit(feature++, *cell++);
  }

  // Writes one row's scaled features.
  template <class T>
  MLP_INLINE void readRow(int row, T* out) const {
    if (const auto* bytes = std::get_if<0>(&cells)) return scaleRow(unscaledRow(*bytes, row), out);
    if (const auto* floats = std::get_if<1>(&cells)) return scaleRow(unscaledRow(*floats, row), out);
    scaleRow(unscaledRow(*std::get_if<2>(&cells), row), out);
  }

  // A copy of the given rows, in the given order.
  Dataset select(const std::vector<int>& chosen) const {
    const auto pick = [&](const auto& from) {
      const size_t width = rows > 0 ? from.size() / rows : 0;
      std::vector<typename std::decay_t<decltype(from)>::value_type> to;
      if (width == 0) return to;
      reserveLarge(to, chosen.size() * width);
      for (const int row : chosen)
        to.insert(to.end(), from.data() + row * width, from.data() + (row + 1) * width);
      return to;
    };
    Dataset part{int(chosen.size()), features,      {},           offsets, divisors,
                 pick(labels),       pick(targets), classWeights, oneHots, pick(categories)};
    if (sparse.isUsed()) {
      part.takeEntries(*this, [&](int row) { return Splice{chosen[row], 0, 0, 0}; });
    } else {
      std::visit([&](const auto& stored) { part.cells = pick(stored); }, cells);
    }
    part.rowWeights = pick(rowWeights);
    part.meanWeight = meanWeight;
    part.quantiles = quantiles;
    return part;
  }

  // A row for each splice.
  Dataset spliced(const std::vector<Splice>& splices) const {
    std::vector<int> chosen;
    chosen.reserve(splices.size());
    for (const Splice& splice : splices) chosen.push_back(splice.row);
    Dataset part = select(chosen);
    if (sparse.isUsed()) {
      part.takeEntries(*this, [&](int row) { return splices[row]; });
      return part;
    }
    const size_t width = cellsPerRow();
    for (size_t row = 0; row < splices.size(); ++row) {
      const Splice& splice = splices[row];
      const auto copyCells = [&](auto& to) {
        const auto* from = std::get<std::decay_t<decltype(to)>>(cells).data() + splice.donor * width;
        const int first = cellOf(splice.first);
        std::copy(from + first, from + cellOf(splice.end), to.writable().data() + row * width + first);
      };
      std::visit(copyCells, part.cells);
      for (size_t i = 0; i < oneHots.size(); ++i) {
        if (oneHots[i].first >= splice.first && oneHots[i].first < splice.end)
          part.categories[row * oneHots.size() + i] = categories[splice.donor * oneHots.size() + i];
      }
    }
    return part;
  }

 private:
  template <class Stored>
  __attribute__((noinline)) const Stored* expandedRow(const CellArray<Stored>& stored, int row) const {
    thread_local std::vector<Stored> expanded;
    expanded.resize(features);
    Stored* out = expanded.data();
    std::fill_n(out, features, Stored(0));
    forEachStored(stored, row, [out](int feature, Stored cell) { out[feature] = cell; });
    return out;
  }

  // Fills in each sparse row as spliceOf(row) says, from the rows of `from`.
  template <class SpliceOf>
  void takeEntries(const Dataset& from, const SpliceOf& spliceOf) {
    const int* columns = from.sparse.columns.data();
    SparseIndex index{{0}, {}};
    const auto gather = [&](const auto& stored) -> Cells {
      std::vector<typename std::decay_t<decltype(stored)>::value_type> values;
      for (int row = 0; row < rows; ++row, index.endRow()) {
        const Splice splice = spliceOf(row);
        const int edges[] = {0, splice.first, splice.end, features};
        for (int band = 0; band < 3; ++band) {
          const int64_t* start = &from.sparse.starts[band == 1 ? splice.donor : splice.row];
          const int* low = std::lower_bound(columns + start[0], columns + start[1], edges[band]);
          const int* high = std::lower_bound(low, columns + start[1], edges[band + 1]);
          index.columns.insert(index.columns.end(), low, high);
          values.insert(values.end(), stored.data() + (low - columns), stored.data() + (high - columns));
        }
      }
      return values;
    };
    cells = std::visit(gather, from.cells);
    sparse = std::move(index);
  }

  template <class Stored, class T>
  MLP_INLINE void scaleRow(const Stored* __restrict__ in, T* __restrict__ out) const {
    const double* offset = offsets.data();
    const double* divisor = divisors.data();
    for (int i = 0, count = features; i < count; ++i) out[i] = scaledCell<T>(in[i], offset[i], divisor[i]);
  }
};

}  // namespace mlp
