// How a new table's column is to be read under a model's rule for it, whichever format version wrote that.
#pragma once

#include <algorithm>
#include <string>

#include "convert.h"

namespace mlp {

// A caller's text has no dialect, so it is read as the training file was.
inline bool hasOtherDecimalMark(const Preprocessing& fitted, const ColumnRule& rule, const Table& table,
                                size_t column) {
  if (table.decimalMarkIsGuessed && !fitted.hasUnits) return showsOtherDecimalMark(table, column);
  const char mark = fitted.dialect ? fitted.dialect->decimalMark.value_or('.') : '.';
  const bool comma = (mark == ',') != rule.otherDecimalMark;
  if (!table.lines.empty()) return rule.otherDecimalMark && table.dialect.decimalMark == mark;
  if (const TwoWays ways = numberWays(table.columns[column]); ways.anyInDoubt && ways.shown == !comma) {
    throw badFile(table.source,
                  table.label(column) +
                      " has another decimal mark than in training, so numbers like 1,234 can be "
                      "read in two ways; give it as numbers, not as text");
  }
  return comma;
}

// For the rule `index`, which is numeric.
inline Conversion conversionFor(const Preprocessing& fitted, size_t index, const Table& table, size_t column,
                                const DataRequest& request) {
  const ColumnRule& rule = fitted.columns[index];
  const Column& stored = table.columns[column];
  Conversion to{ColumnType::kNumber, static_cast<const Notation&>(rule)};
  to.notation.textIsMissing = rule.textIsMissing || stored.notation.textIsMissing;
  if (rule.role == ColumnRule::kBoolean) to.type = ColumnType::kBoolean;
  if (rule.role == ColumnRule::kDate) {
    to.type = ColumnType::kDate;
    if (request.dayFirst) to.notation.dayFirst = request.dayFirst;
    // Format version 1 did not record that the month came first.
    if (!to.notation.dayFirst && fitted.lows.empty())
      to.notation.dayFirst = dateWays(stored).shown.value_or(false);
    return to;
  }
  if (!stored.words.empty()) to.notation.otherDecimalMark = hasOtherDecimalMark(fitted, rule, table, column);
  to.units = request.asIs ? Conversion::kAny : fitted.hasUnits ? Conversion::kItsOwn : Conversion::kAnySign;
  const bool zeroToOne = fitted.lows.empty() || (fitted.lows[index] >= 0 && fitted.highs[index] <= 1);
  to.takesBooleans = rule.textIsMissing ? fitted.hasUnits : zeroToOne && rule.unit.empty();
  return to;
}

// For the rule `index`, of categories. Codes of 16 digits or more are words, since a double would round them.
inline void convertToCategories(const Preprocessing& fitted, size_t index, Table& table, size_t column) {
  convertToWords(table, column);
  const std::vector<std::string>& known = fitted.columns[index].categories;
  const auto isRounded = [](const std::string& key) {
    return key.find("e+") != std::string::npos && isNumber(key);
  };
  const auto isLong = [](const std::string& key) {
    return key.size() > 15 && std::all_of(key.begin(), key.end(), isDigit);
  };
  // Before format version 3, a data frame's codes were rounded.
  if (!fitted.hasUnits && !fitted.dialect && std::any_of(known.begin(), known.end(), isRounded)) {
    for (std::string& word : table.columns[column].words) {
      if (isLong(word)) word = exactDecimal(readNumber(word, '.').value_or(0));
    }
    return;
  }
  if (!fitted.hasUnits || std::none_of(known.begin(), known.end(), isLong)) return;
  for (size_t row = 0; row < table.rows; ++row) {
    if (!(table.at(row, column) >= 0x1p53)) continue;
    throw table.errorAt(row, column,
                        table.text(row, column) +
                            " is a code that has been rounded to floating point; give "
                            "the codes as whole numbers or as text");
  }
}

}  // namespace mlp
