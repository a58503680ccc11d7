// Rows and columns as a file holds them, before anything is decided about what they mean.
#pragma once

#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "formats/array.h"
#include "cells/dates.h"
#include "cells/vocabulary.h"
#include "column_type.h"
#include "request.h"

namespace mlp {

// A cell is one double: a number, a plain NaN for an empty cell, or a NaN that carries the index of a word.
namespace cell {

constexpr uint64_t kWordTag = 0x7FFC;
constexpr int kIndexBits = 48;

inline double word(size_t index) { return exact::bitCast<double>(kWordTag << kIndexBits | index); }
inline bool isWord(double cell) { return exact::bitCast<uint64_t>(cell) >> kIndexBits == kWordTag; }
inline size_t wordIndex(double cell) {
  return exact::bitCast<uint64_t>(cell) & ((uint64_t(1) << kIndexBits) - 1);
}
inline bool isByte(double cell) { return cell >= 0 && cell <= 255 && cell == int(cell); }

}  // namespace cell

// A flat row of fewer values than 14 x 14 is not taken for an image.
constexpr size_t kFewestPixels = 196;

// What all of this many new rows show is a change in the data, and not chance.
constexpr size_t kManyRows = 20;

using Rows = std::vector<size_t>;

struct Column {
  std::string name;
  std::vector<double> wide;  // a cell for each row, if any does not fit the table's `dense`
  std::vector<std::string> words;
  ColumnType type = ColumnType::kText;  // until a caller gives one, or it is converted
  Notation notation;                    // by which it was converted
};

// Pixels cost a byte each, even beside a column of text: a column that is not all bytes has its own
// `wide` cells, and the others are in `dense`. An array is all in `dense`, in its own type. Of a sparse
// matrix, that holds only the entries.
struct Table {
  std::string source;
  size_t rows = 0;
  size_t stride = 0;
  Cells dense;
  SparseIndex sparse;
  std::vector<Column> columns;
  std::vector<size_t> lines;      // text only: where each row starts
  std::vector<size_t> shape;      // arrays only
  KeptColumns kept;               // text only
  std::vector<double> weights{};  // of the rows, if a caller gave them beside the columns
  bool named = false;             // it had a header
  Dialect dialect{{}, {}, '.', {}};
  bool decimalMarkIsGuessed = true;  // so a column's own numbers may overrule it
  int threads = 1;                   // for the loops over all its cells; 0 for every core

  bool isArray() const { return !shape.empty(); }
  size_t width() const { return columns.size(); }

  double at(size_t row, size_t column) const {
    const int64_t index = sparse.isUsed() ? sparse.find(row, column) : int64_t(row * stride + column);
    return index < 0 ? 0 : storedAt(size_t(index), row, column);
  }

  // Calls visit(column, cell) in ascending order for the cells of a row that are not zero. A gap is not zero.
  template <class Visit>
  void forEachNonzero(size_t row, const Visit& visit) const {
    const bool isSparse = sparse.isUsed();
    const size_t first = isSparse ? sparse.starts[row] : row * stride;
    for (size_t index = first; index < (isSparse ? sparse.starts[row + 1] : first + width()); ++index) {
      const size_t column = isSparse ? sparse.columns[index] : index - first;
      if (const double value = storedAt(index, row, column); value != 0) visit(column, value);
    }
  }

  double storedAt(size_t index, size_t row, size_t column) const {
    if (const auto* bytes = std::get_if<0>(&dense)) {
      const std::vector<double>& wide = columns[column].wide;
      return wide.empty() ? (*bytes)[index] : wide[row];
    }
    const double value = dense.index() == 1 ? std::get<1>(dense)[index] : std::get<2>(dense)[index];
    return std::isnan(value) ? NAN : value;  // a file's NaN may carry any bits
  }

  std::string text(size_t row, size_t column) const {
    const double value = at(row, column);
    if (cell::isWord(value)) return columns[column].words[cell::wordIndex(value)];
    return std::isnan(value) ? "" : exactDecimal(value);
  }

  // The same, but a boolean or a date is spelt as one.
  std::string spelling(size_t row, size_t column) const {
    const double value = at(row, column);
    const ColumnType type = std::isnan(value) ? ColumnType::kText : columns[column].type;
    if (type == ColumnType::kBoolean) return value != 0 ? "true" : "false";
    return type == ColumnType::kDate ? dateText(value) : text(row, column);
  }

  // Names are trimmed, unless only their spaces tell two apart.
  void nameColumns(const std::vector<std::string>& names) {
    std::map<std::string, size_t> firstWith;
    for (size_t i = 0; i < names.size(); ++i) {
      columns[i].name = cleanCell(names[i]);
      const size_t first = firstWith.emplace(columns[i].name, i).first->second;
      if (names[first] == names[i] || columns[i].name.empty()) continue;
      columns[first].name = names[first];
      columns[i].name = names[i];
    }
  }

  // Such as `line 7` or `row 6`.
  std::string place(size_t row) const {
    return lines.empty() ? format("row %zu", row + 1) : format("line %zu", lines[row]);
  }

  // Such as `"age"` or `column 3`.
  std::string label(size_t column) const {
    return columns[column].name.empty() ? format("column %zu", column + 1) : inQuotes(columns[column].name);
  }

  Error errorAt(size_t row, size_t column, const std::string& cause) const {
    const std::string& name = columns[column].name;
    return badFile(source, format("%s, column %zu%s: %s", place(row).c_str(), column + 1,
                                  name.empty() ? "" : (" (" + inQuotes(name) + ")").c_str(), cause.c_str()));
  }
};

// Whole numbers from 0 to 255 become bytes, whatever type held them.
inline void narrowToBytes(Cells& cells) {
  const auto narrow = [&](const auto* wide) {
    if (wide == nullptr || !std::all_of(wide->begin(), wide->end(), cell::isByte)) return;
    cells = std::vector<uint8_t>(wide->begin(), wide->end());
  };
  narrow(std::get_if<1>(&cells));
  narrow(std::get_if<2>(&cells));
}

inline Table tableOf(Array array) {
  Table table;
  table.source = array.source;
  table.shape = array.shape;
  table.rows = array.rows();
  table.stride = array.width();
  table.columns.resize(table.stride);
  table.dense = std::move(array.cells);
  table.sparse = std::move(array.sparse);
  narrowToBytes(table.dense);
  if (array.texts.empty()) return table;

  table.dense = std::vector<uint8_t>(array.texts.size());
  for (size_t column = 0; column < table.stride; ++column) {
    Vocabulary vocabulary;
    for (size_t row = 0; row < table.rows; ++row) {
      table.columns[column].wide.push_back(
          cell::word(vocabulary.add(array.texts[row * table.stride + column])));
    }
    table.columns[column].words = std::move(vocabulary.texts);
  }
  return table;
}

}  // namespace mlp
