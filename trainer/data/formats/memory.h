// Copies a caller's rows into a Table.
#pragma once

#include <utility>
#include <vector>

#include "../cell_loops.h"
#include "../table.h"

namespace mlp {

inline Table tableOf(const TableInMemory& given) {
  const size_t width = given.matrix != nullptr ? given.width : given.columns.size();
  if (given.rows == 0 || width == 0) throw badFile(given.name, "has no rows, or no columns");
  if (given.rows > limits::kRows || width > limits::kColumns ||
      given.rows * width > limits::kBytes / (given.float64 || given.matrix == nullptr ? 8 : 4))
    throw badFile(given.name, format("is past the limit of %zu rows, %zu columns or %zu GB", limits::kRows,
                                     limits::kColumns, limits::kBytes >> 30));
  if (given.matrix != nullptr) return tableOf(Array{given.name, {given.rows, width}, copyMatrix(given), {}});

  Table table;
  table.source = given.name;
  table.rows = given.rows;
  table.stride = width;
  table.dense = std::vector<uint8_t>(given.rows * width);
  for (const ColumnInMemory& from : given.columns) {
    Column& column = table.columns.emplace_back();
    column.name = cleanCell(from.name);
    table.named = table.named || !column.name.empty();
    Vocabulary vocabulary;
    std::vector<double> words;
    for (const std::string& text : from.texts) words.push_back(cell::word(vocabulary.add(cleanCell(text))));
    column.words = std::move(vocabulary.texts);
    column.wide.resize(given.rows, NAN);
    for (size_t row = 0; row < given.rows; ++row) {
      if (from.numbers != nullptr) {
        if (!std::isnan(from.numbers[row]))
          column.wide[row] = from.numbers[row];  // a caller's NaN may carry any bits
      } else if (from.codes[row] >= 0) {
        if (size_t(from.codes[row]) >= words.size())
          throw table.errorAt(row, table.width() - 1, "its code is past the last text");
        column.wide[row] = words[from.codes[row]];
      }
    }
  }
  return table;
}

}  // namespace mlp
