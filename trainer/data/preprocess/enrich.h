// The features of --recipe best, added to rules that are already fitted: ramps for numbers, and target
// encoding for columns with many values.
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "../cell_loops.h"
#include "../target_encoding.h"
#include "targets.h"

namespace mlp::loading {

constexpr size_t kManyValues = 32;

inline Ramps fitRamps(std::vector<double> values, size_t count) {
  std::sort(values.begin(), values.end());
  const auto quantile = [&](size_t part, size_t whole) { return values[(values.size() - 1) * part / whole]; };
  Ramps ramps{quantile(1, 2), 0, {}};
  // The deviation without the outer hundredths, so that one wild value cannot flatten the rest.
  for (const size_t cut : {1, 0}) {
    double squares = 0;
    for (const double value : values) {
      const double distance = std::clamp(value, quantile(cut, 100), quantile(100 - cut, 100)) - ramps.centre;
      squares = exact::fma(distance, distance, squares);
    }
    if (ramps.spread == 0) ramps.spread = exact::sqrt(squares / double(values.size()));
  }
  if (ramps.spread == 0) ramps.spread = 1;
  for (size_t i = 0; i <= count && count > 0; ++i) ramps.knots.push_back(quantile(i, count));
  ramps.knots.erase(std::unique(ramps.knots.begin(), ramps.knots.end()), ramps.knots.end());
  if (ramps.knots.size() < 3) ramps.knots.clear();
  return ramps;
}

// What each value's means are means of: the first targets, or being one of the commonest classes.
inline TargetEncoding targetsToEncode(const EncodedTargets& targets, const Rows& rows,
                                      const Preprocessing& fitted) {
  constexpr size_t kMostMeans = 8;
  const auto outputs = size_t(fitted.outputs() / fitted.outputsPerTarget());
  TargetEncoding encoding;
  encoding.means = std::min(kMostMeans, fitted.classifies() && outputs == 2 ? 1 : outputs);
  std::vector<size_t> counts(outputs);
  for (size_t i = 0; i < rows.size() && fitted.classifies(); ++i) ++counts[targets.labels[rows[i]]];
  std::vector<int> order(outputs);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return counts[a] > counts[b]; });
  for (const size_t row : rows) {
    for (size_t i = 0; i < encoding.means; ++i)
      encoding.targets.push_back(fitted.classifies() ? targets.labels[row] == order[i]
                                                     : targets.values[row * outputs + i]);
  }
  return encoding;
}

// Whether a column's numbers act as codes do: the targets of one value differ from those of the next by more
// than they vary within each. A measurement's do not, and its means would only add noise to its ramps.
inline bool actsAsCodes(const Table& table, size_t column, const Rows& rows, const TargetEncoding& encoding) {
  struct Sums {
    double rows = 0;
    double squares = 0;
    std::vector<double> sums;
  };
  std::map<double, Sums> ofValue;
  for (size_t at = 0; at < rows.size(); ++at) {
    const double value = table.at(rows[at], column);
    if (std::isnan(value)) continue;
    Sums& own = ofValue[value];
    own.sums.resize(encoding.means);
    ++own.rows;
    for (size_t i = 0; i < encoding.means; ++i) {
      const double target = encoding.targets[at * encoding.means + i];
      own.sums[i] += target;
      own.squares = exact::fma(target, target, own.squares);
    }
  }
  // An analysis of variance for each two neighbours. By chance alone, the excess of each is 0 on average.
  double excess = 0, squares = 0;
  const Sums* last = nullptr;
  for (const auto& [value, b] : ofValue) {
    const Sums* a = std::exchange(last, &b);
    if (a == nullptr || a->rows + b.rows <= 2) continue;
    double between = 0, within = a->squares + b.squares;
    for (size_t i = 0; i < encoding.means; ++i) {
      const double meanA = a->sums[i] / a->rows, meanB = b.sums[i] / b.rows;
      between = exact::fma(meanA - meanB, meanA - meanB, between);
      within -= exact::fma(meanA, a->sums[i], exact::mul(meanB, b.sums[i]));
    }
    const double own = between / (1 / a->rows + 1 / b.rows) - within / (a->rows + b.rows - 2);
    excess += own;
    squares = exact::fma(own, own, squares);
  }
  return excess > 2.5 * exact::sqrt(squares);  // standard errors
}

