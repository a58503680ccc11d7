// Calendar features: where a date lies in its year, month, week and day, each as a point on a circle. So the
// end of December is next to the start of January, and a date in the future looks like one in the past.
#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

#include "../../ops/cos_power.h"
#include "../cells/dates.h"

namespace mlp {

enum class Cycle : uint8_t { kYear, kMonth, kWeek, kDay };

namespace stored {
constexpr const char* kZones[] = {"utc", "none", "local"};
constexpr const char* kCycles[] = {"year", "month", "week", "day"};
}  // namespace stored

constexpr double kDaysInCycle[] = {365.2425, 31, 7, 1};

// How much of its cycle a date has done, from 0 to 1. The time of day counts only in the cycle of the day.
inline double phaseOf(double days, Cycle cycle) {
  if (cycle == Cycle::kMonth) return (calendarOf(days).tm_mday - 1) / kDaysInCycle[int(cycle)];
  const double seconds = std::round(days * kSecondsInDay);
  const double turns = cycle == Cycle::kDay ? std::fmod(seconds, kSecondsInDay) / kSecondsInDay
                                            : std::floor(seconds / kSecondsInDay) / kDaysInCycle[int(cycle)];
  return turns - std::floor(turns);
}

// The sine and cosine of 2π x phase, with the same bits on every machine.
inline std::pair<double, double> onCircle(double phase) {
  constexpr double kRightAngle = 1.5707963267948966;
  const double quarters = std::floor(4 * phase);
  const double rest = 4 * phase - quarters;
  std::pair point(exact::cos((1 - rest) * kRightAngle), exact::cos(rest * kRightAngle));
  for (int turn = 0; turn < int(quarters); ++turn) point = {point.second, -point.first};
  return point;
}

}  // namespace mlp
