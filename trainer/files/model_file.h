// Models and checkpoints as safetensors files. docs/formats.md describes both.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../data/preprocess/preprocessing.h"
#include "../model/run.h"
#include "settings.h"

namespace mlp {

inline Task taskOf(Loss loss) {
  if (loss == Loss::kCrossEntropy || loss == Loss::kBrier) return Task::kClassify;
  return loss == Loss::kBce ? Task::kMultilabel : Task::kRegress;
}

inline TargetScale targetScaleOf(Loss loss) {
  if (loss == Loss::kMae || loss == Loss::kHuber || loss == Loss::kQuantile) return TargetScale::kRobust;
  return loss == Loss::kPoisson ? TargetScale::kCounts : TargetScale::kStandard;
}

struct Model {
  Network network;
  Recipe recipe;
  Preprocessing preprocessing;
  std::vector<double> weights;
};

// What trials on held-out rows added to a recipe: see api/trials.h.
struct Adjustments {
  std::vector<double> gains;     // powers of two that the features are trained at; empty for ones
  double shrinkage = 0;          // how far the finished outputs move towards the base rate, from 0 to 1
  std::vector<double> shifts{};  // of each quantile's output after that: see api/quantiles.h. Empty for zeros
};

// What a checkpoint holds besides its model, which is the first run's. That model's divisors include the
// gains.
struct Checkpoint {
  std::vector<Run> runs;  // one for each member
  Adjustments adjustments;
  double validation = 0;        // the share of the rows that was held out
  std::string fingerprint;      // of the training and validation rows
  std::vector<int> compared{};  // as in TrainingData
  Json trials{};                // null once the trials are over: see api/trial_journal.h
  Elapsed elapsed{};            // only where it holds a finished model, for training to go on with new rows
  std::vector<std::vector<double>>
      trialWeights{};  // with `trials`: the networks that the next one goes on from
};

struct ModelFile {
  Model model;
  bool foreign = false;  // weights alone, as PyTorch saves them: the rest of `model` is a guess
  std::optional<Checkpoint> checkpoint;
  int version = 0;  // of the format; 0 if foreign
};

// A model file, or with a checkpoint a checkpoint file. Nothing in it tells when or where it was made.
std::string modelBytes(const Model& model, const Checkpoint* checkpoint = nullptr);

// Errors give the cause; the caller adds the file's name.
ModelFile parseModelFile(std::string_view bytes);

ModelFile readModelFile(const std::string& path);

}  // namespace mlp
