// Columns that only tell the rows apart, and numbers that may be codes.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

#include "../table.h"

namespace mlp {

inline bool hasLeadingZero(const std::string& text) {
  return text.size() > 1 && text[0] == '0' && std::all_of(text.begin(), text.end(), isDigit);
}

inline bool isNamedLikeACode(const std::string& name) {
  return plainName(name) == "zip" || endsWith(plainName(name), "code");
}

// Such as "id", "user_id" and "PassengerId", but not "humid".
inline bool isNamedLikeAnId(const std::string& name) {
  const std::string plain = plainName(name);
  if (isOneOf(plain, {"id", "uuid", "guid", "index", "idx", "row", "rowname", "rownames", "rownumber", "no",
                      "no.", "nr", "#"}))
    return true;
  if (!endsWith(plain, "id")) return startsWith(plain, "id_");
  const auto before = uint8_t(name[name.size() - 3]);
  return std::isalpha(before) == 0 || endsWith(name, "Id") ||
         (std::islower(before) != 0 && endsWith(name, "ID"));
}

// Whether a column only tells the rows apart, as its name and its values both suggest. An id repeats with
// its row, so `distinct` has the rows to judge by, without their copies. By default that is all of them.
inline bool isIdentifier(const Table& table, size_t column, const Rows& distinct = {}) {
  const std::string& name = table.columns[column].name;
  // pandas and R write their index first and nameless. It starts again where frames were joined.
  const bool index = (name.empty() && column == 0) || startsWith(name, "Unnamed: 0");
  if (table.isArray() || !(index || isNamedLikeAnId(name) || endsWith(lowercase(name), "id"))) return false;
  if (!name.empty() && isDate(table.spelling(0, column)))
    return false;  // pandas calls a former index "index"

  std::vector<double> values;
  bool counts = true;
  for (size_t row = 0; row < table.rows; ++row) {
    const double value = table.at(row, column);
    if (!std::isnan(value) && value != std::floor(value)) return false;
    counts = counts && value == table.at(0, column) + double(row);
    values.push_back(cell::isWord(value) ? -0.5 - double(cell::wordIndex(value))
                     : std::isnan(value) ? -0.25
                                         : value);
  }
  constexpr size_t kConvincingCount = 20;
  if (!table.named)
    return counts && table.at(0, 0) <= 1 && table.rows >= kConvincingCount && table.width() > 2;
  if (index && table.columns[column].words.empty()) return true;
  if (!index && !isNamedLikeAnId(name)) return counts;  // "userid" may be one, and "covid" is not
  for (size_t i = 0; i < distinct.size(); ++i) values[i] = values[distinct[i]];
  if (!distinct.empty()) values.resize(distinct.size());
  std::sort(values.begin(), values.end());
  return 5 * size_t(std::unique(values.begin(), values.end()) - values.begin()) > 4 * values.size();
}

}  // namespace mlp
