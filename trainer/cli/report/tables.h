// Rows of text: in aligned columns for people, and as CSV for programs.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/spelling.h"

namespace mlp::cli {

using TextRow = std::vector<std::string>;

// The first column is set to the left and the others to the right. There is no final newline.
inline std::string alignedTable(const std::vector<TextRow>& rows) {
  const auto characters = [](const std::string& text) {
    return size_t(
        std::count_if(text.begin(), text.end(), [](char c) { return (uint8_t(c) & 0xC0) != 0x80; }));
  };
  std::vector<size_t> widths(rows.front().size());
  for (const TextRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters(row[i]));
  }
  std::vector<std::string> lines;
  for (TextRow row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      row[i].insert(i == 0 ? row[i].size() : 0, widths[i] - characters(row[i]), ' ');
    lines.push_back(joined(row, "  "));
  }
  return joined(lines, "\n");
}

// Whether a spreadsheet would run this text. A signed number, or a lone sign, it would not.
inline bool looksLikeFormula(const std::string& text) {
  char* end = nullptr;
  std::strtod(text.c_str(), &end);
  return text.size() > 1 && text.find_first_of("=+-@\t\r") == 0 && *end != '\0';
}

// One field of RFC 4180. A formula gets the spreadsheets' own mark for text, an apostrophe.
inline std::string csvField(const std::string& text) {
  const bool formula = looksLikeFormula(text);
  if (!formula && text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = formula ? "\"'" : "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

inline std::string csvLine(TextRow row) {
  for (std::string& field : row) field = csvField(field);
  return joined(row, ",");
}

}  // namespace mlp::cli
