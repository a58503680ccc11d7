// Takes a training file from its Table to the training and validation rows, and fits the preprocessing.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "../../model/streams.h"
#include "base/random.h"
#include "../load.h"
#include "apply.h"
#include "enrich.h"
#include "fit.h"

namespace mlp::loading {

// The training rows and the validation rows, each in the file's order.
inline std::pair<Rows, Rows> splitRows(const Table& table, const Rows& usable, const DataRequest& request) {
  if (usable.empty())
    throw badFile(table.source, "has no row with a target; choose the column with " + setting("target"));
  if (request.validation <= 0) return {usable, {}};
  const auto held = std::max<size_t>(std::llround(request.validation * double(usable.size())), 1);
  if (held >= usable.size()) {
    throw badFile(table.source, setting("validation", format("%g", request.validation)) +
                                    " leaves none of its " + counted(usable.size(), "row") + " to train on");
  }
  const std::vector<int> order =
      shuffledIndices(int(usable.size()), streamFor(request.splitSeed, Purpose::kValidation));
  std::pair<Rows, Rows> split;
  for (size_t i = 0; i < usable.size(); ++i)
    (size_t(order[i]) < held ? split.second : split.first).push_back(usable[i]);
  return split;
}

// --categorical and --numeric may name features, the target, or the target in a file of labels. Returns the
// features, and sets `namesTarget`.
inline std::vector<size_t> featuresListed(const Source& source, const std::string& list,
                                          const std::string& flag, const TargetColumns& targets,
                                          const Preprocessing& fitted, bool& namesTarget) {
  std::vector<std::string> inTable;
  const ColumnNames labelNames(*targets.table);
  for (const std::string& item : splitAt(list, ',')) {
    const bool inLabels = source.labels && labelNames.find(cleanCell(item)) == targets.columns;
    namesTarget = namesTarget || inLabels;
    if (!inLabels) inTable.push_back(item);
  }
  std::vector<size_t> features;
  for (const size_t column : columnsListed(source.table, joined(inTable, ","), flag)) {
    const ColumnRule::Role role = fitted.columns[column].role;
    namesTarget = namesTarget || role == ColumnRule::kTarget;
    if (role != ColumnRule::kTarget && role != ColumnRule::kIgnored) features.push_back(column);
  }
  return features;
}

inline void markKinds(const Source& source, const DataRequest& request, TargetColumns& targets,
                      Preprocessing& fitted) {
  const auto clash = [&](const std::string& column) {
    return badFile(source.table.source,
                   column + " is in both " + setting("categorical") + " and " + setting("numeric"));
  };
  for (const size_t column : featuresListed(source, request.categorical, setting("categorical"), targets,
                                            fitted, targets.categorical))
    fitted.columns[column].role = ColumnRule::kCategory;
  for (const size_t column :
       featuresListed(source, request.numeric, setting("numeric"), targets, fitted, targets.numeric)) {
    if (fitted.columns[column].role == ColumnRule::kCategory) throw clash(source.table.label(column));
    fitted.columns[column].textIsMissing = true;
  }
  if (targets.categorical && targets.numeric) throw clash("the target");
}

// Marks the columns that the flags name, and settles the task.
inline TargetColumns startFitting(Source& source, const DataRequest& request, Preprocessing& fitted,
                                  Notes& notes) {
  const Table& table = source.table;
  const std::vector<size_t> ignored = columnsListed(table, request.ignore, setting("ignore"));
  TargetColumns targets = chooseTargets(source, request, ignored, notes);
  for (const Column& column : table.columns) fitted.columns.emplace_back().name = column.name;
  std::vector<std::string> names;
  for (const size_t column : ignored) {
    fitted.columns[column].role = ColumnRule::kIgnored;
    names.push_back(table.label(column));
  }
  if (!names.empty()) notes.push_back(listed(names) + ": left out, as " + setting("ignore") + " asks");
  for (const size_t column : source.labels ? std::vector<size_t>() : targets.columns) {
    if (fitted.columns[column].role == ColumnRule::kIgnored) {
      throw badFile(table.source, table.label(column) + " is both the target and in " + setting("ignore"));
    }
    fitted.columns[column].role = ColumnRule::kTarget;
  }
  if (table.width() == 1 && !source.labels) {
    throw badFile(table.source,
                  "has only one column; a table needs features and a target, parted by commas, "
                  "semicolons, tabs or bars, or by what " +
                      setting("delimiter") + " names");
  }
  markKinds(source, request, targets, fitted);
  targets.asIs = request.asIs;
  if (!table.lines.empty()) fitted.dialect = table.dialect;
  fitTargets(targets, request.task, fitted, notes);
  return targets;
}

inline void fitColumns(Table& table, const Rows& rows, const DataRequest& request, Preprocessing& fitted,
                       Notes& notes) {
  const auto before = ptrdiff_t(notes.size());
  ColumnFitter(table, rows, request, fitted).fit(notes);
  const size_t features = featureCount(fitted.columns);
  if (features == 0) {
    throw badFile(table.source, "has no column left to learn from" +
                                    std::string(before < ptrdiff_t(notes.size()) ? "; " : "") +
                                    joined(Notes(notes.begin() + before, notes.end()), "; "));
  }
  if (features > limits::kColumns) {
    throw badFile(table.source,
                  format("makes %zu features, past the limit of %zu", features, limits::kColumns));
  }
  if (request.transpose) fitTranspose(table, fitted);
}

inline Notes describe(const Table& table, const TargetColumns& targets, const TrainingData& data) {
  const Preprocessing& fitted = data.preprocessing;
  constexpr const char* kScalings[] = {"", "not scaled", "pixels divided by 255", "standardised"};
  std::string rows = table.source + ": " + counted(data.train.rows, "training row");
  if (data.validation.rows > 0) rows += " and " + counted(data.validation.rows, "validation row");
  rows += ", " + counted(data.train.features, "feature") + ", " + kScalings[int(fitted.scale)];
  if (fitted.transposeRows > 0) rows += ", transposed";
  if (!table.named && !table.lines.empty())
    rows += "; no header (" + setting("header", "yes") + " says that it has one)";

  std::vector<std::string> names;
  for (const size_t column : targets.columns) names.push_back(targets.table->label(column));
  std::string target =
      "target: " + (targets.table == &table ? listed(names) : fileNameOf(targets.table->source));
  if (targets.guessed) target += " (" + setting("target") + " chooses another)";
  const std::string task =
      fitted.classifies()
          ? format("classification, %d classes: %s", fitted.outputs(), listed(fitted.classNames).c_str())
      : fitted.regresses() ? "regression, " + counted(fitted.outputs(), "output")
                           : "yes or no for each of " + counted(fitted.outputs(), "label");
  return {rows, target, "task: " + task};
}

inline TrainingData loadSplits(Source source, const DataRequest& request, const Preprocessing* given,
                               Notes& notes) {
  TrainingData data;
  Preprocessing& fitted = data.preprocessing;
  Match match;
  TargetColumns columns;
  if (given != nullptr) {
    fitted = *given;
    std::tie(match, columns) = locate(source, fitted, request, notes);
    if (columns.columns.empty()) throw noTargets(source.table, fitted);
  } else {
    columns = startFitting(source, request, fitted, notes);
    for (size_t column = 0; column < source.table.width(); ++column) match.positions.push_back(column);
  }
  const EncodedTargets targets = encodeTargets(columns, fitted, notes);
  const auto [train, validation] = splitRows(source.table, targets.usable, request);
  if (given == nullptr) fitColumns(source.table, train, request, fitted, notes);
  if (given == nullptr && request.rich) enrich(source.table, match.positions, targets, train, fitted, notes);

  Encoder encoder(source.table, match.positions, fitted, request);
  const size_t outputs = fitted.targetNames.size();
  if (!validation.empty()) data.validation = encodeRows(encoder, targets, outputs, validation, false);
  data.targetEncoding = encodingOf(source.table, match.positions, targets, train, fitted);
  data.train = encodeRows(encoder, targets, outputs, train, true);
  data.targetEncoding.encodeForTraining(firstRows(data.train.rows), data.train);
  if (given == nullptr) fitScaling(data.train, request.threads, fitted);
  applyScaling(fitted, data.train);
  if (!validation.empty()) applyScaling(fitted, data.validation);
  data.notes = describe(source.table, columns, data);
  return data;
}

// The rows to score or to predict, wherever a path keeps them.
inline Source readHeldOut(DataPath& path, const std::string& labels, bool findLabels) {
  return path.read({Split::kTest, Split::kValidation, Split::kUnnamed}, labels, findLabels);
}

}  // namespace mlp::loading
