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

// A time with a zone is taken in UTC, and one without as it stands. So a model of one kind would read the
// other some hours off, which matters to the cycles of the day and the week.
inline void checkZone(const ColumnRule& rule, const Table& table, size_t column) {
  const auto isShort = [](Cycle cycle) { return cycle == Cycle::kDay || cycle == Cycle::kWeek; };
  if (rule.zone == Zone::kUtc || std::none_of(rule.cycles.begin(), rule.cycles.end(), isShort)) return;
  const Zone zone = zoneOf(table.columns[column]);
  if (zone == Zone::kUtc || zone == rule.zone) return;
  throw badFile(table.source,
                table.label(column) +
                    (zone == Zone::kNone ? " has no time zone, but had one in training; add it"
                                         : " has a time zone, but had none in training; remove it") +
                    ", or give " + setting("as-is") + " to take times without a zone for UTC");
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
    if (!request.asIs) checkZone(rule, table, column);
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

// Codes of 16 digits or more are words, since a double would round them.
inline bool isLongCode(const std::string& text) {
  return text.size() > 15 && std::all_of(text.begin(), text.end(), isDigit);
}

// Before format version 3, a data frame's long codes were rounded, and kept like 1.23456789012346e+18.
inline void roundCodesAsBefore(const std::vector<std::string>& known, Column& column) {
  const auto isRounded = [](const std::string& key) {
    return key.find("e+") != std::string::npos && isNumber(key);
  };
  if (std::none_of(known.begin(), known.end(), isRounded)) return;
  for (std::string& word : column.words) {
    if (isLongCode(word)) word = exactDecimal(readNumber(word, '.').value_or(0));
  }
}

// A new category is no fault. But numbers and booleans cannot stand for names, nor rounded numbers for long
// codes.
inline void convertToCategories(const Preprocessing& fitted, size_t index, Table& table, size_t column) {
  Column& stored = table.columns[column];
  std::vector<std::string> known = fitted.columns[index].categories;
  const bool booleans = stored.type == ColumnType::kBoolean;
  convertToWords(table, column);
  if (!fitted.hasUnits) {
    if (!fitted.dialect) roundCodesAsBefore(known, stored);
    return;
  }
  const std::vector<std::string>& keys = fitted.columns[index].lookup.keys;
  known.insert(known.end(), keys.begin(), keys.end());
  const bool longCodes = std::any_of(known.begin(), known.end(), isLongCode);
  const auto isName = [](const std::string& key) { return !isNumber(key) && !readBoolean(key); };
  // In a file, one cell that happens to be a number may be a new name.
  const bool onlyNumbers =
      stored.type == ColumnType::kNumber ||
      (table.rows >= kManyRows && std::all_of(stored.words.begin(), stored.words.end(), meansMissing));
  const bool namesAsNumbers =
      (onlyNumbers || booleans) && !spellBooleans(known) && std::all_of(known.begin(), known.end(), isName);
  for (size_t row = 0; row < table.rows && (longCodes || namesAsNumbers); ++row) {
    const double value = table.at(row, column);
    if (longCodes && value >= 0x1p53) {
      throw table.errorAt(row, column,
                          table.text(row, column) +
                              " is a code that has been rounded to floating point; give "
                              "the codes as whole numbers or as text");
    }
    if (namesAsNumbers && (booleans ? !table.text(row, column).empty() : !std::isnan(value)))
      throw table.errorAt(row, column,
                          std::string(booleans ? "holds booleans" : "holds numbers") +
                              ", but the model's categories are " + listed(known, 5) +
                              "; give them as in training");
  }
}

}  // namespace mlp
