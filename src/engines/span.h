// A span: consecutive steps that the device runs without hearing from the host.
#pragma once

#include "../ops/team.h"
#include "step.h"

namespace mlp {

// The steps of each model, and for each step the rows of its batch and their losses. A short batch
// is padded with row 0, so a kernel may load a whole batch.
template <class T>
struct Span {
  Step<T>* steps;
  int* order;
  T* losses;
  int capacity;  // in steps
  int batch;

  MLP_SHARED size_t slot(int model, int step) const { return size_t(model) * capacity + step; }
  MLP_SHARED Step<T>& step(int model, int index) const { return steps[slot(model, index)]; }
  MLP_SHARED int* rows(int model, int step) const { return order + slot(model, step) * batch; }
  MLP_SHARED T* rowLosses(int model, int step) const { return losses + slot(model, step) * batch; }
};

// What a span is planned from.
struct RecipeTable {
  const Recipe* recipes;
  const int* fixedOrders;  // models x datasetRows, if any recipe has Shuffle::kOnce
  int models;
  int datasetRows;
};

MLP_EITHER_SIDE
template <class Team, class T>
MLP_SHARED double meanLoss(const Team& team, const T* losses, int rows) {
  return team.template sum<double>(rows, [&](int row) MLP_INLINE_LAMBDA { return double(losses[row]); }) /
         rows;
}

}  // namespace mlp

#define MLP_DEVICE_CODE "../engines/span.cuh"
#include "../device/compile_twice.h"
