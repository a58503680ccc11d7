// How numbers and users' text are spelled in what the program writes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "error.h"
#include "setting_name.h"

namespace mlp {

// Few digits where they are enough, and always enough to read back as the same value.
inline std::string exactDecimal(double value) {
  for (const int digits : {15, 16}) {
    std::string text = format("%.*g", digits, value);
    if (std::strtod(text.c_str(), nullptr) == value) return text;
  }
  return format("%.17g", value);
}

inline std::string hexDigits(uint64_t value) {
  return format("%016llx", static_cast<unsigned long long>(value));
}

inline void appendUtf8(std::string& out, uint32_t codePoint) {
  const int extra = int(codePoint >= 0x80) + int(codePoint >= 0x800) + int(codePoint >= 0x10000);
  constexpr uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  out += char(kLeads[extra] | codePoint >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) out += char(0x80 | (codePoint >> (6 * i) & 0x3F));
}

// The length of the UTF-8 character that starts at `at`, or 0 if none does.
inline size_t utf8Length(std::string_view text, size_t at) {
  const auto lead = uint8_t(text[at]);
  if (lead < 0x80) return 1;
  const size_t length = 2 + size_t(lead >= 0xE0) + size_t(lead >= 0xF0);
  if (lead < 0xC2 || lead > 0xF4 || at + length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((uint8_t(text[at + i]) & 0xC0) != 0x80) return 0;
    code = code << 6 | (uint8_t(text[at + i]) & 0x3F);
  }
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  return code < kLeast[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF) ? 0 : length;
}

// The text, with the replacement character for each byte that is not UTF-8.
inline std::string validUtf8(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size();) {
    const size_t length = utf8Length(text, at);
    out += length > 0 ? text.substr(at, length) : "\xEF\xBF\xBD";
    at += std::max<size_t>(length, 1);
  }
  return out;
}

// Whether a terminal would obey this UTF-8 character, rather than show it.
inline bool isControl(std::string_view character) {
  return character < " " || (character >= "\x7F" && character < "\xC2\xA0");
}

// Lines that a terminal shows as they are, whatever name of a file or column they hold.
inline std::string printable(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size();) {
    const size_t length = utf8Length(text, at);
    const std::string_view character = text.substr(at, std::max<size_t>(length, 1));
    out += length == 0 || (isControl(character) && character != "\n" && character != "\t") ? "?" : character;
    at += character.size();
  }
  return out;
}

// Text that is safe in a line of a message or a label: valid, short, and free of control characters.
inline std::string abridged(std::string_view text, size_t mostCharacters = 40) {
  std::string out;
  size_t at = 0;
  for (size_t count = 0; at < text.size() && count < mostCharacters; ++count) {
    const size_t length = utf8Length(text, at);
    const std::string_view character = text.substr(at, std::max<size_t>(length, 1));
    const bool control = isControl(character) || character == "\xEF\xBF\xBE" || character == "\xEF\xBF\xBF";
    out += length == 0 || control ? "?" : character;
    at += character.size();
  }
  return at < text.size() ? out + "..." : out;
}

inline std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) out.append(i > 0 ? separator : "").append(parts[i]);
  return out;
}

inline std::vector<std::string> splitAt(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

}  // namespace mlp
