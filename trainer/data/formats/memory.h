// Makes a Table of a caller's rows.
#pragma once

#include <utility>
#include <vector>

#include "../cell_loops.h"
#include "../table.h"
#include "sparse.h"

namespace mlp {

inline void copyNumbers(const ColumnInMemory& from, size_t column, Table& table) {
  constexpr double kFirstSecond = -62135596800;  // of the year 1
  constexpr double kLastSecond = 253402300799;   // of 9999
  std::vector<double>& cells = table.columns[column].wide = withPlainGaps(from.numbers, table.rows);
  if (from.type == ColumnType::kNumber) return;
  for (size_t row = 0; row < table.rows; ++row) {
    double& value = cells[row];
    if (std::isnan(value)) continue;
    if (from.type == ColumnType::kBoolean && value != 0 && value != 1)
      throw table.errorAt(row, column, "a boolean must be 0, 1 or NaN");
    if (from.type == ColumnType::kDate) {
      const double seconds = std::floor(value);
      if (seconds < kFirstSecond || seconds > kLastSecond)
        throw table.errorAt(row, column, "the date is not within the years 1 to 9999");
      const double days = std::floor(seconds / kSecondsInDay);
      value = days + (seconds - days * kSecondsInDay) / kSecondsInDay;  // rounded as readDate() rounds it
    }
  }
}

inline void copyWords(const ColumnInMemory& from, size_t column, Table& table) {
  Vocabulary vocabulary;
  table.columns[column].wide = largeVector<double>(table.rows, NAN);
  std::vector<double> words(from.texts.size(), NAN);  // a text that no cell has must not sway a guess
  for (size_t row = 0; row < table.rows; ++row) {
    if (from.codes[row] < 0) continue;
    const auto code = size_t(from.codes[row]);
    if (code >= words.size()) throw table.errorAt(row, column, "its code is past the last text");
    if (!cell::isWord(words[code])) words[code] = cell::word(vocabulary.add(cleanCell(from.texts[code])));
    table.columns[column].wide[row] = words[code];
  }
  table.columns[column].words = std::move(vocabulary.texts);
}

inline Table tableOf(const TableInMemory& given, int threads = 1) {
  if (given.rowStarts != nullptr) return tableOf(copyEntries(given));
  const size_t width = given.matrix != nullptr ? given.width : given.columns.size();
  if (given.rows == 0 || width == 0) throw badFile(given.name, "has no rows, or no columns");
  if (given.rows > limits::kRows || width > limits::kColumns ||
      given.rows * width > limits::kBytes / (given.float64 || given.matrix == nullptr ? 8 : 4))
    throw badFile(given.name, format("is past the limit of %zu rows, %zu columns or %zu GB", limits::kRows,
                                     limits::kColumns, limits::kBytes >> 30));
  if (given.matrix != nullptr)
    return tableOf(Array{given.name, {given.rows, width}, cellsOf(given, threads), {}});

  Table table;
  table.source = given.name;
  table.rows = given.rows;
  table.stride = width;
  table.dense = std::vector<uint8_t>(given.rows * width);
  table.columns.resize(width);
  std::vector<std::string> names;
  for (const ColumnInMemory& from : given.columns) names.push_back(from.name);
  table.nameColumns(names);
  for (size_t column = 0; column < width; ++column) {
    const ColumnInMemory& from = given.columns[column];
    table.named = table.named || !table.columns[column].name.empty();
    table.columns[column].type = from.type;
    table.columns[column].notation.zone = from.zone;
  }
  KeptThreads::forEach(given.rows * width, threads, width, [&](size_t column) {
    const ColumnInMemory& from = given.columns[column];
    (from.numbers != nullptr ? copyNumbers : copyWords)(from, column, table);
  });
  return table;
}

}  // namespace mlp
