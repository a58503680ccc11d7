// Dates and times in text, read as days since 1970.
#pragma once

#include <cmath>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

#include "../column_type.h"
#include "text.h"

namespace mlp {
namespace dates {

struct Part {
  int value = 0;
  int digits = 0;  // 0 for the name of a month, and where nothing was found
};

inline Part takeNumber(std::string_view& text) {
  Part part;
  for (; !text.empty() && isDigit(text[0]) && part.digits < 5; text.remove_prefix(1), ++part.digits) {
    part.value = part.value * 10 + (text[0] - '0');
  }
  return part;
}

inline Part takePart(std::string_view& text) {
  constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                          "may",       "june",     "july",     "august",
                                          "september", "october",  "november", "december"};
  for (int month = 0; month < 12 && !text.empty() && !isDigit(text[0]); ++month) {
    if (dropPrefix(text, kMonths[month]) || dropPrefix(text, kMonths[month].substr(0, 3)))
      return {month + 1, 0};
  }
  return takeNumber(text);
}

// Seconds since midnight, from such as 9:30, 09:30:15.5 pm or 09:30:15+01:00.
inline std::optional<int> readTime(std::string_view text) {
  Part hour = takeNumber(text);
  const Part minute = dropPrefix(text, ":") ? takeNumber(text) : Part();
  const Part second = dropPrefix(text, ":") ? takeNumber(text) : Part{0, 2};
  if (hour.digits == 0 || hour.value > 24 || minute.digits != 2 || second.digits != 2) return {};
  if (dropPrefix(text, ".")) text.remove_prefix(std::min(text.find_first_not_of("0123456789"), text.size()));
  text = trimmed(text);
  if (text == "am" || text == "pm") hour.value = hour.value % 12 + (text == "pm" ? 12 : 0);
  const int seconds = (hour.value * 60 + minute.value) * 60 + second.value;
  if (isOneOf(text, {"", "z", "utc", "gmt", "am", "pm"})) return seconds;

  const bool east = dropPrefix(text, "+");
  const Part zone = east || dropPrefix(text, "-") ? takeNumber(text) : Part();
  const Part zoneMinutes = dropPrefix(text, ":") ? takeNumber(text) : Part{0, 2};
  if (zone.digits == 0 || zoneMinutes.digits != 2 || !text.empty()) return {};
  const int minutes = zone.digits > 2 ? zone.value / 100 * 60 + zone.value % 100 : zone.value * 60;
  return seconds + (east ? -60 : 60) * (minutes + zoneMinutes.value);
}

inline std::optional<int> daysSince1970(Part yearPart, Part month, Part day) {
  if (yearPart.digits != 2 && yearPart.digits != 4) return {};
  if (month.value < 1 || month.value > 12 || day.digits == 0 || day.value < 1 || day.value > 31) return {};
  const int century = yearPart.digits == 4 ? 0 : yearPart.value < 69 ? 2000 : 1900;
  // Counted in years that start in March, the leap day comes last.
  const int year = century + yearPart.value - int(month.value <= 2);
  const int dayOfYear = ((month.value + 9) % 12 * 153 + 2) / 5 + day.value - 1;
  return year * 365 + year / 4 - year / 100 + year / 400 + dayOfYear - 719468;
}

// Takes such as "Mon, " or "Monday " off the start.
inline void dropWeekday(std::string_view& text) {
  for (const std::string_view day :
       {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}) {
    if (!dropPrefix(text, day) && !dropPrefix(text, day.substr(0, 3))) continue;
    dropPrefix(text, ",");
    text = trimmed(text);
    return;
  }
}

// The first day of such as 2024-01, 01/2024, Jan 2024 or 2024Q1.
inline std::optional<int> readMonth(std::string_view text) {
  const Part first = takePart(text);
  const bool parted = dropPrefix(text, "-") || dropPrefix(text, "/") || dropPrefix(text, " ");
  const bool quarter = first.digits == 4 && dropPrefix(text, "q");
  const Part second = takePart(text);
  const Part year = first.digits == 4 ? first : second;
  const Part month = first.digits == 4 ? second : first;
  if (!text.empty() || year.digits != 4 || !(quarter || (parted && month.digits % 2 == 0))) return {};
  if (first.digits != 4 && (year.value < 1000 || year.value > 2999)) return {};  // a code, like 01-4821
  return daysSince1970(year, quarter ? Part{3 * month.value - 2, 2} : month, {1, 2});
}

}  // namespace dates

constexpr double kSecondsInDay = 86400;

// 2024-01-31, 31.01.2024, 31 Jan 2024, Jan 31, 2024, or 31/01/2024 with the day first or second as `dayFirst`
// says. A weekday may come first. A time may follow, or stand alone. A month or a quarter is its first day.
inline std::optional<double> readDate(std::string_view cell, bool dayFirst) {
  if (cell.size() > 48) return {};
  const std::string lower = lowercase(cell);
  std::string_view text = lower;
  if (const auto time = dates::readTime(text)) return *time / kSecondsInDay;
  if (const auto days = dates::readMonth(text)) return *days;

  dates::dropWeekday(text);
  dates::Part parts[3];
  char separator = 0;
  for (int i = 0; i < 3; ++i) {
    if (i > 0) {
      if (text.empty() || std::string_view("-/., ").find(text[0]) == std::string_view::npos) return {};
      separator = text[0];
      text = trimmed(text.substr(1));
    }
    parts[i] = dates::takePart(text);
  }
  const auto [a, b, c] = parts;
  if (a.digits > 0 && b.digits > 0 && (separator == ' ' || separator == ',')) return {};
  const bool leadingDay = a.digits > 0 && (b.digits == 0 || separator == '.' || dayFirst);
  const auto days = a.digits == 4 ? dates::daysSince1970(a, b, c)
                    : leadingDay  ? dates::daysSince1970(c, b, a)
                                  : dates::daysSince1970(c, a, b);
  const bool timed = dropPrefix(text, "t") || dropPrefix(text, ", ") || dropPrefix(text, " ");
  if (!days || (!timed && !text.empty())) return {};
  if (!timed) return *days;
  const auto time = dates::readTime(text);
  if (!time) return {};
  return *days + *time / kSecondsInDay;
}

inline bool isDate(std::string_view cell) { return readDate(cell, true) || readDate(cell, false); }

// Of a cell that is a date.
inline Zone zoneOf(std::string_view cell) {
  const std::string time = lowercase(cell.substr(std::min(cell.find(':'), cell.size())));
  if (const size_t sign = time.find_first_of("+-"); sign != std::string::npos)
    return time.find_first_of("123456789", sign) != std::string::npos ? Zone::kLocal : Zone::kUtc;
  return endsWith(time, "z") || endsWith(time, "utc") || endsWith(time, "gmt") ? Zone::kUtc : Zone::kNone;
}

// The date and time that readDate() would read as these days, to the second.
inline std::tm calendarOf(double days) {
  const auto seconds = std::time_t(std::llround(days * kSecondsInDay));
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return parts;
}

// Such as 2024-01-31, or 2024-01-31 09:30:00.
inline std::string dateText(double days) {
  const std::tm at = calendarOf(days);
  return format("%04d-%02d-%02d", at.tm_year + 1900, at.tm_mon + 1, at.tm_mday) +
         (days == std::floor(days) ? "" : format(" %02d:%02d:%02d", at.tm_hour, at.tm_min, at.tm_sec));
}

}  // namespace mlp
