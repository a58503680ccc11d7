// Using a trained model: its answer for each row, and how good those are. scoring.cpp defines these.
//
// Both go through the rows in pieces, so memory does not grow with rows x classes. A Model is only read, so
// threads may share one, each with a Device of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../engines/common/device_data.h"
#include "../files/model_file.h"

namespace mlp {

// One target of a regression, in the user's units.
struct TargetFit {
  double rmse;
  double r2;
  double mae;
};

struct Evaluation {
  int rows = 0;
  int unknownClassRows = 0;        // these count as wrong, and are not in the loss
  Score score;                     // its loss is the recipe's, without smoothing or dropout
  std::optional<int> overflowRow;  // the first with an output that is not finite

  std::vector<int> predicted;  // classification: a class for each row

  // With two classes or with labels: each chance of a yes, and whether it was one. With more classes: the
  // chance of the likeliest, and whether that was right.
  std::vector<std::pair<double, bool>> chances;
  std::vector<Score> labels;  // for each yes-or-no label, without a loss

  // Regression, in the network's units: rows x targets. Of several quantiles, the one nearest the median.
  std::vector<double> outputs, truths;
  std::vector<TargetFit> targets;  // one for each
  std::optional<double> coverage;  // the share of the targets between the lowest quantile and the highest
};

// A row counts by its weight in every score.
Evaluation evaluate(const Model& model, DeviceData& rows);

// The loss of each row, given its outputs, times its weight.
std::vector<double> rowLosses(ThreadPool& threads, Loss loss, const Dataset& data,
                              const std::vector<double>& outputs);

using WeightedValues = std::vector<std::pair<double, double>>;  // each value with its weight

// The least value at or below which that share of the weight lies.
double weightedQuantile(WeightedValues values, double level);

// The outputs that fit these rows best without a look at their features.
std::vector<double> baseRateOutputs(const Dataset& data, Loss loss, int outputs);

// Rows by (true class, predicted class), without the zeros. A class that the model lacks is -1.
using Confusion = std::map<std::pair<int, int>, int>;

Confusion confusionOf(const Dataset& data, const std::vector<int>& predicted);

struct ClassFit {
  int rows;  // that truly are of the class
  double precision;
  double recall;
  double f1;
};

std::vector<ClassFit> classFits(const Dataset& data, const std::vector<int>& predicted, int classes);

struct PredictRequest {
  std::string source = "the data";  // what messages call the rows
  bool probabilities = false;       // of classes; those of labels always come
  bool sample = false;              // draw each class by its probability, rather than take the likeliest
  double temperature = 1;
  uint64_t seed = kCapstoneSeed;
};

// The answers for some consecutive rows.
struct Answers {
  int firstRow = 0;
  int rows = 0;
  std::vector<int> classes;     // one for each row, if the model classifies
  std::vector<double> numbers;  // rows x outputs: probabilities, or targets in the user's units
};

// From the network's outputs. A row that overflows is refused: it would pass for the first class.
Answers answersFor(ThreadPool& threads, const Model& model, const PredictRequest& request, int firstRow,
                   std::vector<double> outputs);

// Hands over the pieces in order.
void predict(const Model& model, DeviceData& rows, const PredictRequest& request,
             const std::function<void(const Answers&)>& take);

inline Error overflowError(const std::string& source, int row) {
  return badFile(
      source, format("row %d makes the model overflow; its values are far beyond those trained on", row + 1));
}

// Rows x targets x `perTarget`, from the network's units to the user's.
std::vector<double> inUsersUnits(const Preprocessing& preprocessing, std::vector<double> values,
                                 int perTarget = 1);

}  // namespace mlp
