// What one column of a table holds: numbers, dates or text. Also finds columns by name.
#pragma once

#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "dates.h"
#include "numbers.h"
#include "table.h"

namespace mlp {

using Rows = std::vector<size_t>;

inline Rows allRows(const Table& table) {
  Rows rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

// What each of a column's words means as a number or a date: NaN if it says "missing", nothing if neither.
using Meanings = std::vector<std::optional<double>>;

// Words like 1,234 and 01/02/2024 can be read in two ways. The usual one is taken, unless more of the
// column's words can be read only in the other.
template <class Read>
Meanings meaningsOf(const Column& column, bool& usual, const Read& read) {
  Meanings ways[2];
  int64_t lead = 0;
  for (const std::string& word : column.words) {
    for (const bool way : {false, true}) ways[way].push_back(meansNoNumber(word) ? NAN : read(word, way));
    lead += int(ways[usual].back().has_value()) - int(ways[!usual].back().has_value());
  }
  if (lead < 0) usual = !usual;
  for (size_t i = 0; i < column.words.size(); ++i) {
    if (!ways[usual][i]) ways[usual][i] = ways[!usual][i];
  }
  return std::move(ways[usual]);
}

inline Meanings asNumbers(const Table& table, size_t column) {
  bool comma = table.decimalMark == ',';
  return meaningsOf(table.columns[column], comma,
                    [](const std::string& word, bool way) { return readNumber(word, way ? ',' : '.'); });
}

inline Meanings asDates(const Table& table, size_t column, bool& dayFirst) {
  return meaningsOf(table.columns[column], dayFirst, readDate);
}

// Whether nothing in a column of dates tells the day from the month.
inline bool datesAreAmbiguous(const Table& table, size_t column) {
  bool dayFirst = true;
  bool monthFirst = false;
  const Meanings one = asDates(table, column, dayFirst);
  const Meanings other = asDates(table, column, monthFirst);
  const auto same = [](const auto& a, const auto& b) { return a == b || (a && b && std::isnan(*a)); };
  return !std::equal(one.begin(), one.end(), other.begin(), same);
}

// The column's values, NaN where missing. A word with no meaning is refused.
inline std::vector<double> valuesOf(const Table& table, size_t column, const Meanings& meanings,
                                    bool dates = false) {
  std::vector<double> values(table.rows);
  for (size_t row = 0; row < table.rows; ++row) {
    const double value = table.at(row, column);
    const bool isWord = cell::isWord(value);
    if (isWord ? !meanings[cell::wordIndex(value)] : dates && !std::isnan(value)) {
      throw table.errorAt(
          row, column,
          format("%s is not %s, unlike the rest of its column; correct it, empty the cell%s",
                 inQuotes(table.text(row, column)).c_str(), dates ? "a date" : "a finite number",
                 row == 0 ? ", or delete the row if it holds units" : ", or leave the column out"));
    }
    values[row] = isWord ? *meanings[cell::wordIndex(value)] : value;
  }
  return values;
}

// Afterwards the column holds only numbers and NaN.
inline void makeNumeric(Table& table, size_t column, bool dates, bool dayFirst) {
  Column& stored = table.columns[column];
  if (std::exchange(stored.converted, true) || (stored.words.empty() && !dates)) return;
  std::vector<double> values =
      valuesOf(table, column, dates ? asDates(table, column, dayFirst) : asNumbers(table, column), dates);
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

// Spellings of one value share a key: 1, +1 and 1.0, or true and TRUE. The key of a missing value is empty.
inline std::string keyOf(const std::string& text) {
  if (meansMissing(text)) return "";
  const bool plain = text.size() <= 15 && text.find_first_not_of("+-.0123456789") == std::string::npos;
  if (const auto number = plain ? readNumber(text, '.') : std::nullopt) return exactDecimal(*number);
  const std::string lower = lowercase(text);
  return isOneOf(lower, {"true", "false", "yes", "no"}) ? lower : text;
}

// A column read as categories, numbered in order of first appearance.
struct Categories {
  std::vector<int> ofRow;
  std::vector<std::string> keys;
  std::vector<size_t> firstRows;

  Categories(const Table& table, size_t column) : ofRow(table.rows) {
    Vocabulary vocabulary;
    std::vector<int> ofWord(table.columns[column].words.size(), -1);
    std::unordered_map<uint64_t, int> ofNumber;
    for (size_t row = 0; row < table.rows; ++row) {
      const double value = table.at(row, column);
      int& category = cell::isWord(value)
                          ? ofWord[cell::wordIndex(value)]
                          : ofNumber.try_emplace(exact::bitCast<uint64_t>(value), -1).first->second;
      if (category < 0) category = int(vocabulary.add(keyOf(table.text(row, column))));
      if (size_t(category) == firstRows.size()) firstRows.push_back(row);
      ofRow[row] = category;
    }
    keys = std::move(vocabulary.texts);
  }

  // For each key, its place among `known`, or -1. Failing an exact match, letter case and a full stop
  // at the end are overlooked.
  std::vector<int> placesIn(const std::vector<std::string>& known) const {
    const auto loosely = [](std::string_view key) {
      if (key.size() > 1) dropSuffix(key, ".");
      return lowercase(key);
    };
    std::map<std::string, int> exactly;
    std::map<std::string, int> nearly;
    for (size_t i = 0; i < known.size(); ++i) {
      exactly.emplace(keyOf(known[i]), int(i));
      const auto [entry, added] = nearly.emplace(loosely(known[i]), int(i));
      if (!added) entry->second = -1;
    }
    std::vector<int> places;
    for (const std::string& key : keys) {
      const auto match = exactly.find(key);
      const auto near = nearly.find(loosely(key));
      places.push_back(match != exactly.end()                   ? match->second
                       : near != nearly.end() && key.size() > 1 ? near->second
                                                                : -1);
    }
    return places;
  }
};

// The columns with this name, or else with this name in another letter case.
inline std::vector<size_t> columnsNamed(const Table& table, const std::string& name) {
  std::vector<size_t> exactly;
  std::vector<size_t> nearly;
  for (size_t column = 0; column < table.width() && !name.empty(); ++column) {
    if (table.columns[column].name == name) exactly.push_back(column);
    if (lowercase(table.columns[column].name) == lowercase(name)) nearly.push_back(column);
  }
  return exactly.empty() ? nearly : exactly;
}

inline std::string describeColumns(const Table& table) {
  if (!table.named)
    return "it has no header, so its columns go by number, from 1 to " + std::to_string(table.width());
  std::vector<std::string> names;
  for (const Column& column : table.columns) names.push_back(column.name);
  return "its columns are " + listed(names, 30);
}

// The columns that a flag lists between commas: by name, or else by number from 1, or as a range like 3-7.
inline std::vector<size_t> columnsListed(const Table& table, const std::string& list, const char* flag) {
  std::vector<size_t> columns;
  if (list.empty()) return columns;
  std::vector<bool> taken(table.width());
  const bool oneName = !columnsNamed(table, cleanCell(list)).empty();  // which may hold a comma
  for (const std::string& typed : oneName ? std::vector{list} : splitAt(list, ',')) {
    const std::string item = cleanCell(typed);
    std::vector<size_t> found = columnsNamed(table, item);
    if (found.size() > 1) {
      throw badFile(table.source, format("%s: columns %zu and %zu are both named %s; give the number of one",
                                         flag, found[0] + 1, found[1] + 1, inQuotes(item).c_str()));
    }
    const std::vector<std::string> ends = splitAt(item, '-');
    if (found.empty() && ends.size() <= 2 && item.find_first_not_of("-0123456789") == std::string::npos) {
      const double first = readNumber(ends.front(), '.').value_or(0);
      const double last = readNumber(ends.back(), '.').value_or(0);
      if (first >= 1 && first <= last && last <= double(table.width())) {
        for (auto number = size_t(first); number <= size_t(last); ++number) found.push_back(number - 1);
      }
    }
    if (found.empty()) {
      throw badFile(table.source, format("%s: there is no column %s; ", flag, inQuotes(item).c_str()) +
                                      describeColumns(table));
    }
    for (const size_t column : found) {
      if (!taken[column]) columns.push_back(column);
      taken[column] = true;
    }
  }
  return columns;
}

inline bool isNamedLikeAnId(const std::string& name) {
  const std::string lower = lowercase(name);
  if (isOneOf(lower, {"index", "idx", "row", "rowname", "rownames", "rownumber", "no", "no.", "nr", "#"}))
    return true;
  for (const char* word : {"paid", "bid", "acid", "liquid", "fluid", "solid", "lipid", "valid", "grid"}) {
    if (endsWith(lower, word) && !endsWith(name, "Id")) return false;
  }
  return endsWith(lower, "id") || startsWith(lower, "id_") || startsWith(lower, "unnamed: 0");
}

// Whether a column only tells the rows apart, as its name and its values both suggest.
inline bool isIdentifier(const Table& table, size_t column) {
  const std::string& name = table.columns[column].name;
  if (table.isArray() || !(name.empty() ? column == 0 : isNamedLikeAnId(name))) return false;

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
  std::sort(values.begin(), values.end());
  return 5 * size_t(std::unique(values.begin(), values.end()) - values.begin()) > 4 * table.rows;
}

}  // namespace mlp
