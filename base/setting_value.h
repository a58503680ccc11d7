// The text that a caller gave for a setting, read as a checked number or choice.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <string>

#include "spelling.h"

namespace mlp {

template <class T>
std::optional<T> wholeNumber(std::string_view text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// The real numbers that a setting takes.
struct Bounds {
  double least;
  double most;
  const char* description;
};
constexpr Bounds kAboveZero{std::numeric_limits<double>::min(), 1e38, "a number above 0"};

constexpr int kMostThreads = 1024;

struct SettingValue {
  std::string key;
  std::string text;
  std::string hint{};  // ends a refusal

  Error refusal(const std::string& wanted) const {
    return badUsage(setting(key) + " takes " + wanted + ", not '" + abridged(text) + "'" + hint);
  }

  template <class T>
  T whole(T least, T most) const {
    const std::optional<T> value = wholeNumber<T>(text);
    if (value && *value >= least && *value <= most) return *value;
    throw refusal("a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }

  double number(const Bounds& bounds) const {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (*end == '\0' && value >= bounds.least && value <= bounds.most) return std::fabs(value);  // not -0
    throw refusal(bounds.description);
  }

  // The text's place among the names.
  size_t choice(const char* const* names, size_t count) const {
    const auto* found = std::find(names, names + count, text);
    if (found == names + count) throw refusal("one of " + joined({names, names + count}, ", "));
    return size_t(found - names);
  }
};

}  // namespace mlp
