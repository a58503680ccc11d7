// mlp_train eval: a saved model's metrics on labelled rows.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "outputs.h"
#include "plots.h"
#include "saved_model.h"
#include "scores.h"
#include "tables.h"

namespace mlp {
namespace eval_command {

// The confusion matrix grows with the square of the classes.
constexpr size_t kMostClassesPrinted = 100;
constexpr size_t kMostClassesInJson = 1000;

// Rows by (true class, predicted class), without the zeros.
using Confusion = std::map<std::pair<int, int>, int>;

inline void reportEachClass(const Confusion& confusion, const std::vector<std::string>& names, Json& json) {
  std::vector<int> rows(names.size());
  std::vector<int> predicted(names.size());
  std::vector<int> right(names.size());
  for (const auto& [cell, count] : confusion) {
    rows[cell.first] += count;
    predicted[cell.second] += count;
    if (cell.first == cell.second) right[cell.first] = count;
  }
  const auto share = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  std::vector<TextRow> table{{"class", "rows", "precision", "recall", "f1"}};
  Json classes = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    const double precision = share(right[i], predicted[i]);
    const double recall = share(right[i], rows[i]);
    const double f1 = share(2.0 * right[i], rows[i] + predicted[i]);
    table.push_back({abridged(names[i]), std::to_string(rows[i]), format("%.4f", precision),
                     format("%.4f", recall), format("%.4f", f1)});
    classes.push(Json::object(
        {{"class", names[i]}, {"rows", rows[i]}, {"precision", precision}, {"recall", recall}, {"f1", f1}}));
  }
  printResult("\n" + alignedTable(table));
  json.set("classes", names).set("per_class", std::move(classes));
}

inline void reportConfusion(const Confusion& confusion, const std::vector<std::string>& names, Json& json) {
  if (names.size() > kMostClassesInJson)
    return printMessage("there are too many classes for a confusion matrix");
  std::vector<std::vector<int>> matrix(names.size(), std::vector<int>(names.size()));
  for (const auto& [cell, count] : confusion) matrix[cell.first][cell.second] = count;
  json.set("confusion", matrix);
  if (names.size() > kMostClassesPrinted)
    return printMessage("the confusion matrix is too wide to print; --json has it");
  std::vector<TextRow> table{{""}};
  for (size_t i = 0; i < names.size(); ++i) {
    table.front().push_back(abridged(names[i], 16));
    table.push_back({abridged(names[i])});
    for (const int count : matrix[i]) table.back().push_back(std::to_string(count));
  }
  printResult("\nconfusion matrix: a row for each true class, a column for each predicted class\n" +
              alignedTable(table));
}

inline void reportEachTarget(const Evaluation& result, const std::vector<std::string>& names, Json& json) {
  std::vector<TextRow> table{{"target", "rmse", "r2"}};
  Json targets = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    const TargetFit& fit = result.targets[i];
    table.push_back({abridged(names[i]), format("%.6g", fit.rmse), format("%.4f", fit.r2)});
    targets.push(Json::object({{"target", names[i]}, {"rmse", fit.rmse}, {"r2", fit.r2}}));
  }
  if (names.size() > 1) printResult("\n" + alignedTable(table));
  json.set("per_target", std::move(targets));
}

}  // namespace eval_command

inline Exit runEval(const Options& options) {
  using namespace eval_command;
  checkOutputs(options, {"--json", "--plot"});
  ModelOnRows loaded(options, TargetUse::kNeeded);
  const Preprocessing& preprocessing = loaded.model().preprocessing;
  const Dataset& data = loaded.rows().host();
  const Evaluation result = evaluate(loaded.rows(), loaded.model());
  loaded.requireFinite(result.outputs);

  printResult("test " + evaluationText(loaded.model(), result));
  Json json = Json::object({{"device", loaded.rows().device().name()}});
  addEvaluation(json, "test", preprocessing, result);
  Confusion confusion;
  if (preprocessing.classifies()) {
    for (int row = 0; row < data.rows; ++row) ++confusion[{data.labels[row], result.predicted[row]}];
    reportEachClass(confusion, preprocessing.classNames, json);
    reportConfusion(confusion, preprocessing.classNames, json);
  } else {
    reportEachTarget(result, preprocessing.targetNames, json);
  }
  writeJsonIfAsked(options, json);
  if (options.has("--plot")) {
    const std::string metric =
        metricText(preprocessing, result.score.metric) + format(" on %d rows", result.rows);
    writeFile(options.text("--plot"),
              preprocessing.classifies()
                  ? confusionSvg(confusion, preprocessing.classNames, "Accuracy " + metric)
                  : predictedAgainstTrueSvg(inUsersUnits(preprocessing, result.outputs),
                                            inUsersUnits(preprocessing, data.targets),
                                            preprocessing.targetNames, "RMSE " + metric));
  }
  return Exit::kDone;
}

}  // namespace mlp
