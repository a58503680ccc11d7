// Takes a training file from its Table to the training and validation rows, and fits the preprocessing.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "../load.h"
#include "apply.h"
#include "copies.h"
#include "enrich.h"
#include "fit.h"
#include "leaks.h"
#include "row_splits.h"

namespace mlp::loading {

// The rules whose columns make a row what it is. Copies may differ in the others, such as an id or a name.
inline std::vector<int> columnsToCompare(const Table& table, const std::vector<size_t>& positions,
                                         const Preprocessing& fitted) {
  std::vector<int> compared;
  for (int i = 0; i < int(fitted.columns.size()); ++i) {
    const ColumnRule::Role role = fitted.columns[i].role;
    if (role == ColumnRule::kTarget || role == ColumnRule::kIgnored) continue;
    const size_t column = positions[i];
    const bool names = table.columns[column].words.size() == table.rows &&
                       guessType(table, column, false).type == ColumnType::kCategory;
    if (!names && !isIdentifier(table, column)) compared.push_back(i);
  }
  return compared;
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
  const std::vector<size_t> grouping = columnsListed(table, request.group, setting("group"));
  std::vector<size_t> ofRule = columnsListed(table, request.time, setting("time"));
  ofRule.insert(ofRule.end(), grouping.begin(), grouping.end());
  std::vector<size_t> spokenFor = ignored;
  spokenFor.insert(spokenFor.end(), ofRule.begin(), ofRule.end());
  if ((fitted.weightColumn = namedWeightColumn(table, request))) spokenFor.push_back(*fitted.weightColumn);
  TargetColumns targets = chooseTargets(source, request, spokenFor, notes);
  for (const Column& column : table.columns) fitted.columns.emplace_back().name = column.name;
  if (fitted.weightColumn) fitted.columns[*fitted.weightColumn].role = ColumnRule::kIgnored;
  std::vector<std::string> names;
  for (const size_t column : ignored) {
    fitted.columns[column].role = ColumnRule::kIgnored;
    names.push_back(table.label(column));
  }
  if (!names.empty()) notes.push_back(listed(names) + ": left out, as " + setting("ignore") + " asks");
  for (const size_t column : source.labels ? std::vector<size_t>() : targets.columns) {
    if (std::count(ofRule.begin(), ofRule.end(), column) > 0)
      throw badFile(table.source, table.label(column) + " is the target, so it is not for " +
                                      setting("group") + " or " + setting("time"));
    if (fitted.columns[column].role == ColumnRule::kIgnored) {
      throw badFile(table.source, table.label(column) + " is both the target and in " +
                                      setting(column == fitted.weightColumn ? "weight" : "ignore"));
    }
    fitted.columns[column].role = ColumnRule::kTarget;
  }
  for (const size_t column : grouping) {
    fitted.columns[column].role = ColumnRule::kIgnored;
    notes.push_back(table.label(column) +
                    ": left out, since it names the groups, and new rows are of others");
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
  fitTargets(targets, request, fitted, notes);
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
  constexpr const char* kScalings[] = {"", "not scaled", "pixels divided by 255", "standardised",
                                       "scaled so that zeros stay zeros"};
  std::string rows = table.source + ": " + counted(data.train.rows, "training row");
  if (const int copies = data.train.rows - data.groups.count(); copies > 0)
    rows += format(" (%d of them copies, which no split parts from their originals)", copies);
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

// A table whose targets are known, and whose features are not touched yet.
struct LabelledTable {
  Table table;
  std::vector<size_t> positions;  // the table's column for each rule
  EncodedTargets targets;
  Preprocessing rules;  // those of a saved model, or else only what startFitting() settles
  bool isFitted;
};

// Fits whatever is not fitted yet, to the training rows alone, and encodes each split. Uses up the table.
inline TrainingData fitAndEncode(LabelledTable& from, Splits splits, const DataRequest& request,
                                 Notes& notes) {
  TrainingData data;
  Preprocessing& fitted = data.preprocessing = from.rules;
  if (!from.isFitted) {
    // Without copies, since a name that was copied has not become a category.
    const bool anyCopies = splits.groups.count() < splits.groups.rows();
    const Rows originals = anyCopies ? splits.leadersOf(splits.groups) : Rows();
    const Rows& distinct = anyCopies ? originals : splits.train;
    fitColumns(from.table, distinct, request, fitted, notes);
    if (!request.asIs) warnOfLeaks(from.table, from.targets, splits, distinct, fitted, notes);
    if (request.rich) enrich(from.table, from.positions, from.targets, distinct, fitted, notes);
  }
  data.groups = std::move(splits.groups);
  data.rule = std::move(splits.rule);
  Encoder encoder(from.table, from.positions, fitted, request);
  if (from.isFitted && request.widensRanges) widenRanges(from.table, splits.train, from.positions, fitted);
  const auto encode = [&](const Rows& rows, bool last) {
    return rows.empty() ? Dataset()
                        : encodeRows(encoder, from.targets, fitted.targetNames.size(), rows, last);
  };
  data.validation = encode(splits.validation, false);
  data.test = encode(splits.test, false);
  const TargetEncoding encoding = encodingOf(from.table, from.positions, from.targets, splits.train, fitted);
  data.train = encode(splits.train, true);
  encoding.encodeOutOfFold(data.groups, data.rule, data.train);
  if (!from.isFitted) fitScaling(data.train, request, fitted);
  for (Dataset* split : {&data.train, &data.validation, &data.test}) {
    if (split->rows > 0) applyScaling(fitted, *split);
  }
  return data;
}

inline TrainingData fitWithout(const std::vector<int>& rows, LabelledTable from, Splits splits,
                               const DataRequest& request) {
  splits.holdOut(splits.test, rows);
  Notes unsaid;  // the whole table's notes serve
  return fitAndEncode(from, std::move(splits), request, unsaid);
}

inline void checkTargets(const Table& table, const TargetColumns& columns, const EncodedTargets& targets) {
  if (targets.usable.empty())
    throw badFile(table.source, "has no row with a target; choose the column with " + setting("target"));
  const auto isUnknown = [](int label) { return label < 0; };
  if (std::none_of(targets.labels.begin(), targets.labels.end(), isUnknown)) return;
  for (const size_t row : targets.usable) {
    if (!isUnknown(targets.labels[row])) continue;
    throw columns.table->errorAt(row, columns.columns[0],
                                 "the saved model has no output for the class " +
                                     inQuotes(columns.table->text(row, columns.columns[0])) +
                                     "; remove its rows, or train without " + setting("init"));
  }
}

inline TrainingData loadSplits(Source source, const DataRequest& request, const Preprocessing* given,
                               Notes& notes) {
  source.table.threads = request.threads;
  if (source.labels) source.labels->threads = request.threads;
  Preprocessing rules = given != nullptr ? *given : Preprocessing();
  Match match;
  TargetColumns columns;
  if (given != nullptr) {
    std::tie(match, columns) = locate(source, rules, request, notes);
    if (columns.columns.empty()) throw noTargets(source.table, rules);
  } else {
    columns = startFitting(source, request, rules, notes);
    for (size_t column = 0; column < source.table.width(); ++column) match.positions.push_back(column);
  }
  EncodedTargets targets = encodeTargets(columns, rules, notes);
  checkTargets(source.table, columns, targets);
  if (request.targetScale == TargetScale::kCounts) refuseNegativeCounts(columns, targets);
  readWeights(source.table, match.positions, rules, request, targets, notes);

  const std::vector<int> compared =
      request.compared ? *request.compared : columnsToCompare(source.table, match.positions, rules);
  std::vector<size_t> places;
  for (const int rule : compared) {
    if (match.positions[rule] != kAbsent) places.push_back(match.positions[rule]);
  }
  RowGroups copies = CopyFinder(source.table, places, targets).find();
  Splits splits =
      splitRows(source.table, std::move(targets.usable), std::move(copies), targets.labels, request, notes);

  LabelledTable whole{std::move(source.table), match.positions, std::move(targets), std::move(rules),
                      given != nullptr};
  if (columns.table == &source.table) columns.table = &whole.table;
  decltype(TrainingData::holdingOut) holdingOut;
  if (request.forFolds) {
    holdingOut = [untouched = std::make_shared<const LabelledTable>(whole), splits, request](
                     const std::vector<int>& rows) { return fitWithout(rows, *untouched, splits, request); };
  }
  TrainingData data = fitAndEncode(whole, std::move(splits), request, notes);
  data.compared = compared;
  data.notes = describe(whole.table, columns, data);
  data.holdingOut = std::move(holdingOut);
  return data;
}

// The rows to score or to predict, wherever a path keeps them.
inline Source readHeldOut(DataPath& path, const std::string& labels, bool findLabels) {
  return path.read({Split::kTest, Split::kValidation, Split::kUnnamed}, labels, findLabels);
}

}  // namespace mlp::loading
