// Tells a cell of several lines from two stray quotes, which make one cell of all the rows between them.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "../cells/numbers.h"
#include "fields.h"

namespace mlp::layout {

// Whether the lines of a record are rows once its quotes are taken away: each has as many cells as the
// record, and numbers where that has numbers. In a table with no numbers, a space after a comma shows prose.
inline bool swallowsRows(const Delimited& format, const Record& record) {
  const std::vector<std::string> cells = fieldTexts(format, record);
  if (cells.size() == 1) return false;
  const bool anyNumber = std::any_of(cells.begin(), cells.end(), isNumber);

  std::string text;
  const char* copied = record.text.data();
  forEachField(format, record, [&](const Field& field) {
    if (field.body.find_first_of("\r\n") == std::string_view::npos) return;
    text.append(copied, field.body.data() - 1).append(field.body);
    copied = field.body.data() + field.body.size() + 1;
  });
  text.append(copied, record.text.data() + record.text.size()).push_back('\n');

  const Delimited unquoted{text, format.delimiter};
  const auto isRow = [&](const Record& line) {
    const std::vector<std::string> row = fieldTexts(unquoted, line);
    if (row.size() != cells.size()) return false;
    for (size_t i = 0; i < row.size(); ++i) {
      if (isNumber(cells[i]) && !isNumber(row[i]) && !meansNoNumber(row[i])) return false;
    }
    return anyNumber ? std::any_of(row.begin(), row.end(), isNumber)
                     : line.text.find(", ") == std::string_view::npos;
  };
  size_t lines = 0;
  size_t rows = 0;
  RecordReader reader(unquoted);
  for (Record line; reader.next(line); ++lines) rows += size_t(isRow(line));
  return rows > 1 && 4 * rows > 3 * lines;
}

}  // namespace mlp::layout
