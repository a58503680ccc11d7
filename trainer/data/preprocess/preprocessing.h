// How a user's columns become the network's inputs, and its outputs their answers. It is fitted on
// the training rows and travels in the model file.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "../column_type.h"
#include "../dialect.h"
#include "calendar.h"

namespace mlp {

enum class Scale : uint8_t { kAuto, kNone, kPixels, kStandard, kSparse };
enum class Task : uint8_t { kAuto, kClassify, kRegress, kMultilabel };

// How numeric targets are scaled, which follows from the loss: see scaling.h.
enum class TargetScale : uint8_t { kStandard, kRobust, kCounts };

namespace stored {
constexpr const char* kScales[] = {"auto", "none", "pixels", "standard", "sparse"};
constexpr const char* kTasks[] = {"auto", "classify", "regress", "multilabel"};
constexpr const char* kClassTypes[] = {"text", "integer", "float", "boolean", "date"};
}  // namespace stored

// Scale::kSparse is kStandard, but a column that is mostly zeros is not centred, so that those stay zeros.
inline bool standardises(Scale scale) { return scale == Scale::kStandard || scale == Scale::kSparse; }
inline bool isMostlyZeros(size_t zeros, size_t rows) { return 4 * zeros >= 3 * rows; }

// A number as several features: itself, standardised and softly clipped, and a ramp from 0 to 1 between each
// two knots. The ramps let the first layer bend at every quantile, as a tree's splits do.
struct Ramps {
  double centre = 0;
  double spread = 1;
  std::vector<double> knots;  // rising

  size_t count() const { return knots.empty() ? 0 : knots.size() - 1; }

  double clipped(double value) const {
    const double z = (value - centre) / spread;
    return z / exact::sqrt(exact::fma(z / 9, z, 1.0));  // stays within 3
  }

  double ramp(size_t i, double value) const {
    return std::clamp((value - knots[i]) / (knots[i + 1] - knots[i]), 0.0, 1.0);
  }
};

// Features that are looked up by a cell's value: see target_encoding.h. An unknown value gets zeros.
struct Lookup {
  size_t width = 0;
  std::vector<std::string> keys;
  std::vector<double> values;  // keys x width
};

// What becomes of one column of the training file.
struct ColumnRule : Notation {
  enum Role : uint8_t { kNumber, kDate, kCategory, kTarget, kIgnored, kBoolean };

  std::string name;  // empty where the file had no header
  Role role = kNumber;
  double fill = 0;            // stands in for a missing number, boolean or date
  bool marksMissing = false;  // a second feature is 1 where `fill` was used
  double least = -HUGE_VAL;   // a value beyond one of these counts as it
  double most = HUGE_VAL;
  std::vector<Cycle> cycles;            // of a date: two features each
  std::vector<std::string> categories;  // a feature each, 1 where the cell is that text
  std::optional<Ramps> ramps;           // these two come from --recipe best
  Lookup lookup;

  bool isNumeric() const { return role == kNumber || role == kDate || role == kBoolean; }
  bool isBounded() const { return least > -HUGE_VAL || most < HUGE_VAL; }
  double bounded(double value) const { return value < least ? least : value > most ? most : value; }

  size_t features() const {
    const size_t ofNumber = 1 + size_t(marksMissing) + (ramps ? ramps->count() : 0) + 2 * cycles.size();
    return (isNumeric() ? ofNumber : categories.size()) + lookup.width;
  }
};

inline size_t featureCount(const std::vector<ColumnRule>& rules) {
  size_t count = 0;
  for (const ColumnRule& rule : rules) count += rule.features();
  return count;
}

constexpr size_t kMostQuantiles = 1000;

inline bool areQuantiles(const std::vector<double>& levels) {
  double below = 0;
  for (const double level : levels) {
    if (!(level > std::exchange(below, level) && level < 1)) return false;
  }
  return !levels.empty() && levels.size() <= kMostQuantiles;
}

// Value i reaches the network as (value - offsets[i]) / divisors[i].
struct Scaling {
  std::vector<double> offsets;
  std::vector<double> divisors;

