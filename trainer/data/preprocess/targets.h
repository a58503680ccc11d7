// The values to be predicted: whether they are classes, and their encoding.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "classes.h"
#include "guess.h"
#include "wild.h"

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
  size_t most = 0;
  size_t rare = 0;
  size_t single = 0;
  for (const auto& [value, count] : counts) {
    most = std::max(most, count);
    rare += size_t(count <= 2);
    single += size_t(count == 1);
  }
  // Among amounts that are mostly 0, such as claims, only the 0 repeats.
  constexpr size_t kFewClasses = 20;
  if (counts.size() <= kFewClasses) return !codes && (!repeats || (single > 3 && 2 * single > counts.size()));
  return !codes || !repeats || (rare >= 2 && most >= 50);
}

inline Guess guessTargetType(const TargetColumns& targets, size_t column) {
  Guess guess = guessType(*targets.table, column, targets.numeric);
  if (targets.asIs) guess.units = Conversion::kAny;
  return guess;
}

inline Task chooseTask(const TargetColumns& targets, Task asked) {
  const Table& table = *targets.table;
  if (asked == Task::kMultilabel) return asked;
  if (targets.categorical && (asked == Task::kRegress || targets.columns.size() > 1)) {
    throw badFile(table.source, setting("categorical") + " makes the target classes, but " +
                                    setting("loss", "mse") + " and several targets need numbers");
  }
  if (targets.columns.size() > 1 && asked == Task::kClassify) {
    throw badFile(table.source, format("has %zu targets, but a classifier has one; choose it with ",
                                       targets.columns.size()) +
                                    setting("target") + ", or use " + setting("loss", "bce") +
                                    " for yes-or-no labels or " + setting("loss", "mse") + " for numbers");
  }
  if (targets.columns.size() > 1 || asked == Task::kRegress || (targets.numeric && asked == Task::kAuto))
    return Task::kRegress;
  const size_t column = targets.columns[0];
  if (targets.categorical || (asked == Task::kClassify && table.columns[column].type == ColumnType::kNumber))
    return Task::kClassify;
  const Guess guess = guessTargetType(targets, column);
  if (guess.type != ColumnType::kNumber) return Task::kClassify;
  const std::vector<double> values = Converter(table, column, guess).values();
  const bool calledLabels =
      isOneOf(plainName(table.columns[column].name), {"label", "labels", "class"}) ||
      (table.isArray() && lowercase(fileNameOf(table.source)).find("label") != std::string::npos);
  return asked == Task::kAuto && looksContinuous(values, calledLabels) ? Task::kRegress : Task::kClassify;
}

// One wild target would outweigh all the others in a squared error, and no value can be put in its place.
inline void refuseWildTargets(const Table& table, size_t column, const std::vector<double>& values) {
  constexpr double kGap = 30;
  Summary all;
  for (const double value : values) all.add(value);
  if (std::max(-all.low, all.high) > limits::kLargestValue) return;  // encoding refuses that
  const auto wild = findWildCells(
      allRows(table), [&](size_t row) { return values[row]; }, all, kGap);
  if (!wild) return;
  // One sample in thirty of a tail like Pareto's has such a gap, and one in a thousand has this one.
  constexpr double kGapInLongTail = 1000;
  const double range = wild->high - wild->low;
  if (wild->count <= 2 && range > 6 * wild->middle && all.high - all.low < kGapInLongTail * range) return;
  throw table.errorAt(
      wild->firstRow, column,
      format("the target %g is far from the others, which run from %g to %g, and would spoil the "
             "fit; correct or remove the %s like it, or give %s if that is right",
             values[wild->firstRow], wild->low, wild->high, counted(wild->count, "row").c_str(),
             setting("as-is").c_str()));
}

// A `robust` loss bears wild targets.
inline void fitNumericTargets(const TargetColumns& targets, bool robust, Preprocessing& fitted) {
  std::vector<std::string> units;
  for (const size_t column : targets.columns) {
    const Guess guess = guessTargetType(targets, column);
    units.push_back(guess.notation.unit);
    if (guess.type == ColumnType::kNumber && !targets.asIs && !robust)
      refuseWildTargets(*targets.table, column, Converter(*targets.table, column, guess).values());
  }
  if (!joined(units, "").empty()) fitted.targetUnits = units;
}

inline void fitTargets(const TargetColumns& targets, const DataRequest& request, Preprocessing& fitted,
                       Notes& notes) {
  fitted.task = chooseTask(targets, request.task);
  fitted.quantiles = request.quantiles;
  fitted.hasUnits = true;
  for (const size_t column : targets.columns) {
    const std::string& name = targets.table->columns[column].name;
    const std::string numbered = format("target%zu", fitted.targetNames.size() + 1);
    fitted.targetNames.push_back(!name.empty()                 ? name
                                 : fitted.classifies()         ? "label"
                                 : targets.columns.size() == 1 ? "target"
                                                               : numbered);
  }
  if (fitted.classifies()) {  // a caller's classes go by their places, and need not all occur
    fitted.classNames = request.classes.empty()
                            ? ClassFinder(targets).find(notes)
                            : Preprocessing::bare(1, int(request.classes.size()), Task::kClassify).classNames;
  }
  if (fitted.regresses()) fitNumericTargets(targets, request.targetScale == TargetScale::kRobust, fitted);
}

