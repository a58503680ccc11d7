// From the user's files to Datasets: the one header of data/ that the commands need.
#pragma once

#include "bundled.h"
#include "request.h"

namespace mlp {

struct TrainingData {
  Dataset train;
  Dataset validation;  // has no rows unless it was asked for
  Dataset test;        // has no rows unless there is a test set
  Preprocessing preprocessing;
  Notes notes;
};

// Reads, splits, and fits the preprocessing to the training rows. With `fitted`, as when a run is
// resumed, that is used instead, and the request's target, ignore, scale, transpose and task are not.
TrainingData loadTrainingData(const DataRequest& request, const Preprocessing* fitted = nullptr);

enum class Targets : uint8_t { kNeeded, kUnused };

struct LoadedRows {
  Dataset data;
  Notes notes;
};

// The rows of request.data, or its test split if it has one, as a model's preprocessing makes them.
// Of the request it uses data, labels, threads and, where the model names no columns, target and ignore.
// With Targets::kUnused every row is kept, in order.
LoadedRows loadRows(const DataRequest& request, const Preprocessing& preprocessing, Targets targets);

// Changes with any value, label or scale, and not with the spelling of the file.
uint64_t fingerprint(const Dataset& data);

}  // namespace mlp