  static Scaling uniform(size_t count, double divisor) {
    return {std::vector<double>(count, 0), std::vector<double>(count, divisor)};
  }
};

struct Preprocessing {
  Task task = Task::kClassify;     // never kAuto
  Scale scale = Scale::kNone;      // kAuto only from bare()
  std::optional<Dialect> dialect;  // of the training file, if it was text. Format version 1 has none
  std::vector<ColumnRule> columns;
  bool hasUnits = false;     // a rule without a unit means none. Format versions 1 and 2 did not record them
  std::vector<double> lows;  // each column's range in the training rows. Format version 1 has none
  std::vector<double> highs;
  int transposeRows = 0;  // if not 0, the features are an image of this many rows, to be transposed
  int transposeColumns = 0;
  bool byteArithmetic = false;  // the training cells were bytes, which are scaled in float32
  Scaling inputs;

  std::vector<std::string> targetNames;  // one to classify; one for each target to regress
  std::vector<std::string> classNames;   // one for each output to classify
  std::string classType;  // of a caller's classes, one of kClassTypes. Empty for a file's, which are as they
                          // are spelt
  std::vector<std::string> targetUnits;  // one for each target to regress, unless none has a unit
  Scaling targets;                       // one for each target to regress
  std::vector<double> quantiles;         // rising. If there are any, each target has an output for each
  std::optional<size_t> weightColumn;    // the one of `columns` that held the rows' weights

  bool classifies() const { return task == Task::kClassify; }
  bool regresses() const { return task == Task::kRegress; }
  bool isMultilabel() const { return task == Task::kMultilabel; }
  int features() const { return int(inputs.offsets.size()); }
  int outputsPerTarget() const { return std::max(int(quantiles.size()), 1); }
  int outputs() const {
    return int(classifies() ? classNames.size() : targetNames.size() * outputsPerTarget());
  }

  // What an output is of: a class, a target, or a target's quantile, such as price_q0.9.
  std::vector<std::string> outputNames() const {
    if (quantiles.size() < 2) return classifies() ? classNames : targetNames;
    std::vector<std::string> names;
    for (const std::string& name : targetNames) {
      for (const double level : quantiles) names.push_back(name + format("_q%.15g", level));
    }
    return names;
  }

  // Which input of the network one of `count` features is. Cell (y, x) of an image that is transposed goes to
  // (x, y), with all its channels.
  size_t slotOf(size_t feature, size_t count) const {
    if (transposeRows == 0) return feature;
    const size_t channels = count / (size_t(transposeRows) * transposeColumns);
    const size_t pixel = feature / channels;
    return (pixel % transposeColumns * transposeRows + pixel / transposeColumns) * channels +
           feature % channels;
  }

  // None if the targets came in a file of their own.
  size_t targetColumns() const {
    const auto isTarget = [](const ColumnRule& rule) { return rule.role == ColumnRule::kTarget; };
    return size_t(std::count_if(columns.begin(), columns.end(), isTarget));
  }

  // A regression output, or a Dataset's target, in the user's units.
  double unscale(int target, double value) const {
    return exact::mul(value, targets.divisors[target]) + targets.offsets[target];
  }

  // For a model that came with none: numeric columns by position, and classes named from 0. With
  // kAuto, a single output means regression. Scale::kAuto leaves the choice to loadRows(), which
  // divides byte images by 255 and takes anything else as it is.
  static Preprocessing bare(int features, int outputs, Task task = Task::kAuto, Scale scale = Scale::kAuto);
};

inline Preprocessing Preprocessing::bare(int features, int outputs, Task task, Scale scale) {
  if (standardises(scale))
    throw badUsage(setting("scale", stored::kScales[int(scale)]) +
                   " needs training rows, which this model lacks");
  Preprocessing plain;
  plain.task = task != Task::kAuto ? task : outputs == 1 ? Task::kRegress : Task::kClassify;
  plain.scale = scale;
  plain.columns.resize(features);
  plain.byteArithmetic = scale == Scale::kPixels;
  plain.inputs = Scaling::uniform(features, scale == Scale::kPixels ? 255 : 1);
  if (plain.classifies()) {
    plain.targetNames = {"label"};
    for (int i = 0; i < outputs; ++i) plain.classNames.push_back(std::to_string(i));
  } else {
    for (int i = 1; i <= outputs; ++i)
      plain.targetNames.push_back(outputs == 1 ? "target" : format("target%d", i));
    plain.targets = Scaling::uniform(outputs, 1);
  }
  return plain;
}

}  // namespace mlp
