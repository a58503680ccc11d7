// A sparse matrix as a caller or a file gives it, checked and put in order.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "../in_memory.h"
#include "array.h"

namespace mlp {

// Takes the entries a row at a time, in any order within it. As in SciPy, those of one cell add up.
template <class Stored>
class SparseBuilder {
 public:
  explicit SparseBuilder(std::string source) : source_(std::move(source)) {}

  size_t rows() const { return index_.starts.size() - 1; }

  void add(size_t column, Stored value) { row_.emplace_back(int(column), value); }

  void endRow() {
    const auto byColumn = [](const auto& a, const auto& b) { return a.first < b.first; };
    if (!std::is_sorted(row_.begin(), row_.end(), byColumn))
      std::stable_sort(row_.begin(), row_.end(), byColumn);
    for (auto entry = row_.begin(); entry != row_.end();) {
      auto [column, sum] = *entry++;
      for (; entry != row_.end() && entry->first == column; ++entry) sum += entry->second;
      if (sum == 0) continue;
      index_.columns.push_back(column);
      values_.push_back(sum);
    }
    row_.clear();
    index_.endRow();
    if (values_.size() > limits::kEntries)
      throw badFile(source_, format("is past the limit of %zu entries", limits::kEntries));
  }

  Array finish(size_t width) { return {source_, {rows(), width}, std::move(values_), {}, std::move(index_)}; }

 private:
  std::string source_;
  std::vector<std::pair<int, Stored>> row_;
  SparseIndex index_{{0}, {}};
  std::vector<Stored> values_;
};

template <class Stored>
Array copyEntriesAs(const TableInMemory& given) {
  SparseBuilder<Stored> matrix(given.name);
  for (size_t row = 0; row < given.rows; ++row, matrix.endRow()) {
    for (int64_t at = given.rowStarts[row]; at < given.rowStarts[row + 1]; ++at) {
      if (size_t(given.entryColumns[at]) >= given.width) {
        throw badFile(given.name,
                      format("is a damaged sparse matrix: row %zu has an entry outside its %zu columns",
                             row + 1, given.width));
      }
      matrix.add(given.entryColumns[at], static_cast<const Stored*>(given.matrix)[at]);
    }
  }
  return matrix.finish(given.width);
}

inline Array copyEntries(const TableInMemory& given) {
  if (given.rows == 0 || given.width == 0) throw badFile(given.name, "has no rows, or no columns");
  if (given.rows > limits::kRows || given.width > limits::kColumns)
    throw badFile(given.name,
                  format("is past the limit of %zu rows or %zu columns", limits::kRows, limits::kColumns));
  if (given.rowStarts[0] < 0 || !std::is_sorted(given.rowStarts, given.rowStarts + given.rows + 1))
    throw badFile(given.name, "is a damaged sparse matrix: its rows' starts do not rise from 0");
  return given.float64 ? copyEntriesAs<double>(given) : copyEntriesAs<float>(given);
}

}  // namespace mlp
