// A command line's flags, and their values as checked numbers and choices.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "setting_value.h"

namespace mlp {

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
    std::string given = equals == std::string::npos ? "" : words[at].substr(equals + 1);
    if (valueName.empty()) {
      if (equals != std::string::npos) throw badUsage(flag + " takes no value");
    } else {
      if (equals == std::string::npos && at + 1 < words.size() && words[at + 1].rfind("--", 0) != 0)
        given = words[++at];
      if (given.empty()) throw badUsage(flag + " needs a value: " + flag + " " + valueName);
    }
    set(flag, given);
    return at + 1;
  }

  bool has(const std::string& flag) const { return values_.count(flag) > 0; }
  void set(const std::string& flag, const std::string& given) { values_[flag] = given; }

  std::string text(const std::string& flag, const std::string& fallback = "") const {
    return has(flag) ? values_.at(flag) : fallback;
  }

  // The value's comma-separated parts; none if the flag was not given.
  std::vector<std::string> list(const std::string& flag) const {
    return has(flag) ? splitAt(text(flag), ',') : std::vector<std::string>();
  }

  SettingValue value(const std::string& flag) const { return {flag.substr(2), text(flag), hintFor(flag)}; }

  template <class T>
  T integer(const std::string& flag, T fallback, T least, T most) const {
    return has(flag) ? value(flag).whole(least, most) : fallback;
  }

  uint64_t seed(uint64_t fallback) const { return integer<uint64_t>("--seed", fallback, 0, UINT64_MAX); }

  // 0 if the flag was not given.
  int threads() const { return integer("--threads", 0, 1, kMostThreads); }

  double number(const std::string& flag, double fallback, const Bounds& bounds) const {
    return has(flag) ? value(flag).number(bounds) : fallback;
  }

  // The enumerator whose name was given; `names` is in the enumeration's order.
  template <class Enum, size_t kCount>
  Enum choice(const std::string& flag, Enum fallback, const char* const (&names)[kCount]) const {
    return has(flag) ? Enum(value(flag).choice(names, kCount)) : fallback;
  }

  Error badValue(const std::string& flag, const std::string& wanted) const {
    return value(flag).refusal(wanted);
  }

 private:
  virtual std::string hintFor(const std::string& /*flag*/) const { return ""; }

  std::map<std::string, std::string> values_;
};

}  // namespace mlp
