// From the user's files to Datasets: all of data/ that the commands need. load.cpp has the steps.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "../model/dataset.h"
#include "request.h"
#include "split_rule.h"

namespace mlp {

struct TrainingData {
  Dataset train;
  Dataset validation;  // has no rows unless it was asked for
  Dataset test;        // has no rows unless there is a test set
  Preprocessing preprocessing;
  RowGroups groups;            // the copies in `train`
  SplitRule rule;              // of `train`
  bool ownValidation = false;  // the caller chose those rows, so they serve wherever rows would be held out
  std::vector<int> compared;   // the preprocessing's columns in which copies of a row are equal
  Notes notes;

  bool canHoldOut() const { return ownValidation || rule.allows(2); }

  // With DataRequest::forFolds: the same data with these training rows as its test rows, and with its
  // preprocessing fitted to the others alone.
  std::function<TrainingData(const std::vector<int>& rows)> holdingOut;
};

enum class TargetUse : uint8_t { kNeeded, kUnused };

struct LoadedRows {
  Dataset data;
  Notes notes;
  KeptColumns kept;
};

// Reads, splits, and fits the preprocessing to the training rows. With `fitted`, as when a run is
// resumed, that is used instead, and the request's scale, transpose and task are not.
TrainingData loadTrainingData(const DataRequest& request, const Preprocessing* fitted = nullptr);

// The rows of request.data, or its test split if it has one, as a model's preprocessing makes them.
// Of the request it uses data, labels, threads, how to read text and, where the model names no columns,
// target and ignore. With TargetUse::kUnused every row is kept, in order.
LoadedRows loadRows(const DataRequest& request, const Preprocessing& preprocessing, TargetUse targets);

// Whether the request asks for nothing that a saved model's preprocessing does not already do.
bool agreesWith(const Preprocessing& saved, const DataRequest& request);

// Refuses a rule that leaves no way to cut its rows into that many parts. `asker` starts the message.
void checkDivisible(const SplitRule& rule, int parts, const std::string& asker);

// Changes with any value, label or scale, and not with the spelling of the file.
uint64_t fingerprint(const Dataset& data);
uint64_t fingerprint(const SplitRule& rule);

}  // namespace mlp
