// Warns of values that a model has not been trained for, and whose answers are therefore not to be trusted.
#pragma once

#include <string>
#include <vector>

#include "../cell_loops.h"
#include "../request.h"

namespace mlp {

// `positions` holds the table's column for each rule, and those of numeric rules hold numbers by now.
inline void warnOfUnusualValues(const Table& table, const Rows& rows, const std::vector<size_t>& positions,
                                const Preprocessing& fitted, Notes& notes) {
  constexpr size_t kMostLines = 10;
  const std::vector<Summary> summaries = summarize(table, rows);
  Notes lines;
  Summary all;
  for (size_t i = 0; i < fitted.columns.size(); ++i) {
    if (!fitted.columns[i].isNumeric()) continue;
    const Summary& summary = summaries[positions[i]];
    if (summary.present < rows.size() && !fitted.columns[i].marksMissing) {
      lines.push_back(format("%s has %s, which the model knows nothing of; it takes them as %g",
                             table.label(positions[i]).c_str(),
                             counted(rows.size() - summary.present, "missing value").c_str(),
                             fitted.columns[i].fill));
    }
    if (summary.present == 0) continue;
    all.add(summary.low);
    all.add(summary.high);
    if (fitted.lows.empty()) continue;
    const double margin = (fitted.highs[i] - fitted.lows[i]) / 2;
    const auto isFar = [&](double value) {
      return value < fitted.lows[i] - margin || value > fitted.highs[i] + margin;
    };
    if (!isFar(summary.low) && !isFar(summary.high)) continue;
    size_t count = 0;
    for (const size_t row : rows) count += size_t(isFar(table.at(row, positions[i])));
    const std::string figures = format(" of %g to %g, such as %g", fitted.lows[i], fitted.highs[i],
                                       isFar(summary.high) ? summary.high : summary.low);
    lines.push_back(format("%s has %s far outside the training range%s", table.label(positions[i]).c_str(),
                           counted(count, "value").c_str(),
                           fitted.columns[i].role == ColumnRule::kDate ? "" : figures.c_str()));
  }
  const bool unitPixels = fitted.scale == Scale::kNone && fitted.columns.size() >= kFewestPixels &&
                          !fitted.highs.empty() &&
                          *std::max_element(fitted.highs.begin(), fitted.highs.end()) <= 1;
  if (fitted.scale == Scale::kPixels && all.high > 0 && all.high <= 1 &&
      (fitted.highs.empty() || fitted.highs[0] > 1))
    lines = {
        "its pixels are all between 0 and 1, but the model takes 0 to 255 and divides by 255 itself; "
        "multiply them by 255"};
  if (unitPixels && all.high > 32 && all.high <= 255)
    lines = {format("its pixels go up to %g, but the model was trained on pixels up to 1; divide them by 255",
                    all.high)};
  if (lines.size() > kMostLines) {
    lines[kMostLines] = format("and %zu more like these", lines.size() - kMostLines);
    lines.resize(kMostLines + 1);
  }
  for (const std::string& line : lines) notes.push_back("warning: " + fileNameOf(table.source) + ": " + line);
}

}  // namespace mlp
