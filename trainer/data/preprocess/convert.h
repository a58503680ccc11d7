// Converts a column to the type that a model has for it, or refuses its first cell that does not fit.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "../cell_loops.h"
#include "../cells/dates.h"
#include "../cells/numbers.h"
#include "../table.h"

namespace mlp {

// Words like 1,234 and 01/02/2024 can be read in two ways. The second has a decimal comma, or the day first.
struct TwoWays {
  std::optional<bool> shown;  // the way in which more of a column's words can be read, if there is one
  bool anyInDoubt = false;    // some word has two meanings

  template <class Read>
  TwoWays(const Column& column, const Read& read) {
    int64_t lead = 0;
    for (const std::string& word : column.words) {
      const std::optional<double> first = read(word, false);
      const std::optional<double> second = read(word, true);
      lead += int(second.has_value()) - int(first.has_value());
      anyInDoubt = anyInDoubt || (first && second && *first != *second);
    }
    if (lead != 0) shown = lead > 0;
  }
};

inline TwoWays dateWays(const Column& column) { return {column, readDate}; }

// A column with no date, or with times of both kinds, counts as UTC.
inline Zone zoneOf(const Column& column) {
  const auto isGap = [](double value) { return std::isnan(value); };
  if (column.type == ColumnType::kDate)
    return std::all_of(column.wide.begin(), column.wide.end(), isGap) ? Zone::kUtc : column.notation.zone;
  bool anyNone = false;
  bool anyLocal = false;
  for (const std::string& word : column.words) {
    if (!isDate(word)) continue;
    anyNone = anyNone || zoneOf(word) == Zone::kNone;
    anyLocal = anyLocal || zoneOf(word) == Zone::kLocal;
  }
  return anyNone == anyLocal ? Zone::kUtc : anyNone ? Zone::kNone : Zone::kLocal;
}

inline TwoWays numberWays(const Column& column) {
  return {column, [](const std::string& word, bool comma) {
            const std::optional<Quantity> read = readQuantity(word, comma ? ',' : '.');
            return read ? std::optional(read->value) : std::nullopt;
          }};
}

// Whether a column's own numbers overrule the decimal mark that was guessed for its table.
inline bool showsOtherDecimalMark(const Table& table, size_t column) {
  const bool comma = table.dialect.decimalMark == ',';
  return table.decimalMarkIsGuessed && numberWays(table.columns[column]).shown.value_or(comma) != comma;
}

// To numbers, booleans or dates. Each is held as a number: 0 or 1 for a boolean, and days since 1970 for a
// date.
struct Conversion {
  enum Units : uint8_t {
    kItsOwn,
    kAnySign,  // for a model of format version 1 or 2, which did not record units
    kAny,      // under --as-is
  };

  ColumnType type = ColumnType::kNumber;
  Notation notation{};
  Units units = kItsOwn;
  bool takesBooleans = false;  // among numbers, as 0 and 1
};

class Converter {
 public:
  Converter(const Table& table, size_t column, const Conversion& to)
      : table_(table), column_(column), from_(table.columns[column]), to_(to), notation_(to.notation) {}

  // Whether the cells are the values already, whatever they are.
  bool hasNothingToDo() const {
    return from_.words.empty() && (from_.type == to_.type || to_.type == ColumnType::kNumber) &&
           takesPlainCells();
  }

  // NaN where missing.
  std::vector<double> values() const {
    if (hasNothingToDo() && !from_.wide.empty()) return withPlainGaps(from_.wide.data(), table_.rows);
    std::vector<std::optional<double>> meanings;
    for (const std::string& word : from_.words) meanings.push_back(meaningOf(word));
    const bool takesAll = takesPlainCells();
    std::vector<double> values(table_.rows);
    for (size_t row = 0; row < table_.rows; ++row) {
      const double value = table_.at(row, column_);
      const std::optional<double> meaning = cell::isWord(value)             ? meanings[cell::wordIndex(value)]
                                            : takesAll || fitsAnyway(value) ? std::optional(value)
                                                                            : std::nullopt;
      if (!meaning) throw table_.errorAt(row, column_, whyRefused(row));
      values[row] = *meaning;
    }
    return values;
  }

 private:
  // Whether every cell that is not a word fits.
  bool takesPlainCells() const {
    if (to_.type != ColumnType::kNumber) return from_.type == to_.type;
    if (from_.type == ColumnType::kBoolean) return to_.takesBooleans;
    return from_.type != ColumnType::kDate && hasRightUnit({1, from_.notation.unit});
  }

  bool fitsAnyway(double value) const {
    if (std::isnan(value)) return true;
    if (to_.type == ColumnType::kDate || from_.type == ColumnType::kDate) return false;
    if (to_.type == ColumnType::kBoolean) return value == 0 || value == 1;
    return value == 0 && from_.type != ColumnType::kBoolean;
  }

  // Zero needs no unit, and a currency does not change a number that had none.
  bool hasRightUnit(const Quantity& read) const {
    if (to_.units != Conversion::kItsOwn) return true;
    if (notation_.unit.empty()) return read.unit != "%";
    return read.unit.empty() ? notation_.unitIsOptional || read.value == 0
                             : unitKey(read.unit) == unitKey(notation_.unit);
  }

