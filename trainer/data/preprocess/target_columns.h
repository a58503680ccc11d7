// Which columns hold the values to be predicted.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "../column_names.h"
#include "identifiers.h"
#include "../request.h"
#include "../formats/source.h"

namespace mlp {

struct TargetColumns {
  const Table* table = nullptr;
  std::vector<size_t> columns;
  bool guessed = false;
  bool categorical = false;  // --categorical names it
  bool numeric = false;      // --numeric does
  bool asIs = false;
};

// Pixel tables without a header put the label first; their last column is a corner, nearly always blank.
inline bool labelComesFirst(const Table& table) {
  if (table.named || table.width() <= kFewestPixels) return false;
  std::vector<size_t> spread;
  for (const size_t column : {size_t(0), table.width() - 1}) {
    std::map<uint64_t, size_t> counts;
    size_t most = 0;
    for (size_t row = 0; row < table.rows; ++row)
      most = std::max(most, ++counts[exact::bitCast<uint64_t>(table.at(row, column))]);
    spread.push_back(10 * most > 9 * table.rows ? table.rows : counts.size());
  }
  return 2 * spread[0] < spread[1] && table.columns.back().words.empty();
}

// A column with a usual name for it, or else the last one that is not spoken for.
inline size_t guessTarget(const Table& table, const std::vector<size_t>& ignored) {
  const std::set<size_t> skipped(ignored.begin(), ignored.end());
  const ColumnNames names(table);
  for (const char* name : {"target", "label", "labels", "class"}) {
    for (const size_t column : names.find(name)) {
      if (skipped.count(column) == 0) return column;
    }
  }
  const std::vector<size_t> y = names.find("y");  // beside x it is a coordinate
  if (!y.empty() && skipped.count(y[0]) == 0 && names.find("x").empty()) return y[0];
  if (labelComesFirst(table)) return 0;
  size_t last = table.width() - 1;
  while (last > 0 && (skipped.count(last) > 0 || isIdentifier(table, last))) --last;
  return last;
}

// Two kinds of label array have many columns but one class: one-hot rows, and QMNIST's eight integers.
inline void reduceToClasses(Table& labels, Notes& notes) {
  if (!labels.isArray() || labels.width() == 1) return;
  bool oneHot = true;
  const std::string name = lowercase(fileNameOf(labels.source));
  bool qmnist = labels.width() == 8 &&
                (name.find("qmnist") != std::string::npos || name.find("idx2") != std::string::npos);
  std::vector<double> hot(labels.rows);
  for (size_t row = 0; row < labels.rows && (oneHot || qmnist); ++row) {
    double sum = 0;
    for (size_t column = 0; column < labels.width(); ++column) {
      const double value = labels.at(row, column);
      oneHot = oneHot && (value == 0 || value == 1);
      qmnist = qmnist && value == std::floor(value);
      if (value == 1) hot[row] = double(column);
      sum += value;
    }
    oneHot = oneHot && sum == 1;
  }
  if (!oneHot && !qmnist) return;
  notes.push_back(fileNameOf(labels.source) + (oneHot ? ": one-hot rows, read as classes from 0"
                                                      : ": column 1 of 8 is the class, as in QMNIST"));
  for (size_t row = 0; row < labels.rows && !oneHot; ++row) hot[row] = labels.at(row, 0);
  labels = tableOf({labels.source, {labels.rows}, std::move(hot), {}});
}

// In a file of labels: the columns listed, or else all but an index.
inline TargetColumns targetsInLabels(Table& labels, const std::string& list, Task task, Notes& notes) {
  if (list.empty() && (task == Task::kAuto || task == Task::kClassify)) reduceToClasses(labels, notes);
  TargetColumns targets{&labels, columnsListed(labels, list, setting("target"))};
  for (size_t column = 0; list.empty() && column < labels.width(); ++column) {
    if (column > 0 || labels.width() == 1 || labels.lines.empty() || !isIdentifier(labels, column))
      targets.columns.push_back(column);
  }
  return targets;
}

inline Error noLabels(const Table& table) {
  return badFile(table.source, "holds " + shapeText(table.shape) +
                                   " values, and no labels were found beside it; "
                                   "give their file with " +
                                   setting("labels") + " (" + setting("test-labels") + " for " +
                                   setting("test") + "), or their column with " + setting("target"));
}

inline TargetColumns chooseTargets(Source& source, const DataRequest& request,
                                   const std::vector<size_t>& ignored, Notes& notes) {
  if (source.labels) return targetsInLabels(*source.labels, request.target, request.task, notes);
  const Table& table = source.table;
  if (request.target.empty() && table.isArray()) throw noLabels(table);
  if (request.target.empty()) return {&table, {guessTarget(table, ignored)}, true};
  TargetColumns targets{&table, columnsListed(table, request.target, setting("target"))};
  std::sort(targets.columns.begin(), targets.columns.end());
  return targets;
}

}  // namespace mlp
