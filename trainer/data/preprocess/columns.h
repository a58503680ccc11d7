// What one column of a table holds: numbers, dates, text or ids.
#pragma once

#include <cctype>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "../cells/dates.h"
#include "../cells/numbers.h"
#include "../table.h"

namespace mlp {

inline Rows allRows(const Table& table) {
  Rows rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

// What each of a column's words means as a number or a date: NaN if it says "missing", nothing if neither.
using Meanings = std::vector<std::optional<double>>;

// Words like 1,234 and 01/02/2024 can be read in two ways.
class TwoWays {
 public:
  template <class Read>
  TwoWays(const Column& column, const Read& read) {
    for (const std::string& word : column.words) {
      for (const bool way : {false, true}) ways_[way].push_back(meansNoNumber(word) ? NAN : read(word, way));
      lead_ += int(ways_[1].back().has_value()) - int(ways_[0].back().has_value());
    }
  }

  // The way in which more of the words can be read, if there is one.
  std::optional<bool> shown() const { return lead_ == 0 ? std::nullopt : std::optional(lead_ > 0); }

  Meanings only(bool way) const { return ways_[way]; }

  // In that way, or else in the other.
  Meanings preferring(bool way) const {
    Meanings meanings = ways_[way];
    for (size_t i = 0; i < meanings.size(); ++i) meanings[i] = meanings[i] ? meanings[i] : ways_[!way][i];
    return meanings;
  }

  // A word that has two meanings is left with none.
  Meanings beyondDoubt() const {
    Meanings meanings = preferring(false);
    for (size_t i = 0; i < meanings.size(); ++i) {
      if (ways_[0][i] && ways_[1][i] && std::fabs(*ways_[0][i] - *ways_[1][i]) > 0) meanings[i].reset();
    }
    return meanings;
  }

 private:
  Meanings ways_[2];
  int64_t lead_ = 0;
};

// The second way is with a decimal comma.
inline TwoWays numberWays(const Column& column) {
  return {column, [](const std::string& word, bool comma) { return readNumber(word, comma ? ',' : '.'); }};
}

// The second way is with the day first.
inline TwoWays dateWays(const Column& column) { return {column, readDate}; }

inline Meanings asNumbers(const Table& table, size_t column) {
  const Column& stored = table.columns[column];
  const TwoWays ways = numberWays(stored);
  const bool comma = (table.dialect.decimalMark == ',') != stored.otherDecimalMark;
  Meanings meanings = ways.preferring(table.decimalMarkIsGuessed ? ways.shown().value_or(comma) : comma);
  if (stored.textIsMissing)
    std::replace(meanings.begin(), meanings.end(), std::optional<double>(), std::optional<double>(NAN));
  return meanings;
}

inline Meanings asDates(const Column& column, std::optional<bool> dayFirst) {
  return dayFirst ? dateWays(column).only(*dayFirst) : dateWays(column).beyondDoubt();
}

inline Error notOfItsColumn(const Table& table, size_t row, size_t column, bool dates) {
  const std::string text = table.text(row, column);
  if (dates && readDate(text, true) && readDate(text, false))
    return table.errorAt(
        row, column,
        "in " + inQuotes(text) + " day and month cannot be told apart; give --day-first yes or no");
  if (dates && isDate(text)) {
    return table.errorAt(
        row, column,
        format("%s has its %s first, unlike this column's dates; correct it, or give --day-first",
               inQuotes(text).c_str(), readDate(text, true) ? "day" : "month"));
  }
  return table.errorAt(row, column,
                       format("%s is not %s, unlike the rest of its column; correct it, empty the cell%s%s",
                              inQuotes(text).c_str(), dates ? "a date" : "a finite number",
                              row > 0       ? ", or leave the column out"
                              : table.named ? ", or delete the row if it holds units"
                                            : ", or give --header yes if the row holds names",
                              dates ? "" : ". --numeric takes all such text as missing"));
}

// The column's values, NaN where missing. A word with no meaning is refused.
inline std::vector<double> valuesOf(const Table& table, size_t column, const Meanings& meanings,
                                    bool dates = false) {
  std::vector<double> values(table.rows);
  for (size_t row = 0; row < table.rows; ++row) {
    const double value = table.at(row, column);
    const bool isWord = cell::isWord(value);
    if (isWord ? !meanings[cell::wordIndex(value)] : dates && !std::isnan(value))
      throw notOfItsColumn(table, row, column, dates);
    values[row] = isWord ? *meanings[cell::wordIndex(value)] : value;
  }
  return values;
}

// Afterwards the column holds only numbers and NaN.
inline void makeNumeric(Table& table, size_t column, bool dates, std::optional<bool> dayFirst) {
  Column& stored = table.columns[column];
  if (std::exchange(stored.converted, true) || (stored.words.empty() && !dates)) return;
  std::vector<double> values =
      valuesOf(table, column, dates ? asDates(stored, dayFirst) : asNumbers(table, column), dates);
  if (!stored.words.empty()) stored.wide = std::move(values);
  stored.words.clear();
}

inline void checkRange(const Table& table, size_t row, size_t column, double value) {
  if (std::fabs(value) <= limits::kLargestValue) return;
  throw table.errorAt(row, column,
                      format("%g is infinite or past the limit of %g; correct it, or make it NaN", value,
                             limits::kLargestValue));
}

enum class Content : uint8_t { kNumbers, kDates, kText, kMixed };

// A few words among numbers are mistakes: the column counts as numbers, and reading it refuses them.
// But 1, 2, 3+ are categories, and so are codes of which only some happen to be all digits.
inline Content contentOf(const Table& table, size_t column) {
  const std::vector<std::string>& words = table.columns[column].words;
  if (words.empty()) return Content::kNumbers;
  constexpr size_t kFewValues = 12;
  const Meanings numeric = asNumbers(table, column);
  const auto otherWords = size_t(std::count(numeric.begin(), numeric.end(), std::nullopt));
  if (otherWords == 0) return Content::kNumbers;
  std::vector<bool> wordIsDate(words.size());
  std::transform(words.begin(), words.end(), wordIsDate.begin(), isDate);

  size_t numbers = 0;
  size_t dates = 0;
  size_t others = 0;
  std::set<double> distinct;
  for (size_t row = 0; row < table.rows; ++row) {
    const double value = table.at(row, column);
    const std::optional<double> number = cell::isWord(value) ? numeric[cell::wordIndex(value)] : value;
    if (!number) {
      ++others;
      dates += size_t(wordIsDate[cell::wordIndex(value)]);
    } else if (!std::isnan(*number)) {
      ++numbers;
      if (distinct.size() <= kFewValues) distinct.insert(*number);
    }
  }
  const size_t all = numbers + others;
  if (10 * dates >= 9 * all || (dates > 2 && dates + 1 == all)) return Content::kDates;
  if (numbers <= others) return Content::kText;
  const bool measured = distinct.size() > kFewValues;
  const bool ranges = std::any_of(words.begin(), words.end(), [](const std::string& word) {
    return word.find_first_of("0123456789") != std::string::npos && !isNumber(word);
  });
  const bool rare = (ranges && !measured && others > 2 ? 100 : 10) * others <= all;
  const bool strays = others == 1 || rare || (measured && otherWords <= 3);
  return strays ? Content::kNumbers : Content::kMixed;
}

inline bool hasLeadingZero(const std::string& text) {
  return text.size() > 1 && text[0] == '0' && std::all_of(text.begin(), text.end(), isDigit);
}

// Of a column of numbers: whether its name or its spelling says that their size may mean nothing.
inline bool looksLikeCodes(const Table& table, size_t column) {
  const Column& stored = table.columns[column];
  const std::string name = lowercase(stored.name);
  return name == "zip" || endsWith(name, "code") ||
         std::any_of(stored.words.begin(), stored.words.end(), hasLeadingZero);
}

// The kg of a column in which every word is like "72 kg"; else empty.
inline std::string commonUnit(const Column& column) {
  std::string_view unit;
  for (const std::string_view word : column.words) {
    if (meansNoNumber(word)) continue;
    const size_t end = std::min(word.find_first_not_of("+-0123456789., "), word.size());
    if (!isNumber(word.substr(0, end)) || (!unit.empty() && word.substr(end) != unit)) return "";
    unit = word.substr(end);
  }
  return std::string(unit);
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

// Whether a column only tells the rows apart, as its name and its values both suggest.
inline bool isIdentifier(const Table& table, size_t column) {
  const std::string& name = table.columns[column].name;
  // pandas and R write their index first and nameless. It starts again where frames were joined.
  const bool index = (name.empty() && column == 0) || startsWith(name, "Unnamed: 0");
  if (table.isArray() || !(index || isNamedLikeAnId(name) || endsWith(lowercase(name), "id"))) return false;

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
  std::sort(values.begin(), values.end());
  return 5 * size_t(std::unique(values.begin(), values.end()) - values.begin()) > 4 * table.rows;
}

}  // namespace mlp
