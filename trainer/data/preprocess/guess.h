// Guesses the type of a column of text. This happens only in training, and never to a column that has a type.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "convert.h"

namespace mlp {

struct Guess : Conversion {
  bool hasNumbers = false;    // of categories: more than half of the cells are numbers
  bool hasFractions = false;  // and not all of those are whole
};

// Such as <0.60 or ND, for not detected: a measurement that is only known to lie beyond a bound.
inline bool isCensored(std::string_view word) {
  if (isOneOf(lowercase(word), {"nd", "n.d.", "not detected", "bdl", "blq", "bql", "<lod", "<loq", "trace"}))
    return true;
  if (!dropPrefix(word, "<") && !dropPrefix(word, ">") && !dropPrefix(word, "≤") && !dropPrefix(word, "≥"))
    return false;
  dropPrefix(word, "=");
  return isQuantity(word);
}

inline bool holdsBooleans(const Table& table, size_t column) {
  if (!spellBooleans(table.columns[column].words)) return false;
  for (size_t row = 0; row < table.rows; ++row) {
    const double value = table.at(row, column);
    if (!std::isnan(value) && value != 0 && value != 1) return false;
  }
  return true;
}

// Whether dates like 24-01-31 have their year first: the last part takes a month's days, and the first few
// values.
inline bool startWithShortYears(const std::vector<std::string>& words) {
  std::set<int> firsts;
  std::set<int> lasts;
  for (std::string_view word : words) {
    if (word.size() < 8 || isDigit(word[2]) || isDigit(word[5])) continue;
    std::string_view end = word.substr(6);
    firsts.insert(dates::takeNumber(word).value);
    lasts.insert(dates::takeNumber(end).value);
  }
  return lasts.size() >= 20 && lasts.size() > 2 * firsts.size() && *lasts.begin() >= 1 &&
         (*lasts.rbegin() == 30 || *lasts.rbegin() == 31);
}

// How many of a column's cells are of each kind.
class Census {
 public:
  Census(const Table& table, size_t column) {
    const std::vector<std::string>& words = table.columns[column].words;
    std::vector<size_t> counts(words.size());
    for (size_t row = 0; row < table.rows; ++row) {
      const double value = table.at(row, column);
      if (cell::isWord(value)) ++counts[cell::wordIndex(value)];
      if (!std::isnan(value)) addNumber({value, ""}, 1);
    }
    std::vector<std::optional<Quantity>> read(words.size());
    for (size_t i = 0; i < words.size(); ++i) {
      if (counts[i] == 0 || meansNoNumber(words[i])) {
        counts[i] = 0;
      } else if (!(read[i] = readQuantity(words[i], '.'))) {
        read[i] = readQuantity(words[i], ',');
      }
    }
    const bool wordsAreUnits = findsUnits(words, read, counts);
    for (size_t i = 0; i < words.size(); ++i) {
      if (counts[i] == 0) continue;
      if (read[i] && (wordsAreUnits || !hasWordForUnit(*read[i]))) {
        addNumber(*read[i], counts[i]);
      } else {
        addOther(words[i], counts[i]);
      }
    }
  }

  // The commonest. A percent sign changes a number's size, so it has to be commoner than none.
  std::string unit() const {
    Unit best;
    for (const auto& [key, each] : units_) {
      if (each.cells > best.cells && (key != "%" || each.cells >= bare)) best = each;
    }
    return best.spelling;
  }

  bool areDates() const {
    return 10 * dates_ >= 9 * (numbers + others) || (dates_ > 2 && dates_ + 1 == numbers + others);
  }

  // Words among measurements are mistakes or gaps, however many, and so are a few among any numbers: the
  // column counts as numbers, and converting it refuses them. But 1, 2, 3+ are categories, as are "1 room",
  // "2 rooms", "studio", and codes of which only some happen to be all digits.
  bool areNumbers() const {
    constexpr size_t kFewWords = 3;
    if (isMeasured() && otherWords_ <= kFewWords) return true;
    if (anyFraction && anyCensored_ && otherWords_ <= kFewWords && !anyRange_) return true;
    if (numbers <= others || (anyWordForUnit_ && !isMeasured() && (others + bare > 0 || units_.size() > 1)))
      return false;
    const bool mayBeRanges = (anyRange_ || anyCensored_) && !isMeasured() && others > 2;
    return others == 1 || (mayBeRanges ? 100 : 10) * others <= numbers + others;
  }

  size_t numbers = 0;
  size_t bare = 0;  // the numbers that have no unit, but for zeros
  size_t others = 0;
  bool anyFraction = false;