// Whole numbers that repeat may be codes, whatever their column is called.
inline void fitLookup(const Table& table, size_t column, const Rows& rows, const TargetEncoding& encoding,
                      ColumnRule& rule) {
  constexpr size_t kMostKeys = 100'000;
  constexpr size_t kRarestOneHot = 200;  // one row in this many
  const auto isFraction = [&](size_t row) {
    return std::fabs(table.at(row, column) - std::floor(table.at(row, column))) > 0;
  };
  if (rule.isNumeric() && std::any_of(rows.begin(), rows.end(), isFraction)) return;
  const Categories values(table, column, rule.categories);
  std::vector<size_t> counts(values.keys.size());
  for (const size_t row : rows) ++counts[values.ofRow[row]];
  const size_t distinct = counts.size() - size_t(std::count(counts.begin(), counts.end(), 0));
  if (distinct <= kManyValues || (rule.isNumeric() && 2 * distinct > rows.size())) return;
  if (rule.isNumeric() && !actsAsCodes(table, column, rows, encoding)) return;

  for (size_t i = 0; i < counts.size() && rule.lookup.keys.size() < kMostKeys; ++i) {
    if (counts[i] >= (distinct > kMostKeys ? 2U : 1U)) rule.lookup.keys.push_back(values.keys[i]);
  }
  rule.lookup.width = encoding.means + 1;
  rule.lookup.values.resize(rule.lookup.keys.size() * rule.lookup.width);
  std::vector<std::string> common;
  const std::vector<int> places = values.placesIn(rule.categories);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (places[i] >= 0 && counts[i] * kRarestOneHot >= rows.size())
      common.push_back(rule.categories[places[i]]);
  }
  rule.categories = std::move(common);
}

// Finds each training row's value in every lookup. `positions` holds the table's column for each rule.
inline TargetEncoding encodingOf(const Table& table, const std::vector<size_t>& positions,
                                 const EncodedTargets& targets, const Rows& rows,
                                 const Preprocessing& fitted) {
  const auto looksUp = [](const ColumnRule& rule) { return rule.lookup.width > 0; };
  if (std::none_of(fitted.columns.begin(), fitted.columns.end(), looksUp)) return {};
  TargetEncoding encoding = targetsToEncode(targets, rows, fitted);
  for (size_t i = 0, end = 0; i < fitted.columns.size(); ++i) {
    const ColumnRule& rule = fitted.columns[i];
    end += rule.features();
    if (rule.lookup.width != encoding.means + 1) continue;
    const Categories values(table, positions[i], rule.categories);
    const std::vector<int> places = values.placesIn(rule.lookup.keys);
    encoding.columns.push_back({end - rule.lookup.width, rule.lookup.keys.size(), {}});
    for (const size_t row : rows) encoding.columns.back().ofRow.push_back(places[values.ofRow[row]]);
  }
  return encoding;
}

inline void enrich(const Table& table, const std::vector<size_t>& positions, const EncodedTargets& targets,
                   const Rows& rows, Preprocessing& fitted, Notes& notes) {
  constexpr size_t kRampsEach = 12;
  constexpr size_t kRampsInAll = 2048;
  if (!standardises(fitted.scale) || fitted.transposeRows > 0)
    throw badFile(table.source,
                  setting("recipe", "best") +
                      " is for tables, which it scales itself; leave it out for images, or with " +
                      setting("scale"));
  const std::vector<Summary> summaries =
      fitted.scale == Scale::kSparse ? summarize(table, rows) : std::vector<Summary>();
  const auto staysSparse = [&](size_t column) {
    return !summaries.empty() && fitted.columns[column].isNumeric() &&
           isMostlyZeros(summaries[column].zeros, rows.size());
  };
  size_t numbers = 0;
  for (size_t column = 0; column < fitted.columns.size(); ++column)
    numbers += size_t(fitted.columns[column].isNumeric() && !staysSparse(column));
  const TargetEncoding ofRows = targetsToEncode(targets, rows, fitted);
  std::vector<std::string> encoded;
  for (size_t column = 0; column < fitted.columns.size(); ++column) {
    ColumnRule& rule = fitted.columns[column];
    if (rule.features() == 0 || staysSparse(column)) continue;
    fitLookup(table, column, rows, ofRows, rule);
    if (rule.lookup.width > 0) encoded.push_back(table.label(column));
    if (!rule.isNumeric()) continue;
    std::vector<double> values;
    for (const size_t row : rows) {
      if (const double value = table.at(row, column); std::fabs(value) <= limits::kLargestValue)
        values.push_back(rule.bounded(value));
    }
    if (!values.empty())
      rule.ramps = fitRamps(std::move(values), std::min(kRampsEach, kRampsInAll / numbers));
  }
  if (numbers > 0) notes.emplace_back("each number is softly clipped, and gains ramps between its quantiles");
  if (!encoded.empty())
    notes.push_back(listed(encoded) +
                    ": many values, so each gains its mean target, taken out of fold, and its count");

  const TargetEncoding encoding = encodingOf(table, positions, targets, rows, fitted);
  auto column = encoding.columns.begin();
  for (ColumnRule& rule : fitted.columns) {
    if (rule.lookup.width == 0) continue;
    rule.lookup.values = encoding.table(*column++, firstRows(int(rows.size())));
    for (double& value : rule.lookup.values) value = float(value);  // as the features hold it
  }
}

}  // namespace mlp::loading
