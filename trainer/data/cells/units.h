// The unit that a number is written with: a currency before or after it, a percent sign, or a word like kg.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

#include "text.h"

namespace mlp {

// The length of a currency's sign, such as €, $ or US$, at the start of a text; 0 if there is none.
inline size_t currencySignLength(std::string_view text) {
  size_t letters = 0;
  while (letters < std::min<size_t>(text.size(), 3) && text[letters] >= 'A' && text[letters] <= 'Z')
    ++letters;
  if (startsWith(text.substr(letters), "$")) return letters + 1;
  if (text.empty() || uint8_t(text[0]) < 0x80) return 0;
  const std::string_view first = text.substr(0, utf8Length(text, 0));
  const bool inCurrencyBlock = first >= "\u20A0" && first <= "\u20CF";
  return inCurrencyBlock || isOneOf(first, {"¢", "£", "¥", "￥", "฿", "৳"}) ? first.size() : 0;
}

// Whether a unit is a percent sign or a currency's sign, which never stand in a name or a code.
inline bool isSign(std::string_view unit) {
  return unit == "%" || (!unit.empty() && currencySignLength(unit) == unit.size());
}

// Takes a currency off the start of a number. No other word may stand there: "Room 12" is a name.
inline std::string_view takeCurrency(std::string_view& text) {
  if (text.empty() || isDigit(text[0])) return {};
  size_t length = currencySignLength(text);
  for (const std::string_view code : {"USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "BRL",
                                      "SEK", "NOK", "DKK", "PLN", "Rs.", "Rs", "Rp", "kr.", "kr"}) {
    if (length == 0 && startsWith(text, code)) length = code.size();
  }
  const std::string_view currency = text.substr(0, length);
  text.remove_prefix(length);
  return currency;
}

// Takes a unit such as %, €, kg, km/h, °C, m2 or sq ft off the end of a number.
inline std::string_view takeUnit(std::string_view& text) {
  constexpr size_t kLongest = 12;
  size_t end = 0;
  const auto inNumber = [&](size_t at) {
    const bool exponent = (text[at] == 'e' || text[at] == 'E') && at + 1 < text.size() &&
                          (isDigit(text[at + 1]) || text[at + 1] == '-' || text[at + 1] == '+');
    return isDigit(text[at]) || exponent || std::string_view(".,' ()+-").find(text[at]) != std::string::npos;
  };
  while (end < text.size() && inNumber(end)) ++end;
  const std::string_view unit = text.substr(end);
  if (unit.empty() || unit.size() > kLongest || std::count(unit.begin(), unit.end(), ' ') > 1) return {};
  const bool power = unit.size() > 1 && unit.size() <= 3 && endsWith(unit.substr(0, unit.size() - 1), "m") &&
                     (unit.back() == '2' || unit.back() == '3');
  const bool startsWell = std::isalpha(uint8_t(unit[0])) != 0 || uint8_t(unit[0]) >= 0x80 || isSign(unit);
  if (!startsWell ||
      unit.substr(0, unit.size() - size_t(power)).find_first_of("0123456789,;") != std::string::npos)
    return {};
  text = text.substr(0, end);
  return unit;
}

// The same for every spelling of a unit: kg and KG, or day and days. But mW is not MW, and ms is not m.
inline std::string unitKey(std::string_view unit) {
  dropSuffix(unit, ".");
  std::string key = lowercase(unit);
  if (key.size() > 2 && key.back() == 's') key.pop_back();
  if (key.size() == 2 && unit[0] == 'M') key[0] = 'M';
  return key;
}

}  // namespace mlp