// The targets of all rows, unscaled, and which rows have them.
struct EncodedTargets {
  std::vector<int> labels;
  std::vector<double> values;  // rows x outputs
  Rows usable;
  std::vector<double> weights;  // of each row; empty if none were given
};

// A class that the model lacks gets the label -1, and counts as wrong. If half the rows are so, the file is
// wrong.
inline EncodedTargets encodeClasses(const Table& table, size_t column,
                                    const std::vector<std::string>& classes, Notes& notes) {
  EncodedTargets encoded;
  if (classes == Preprocessing::bare(1, int(classes.size()), Task::kClassify).classNames) {  // 0, 1, 2 ...
    sideBySide(table.rows, table.threads,
               {[&] { encoded.labels = wholeNumbersBelow(table, column, classes.size()); },
                [&] { encoded.usable = allRows(table); }});
    if (!encoded.labels.empty()) return encoded;
    encoded.usable.clear();
  }
  const Categories categories(table, column, classes);
  const std::vector<int> places = categories.placesIn(classes);
  reserveLarge(encoded.labels, table.rows);
  reserveLarge(encoded.usable, table.rows);
  Rows unknown;
  for (size_t row = 0; row < table.rows; ++row) {
    encoded.labels.push_back(places[categories.ofRow[row]]);
    if (encoded.labels[row] >= 0) {
      encoded.usable.push_back(row);
    } else if (!meansNoNumber(categories.keys[categories.ofRow[row]])) {
      encoded.usable.push_back(row);
      unknown.push_back(row);
    }
  }
  if (unknown.empty()) return encoded;
  const std::string example = inQuotes(table.text(unknown[0], column));
  if (2 * unknown.size() >= encoded.usable.size()) {
    throw table.errorAt(
        unknown[0], column,
        format("%s is not one of the model's classes (%s), and %zu of %zu rows are like that; "
               "remove them, or train on every class",
               example.c_str(), listed(classes).c_str(), unknown.size(), table.rows));
  }
  notes.push_back("warning: " + fileNameOf(table.source) + ": " + counted(unknown.size(), "row") +
                  " counted as wrong, and left out of the loss: the model has no such class as " + example);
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
                              "which " +
                              setting("loss", "bce") + " needs; for classes, leave " + setting("loss") +
                              " out");
    }
    values.push_back(key.empty() ? NAN : double(isOneOf(key, {"1", "yes", "true"})));
  }
  return values;
}

// The values of target `index`, NaN where missing. A percentage must be one both here and in the model. Any
// other unit may be left out, but not changed.
inline std::vector<double> numericTargets(const TargetColumns& targets, size_t index,
                                          const Preprocessing& fitted) {
  const Table& table = *targets.table;
  const size_t column = targets.columns[index];
  Guess to = guessTargetType(targets, column);
  if (to.type == ColumnType::kCategory && !to.hasNumbers && table.rows > 2) {
    throw badFile(table.source, "the target " + table.label(column) +
                                    " holds text, but regression needs numbers; to classify, give one " +
                                    setting("target") + " and no " + setting("loss", "mse"));
  }
  if (to.type != ColumnType::kBoolean) to.type = ColumnType::kNumber;
  to.notation.unit = fitted.targetUnits.empty() ? "" : fitted.targetUnits[index];
  to.notation.unitIsOptional = to.notation.unit != "%";
  if (!fitted.hasUnits && !targets.asIs) to.units = Conversion::kAnySign;
  return Converter(table, column, to).values();
}

inline EncodedTargets encodeValues(const TargetColumns& targets, const Preprocessing& fitted) {
  const Table& table = *targets.table;
  const std::vector<size_t>& columns = targets.columns;
  EncodedTargets encoded;
  const size_t width = columns.size();
  if (width > 1) encoded.values = largeVector<double>(table.rows * width);
  std::vector<uint8_t> missing(table.rows);
  for (size_t i = 0; i < width; ++i) {
    std::vector<double> values =
        fitted.isMultilabel() ? yesOrNo(table, columns[i]) : numericTargets(targets, i, fitted);
    forEachChunk(table.rows, 1 << 16, 1, table.threads, [&](size_t first, size_t end) {
      for (size_t row = first; row < end; ++row) {
        if (std::isnan(values[row])) missing[row] = 1;
        if (!std::isnan(values[row])) checkRange(table, row, columns[i], values[row]);
        if (width > 1) encoded.values[row * width + i] = values[row];
      }
    });
    if (width == 1) encoded.values = std::move(values);
  }
  Rows& usable = encoded.usable = allRows(table);
  usable.erase(std::remove_if(usable.begin(), usable.end(), [&](size_t row) { return missing[row] != 0; }),
               usable.end());
  return encoded;
}

inline void refuseNegativeCounts(const TargetColumns& targets, const EncodedTargets& encoded) {
  const size_t width = targets.columns.size();
  for (size_t at = 0; at < encoded.values.size(); ++at) {
    if (!(encoded.values[at] < 0)) continue;
    throw targets.table->errorAt(at / width, targets.columns[at % width],
                                 format("the target %g is negative, and ", encoded.values[at]) +
                                     setting("loss", "poisson") + " is for counts and rates");
  }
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
                               : encodeValues(targets, fitted);
  if (encoded.usable.size() < table.rows) {
    notes.push_back(warningAbout(
        table.source,
        "left out " + counted(table.rows - encoded.usable.size(), "row") + " with no usable target"));
  }
  return encoded;
}

}  // namespace mlp
