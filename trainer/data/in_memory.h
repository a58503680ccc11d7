// Rows that a caller holds in memory. They are borrowed, and take the same way as those of a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "column_type.h"

namespace mlp {

struct ColumnInMemory {
  std::string name;  // may be empty
  ColumnType type;
  const double* numbers = nullptr;  // NaN where missing. A date is its seconds since 1970
  const int32_t* codes =
      nullptr;  // of text and categories: each cell's place in `texts`, or -1 where missing
  std::vector<std::string> texts{};
  Zone zone = Zone::kUtc;  // of dates
};

// Either a matrix, which is read as a .npy file is, or columns that each have a type.
struct TableInMemory {
  std::string name;  // for messages
  size_t rows = 0;
  std::vector<ColumnInMemory> columns{};

  const void* matrix = nullptr;
  bool float64 = false;
  size_t width = 0;
  ptrdiff_t rowStride = 0;  // in elements
  ptrdiff_t columnStride = 0;

  const int64_t* rowStarts =
      nullptr;  // if given, these two are as in SparseIndex, and `matrix` holds the entries
  const int32_t* entryColumns = nullptr;

  const double* weights = nullptr;  // of the rows, if they have any

  bool isRowMajor() const { return columnStride == 1 && rowStride == ptrdiff_t(width); }
};

}  // namespace mlp