 private:
  static constexpr size_t kFewValues = 12;

  struct Unit {
    std::string spelling;
    size_t cells = 0;
  };

  static bool hasWordForUnit(const Quantity& read) { return !read.unit.empty() && !isSign(read.unit); }

  // Words after numbers are units if most numbers have one, and they are few. Those of 3rd, 4WD and 12A are
  // not.
  bool findsUnits(const std::vector<std::string>& words, const std::vector<std::optional<Quantity>>& read,
                  const std::vector<size_t>& counts) const {
    constexpr size_t kMostUnits = 4;
    std::set<std::string> keys;
    size_t with = 0;
    size_t without = numbers;
    size_t different = 0;
    bool likeCodes = true;
    for (size_t i = 0; i < words.size() && keys.size() <= kMostUnits; ++i) {
      if (!read[i]) continue;
      const auto [value, unit] = *read[i];
      (hasWordForUnit(*read[i]) ? with : without) += counts[i];
      if (!hasWordForUnit(*read[i])) continue;
      keys.insert(unitKey(unit));
      ++different;
      likeCodes = likeCodes && value == std::floor(value) && words[i].find(' ') == std::string::npos &&
                  std::all_of(unit.begin(), unit.end(), [](char c) { return c >= 'A' && c <= 'Z'; });
    }
    return with > without && keys.size() <= kMostUnits && keys.count("th") == 0 &&
           !(likeCodes && (keys.size() > 1 || different <= kFewValues));
  }

  bool isMeasured() const { return values_.size() > kFewValues; }

  void addNumber(const Quantity& read, size_t cells) {
    numbers += cells;
    anyFraction = anyFraction || read.value != std::floor(read.value);
    if (!isMeasured()) values_.insert(read.value);
    if (read.unit.empty()) {
      bare += read.value != 0 ? cells : 0;
      return;
    }
    anyWordForUnit_ = anyWordForUnit_ || hasWordForUnit(read);
    units_.try_emplace(unitKey(read.unit), Unit{std::string(read.unit)}).first->second.cells += cells;
  }

  void addOther(const std::string& word, size_t cells) {
    others += cells;
    if (isDate(word)) dates_ += cells;
    if (isCensored(word)) {
      anyCensored_ = true;
      return;
    }
    ++otherWords_;
    anyRange_ = anyRange_ || word.find_first_of("0123456789") != std::string::npos;
  }

  std::set<double> values_;  // the first few different numbers
  std::map<std::string, Unit> units_;
  size_t dates_ = 0;
  size_t otherWords_ = 0;  // different ones, but for those that are censored
  bool anyRange_ = false;  // one of those has a digit, like 3+ or 10-19
  bool anyCensored_ = false;
  bool anyWordForUnit_ = false;
};

// `numeric` says that --numeric names the column.
inline Guess guessType(const Table& table, size_t column, bool numeric) {
  const Column& stored = table.columns[column];
  Guess guess{{stored.type, stored.notation}};
  numeric = guess.takesBooleans = guess.notation.textIsMissing = numeric || stored.notation.textIsMissing;
  if (stored.type != ColumnType::kText && !(numeric && stored.type == ColumnType::kCategory)) return guess;
  guess.type = ColumnType::kNumber;
  if (stored.words.empty()) return guess;
  if (!numeric && holdsBooleans(table, column)) {
    guess.type = ColumnType::kBoolean;
    guess.notation.inWords =
        std::any_of(stored.words.begin(), stored.words.end(), [](const std::string& word) {
          return isOneOf(lowercase(word), {"yes", "no", "y", "n", "t", "f"});
        });
    return guess;
  }

  const Census census(table, column);
  if (!numeric && census.others > 0 && census.areDates()) {
    guess.type = ColumnType::kDate;
    guess.notation.dayFirst = dateWays(stored).shown;
    guess.notation.zone = zoneOf(stored);
  } else if (numeric || census.areNumbers() || census.numbers + census.others == 0) {
    guess.notation.otherDecimalMark = showsOtherDecimalMark(table, column);
    guess.notation.unit = census.unit();
    // Only a currency may be left out: 900 beside 1.5k, or 0.2 beside 30%, is of another size.
    guess.notation.unitIsOptional = census.bare > 0 && currencySignLength(guess.notation.unit) > 0;
  } else {
    guess = {{ColumnType::kCategory}, census.numbers > census.others, census.anyFraction};
  }
  return guess;
}

}  // namespace mlp