  std::optional<double> meaningOf(const std::string& word) const {
    if (meansNoNumber(word)) return NAN;
    return to_.type == ColumnType::kDate      ? dateIn(word)
           : to_.type == ColumnType::kBoolean ? booleanIn(word)
                                              : numberIn(word);
  }

  std::optional<double> dateIn(const std::string& word) const {
    if (notation_.dayFirst) return readDate(word, *notation_.dayFirst);
    const std::optional<double> monthFirst = readDate(word, false);
    const std::optional<double> dayFirst = readDate(word, true);
    if (monthFirst && dayFirst && *monthFirst != *dayFirst) return {};
    return monthFirst ? monthFirst : dayFirst;
  }

  std::optional<double> booleanIn(const std::string& word) const {
    if (const std::optional<bool> truth = readBooleanOrLetter(word)) return *truth;
    const std::optional<Quantity> read = quantityIn(word);
    return read && read->unit.empty() && fitsAnyway(read->value) ? std::optional(read->value) : std::nullopt;
  }

  std::optional<Quantity> quantityIn(const std::string& word) const {
    const bool comma = (table_.dialect.decimalMark == ',') != notation_.otherDecimalMark;
    const std::optional<Quantity> read = readQuantity(word, comma ? ',' : '.');
    return read ? read : readQuantity(word, comma ? '.' : ',');
  }

  std::optional<double> numberIn(const std::string& word) const {
    if (const std::optional<bool> truth = readBoolean(word); truth && to_.takesBooleans) return *truth;
    const std::optional<Quantity> read = quantityIn(word);
    const bool takesWords =
        !notation_.unit.empty() || (to_.units == Conversion::kAny && !notation_.textIsMissing);
    if (read && (takesWords || read->unit.empty() || isSign(read->unit)))
      return hasRightUnit(*read) ? std::optional(read->value) : std::nullopt;
    return notation_.textIsMissing ? std::optional<double>(NAN) : std::nullopt;
  }

  std::string whyRefused(size_t row) const {
    const std::string text = table_.spelling(row, column_);
    const std::string quoted = inQuotes(text);
    const std::string otherwise = row > 0 || table_.lines.empty() ? ", or leave the column out"
                                  : table_.named
                                      ? ", or delete the row if it holds units"
                                      : ", or give " + setting("header", "yes") + " if the row holds names";
    const std::string mend = ", unlike the rest of its column; correct it, empty the cell" + otherwise;
    if (to_.type == ColumnType::kBoolean) {
      return quoted + " is not true or false, yes or no, or 1 or 0" + mend + ". Training with " +
             setting("categorical") + " allows other values";
    }
    if (to_.type == ColumnType::kDate) {
      if (!isDate(text)) return quoted + " is not a date" + mend;
      if (readDate(text, true) && readDate(text, false))
        return "in " + quoted + " day and month cannot be told apart; give " + setting("day-first", "yes") +
               " or no";
      return quoted + " has its " + (readDate(text, true) ? "day" : "month") +
             " first, unlike this column's dates; correct it, or give " + setting("day-first");
    }
    if (const std::optional<Quantity> read = quantityIn(text);
        read && !(read->unit.empty() && notation_.unit.empty())) {
      const auto described = [](std::string_view unit) {
        return unit.empty() ? "no unit" : "the unit " + inQuotes(unit);
      };
      return quoted + " has " + described(read->unit) + ", but this column's numbers have " +
             described(notation_.unit) + "; write it as they are written, or give " + setting("as-is") +
             " to take each number as it stands";
    }
    return quoted + " is not a finite number" + mend + ". " + setting("numeric") +
           " takes all such text as missing, and " + setting("categorical") +
           " makes a category of each value";
  }

  const Table& table_;
  size_t column_;
  const Column& from_;
  const Conversion& to_;
  const Notation& notation_;
};

// Afterwards the column has that type, and holds only numbers and NaN.
inline void convert(Table& table, size_t column, const Conversion& to) {
  Column& stored = table.columns[column];
  if (const Converter converter(table, column, to); !converter.hasNothingToDo()) {
    std::vector<double> values = converter.values();
    if (!stored.words.empty()) stored.wide = std::move(values);
  }
  stored.words.clear();
  stored.type = to.type;
  stored.notation = to.notation;
}

// A caller's booleans or dates become words, so that as categories they are those of a file.
inline void convertToWords(Table& table, size_t column) {
  Column& stored = table.columns[column];
  if (stored.type != ColumnType::kBoolean && stored.type != ColumnType::kDate) return;
  Vocabulary vocabulary;
  std::vector<double> cells(table.rows);
  for (size_t row = 0; row < table.rows; ++row)
    cells[row] = cell::word(vocabulary.add(table.spelling(row, column)));
  stored.wide = std::move(cells);
  stored.words = std::move(vocabulary.texts);
  stored.type = ColumnType::kCategory;
}

inline void checkRange(const Table& table, size_t row, size_t column, double value) {
  if (std::fabs(value) <= limits::kLargestValue) return;
  throw table.errorAt(row, column,
                      format("%g is infinite or past the limit of %g; correct it, or make it NaN", value,
                             limits::kLargestValue));
}

}  // namespace mlp
