// mlp_train eval: a saved model's metrics on labelled rows.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "../../api/importance.h"
#include "../leftovers.h"
#include "../report/classifier_plot.h"
#include "../../api/report/scores.h"
#include "../report/tables.h"
#include "saved_model.h"

namespace mlp::cli {
namespace eval_command {

// The confusion matrix grows with the square of the classes.
constexpr size_t kMostClassesPrinted = 100;
constexpr size_t kMostClassesInJson = 1000;

// The same results, for people and for programs.
struct Report {
  std::string text;
  Json json;
};

inline void addEachClass(const std::vector<ClassFit>& fits, const std::vector<std::string>& names,
                         Report& report) {
  std::vector<TextRow> table{{"class", "rows", "precision", "recall", "f1"}};
  Json classes = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    const ClassFit& fit = fits[i];
    table.push_back({abridged(names[i]), std::to_string(fit.rows), format("%.4f", fit.precision),
                     format("%.4f", fit.recall), format("%.4f", fit.f1)});
    classes.push(Json::object({{"class", names[i]},
                               {"rows", fit.rows},
                               {"precision", fit.precision},
                               {"recall", fit.recall},
                               {"f1", fit.f1}}));
  }
  report.text += "\n\n" + alignedTable(table);
  report.json.set("classes", names).set("per_class", std::move(classes));
}

inline void addConfusion(const Confusion& confusion, const std::vector<std::string>& names, Report& report) {
  if (names.size() > kMostClassesInJson)
    return printMessage("there are too many classes for a confusion matrix");
  std::vector<std::vector<int>> matrix(names.size(), std::vector<int>(names.size()));
  for (const auto& [cell, count] : confusion) matrix[cell.first][cell.second] = count;
  report.json.set("confusion", matrix);
  if (names.size() > kMostClassesPrinted)
    return printMessage("the confusion matrix is too wide to print; --json has it");
  std::vector<TextRow> table{{""}};
  for (size_t i = 0; i < names.size(); ++i) {
    table.front().push_back(abridged(names[i], 16));
    table.push_back({abridged(names[i])});
    for (const int count : matrix[i]) table.back().push_back(std::to_string(count));
  }
  report.text += "\n\nconfusion matrix: a row for each true class, a column for each predicted class\n" +
                 alignedTable(table);
}

inline void addEachTarget(const Evaluation& result, const std::vector<std::string>& names, Report& report) {
  std::vector<TextRow> table{{"target", "rmse", "r2"}};
  Json targets = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    const TargetFit& fit = result.targets[i];
    table.push_back({abridged(names[i]), format("%.6g", fit.rmse), fourDecimals(fit.r2)});
    targets.push(Json::object({{"target", names[i]}, {"rmse", fit.rmse}, {"r2", fit.r2}, {"mae", fit.mae}}));
  }
  if (names.size() > 1) report.text += "\n\n" + alignedTable(table);
  report.json.set("per_target", std::move(targets));
}

inline void addEachLabel(const Evaluation& result, const std::vector<std::string>& names, Report& report) {
  std::vector<TextRow> table{{"label", "accuracy", "auc", "average precision"}};
  Json labels = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    const Score& score = result.labels[i];
    table.push_back({abridged(names[i]), format("%.4f", score.metric), fourDecimals(score.auc),
                     fourDecimals(score.averagePrecision)});
    labels.push(Json::object({{"label", names[i]},
                              {"accuracy", score.metric},
                              {"auc", score.auc},
                              {"average_precision", score.averagePrecision}}));
  }
  report.text += "\n\n" + alignedTable(table);
  report.json.set("per_label", std::move(labels));
}

inline std::string plotOf(const Preprocessing& preprocessing, const Evaluation& result,
                          const Confusion& confusion) {
  const std::string metric =
      metricText(preprocessing, result.score.metric) + format(" on %d rows", result.rows);
  if (!preprocessing.regresses())
    return classifierSvg(confusion, preprocessing.classNames, result.chances, "Accuracy " + metric);
  return predictedAgainstTrueSvg(inUsersUnits(preprocessing, result.outputs),
                                 inUsersUnits(preprocessing, result.truths), preprocessing.targetNames,
                                 "RMSE " + metric);
}

// Returns its plot.
inline std::string addImportance(const Model& model, DeviceData& rows, Report& report) {
  constexpr size_t kMostColumnsShown = 40;
  const Importance found = ImportanceMeter(model, rows).measure();
  std::vector<SettingScores> columns;
  for (size_t i = 0; i < found.rises.size(); ++i) {
    if (found.rises[i].empty()) continue;
    const std::string& name = model.preprocessing.columns[i].name;
    const auto [mean, deviation] = meanAndDeviation(found.rises[i]);
    columns.push_back({name.empty() ? format("column %zu", i + 1) : name, found.rises[i], mean, deviation});
  }
  std::stable_sort(columns.begin(), columns.end(),
                   [](const auto& a, const auto& b) { return a.mean > b.mean; });
  Json all = Json::array();
  for (const SettingScores& column : columns)
    all.push(Json::object(
        {{"column", column.name}, {"loss_rise", column.mean}, {"loss_rise_std", column.deviation}}));
  report.json.set("importance_rows", found.rows).set("importance", std::move(all));

  const size_t count = columns.size();
  columns.resize(std::min(count, kMostColumnsShown));
  std::vector<TextRow> table{{"column", "loss rise", "+-"}};
  for (const SettingScores& column : columns)
    table.push_back({abridged(column.name), format("%.6f", column.mean), format("%.6f", column.deviation)});
  report.text +=
      format("\n\nimportance: how much the loss on %d rows rises when a column is shuffled\n", found.rows) +
      alignedTable(table);
  if (columns.size() < count)
    report.text += format("\nand %zu more columns, which --json has", count - columns.size());
  return comparisonSvg(columns, "Which columns matter", "rise in the loss when the column is shuffled",
                       "shuffle");
}

}  // namespace eval_command

inline void runEval(const ModelCommand& command) {
  using namespace eval_command;
  prepareOutputs({command.json, command.plot});
  ModelOnRows loaded(command, TargetUse::kNeeded);
  const Preprocessing& preprocessing = loaded.model().preprocessing;
  const Dataset& data = loaded.rows().host();
  const Evaluation result = evaluate(loaded.model(), loaded.rows());
  if (result.overflowRow) throw overflowError(command.source(), *result.overflowRow);

  Report report{"test " + evaluationText(loaded.model(), result) +
                    moreMeasuresLine("test", preprocessing, result.score),
                Json::object()};
  report.json.set("device", loaded.rows().device().name());
  addEvaluation(report.json, "test", preprocessing, result);
  Confusion confusion = confusionOf(data, result.predicted);
  if (preprocessing.classifies()) {
    addEachClass(classFits(data, result.predicted, preprocessing.outputs()), preprocessing.classNames,
                 report);
    confusion.erase(confusion.begin(), confusion.lower_bound({0, 0}));  // the matrix has the model's classes
    addConfusion(confusion, preprocessing.classNames, report);
  } else if (preprocessing.isMultilabel()) {
    addEachLabel(result, preprocessing.targetNames, report);
  } else {
    addEachTarget(result, preprocessing.targetNames, report);
  }
  const std::string importance =
      command.importance ? addImportance(loaded.model(), loaded.rows(), report) : "";
  writeJson(command.json, report.json);
  if (command.plot.given())
    writeFile(command.plot.path, command.importance ? importance : plotOf(preprocessing, result, confusion));
  printResult(report.text);
}

}  // namespace mlp::cli
