// A column read as categories or classes: which of its cells are the same value.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "../cells/numbers.h"
#include "../table.h"

namespace mlp {

// Spellings of one value share a key: 1, +1 and 1.0, or true and TRUE. With `spelt`, 3.1 and 3.10 do not.
inline std::string keyOf(const std::string& text, bool spelt = false) {
  const bool plain = text.size() <= 15 && text.find_first_not_of("+-.0123456789") == std::string::npos;
  if (const auto number = plain ? readNumber(text, '.') : std::nullopt)
    return spelt && *number != std::floor(*number) ? text : exactDecimal(*number);
  const std::string lower = lowercase(text);
  return isOneOf(lower, {"true", "false", "yes", "no"}) ? lower : text;
}

// Without letter case, a full stop at the end, or the choice of how to write an accent.
inline std::string loosely(std::string_view key) {
  if (key.size() > 1) dropSuffix(key, ".");
  return lowercase(decomposed(key));
}

// Words about two names that may be one, such as cat and Cat; empty if there are none.
inline std::string describeLookalikes(const std::vector<std::string>& names) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : names) {
    const auto [earlier, fresh] = seen.emplace(loosely(name), name);
    if (fresh) continue;
    const bool onlyForm = decomposed(name) == decomposed(earlier->second);
    return inQuotes(earlier->second) + " and " + inQuotes(name) + " are kept apart" +
           (onlyForm ? ", being Unicode's NFC and NFD of one word" : "") +
           "; if they are one, spell them alike";
  }
  return "";
}

// A column read as categories, numbered in order of first appearance. The key of a missing value is empty.
struct Categories {
  std::vector<int> ofRow;
  std::vector<std::string> keys;
  std::vector<size_t> firstRows;

  // A word like NA means a missing value, unless it is among `values`.
  Categories(const Table& table, size_t column, const std::vector<std::string>& values)
      : ofRow(largeVector<int>(table.rows)) {
    const auto keyOfCell = [&](const std::string& text) {
      const bool missing =
          meansMissing(text) && std::find(values.begin(), values.end(), text) == values.end();
      return missing ? "" : keyOf(text, true);
    };
    Vocabulary vocabulary;
    std::vector<int> ofWord(table.columns[column].words.size(), -1);
    std::vector<int> ofByte(256, -1);
    std::unordered_map<uint64_t, int> ofNumber;
    for (size_t row = 0; row < table.rows; ++row) {
      const double value = table.at(row, column);
      int& category = cell::isWord(value) ? ofWord[cell::wordIndex(value)]
                      : cell::isByte(value) && !std::signbit(value)
                          ? ofByte[int(value)]
                          : ofNumber.try_emplace(exact::bitCast<uint64_t>(value), -1).first->second;
      if (category < 0) category = int(vocabulary.add(keyOfCell(table.text(row, column))));
      if (size_t(category) == firstRows.size()) firstRows.push_back(row);
      ofRow[row] = category;
    }
    keys = std::move(vocabulary.texts);
  }

  // For each key, its place among `known`, or -1. Failing an exact match, a loose one will do.
  std::vector<int> placesIn(const std::vector<std::string>& known) const {
    std::map<std::string, int> exactly;
    std::map<std::string, int> nearly;
    const bool booleans = spellBooleans(known);
    for (size_t i = 0; i < known.size(); ++i) {
      exactly.emplace(keyOf(known[i], true), int(i));
      const auto [entry, added] = nearly.emplace(looseKey(known[i], booleans), int(i));
      if (!added) entry->second = -1;
    }
    std::vector<int> places;
    for (const std::string& key : keys) {
      const auto match = exactly.find(key);
      const auto near = nearly.find(looseKey(key, booleans));
      const bool letter = !booleans && key.size() == 1 && !isDigit(key[0]);  // m need not be M
      places.push_back(match != exactly.end()            ? match->second
                       : near != nearly.end() && !letter ? near->second
                                                         : -1);
    }
    return places;
  }

 private:
  // 1,5 is 1.5, true and yes are 1, and so is Y among booleans. A fraction is the same in float32, and a date
  // however ISO spells it.
  static std::string looseKey(std::string_view text, bool booleans) {
    if (const std::optional<bool> truth = booleans ? readBooleanOrLetter(text) : readBoolean(text))
      return *truth ? "1" : "0";
    const auto number =
        text.size() <= 15 && text.find(',') != std::string::npos ? readNumber(text, ',') : std::nullopt;
    const auto fraction = number ? number
                          : text.find_first_not_of("-.0123456789") == std::string::npos
                              ? readNumber(text, '.')
                              : std::nullopt;
    if (fraction && *fraction != std::floor(*fraction) && std::fabs(*fraction) < 1e4)
      return exactDecimal(double(float(*fraction)));
    const auto days =
        text.size() >= 6 && (text[4] == '-' || text[4] == 'Q') ? readDate(text, false) : std::nullopt;
    return number ? exactDecimal(*number) : days ? dateText(*days) : loosely(keyOf(std::string(text)));
  }
};

// How often each category occurs in some rows.
struct CategoryCounts {
  static constexpr size_t kFew = 32;

  std::vector<size_t> rows;  // of each category
  std::vector<int> seen;     // in order of first appearance
  size_t present = 0;        // the rows that are not missing
  size_t distinct = 0;       // the categories of those

  CategoryCounts(const Categories& categories, const Rows& some) : rows(categories.keys.size()) {
    for (const size_t row : some) {
      const int category = categories.ofRow[row];
      if (rows[category]++ == 0) seen.push_back(category);
      present += size_t(!categories.keys[category].empty());
    }
    distinct = seen.size() - size_t(present < some.size());
  }

  bool rarelyRepeat() const {
    return (distinct == present && present > 3) || (distinct > kFew / 2 && 2 * distinct > present);
  }

  // All of a few categories. Of many, the commonest that repeat.
  std::vector<int> worthAFeature() const {
    if (distinct <= kFew) return seen;
    if (distinct == present) return {};
    std::vector<int> kept = seen;
    std::stable_sort(kept.begin(), kept.end(), [&](int a, int b) { return rows[a] > rows[b]; });
    while (kept.size() > limits::kCategories || rows[kept.back()] == 1) kept.pop_back();
    return kept;
  }
};

}  // namespace mlp
