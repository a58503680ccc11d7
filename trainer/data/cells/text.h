// Text as people save it, turned into plain UTF-8.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "accents.h"
#include "base/affixes.h"
#include "base/spelling.h"

namespace mlp {

// Each removes the piece if it is there, and says whether it was.
inline bool dropPrefix(std::string_view& text, std::string_view prefix) {
  if (!startsWith(text, prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

inline bool dropSuffix(std::string_view& text, std::string_view suffix) {
  if (!endsWith(text, suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

inline bool isDigit(char c) { return c >= '0' && c <= '9'; }

inline bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

inline std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c;
  return lower;
}

// Without the spaces and control characters at its ends.
inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && uint8_t(text.front()) <= ' ') text.remove_prefix(1);
  while (!text.empty() && uint8_t(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

// A user's text inside a message.
inline std::string inQuotes(std::string_view text) { return '"' + abridged(text) + '"'; }

// Such as "a, b, c and 9 more".
inline std::string listed(const std::vector<std::string>& words, size_t most = 12) {
  std::string text;
  for (size_t i = 0; i < std::min(words.size(), most); ++i)
    text += (i == 0 ? "" : ", ") + abridged(words[i], 60);
  return words.size() > most ? text + format(" and %zu more", words.size() - most) : text;
}

// Such as "1 row" and "2 rows".
inline std::string counted(size_t count, const char* noun) {
  return format("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

// One cell, trimmed, with plain spaces for no-break ones.
inline std::string cleanCell(std::string_view cell) {
  if (std::all_of(cell.begin(), cell.end(), [](char c) { return uint8_t(c) < 0x80; })) {
    return std::string(trimmed(cell));
  }
  std::string clean;
  for (std::string_view rest = cell; !rest.empty();) {
    if (dropPrefix(rest, "\u00A0") || dropPrefix(rest, "\u202F") || dropPrefix(rest, "\u2009")) {
      clean += ' ';
    } else if (!dropPrefix(rest, "\uFEFF") && !dropPrefix(rest, "\u200B")) {
      clean += rest.front();
      rest.remove_prefix(1);
    }
  }
  return std::string(trimmed(clean));
}

// A column's name without its letter case, the spaces around it, or the "# " that numpy.savetxt puts before
// the first.
inline std::string plainName(std::string_view name) {
  dropPrefix(name, "# ");
  return lowercase(decomposed(cleanCell(name)));
}

// True, false, yes or no, in any letter case.
inline std::optional<bool> readBoolean(std::string_view cell) {
  const std::string lower = cell.size() <= 5 ? lowercase(cell) : "";
  if (isOneOf(lower, {"true", "yes"})) return true;
  return isOneOf(lower, {"false", "no"}) ? std::optional(false) : std::nullopt;
}

// Where a boolean is expected, its first letter will do.
inline std::optional<bool> readBooleanOrLetter(std::string_view cell) {
  if (isOneOf(cell, {"t", "T", "y", "Y"})) return true;
  return isOneOf(cell, {"f", "F", "n", "N"}) ? std::optional(false) : readBoolean(cell);
}

// Whether a cell says "no value" wherever it stands. Na is sodium, and "-" or "None" may be a class.
inline bool meansMissing(std::string_view cell) {
  return cell.size() <= 4 && cell != "Na" &&
         isOneOf(lowercase(cell),
                 {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "#n/a", "<na>", "\\n"});
}

// Whether these are words for true and false, perhaps with 1, 0 and gaps. Single letters count only as a
// pair.
inline bool spellBooleans(const std::vector<std::string>& words) {
  using Letters = std::set<std::string>;
  Letters letters;
  bool anyWord = false;
  for (const std::string& word : words) {
    if (meansMissing(word) || isOneOf(word, {"0", "1", "0.0", "1.0"})) continue;
    if (!readBooleanOrLetter(word)) return false;
    if (word.size() == 1) letters.insert(lowercase(word));
    anyWord = true;
  }
  return anyWord && (letters.empty() || letters == Letters{"t", "f"} || letters == Letters{"y", "n"});
}

// Whether it says so in a column of numbers or dates.
inline bool meansNoNumber(std::string_view cell) {
  return meansMissing(cell) ||
         (cell.size() <= 4 && isOneOf(lowercase(cell), {"none", "-", "--", ".", "..", "–", "—"}));
}

}  // namespace mlp
