// A command line's flags, and their values as checked numbers and choices.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spelling.h"

namespace mlp {

template <class T>
std::optional<T> wholeNumber(std::string_view text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// The real numbers that a flag takes.
struct Bounds {
  double least;
  double most;
  const char* description;
};
constexpr Bounds kAboveZero{std::numeric_limits<double>::min(), 1e38, "a number above 0"};

// Flags are named with their dashes: flags.integer("--epochs", 20, 0, 1000).
class Flags {
 public:
  virtual ~Flags() = default;

  // The flag in words[at], which may be --flag=value.
  static std::string flagAt(const std::vector<std::string>& words, size_t at) {
    return words[at] == "-h" ? "--help" : words[at].substr(0, words[at].find('='));
  }

  // Reads that flag with its value, and returns the place of the next. `valueName` is empty for a switch.
  size_t read(const std::vector<std::string>& words, size_t at, const std::string& valueName) {
    const std::string flag = flagAt(words, at);
    const size_t equals = words[at].find('=');
    std::string value = equals == std::string::npos ? "" : words[at].substr(equals + 1);
    if (valueName.empty()) {
      if (equals != std::string::npos) throw badUsage(flag + " takes no value");
    } else {
      if (equals == std::string::npos && at + 1 < words.size() && words[at + 1].rfind("--", 0) != 0)
        value = words[++at];
      if (value.empty()) throw badUsage(flag + " needs a value: " + flag + " " + valueName);
    }
    set(flag, value);
    return at + 1;
  }

  bool has(const std::string& flag) const { return values_.count(flag) > 0; }
  void set(const std::string& flag, const std::string& value) { values_[flag] = value; }

  std::string text(const std::string& flag, const std::string& fallback = "") const {
    return has(flag) ? values_.at(flag) : fallback;
  }

  // The value's comma-separated parts; none if the flag was not given.
  std::vector<std::string> list(const std::string& flag) const {
    return has(flag) ? splitAt(text(flag), ',') : std::vector<std::string>();
  }

  template <class T>
  T integer(const std::string& flag, T fallback, T least, T most) const {
    if (!has(flag)) return fallback;
    const std::optional<T> value = wholeNumber<T>(text(flag));
    if (value && *value >= least && *value <= most) return *value;
    throw badValue(flag, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }

  uint64_t seed(uint64_t fallback) const { return integer<uint64_t>("--seed", fallback, 0, UINT64_MAX); }

  // 0 if the flag was not given.
  int threads() const { return integer("--threads", 0, 1, 1024); }

  double number(const std::string& flag, double fallback, const Bounds& bounds) const {
    if (!has(flag)) return fallback;
    const std::string word = text(flag);
    char* end = nullptr;
    const double value = std::strtod(word.c_str(), &end);
    if (*end == '\0' && value >= bounds.least && value <= bounds.most) return std::fabs(value);  // not -0
    throw badValue(flag, bounds.description);
  }

  // The enumerator whose name was given; `names` is in the enumeration's order.
  template <class Enum, size_t kCount>
  Enum choice(const std::string& flag, Enum fallback, const char* const (&names)[kCount]) const {
    if (!has(flag)) return fallback;
    const auto* found = std::find(names, names + kCount, text(flag));
    if (found != names + kCount) return Enum(found - names);
    throw badValue(flag, "one of " + joined({names, names + kCount}, ", "));
  }

  Error badValue(const std::string& flag, const std::string& wanted) const {
    return badUsage(flag + " takes " + wanted + ", not '" + abridged(text(flag)) + "'" + hintFor(flag));
  }

 private:
  virtual std::string hintFor(const std::string& /*flag*/) const { return ""; }

  std::map<std::string, std::string> values_;
};

}  // namespace mlp
