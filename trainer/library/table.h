// The table that a caller of the library builds, a column at a time.
#pragma once

#include <algorithm>
#include <utility>

#include "../data/in_memory.h"
#include "base/error.h"

namespace mlp {

struct LibraryTable {
  TableInMemory table;

  // `name` may be null.
  ColumnInMemory& add(const char* name, ColumnType type, const double* numbers) {
    if (table.matrix != nullptr) throw badUsage("a matrix takes no more columns");
    return table.columns.emplace_back(ColumnInMemory{name != nullptr ? name : "", type, numbers});
  }

  void add(const char* name, ColumnType type, const int32_t* codes, const char* const* texts, size_t count) {
    if (count > 0 && (texts == nullptr || std::count(texts, texts + count, nullptr) > 0))
      throw badUsage("a text is NULL");
    std::vector<std::string> copies(texts, texts + count);
    ColumnInMemory& column = add(name, type, nullptr);
    column.codes = codes;
    column.texts = std::move(copies);
  }
};

}  // namespace mlp
