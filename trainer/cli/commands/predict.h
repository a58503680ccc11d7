// mlp_train predict: a saved model's answer for each row, as CSV.
//
// Nothing here holds rows x classes. Each output is written as the pieces come, from a pass of its own.
#pragma once

#include <algorithm>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../../api/scoring.h"
#include "../leftovers.h"
#include "../report/tables.h"
#include "saved_model.h"

namespace mlp::cli {
namespace predict_command {

inline TextRow headerOf(const ModelOnRows& loaded, bool probabilities) {
  const Preprocessing& preprocessing = loaded.model().preprocessing;
  TextRow header;
  for (const KeptColumn& column : loaded.kept()) header.push_back(column.name);
  const TextRow names = preprocessing.outputNames();
  const TextRow& answers = preprocessing.classifies() ? preprocessing.targetNames : names;
  for (const std::string& name : answers)
    header.push_back(answers.size() == 1 ? "prediction" : "prediction_" + name);
  if (probabilities) header.insert(header.end(), names.begin(), names.end());
  return header;
}

inline void appendNumber(std::string& text, double value, bool allDigits) {
  char digits[32];
  if (allDigits) {
    text += exactDecimal(value);
  } else {
    text.append(digits, size_t(std::snprintf(digits, sizeof digits, "%.9g", value)));
  }
}

inline void printCsv(ModelOnRows& loaded, const PredictRequest& request) {
  constexpr size_t kBytesAtOnce = size_t(1) << 16;
  const Preprocessing& preprocessing = loaded.model().preprocessing;
  TextRow labels = preprocessing.classNames;
  if (std::any_of(labels.begin(), labels.end(), looksLikeFormula)) {
    printMessage(
        "a class that a spreadsheet would run as a formula is printed after an apostrophe; --json has the "
        "plain names");
  }
  TextRow header = headerOf(loaded, request.probabilities);
  for (TextRow* texts : {&labels, &header})
    std::transform(texts->begin(), texts->end(), texts->begin(), csvField);
  // A value in the user's units may be a small spread around a large offset, so it keeps every digit.
  const bool allDigits = loaded.model().recipe.precision == Precision::kF64 || preprocessing.regresses();
  std::string text = joined(header, ",");
  predict(loaded.model(), loaded.rows(), request, [&](const Answers& answers) {
    const size_t width = answers.numbers.size() / std::max(answers.rows, 1);
    for (int row = 0; row < answers.rows; ++row) {
      if (text.size() < kBytesAtOnce) {
        text += '\n';
      } else {
        printResult(std::exchange(text, ""));
      }
      for (const KeptColumn& column : loaded.kept())
        text += csvField(column.cells[answers.firstRow + row]) + ',';
      if (!answers.classes.empty()) text += labels[answers.classes[row]] + ',';
      for (size_t i = 0; i < width && preprocessing.isMultilabel(); ++i)
        text += answers.numbers[row * width + i] > 0.5 ? "1," : "0,";
      for (size_t i = 0; i < width && (request.probabilities || preprocessing.regresses()); ++i) {
        appendNumber(text, answers.numbers[row * width + i], allDigits);
        text += ',';
      }
      text.pop_back();
    }
  });
  printResult(text);
}

// Appends a member of the JSON object: a list, of which item(answers, row) gives each row's entry.
inline void appendList(const Append& append, const std::string& key, ModelOnRows& loaded,
                       const PredictRequest& request, bool oneLine,
                       const std::function<Json(const Answers&, int row)>& item) {
  constexpr size_t kBytesAtOnce = size_t(1) << 16;
  std::string text = ",\n  \"" + key + "\": [";
  predict(loaded.model(), loaded.rows(), request, [&](const Answers& answers) {
    for (int row = 0; row < answers.rows; ++row) {
      const bool first = answers.firstRow + row == 0;
      text += oneLine ? (first ? "" : ", ") : (first ? "\n    " : ",\n    ");
      text += item(answers, row).dump(2);
      if (text.size() >= kBytesAtOnce) append(std::exchange(text, ""));
    }
  });
  append(text + (oneLine ? "]" : "\n  ]"));
}

inline void appendJson(const Append& append, ModelOnRows& loaded, const PredictRequest& request) {
  const Preprocessing& preprocessing = loaded.model().preprocessing;
  const bool classifies = preprocessing.classifies();
  const auto label = [&](const Answers& answers, int row) {
    return Json(preprocessing.classNames[answers.classes[row]]);
  };
  const ptrdiff_t width = preprocessing.outputs();
  const bool single = !classifies && width == 1;
  const auto numbers = [&](const Answers& answers, int row) {
    const auto first = answers.numbers.begin() + row * width;
    return single ? Json(*first) : Json(std::vector<double>(first, first + width));
  };

  const auto yesOrNo = [&](const Answers& answers, int row) {
    std::vector<int> all(width);
    for (ptrdiff_t i = 0; i < width; ++i) all[i] = int(answers.numbers[row * width + i] > 0.5);
    return single ? Json(all[0]) : Json(all);
  };

  Json opening = Json::object();
  opening.set(classifies ? "classes" : "targets", preprocessing.outputNames());
  Json::Array kept;
  for (const KeptColumn& column : loaded.kept())
    kept.push_back(Json::object({{"name", column.name}, {"cells", column.cells}}));
  if (!kept.empty()) opening.set("kept", std::move(kept));
  const std::string text = opening.dump(2);
  append(text.substr(0, text.rfind('\n')));  // the object is left open
  PredictRequest classesOnly = request;
  classesOnly.probabilities = false;
  if (classifies) appendList(append, "predictions", loaded, classesOnly, false, label);
  if (preprocessing.isMultilabel()) appendList(append, "predictions", loaded, request, single, yesOrNo);
  if (preprocessing.regresses() || request.probabilities)
    appendList(append, request.probabilities ? "probabilities" : "predictions", loaded, request, single,
               numbers);
  append("\n}\n");
}

}  // namespace predict_command

inline void runPredict(const PredictCommand& command) {
  using namespace predict_command;
  const PredictRequest& request = command.request.prediction;
  prepareOutputs({command.json});
  ModelOnRows loaded(command, TargetUse::kUnused);
  if (loaded.model().preprocessing.isMultilabel() && request.sample)
    throw badFile(command.model, "predicts several labels to a row, and --sample draws one class");
  if (loaded.model().preprocessing.regresses() && (request.probabilities || request.sample))
    throw badFile(command.model, "predicts numbers, and --probabilities and --sample are for classes");
  if (command.json.given())
    writeFileInPieces(command.json.path, [&](const Append& append) { appendJson(append, loaded, request); });
  if (command.printsCsv) printCsv(loaded, request);
}

}  // namespace mlp::cli
