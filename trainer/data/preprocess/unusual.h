// Values that a model has not been trained for. A few get a warning, since their answers are not to be
// trusted. A change of scale, such as grams for kilograms, spoils every answer, and is refused.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "../cell_loops.h"
#include "../request.h"

namespace mlp {

// A value is far if it is beyond the training range by more than half its width.
inline std::pair<double, double> usualRange(const Preprocessing& fitted, size_t rule) {
  const double margin = (fitted.highs[rule] - fitted.lows[rule]) / 2;
  return {fitted.lows[rule] - margin, fitted.highs[rule] + margin};
}

// Values that are this many times larger or smaller than in training may be in another unit.
constexpr double kOtherScale = 5;

class UnusualValues {
 public:
  // `positions` holds the table's column for each rule, and those of numeric rules hold numbers by now.
  UnusualValues(const Table& table, const Rows& rows, const std::vector<size_t>& positions,
                const Preprocessing& fitted)
      : table_(table),
        rows_(rows),
        positions_(positions),
        fitted_(fitted),
        summaries_(summarize(table, rows)) {}

  void check(bool asIs, Notes& notes) const {
    constexpr size_t kMostLines = 10;
    std::string change = changeOfPixels();
    Notes lines;
    for (size_t i = 0, feature = 0; i < fitted_.columns.size() && change.empty();
         feature += fitted_.columns[i++].features()) {
      const ColumnRule& rule = fitted_.columns[i];
      if (!rule.isNumeric()) continue;
      const size_t missing = rows_.size() - summaryOf(i).present;
      if (missing > 0 && !rule.marksMissing) {
        lines.push_back(format(
            "%s has %s, which the model knows nothing of; it takes them as %s",
            table_.label(positions_[i]).c_str(), counted(missing, "missing value").c_str(),
            (rule.role == ColumnRule::kDate ? dateText(std::floor(rule.fill)) : format("%g", rule.fill))
                .c_str()));
      }
      // The few entries of a rare word say little of its range.
      if (fitted_.scale == Scale::kSparse && fitted_.inputs.offsets[feature] == 0) continue;
      if (fitted_.lows.empty() || missing == rows_.size()) continue;
      const size_t far = countFar(i);
      if (far > 0) lines.push_back(describeFar(i, far));
      if (!hasOtherScale(i, far)) continue;
      const std::string cause =
          format("%s runs from %g to %g, but from %g to %g in training; give it in the same unit and scale",
                 table_.label(positions_[i]).c_str(), summaryOf(i).low, summaryOf(i).high, fitted_.lows[i],
                 fitted_.highs[i]);
      (asIs ? lines.emplace_back() : change) = cause;
    }
    if (!change.empty() && !asIs)
      throw badFile(table_.source, change + ", or give " + setting("as-is") + " if the values are right");
    if (!change.empty()) lines = {change};
    if (lines.size() > kMostLines) {
      lines[kMostLines] = format("and %zu more like these", lines.size() - kMostLines);
      lines.resize(kMostLines + 1);
    }
    for (const std::string& line : lines) notes.push_back(warningAbout(table_.source, line));
  }

 private:
  const Summary& summaryOf(size_t rule) const { return summaries_[positions_[rule]]; }

  template <class Test>
  size_t countRows(size_t rule, const Test& test) const {
    const auto passes = [&](size_t row) { return test(table_.at(row, positions_[rule])); };
    return size_t(std::count_if(rows_.begin(), rows_.end(), passes));
  }

  bool hasFractions(size_t rule) const {
    return countRows(rule, [](double value) { return value > std::floor(value); }) > 0;
  }

  bool isFar(size_t rule, double value) const {
    const auto [low, high] = usualRange(fitted_, rule);
    return value < low || value > high;
  }

  size_t countFar(size_t rule) const {
    if (!isFar(rule, summaryOf(rule).low) && !isFar(rule, summaryOf(rule).high)) return 0;
    return countRows(rule, [&](double value) { return isFar(rule, value); });
  }

  std::string describeFar(size_t rule, size_t count) const {
    std::string line = table_.label(positions_[rule]) + " has " + counted(count, "value") +
                       " far outside the training range";
    if (fitted_.columns[rule].role == ColumnRule::kDate) return line;
    const Summary& summary = summaryOf(rule);
    return line + format(" of %g to %g, such as %g", fitted_.lows[rule], fitted_.highs[rule],
                         isFar(rule, summary.high) ? summary.high : summary.low);
  }

