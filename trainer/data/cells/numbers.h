// Numbers in text: a fast reader for the plain spelling, and a patient one for the others.
// Both round correctly, so a number is the same double on every machine.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "base/arithmetic.h"
#include "units.h"

namespace mlp {

// digits * 10^exponent, where one rounding gives that.
inline std::optional<double> decimalValue(uint64_t digits, int exponent) {
  constexpr int kMostFives = 27;  // 5^27 fits 63 bits
  struct Powers {
    uint64_t ofFive[kMostFives + 1] = {1};
    constexpr Powers() {
      for (int i = 1; i <= kMostFives; ++i) ofFive[i] = ofFive[i - 1] * 5;
    }
  };
  static constexpr Powers kPowers;
  if (digits == 0) return 0.0;
  if (exponent < -kMostFives || exponent > 22) return {};
  const uint64_t fives = kPowers.ofFive[std::abs(exponent)];
  if ((digits | fives) >> 53 == 0) {  // both are exact as doubles
    const double scaled = exponent < 0 ? double(digits) / double(fives) : double(digits) * double(fives);
    return scaled * exact::powerOfTwo<double>(exponent);
  }
  if (exponent > 0) return {};
  // A quotient of 63 or 64 bits whose last bit records any remainder rounds as the true one does.
  const int up = __builtin_clzll(digits);
  const int down = __builtin_clzll(fives);
  const __uint128_t dividend = __uint128_t(digits << up) << 63;
  const auto quotient = uint64_t(dividend / (fives << down));
  const bool remainder = __uint128_t(quotient) * (fives << down) != dividend;
  return double(quotient | uint64_t(remainder)) * exact::powerOfTwo<double>(exponent + down - up - 63);
}

// Reads a number like -12.5e3 from `at`, and returns where it ends; null if none starts there.
// The text must end in something that cannot continue a number, as a std::string does.
inline const char* scanNumber(const char* at, char decimalMark, double& value) {
  const bool negative = *at == '-';
  const char* const first = at += int(negative);
  uint64_t digits = 0;
  int64_t significant = 0;
  const auto takeDigits = [&] {
    const char* const from = at;
    while (significant == 0 && *at == '0') ++at;
    for (; isDigit(*at); ++at, ++significant) digits = digits * 10 + uint64_t(*at - '0');
    return at - from;
  };
  const int64_t whole = takeDigits();
  int64_t fraction = 0;
  if (*at == decimalMark) {
    ++at;
    fraction = takeDigits();
  }
  if (whole + fraction == 0) return nullptr;

  int64_t exponent = 0;
  if (*at == 'e' || *at == 'E') {
    const bool below = *++at == '-';
    at += int(below || *at == '+');
    if (!isDigit(*at)) return nullptr;
    for (; isDigit(*at); ++at) exponent = std::min<int64_t>(exponent * 10 + (*at - '0'), 1 << 30);
    if (below) exponent = -exponent;
  }
  exponent = std::max<int64_t>(exponent - fraction, -(1 << 30));
  if (const auto quick = significant <= 19 ? decimalValue(digits, int(exponent)) : std::nullopt) {
    value = *quick;
  } else {
    std::string copy(first, at);
    std::replace(copy.begin(), copy.end(), decimalMark, '.');
    value = std::strtod(copy.c_str(), nullptr);
  }
  if (negative) value = 0 - value;
  return at;
}

// The value of digits such as 007, 1.5e3 or 1,234.50. Thousands may be set apart by a space, an apostrophe,
// or whichever of point and comma is not the decimal mark.
inline std::optional<double> readDigits(std::string_view text, char decimalMark) {
  if (text.empty() || !(isDigit(text[0]) || text[0] == decimalMark)) return {};
  const auto digitsAt = [&](size_t at) {
    return std::min(text.find_first_not_of("0123456789", at), text.size()) - at;
  };
  size_t at = digitsAt(0);
  std::string plain(text.substr(0, at));
  const char separator = at < text.size() ? text[at] : '\0';
  const bool groups = separator == ' ' || separator == '\'' || separator == (decimalMark == '.' ? ',' : '.');
  if (groups && at <= 3 && text[0] != '0') {
    size_t group = 0;
    for (; at < text.size() && text[at] == separator; at += 1 + group) {
      group = digitsAt(at + 1);
      if (group != 3 && !(group == 2 && separator == ',')) return {};  // India writes 12,34,567
      plain += text.substr(at + 1, group);
    }
    if (group != 3) return {};
  }
  plain += text.substr(at);
  double value = 0;
  if (scanNumber(plain.c_str(), decimalMark, value) != plain.c_str() + plain.size()) return {};
  return value;
}

// A number as a cell writes it.
struct Quantity {
  double value;
  std::string_view unit;  // empty if it has none
};

// The value of a cell such as +1.5, $1,234.50, $ (12), 72 kg or 45 %, which is 45.
inline std::optional<Quantity> readQuantity(std::string_view text, char decimalMark) {
  if (text.find_first_of("0123456789-") == std::string_view::npos) return {};
  bool negative = false;
  const auto dropSign = [&] {
    text = trimmed(text);
    if (negative || dropPrefix(text, "+")) return;
    const bool brackets = text.size() > 2 && text.front() == '(' && text.back() == ')';  // an accountant's
    if (brackets) text = text.substr(1, text.size() - 2);
    negative = brackets || dropPrefix(text, "-") || dropPrefix(text, "−");
  };
  dropSign();
  std::string_view unit = takeCurrency(text);
  if (unit.empty()) unit = takeUnit(text);
  if (isSign(unit) && unit != "%" && trimmed(text) == "-") return Quantity{0, unit};  // an accountant's zero
  if (!unit.empty()) dropSign();
  // Ledgers put the minus last. Without a fraction, 5- may be a grade or an open range.
  if (!negative && text.find_first_of(".,") != std::string_view::npos) negative = dropSuffix(text, "-");
  const std::optional<double> value = readDigits(trimmed(text), decimalMark);
  if (!value) return {};
  return Quantity{negative ? 0 - *value : *value, unit};
}

// A cell that is a number wherever it stands. One like 4WD or 3rd is only a number among its like.
inline std::optional<double> readNumber(std::string_view text, char decimalMark) {
  const std::optional<Quantity> read = readQuantity(text, decimalMark);
  return read && (read->unit.empty() || isSign(read->unit)) ? std::optional(read->value) : std::nullopt;
}

inline bool isNumber(std::string_view text) { return readNumber(text, '.') || readNumber(text, ','); }
inline bool isQuantity(std::string_view text) { return readQuantity(text, '.') || readQuantity(text, ','); }

}  // namespace mlp
