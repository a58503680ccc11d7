// The values to be predicted: whether they are classes, and their encoding.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "classes.h"

namespace mlp {

// Whole numbers are classes if they are few, or if they fill a range as codes do: each used several
// times, and none in the thin tail that a count or a measurement has.
inline bool looksContinuous(std::vector<double> values, bool calledLabels) {
  values.erase(std::remove_if(values.begin(), values.end(), [](double v) { return std::isnan(v); }),
               values.end());
  const bool fractions =
      std::any_of(values.begin(), values.end(), [](double v) { return v != std::floor(v); });
  std::map<double, size_t> counts;
  for (const double value : values) {
    ++counts[value];
    if (counts.size() > (fractions ? 2 : limits::kClasses)) return true;
  }
  if (counts.size() <= 2) return false;
  const double first = counts.begin()->first;
  const double span = counts.rbegin()->first - first + 1;
  const auto distinct = double(counts.size());
  const bool codes = (first == 0 || first == 1) && span <= 1.25 * distinct;
  const bool repeats = values.size() >= 2 * counts.size();
  if (calledLabels) return !codes && span > 256 && values.size() < 5 * counts.size();
  constexpr size_t kFewClasses = 20;
  if (counts.size() <= kFewClasses) return !repeats && !codes;

  size_t most = 0;
  size_t rare = 0;
  for (const auto& [value, count] : counts) {
    most = std::max(most, count);
    rare += size_t(count <= 2);
  }
  return !codes || !repeats || (rare >= 2 && most >= 50);
}

inline Task chooseTask(const TargetColumns& targets, Task asked) {
  const Table& table = *targets.table;
  if (asked == Task::kMultilabel) return asked;
  if (targets.categorical && (asked == Task::kRegress || targets.columns.size() > 1)) {
    throw badFile(table.source,
                  "--categorical makes the target classes, but --loss mse and several targets need numbers");
  }
  if (targets.columns.size() > 1 && asked == Task::kClassify) {
    throw badFile(table.source,
                  format("has %zu targets, but a classifier has one; choose it with --target, or use "
                         "--loss bce for yes-or-no labels or --loss mse for numbers",
                         targets.columns.size()));
  }
  if (targets.columns.size() > 1 || asked == Task::kRegress || (targets.numeric && asked == Task::kAuto))
    return Task::kRegress;
  const size_t column = targets.columns[0];
  if (targets.categorical || contentOf(table, column) != Content::kNumbers) return Task::kClassify;
  const std::vector<double> values = valuesOf(table, column, asNumbers(table, column));
  const bool calledLabels =
      isOneOf(plainName(table.columns[column].name), {"label", "labels", "class"}) ||
      (table.isArray() && lowercase(fileNameOf(table.source)).find("label") != std::string::npos);
  return asked == Task::kAuto && looksContinuous(values, calledLabels) ? Task::kRegress : Task::kClassify;
}

inline void fitTargets(const TargetColumns& targets, Task asked, Preprocessing& fitted, Notes& notes) {
  fitted.task = chooseTask(targets, asked);
  for (const size_t column : targets.columns) {
    const std::string& name = targets.table->columns[column].name;
    const std::string numbered = format("target%zu", fitted.targetNames.size() + 1);
    fitted.targetNames.push_back(!name.empty()                 ? name
                                 : fitted.classifies()         ? "label"
                                 : targets.columns.size() == 1 ? "target"
                                                               : numbered);
  }
  if (fitted.classifies()) fitted.classNames = ClassFinder(targets).find(notes);
}

// The targets of all rows, unscaled, and which rows have them.
struct EncodedTargets {
  std::vector<int> labels;
  std::vector<double> values;  // rows x outputs
  Rows usable;
};

// A class that the model lacks cannot be scored. A few such rows are left out; many mean the wrong file.
inline EncodedTargets encodeClasses(const Table& table, size_t column,
                                    const std::vector<std::string>& classes, Notes& notes) {
  const Categories categories(table, column, classes);
  const std::vector<int> places = categories.placesIn(classes);
  EncodedTargets encoded;
  Rows unknown;
  for (size_t row = 0; row < table.rows; ++row) {
    encoded.labels.push_back(places[categories.ofRow[row]]);
    if (encoded.labels[row] >= 0) {
      encoded.usable.push_back(row);
    } else if (!meansNoNumber(categories.keys[categories.ofRow[row]])) {
      unknown.push_back(row);
    }
  }
  if (unknown.empty()) return encoded;
  const std::string example = inQuotes(table.text(unknown[0], column));
  if (20 * unknown.size() > table.rows) {
    throw table.errorAt(
        unknown[0], column,
        format("%s is not one of the model's classes (%s), and %zu of %zu rows are like that; "
               "remove them, or train on every class",
               example.c_str(), listed(classes).c_str(), unknown.size(), table.rows));
  }
  notes.push_back(fileNameOf(table.source) + ": " + counted(unknown.size(), "row") +
                  " cannot be scored: the model has no such class as " + example);
  return encoded;
}

// 1 for yes, 0 for no, and NaN where missing.
inline std::vector<double> yesOrNo(const Table& table, size_t column) {
  const Categories answers(table, column, {});
  std::vector<double> values;
  for (size_t row = 0; row < table.rows; ++row) {
    const std::string& key = answers.keys[answers.ofRow[row]];
    if (!isOneOf(key, {"", "0", "no", "false", "1", "yes", "true"})) {
      throw table.errorAt(row, column,
                          inQuotes(table.text(row, column)) +
                              " is not 0 or 1, no or yes, or false or true, "
                              "which --loss bce needs; for classes, leave --loss out");
    }
    values.push_back(key.empty() ? NAN : double(isOneOf(key, {"1", "yes", "true"})));
  }
  return values;
}

inline EncodedTargets encodeValues(const Table& table, const std::vector<size_t>& columns, bool labels) {
  EncodedTargets encoded;
  encoded.values.resize(table.rows * columns.size());
  std::vector<bool> missing(table.rows);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!labels && contentOf(table, columns[i]) == Content::kText && table.rows > 2) {
      throw badFile(table.source, "the target " + table.label(columns[i]) +
                                      " holds text, but regression needs numbers; "
                                      "to classify, give one --target and no --loss mse");
    }
    const std::vector<double> values =
        labels ? yesOrNo(table, columns[i]) : valuesOf(table, columns[i], asNumbers(table, columns[i]));
    for (size_t row = 0; row < table.rows; ++row) {
      if (std::isnan(values[row])) missing[row] = true;
      if (!std::isnan(values[row])) checkRange(table, row, columns[i], values[row]);
      encoded.values[row * columns.size() + i] = values[row];
    }
  }
  for (size_t row = 0; row < table.rows; ++row) {
    if (!missing[row]) encoded.usable.push_back(row);
  }
  return encoded;
}

inline EncodedTargets encodeTargets(const TargetColumns& targets, const Preprocessing& fitted, Notes& notes) {
  const Table& table = *targets.table;
  if (targets.columns.size() != fitted.targetNames.size()) {
    throw badFile(table.source,
                  format("has %s, but the model has %zu", counted(targets.columns.size(), "target").c_str(),
                         fitted.targetNames.size()));
  }
  EncodedTargets encoded = fitted.classifies()
                               ? encodeClasses(table, targets.columns[0], fitted.classNames, notes)
                               : encodeValues(table, targets.columns, fitted.isMultilabel());
  if (encoded.usable.size() < table.rows) {
    notes.push_back(fileNameOf(table.source) + ": left out " +
                    counted(table.rows - encoded.usable.size(), "row") + " with no usable target");
  }
  return encoded;
}

}  // namespace mlp
