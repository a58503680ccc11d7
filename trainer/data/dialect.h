// How a table is written as text. The flags can give each part, and a model keeps those of its training file.
#pragma once

#include <cctype>
#include <optional>
#include <string>
#include <string_view>

namespace mlp {

inline bool canDelimit(char c) {
  return c > 0 && c < 127 && std::isalnum(c) == 0 &&
         std::string_view("\"\r\n.+-").find(c) == std::string_view::npos;
}

// A part that is empty is not known.
struct Dialect {
  std::optional<bool> header;
  std::optional<char> delimiter;  // a space stands for any run of spaces and tabs
  std::optional<char> decimalMark;
  std::string encoding;  // as iconv names it
};

}  // namespace mlp