  // Another scale changes both the size and the spread of nearly all values. A later year changes neither
  // much, a wild cell leaves the other rows alone, and a counter goes on from where it was.
  bool hasOtherScale(size_t rule, size_t far) const {
    const Summary& now = summaryOf(rule);
    const double low = fitted_.lows[rule];
    const double high = fitted_.highs[rule];
    if (fitted_.columns[rule].role != ColumnRule::kNumber || now.present < kManyRows || low == high ||
        now.low == now.high)
      return false;
    const double size = std::max(-now.low, now.high);
    const double spread = (now.high - now.low) / (high - low);
    if (spread > kOtherScale && size > kOtherScale * std::max(-low, high)) {
      const bool goesOn = now.low >= high && !isFar(rule, now.low);
      return !goesOn && far >= kManyRows / 2 &&
             2 * far > countRows(rule, [](double value) { return std::fabs(value) > 0; });
    }
    const double mean = std::fabs(fitted_.columns[rule].fill);
    const auto isFarBelow = [&](double value) { return value > 0 && kOtherScale * value < low; };
    if (kOtherScale * size >= mean) return false;
    if (low > 0 && (2 * now.high < low || 2 * countRows(rule, isFarBelow) > now.present))
      return kOtherScale * spread < 1;

    // Small values within the training range may be its own low end: new customers' totals, or the sun at
    // night. Those rest on the least of training, or lie lower in their range than it did. In a skewed column
    // they may be chance.
    const double share = mean / std::max(-low, high);
    const bool restsOnLeast = now.low >= low && 10 * low > size;
    const bool sameShape = 2 * std::fabs(now.sum) / double(now.present) > share * size;
    return 10 * share >= 1 && 20 * size < mean && !restsOnLeast && sameShape && hasFractions(rule);
  }

  // Pixels from 0 to 1 for a model of 0 to 255, or the reverse. Empty if that is not so.
  std::string changeOfPixels() const {
    std::vector<size_t> pixels;
    Summary all;
    for (size_t i = 0; i < fitted_.columns.size(); ++i) {
      if (!fitted_.columns[i].isNumeric() || summaryOf(i).present == 0) continue;
      pixels.push_back(i);
      all.add(std::max(-summaryOf(i).low, summaryOf(i).high));
    }
    const double top =
        fitted_.highs.empty() ? 255 : *std::max_element(fitted_.highs.begin(), fitted_.highs.end());
    // Standardised pixels go a little past 1. One image of whole numbers may just be dark.
    if (fitted_.scale == Scale::kPixels && top > 32 && all.high > 0 && all.high <= 4 &&
        ((all.high == 1 && rows_.size() >= kManyRows) ||
         std::any_of(pixels.begin(), pixels.end(), [&](size_t i) { return hasFractions(i); }))) {
      return format(
          "its pixels go up to only %g, but the model takes 0 to 255 and divides by 255 itself; "
          "if they run from 0 to 1, multiply them by 255",
          all.high);
    }
    const auto bright = [&](size_t i) { return summaryOf(i).high > 32; };
    if (fitted_.scale == Scale::kNone && top <= 1 && fitted_.columns.size() >= kFewestPixels &&
        20 * size_t(std::count_if(pixels.begin(), pixels.end(), bright)) > pixels.size())
      return format("its pixels go up to %g, but the model was trained on pixels up to 1; divide them by 255",
                    all.high);
    return "";
  }

  const Table& table_;
  const Rows& rows_;
  const std::vector<size_t>& positions_;
  const Preprocessing& fitted_;
  std::vector<Summary> summaries_;
};

// Once a model has trained on these rows too, their values are no longer unusual.
inline void widenRanges(const Table& table, const Rows& rows, const std::vector<size_t>& positions,
                        Preprocessing& fitted) {
  const std::vector<Summary> summaries = summarize(table, rows);
  for (size_t i = 0; i < fitted.lows.size(); ++i) {
    const ColumnRule& rule = fitted.columns[i];
    if (!rule.isNumeric() || summaries[positions[i]].present == 0) continue;
    fitted.lows[i] = std::min(fitted.lows[i], rule.bounded(summaries[positions[i]].low));
    fitted.highs[i] = std::max(fitted.highs[i], rule.bounded(summaries[positions[i]].high));
  }
}

}  // namespace mlp
