// The weight of each row: from a column of the table, or from a caller's array.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "../../model/dataset.h"
#include "match.h"

namespace mlp::loading {

// The column that the request names, if it names one.
inline std::optional<size_t> namedWeightColumn(const Table& table, const DataRequest& request) {
  const std::vector<size_t> columns = columnsListed(table, request.weight, setting("weight"));
  if (columns.size() > 1) throw badFile(table.source, setting("weight") + " takes one column");
  return columns.empty() ? std::nullopt : std::optional(columns[0]);
}

inline bool isWeight(double value) { return value >= 0 && value <= limits::kLargestValue; }

// A row of weight 0 is left out altogether, so it has no say in the scaling or the splits either.
inline void weighRows(const Table& table, std::vector<double> weights, EncodedTargets& targets,
                      Notes& notes) {
  const auto weightless = [&](size_t row) { return weights[row] == 0; };
  const auto end = std::remove_if(targets.usable.begin(), targets.usable.end(), weightless);
  if (end == targets.usable.begin()) throw badFile(table.source, "every row's weight is zero");
  if (const auto count = size_t(targets.usable.end() - end); count > 0)
    notes.push_back(fileNameOf(table.source) + ": left out " + counted(count, "row") + " of weight 0");
  targets.usable.erase(end, targets.usable.end());
  targets.weights = std::move(weights);
}

inline void weighAsGiven(const Table& table, EncodedTargets& targets, Notes& notes) {
  for (size_t row = 0; row < table.rows; ++row) {
    if (isWeight(table.weights[row])) continue;
    throw badFile(table.source, format("a weight is a number, 0 or more, and that of row %zu is %g", row + 1,
                                       table.weights[row]));
  }
  weighRows(table, table.weights, targets, notes);
}

// The caller's own; or from the column that the request names; or from the model's, if the table has that.
// `positions` holds the table's column for each of the model's.
inline void readWeights(const Table& table, const std::vector<size_t>& positions, const Preprocessing& fitted,
                        const DataRequest& request, EncodedTargets& targets, Notes& notes) {
  if (!table.weights.empty()) return weighAsGiven(table, targets, notes);
  const size_t own = fitted.weightColumn ? positions[*fitted.weightColumn] : kAbsent;
  const size_t column = namedWeightColumn(table, request).value_or(own);
  if (column == kAbsent && fitted.weightColumn)
    notes.push_back(fileNameOf(table.source) + ": has no column of weights, so its rows count alike");
  if (column == kAbsent || targets.usable.empty()) return;
  const Guess guess = guessType(table, column, true);  // any text becomes a gap, which is refused
  std::vector<double> weights = Converter(table, column, guess).values();
  for (const size_t row : targets.usable) {
    if (isWeight(weights[row])) continue;
    throw table.errorAt(row, column,
                        "a weight is a number, 0 or more, and this is " +
                            (table.text(row, column).empty() ? "empty" : inQuotes(table.text(row, column))));
  }
  notes.push_back(fileNameOf(table.source) + ": each row counts by its weight in " + table.label(column));
  weighRows(table, std::move(weights), targets, notes);
}

// Gives the Dataset of these rows their weights, divided by their mean so that the learning rate keeps its
// meaning. Equal weights are as good as none, which the fastest kernels serve.
inline void encodeWeights(const std::vector<double>& weights, const Rows& rows, Dataset& data) {
  if (weights.empty() || rows.empty()) return;
  data.meanWeight = weights[rows[0]];
  if (std::all_of(rows.begin(), rows.end(), [&](size_t row) { return weights[row] == data.meanWeight; }))
    return;
  double sum = 0;
  for (const size_t row : rows) sum += weights[row];
  data.meanWeight = sum / double(rows.size());
  for (const size_t row : rows) data.rowWeights.push_back(weights[row] / data.meanWeight);
}

}  // namespace mlp::loading
