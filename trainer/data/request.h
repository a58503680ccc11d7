// What the user asked to have loaded.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "in_memory.h"
#include "preprocess/preprocessing.h"

namespace mlp {

struct DataRequest {
  std::string data;  // a folder or a file; empty for the bundled data, "-" for stdin
  std::string labels;
  std::string test;  // empty to use the test split of `data`, if it has one
  std::string testLabels;
  std::string target;         // columns as typed: names, or else numbers from 1, between commas
  std::string ignore;         // the same
  std::string categorical{};  // the same: in these only an empty cell is missing, and numbers are codes
  std::string numeric{};      // the same: in these any text is missing
  Dialect dialect{};
  std::optional<bool> dayFirst{};
  double validation = 0;
  uint64_t splitSeed = 0;
  std::optional<std::vector<int>>
      compared{};         // to use as TrainingData::compared, and so repeat a run's splits
  bool forFolds = false;  // keep the table, for TrainingData::holdingOut
  Scale scale = Scale::kAuto;
  bool transpose = false;
  Task task = Task::kAuto;
  bool rich = false;    // the features of --recipe best
  std::string keep{};   // columns to hand back as text, beside the rows
  int modelInputs = 0;  // of --init's model: if just that many columns are there, none is left out unasked
  const TableInMemory* rows = nullptr;  // these two take the place of `data` and `labels`
  const TableInMemory* targets = nullptr;
  std::vector<std::string> classes{};  // if given, each target is a place in this list
  bool asIs = false;                   // no cell is too wild, and no unit or scale is wrong
  std::string classType{};             // of `classes`: see Preprocessing
  int threads = 0;                     // 0 for every core

  std::string weight{};             // the column of the rows' weights, as typed
  std::vector<double> quantiles{};  // to predict of each target
  TargetScale targetScale = TargetScale::kStandard;
  bool stratified =
      false;  // the validation rows are as scikit-learn takes them: some of each class, rounded up
  bool widensRanges = false;  // of a preprocessing that is fitted already, to take in these rows

  // See split_rule.h. Each is some columns as typed, or a caller's own table with a row for each of `rows`.
  std::string group{};
  std::string time{};
  const TableInMemory* groups = nullptr;
  const TableInMemory* times = nullptr;

  // The caller's own validation rows, as files or in memory.
  std::string validationData{};
  std::string validationLabels{};
  const TableInMemory* validationRows = nullptr;
  const TableInMemory* validationTargets = nullptr;

  bool hasOwnValidation() const { return !validationData.empty() || validationRows != nullptr; }
};

// The columns of DataRequest::keep, as the file has them.
struct KeptColumn {
  std::string name;
  std::vector<std::string> cells;
};
using KeptColumns = std::vector<KeptColumn>;

// Lines for the user, saying what was understood.
using Notes = std::vector<std::string>;

// A note of something that may make the results worse than they could be. Python raises it as a warning.
inline std::string warning(const std::string& line) { return "warning: " + line; }
inline std::string warningAbout(const std::string& path, const std::string& line) {
  return warning(fileNameOf(path) + ": " + line);
}

}  // namespace mlp
