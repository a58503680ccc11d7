// Text as people save it, turned into plain UTF-8.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "../base/spelling.h"

namespace mlp {

inline bool startsWith(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

inline bool endsWith(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
}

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

inline std::string fromUtf16(std::string_view bytes, bool bigEndian) {
  const auto unit = [&](size_t at) {
    return uint32_t(uint8_t(bytes[at + size_t(!bigEndian)])) << 8 | uint8_t(bytes[at + size_t(bigEndian)]);
  };
  std::string text;
  text.reserve(bytes.size() / 2);
  for (size_t at = 0; at + 2 <= bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (code >> 10 == 0xD800 >> 10 && at + 4 <= bytes.size() && unit(at + 2) >> 10 == 0xDC00 >> 10) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    appendUtf8(text, code >> 11 == 0xD800 >> 11 ? 0xFFFD : code);
  }
  return text;
}

// A whole file in an encoding that spells ASCII as ASCII. UTF-16 shows by its mark, or else by its zeros.
inline std::string withoutUtf16(std::string bytes) {
  const size_t pairs = std::min<size_t>(bytes.size(), 512) / 2;
  size_t zeros[2] = {0, 0};
  for (size_t at = 0; at < 2 * pairs; ++at) zeros[at % 2] += size_t(bytes[at] == 0);
  if (startsWith(bytes, "\xFF\xFE")) return fromUtf16(bytes, false);
  if (startsWith(bytes, "\xFE\xFF") || zeros[0] > pairs / 2) return fromUtf16(bytes, true);
  if (zeros[1] > pairs / 2) return fromUtf16(bytes, false);
  return bytes;
}

inline std::string fromWindows1252(std::string_view bytes) {
  constexpr char16_t kFrom0x80[] = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
  static_assert(std::size(kFrom0x80) == 32 + 1);
  std::string text;
  for (const char c : bytes) appendUtf8(text, uint8_t(c) >> 5 == 4 ? kFrom0x80[c & 31] : uint8_t(c));
  return text;
}

// One cell as trimmed UTF-8, with plain spaces for no-break ones. What is not UTF-8 is Windows-1252.
inline std::string cleanCell(std::string_view cell) {
  if (std::all_of(cell.begin(), cell.end(), [](char c) { return uint8_t(c) < 0x80; })) {
    return std::string(trimmed(cell));
  }
  const std::string text = validUtf8(cell) == cell ? std::string(cell) : fromWindows1252(cell);
  std::string clean;
  for (std::string_view rest = text; !rest.empty();) {
    if (dropPrefix(rest, "\u00A0") || dropPrefix(rest, "\u202F") || dropPrefix(rest, "\u2009")) {
      clean += ' ';
    } else if (!dropPrefix(rest, "\uFEFF") && !dropPrefix(rest, "\u200B")) {
      clean += rest.front();
      rest.remove_prefix(1);
    }
  }
  return std::string(trimmed(clean));
}

// Whether a cell says "no value" wherever it stands. Na is sodium, and "-" or "None" may be a class.
inline bool meansMissing(std::string_view cell) {
  return cell.size() <= 4 && cell != "Na" &&
         isOneOf(lowercase(cell),
                 {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "#n/a", "<na>", "\\n"});
}

// Whether it says so in a column of numbers or dates.
inline bool meansNoNumber(std::string_view cell) {
  return meansMissing(cell) ||
         (cell.size() <= 4 && isOneOf(lowercase(cell), {"none", "-", "--", ".", "..", "–", "—"}));
}

}  // namespace mlp
