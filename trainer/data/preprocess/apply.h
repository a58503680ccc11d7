// Reads a file under a preprocessing that is already fitted: test rows, rows to predict, a resumed run.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "encode.h"
#include "match.h"
#include "scaling.h"
#include "unusual.h"
#include "weights.h"

namespace mlp::loading {

inline TableHints hintsFrom(const DataRequest& request, const Preprocessing* fitted) {
  TableHints hints;
  hints.given = request.dialect;
  hints.threads = request.threads;
  if (fitted == nullptr) {
    const std::string typed = joined({request.target, request.ignore, request.categorical, request.numeric,
                                      request.weight, request.group, request.time},
                                     ",");
    for (const std::string& name : splitAt(typed, ',')) {
      if (!name.empty() && name.find_first_not_of("-0123456789") != std::string::npos)
        hints.names.insert(plainName(cleanCell(name)));
    }
    hints.keepFractionsSpelt = !request.categorical.empty();
    return hints;
  }
  hints.modelWidth = fitted->columns.size() - fitted->targetColumns();
  ModelHints model{fitted->dialect.value_or(Dialect()), 0, {}};
  hints.values.insert(fitted->classNames.begin(), fitted->classNames.end());
  for (const ColumnRule& rule : fitted->columns) {
    if (!rule.name.empty()) hints.names.insert(plainName(rule.name));
    hints.values.insert(rule.categories.begin(), rule.categories.end());
    if (!rule.isNumeric()) hints.values.insert(rule.lookup.keys.begin(), rule.lookup.keys.end());
    if (rule.features() == 0) continue;
    ++model.needed;
    if (!rule.name.empty()) model.names.insert(plainName(rule.name));
    model.hasNumbers =
        model.hasNumbers || (rule.isNumeric() && rule.role != ColumnRule::kBoolean && !rule.textIsMissing);
  }
  if (fitted->dialect) hints.model = std::move(model);
  const auto spelt = [](const std::string& value) {
    return isNumber(value) && keyOf(value, true) != keyOf(value);
  };
  hints.keepFractionsSpelt = std::any_of(hints.values.begin(), hints.values.end(), spelt);
  for (const std::string& name : fitted->targetNames) hints.values.erase(name);
  for (const ColumnRule& rule : fitted->columns) hints.values.erase(rule.name);
  return hints;
}

// Some rows of a row-major matrix, which may be empty. If they are all its rows, they must be in order.
template <class T>
std::vector<T> rowsOfMatrix(const std::vector<T>& matrix, size_t width, const Rows& rows) {
  std::vector<T> part;
  if (matrix.empty()) return part;
  reserveLarge(part, rows.size() * width);
  if (rows.size() * width == matrix.size()) {
    part.assign(matrix.begin(), matrix.end());
    return part;
  }
  for (const size_t row : rows) {
    for (size_t i = 0; i < width; ++i) part.push_back(matrix[row * width + i]);
  }
  return part;
}

inline Dataset encodeRows(Encoder& encoder, const EncodedTargets& targets, size_t outputs, const Rows& rows,
                          bool last) {
  Dataset data, answers;
  const auto encodeAnswers = [&] {
    answers.labels = rowsOfMatrix(targets.labels, 1, rows);
    answers.targets = rowsOfMatrix(targets.values, outputs, rows);
    for (int& label : answers.labels) {
      if (label >= 0) continue;
      answers.ofUnknownClass.push_back(int(&label - answers.labels.data()));
      label = 0;
    }
  };
  sideBySide(rows.size(), encoder.threads(), {[&] { data = encoder.encode(rows, last); }, encodeAnswers});
  data.labels = std::move(answers.labels);
  data.targets = std::move(answers.targets);
  data.ofUnknownClass = std::move(answers.ofUnknownClass);
  encodeWeights(targets.weights, rows, data);
  return data;
}

// A fitted model's targets in a file of labels: by name, if they all have one there.
inline TargetColumns targetsFor(const Preprocessing& fitted, Table& labels, const DataRequest& request,
                                Notes& notes) {
  TargetColumns byName{&labels, {}};
  const ColumnNames names(labels);
  for (size_t i = 0; labels.named && i < fitted.targetNames.size(); ++i) {
    const std::vector<size_t> found = names.find(fitted.targetNames[i]);
    if (!found.empty()) byName.columns.push_back(found[0]);
  }
  if (byName.columns.size() == fitted.targetNames.size()) return byName;
  return targetsInLabels(labels, request.target, fitted.task, notes);
}

// Where a file has the columns and targets of a fitted model. It may lack the targets.
inline std::pair<Match, TargetColumns> locate(Source& source, const Preprocessing& fitted,
                                              const DataRequest& request, Notes& notes) {
  const Match match = matchColumns(source.table, fitted, request, source.labels.has_value());
  for (const size_t column : columnsListed(source.table, request.numeric, setting("numeric")))
    source.table.columns[column].notation.textIsMissing = true;
  TargetColumns targets = source.labels ? targetsFor(fitted, *source.labels, request, notes)
                                        : TargetColumns{&source.table, match.targets};
  targets.asIs = request.asIs;
  return {match, targets};
}

inline Error noTargets(const Table& table, const Preprocessing& fitted) {
  if (table.isArray()) return noLabels(table);
  return badFile(table.source, "has no values for the target " + listed(fitted.targetNames) +
                                   ", which scoring needs (predict does not); " + describeColumns(table));
}

enum class IfUnlabelled : uint8_t { kRefuse, kSkip, kUse };

// Rows to score or to predict.
inline Dataset applyTo(Source source, const Preprocessing& fitted, const DataRequest& request,
                       IfUnlabelled policy, Notes& notes) {
  source.table.threads = request.threads;
  const auto [match, columns] = locate(source, fitted, request, notes);
  EncodedTargets targets;
  if (policy == IfUnlabelled::kUse) {
    targets.usable = allRows(source.table);
  } else if (!columns.columns.empty()) {
    targets = encodeTargets(columns, fitted, notes);
    readWeights(source.table, match.positions, fitted, request, targets, notes);
  }
  if (targets.usable.empty()) {
    if (policy == IfUnlabelled::kRefuse) throw noTargets(source.table, fitted);
    notes.push_back(fileNameOf(source.table.source) + ": has no targets, so it is not used as a test set");
    return {};
  }
  Encoder encoder(source.table, match.positions, fitted, request);
  notes.insert(notes.end(), encoder.surprises().begin(), encoder.surprises().end());
  UnusualValues(source.table, targets.usable, match.positions, fitted).check(request.asIs, notes);
  Dataset data = encodeRows(encoder, targets, fitted.targetNames.size(), targets.usable, true);
  if (fitted.scale != Scale::kAuto) {
    applyScaling(fitted, data);
    return data;
  }
  const bool images =
      data.cells.index() == 0 && (source.table.shape.size() > 2 || size_t(data.features) >= kFewestPixels);
  notes.push_back(std::string("the model has no preprocessing, so ") +
                  (images ? "pixels are divided by 255" : "values are used as they are"));
  applyScaling(Preprocessing::bare(fitted.features(), fitted.outputs(), fitted.task,
                                   images ? Scale::kPixels : Scale::kNone),
               data);
  return data;
}

}  // namespace mlp::loading
