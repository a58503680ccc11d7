// Compares a tensor with its float64 counterpart, and describes where they differ. A NaN never passes.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/matrix.h"
#include "float64.h"

namespace mlp::course {

// The relative error allowed to a float32 sum of this many terms, in any order.
inline double sumTolerance(int terms) { return 8 * std::sqrt(double(terms)) * FLT_EPSILON; }

template <class T>
Array2d arrayOf(Matrix<T> matrix) {
  return {matrix.rows, matrix.cols, {matrix.data, matrix.data + matrix.size()}};
}

template <class Change>
Array2d mapped(Array2d array, Change change) {
  for (double& value : array.values) value = change(value);
  return array;
}

inline Array2d magnitudes(const Array2d& array) {
  return mapped(array, [](double value) { return std::fabs(value); });
}

inline double largest(const Array2d& array) {
  double top = 0;
  for (const double value : array.values) top = std::max(top, std::fabs(value));
  return top;
}

// What each entry should be, and how far from that it may lie.
struct Wanted {
  Array2d values;
  Array2d allowed;
};

// |got - want| <= absolute + relative |want|.
inline Wanted within(const Array2d& values, double relative, double absolute) {
  return {values, mapped(values, [&](double value) { return absolute + relative * std::fabs(value); })};
}

// "3, 16 to 31, 48 to 63, ..." for ascending numbers.
inline std::string asRanges(const std::vector<size_t>& numbers) {
  constexpr int kMostRanges = 6;
  std::string text;
  for (size_t first = 0, last = 0, ranges = 0; first < numbers.size(); first = ++last) {
    if (ranges++ == kMostRanges) return text + format(", ... %zu", numbers.back());
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += format(first > 0 ? ", %zu" : "%zu", numbers[first]) +
            (last > first ? format(" to %zu", numbers[last]) : "");
  }
  return text;
}

struct Comparison {
  int rows = 0;
  int cols = 0;
  std::vector<size_t> wrong;  // the entries outside their allowance, in ascending order
  size_t worst = 0;           // the first entry to use the largest share of its allowance
  double share = -1;
  double got = 0;
  double want = 0;
  double allowed = 0;

  Comparison(const Array2d& values, const Wanted& wanted) : rows(values.rows), cols(values.cols) {
    for (size_t i = 0; i < values.values.size(); ++i) {
      const double off = std::fabs(values.values[i] - wanted.values.values[i]);
      const double used = off == 0 ? 0 : off / wanted.allowed.values[i];
      if (!(used <= 1)) wrong.push_back(i);
      if (used <= share || std::isinf(share)) continue;
      share = std::isnan(used) ? HUGE_VAL : used;
      worst = i;
    }
    got = values.values[worst];
    want = wanted.values.values[worst];
    allowed = wanted.allowed.values[worst];
  }

  bool passed() const { return wrong.empty(); }
  bool allWrong() const { return wrong.size() == size_t(rows) * cols; }

  // Whether the longer side is right only as far as blocks for the shorter one would reach. At least a whole
  // block must be missing, or the grid may just be rounded down.
  bool fitsSwappedGrid() const {
    const int shorter = std::min(rows, cols), longer = std::max(rows, cols);
    int reached = longer;
    for (const size_t i : wrong) reached = std::min(reached, int(rows > cols ? i / cols : i % cols));
    for (int across = 4; across <= 256; across *= 2) {
      for (int along = 4; along <= 256; along *= 2) {
        const bool isUsualBlock = along <= 4 * across && across <= 4 * along;
        if (isUsualBlock && reached == ceilDiv(shorter, across) * along && reached + along <= longer)
          return true;
      }
    }
    return false;
  }

  // The indented body of a failure's message.
  std::string explain(const std::string& tensor, const std::string& cause, bool isLikely = true) const {
    const auto [left, right] = std::minmax_element(wrong.begin(), wrong.end(),
                                                   [&](size_t a, size_t b) { return a % cols < b % cols; });
    return format("\n  %s at row %zu, column %zu: got %.9g, wanted %.9g, allowed +-%.3g", tensor.c_str(),
                  worst / cols, worst % cols, got, want, allowed) +
           format("\n  %zu of its %d x %d entries %s wrong, within rows %zu to %zu and columns %zu to %zu",
                  wrong.size(), rows, cols, wrong.size() == 1 ? "is" : "are", wrong.front() / cols,
                  wrong.back() / cols, *left % cols, *right % cols) +
           (isLikely ? "\n  likely cause: " : "\n  ") + cause;
  }
};

}  // namespace mlp::course
