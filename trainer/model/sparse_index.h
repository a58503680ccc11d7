// Where the entries of a sparse matrix lie, as compressed sparse rows (CSR). Their values are kept apart.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/compiler.h"

namespace mlp {

// The entry of a row that lies in this column, or -1.
MLP_HOST_DEVICE int64_t findEntry(const int64_t* starts, const int* columns, int64_t row, int column) {
  int64_t low = starts[row];
  for (int64_t high = starts[row + 1]; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (columns[middle] == column) return middle;
    if (columns[middle] < column) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return -1;
}

// Row r has the entries starts[r] .. starts[r + 1] - 1. Any other cell is zero.
struct SparseIndex {
  std::vector<int64_t> starts;  // empty for a dense matrix
  std::vector<int> columns;     // of each entry; they rise along a row

  bool isUsed() const { return !starts.empty(); }
  void endRow() { starts.push_back(int64_t(columns.size())); }
  int64_t find(size_t row, size_t column) const {
    return findEntry(starts.data(), columns.data(), int64_t(row), int(column));
  }
};

}  // namespace mlp
