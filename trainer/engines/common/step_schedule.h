// A step schedule: consecutive steps that the device runs without hearing from the host.
#pragma once

#include "base/matrix.h"
#include "../../ops/team.h"
#include "step.h"

namespace mlp {

// The steps of each model, and for each step the rows of its batch and their losses. A short batch
// is padded with row 0, so a kernel may load a whole batch.
template <class T>
struct StepSchedule {
  Step<T>* steps;
  int* order;
  T* losses;
  int capacity;  // in steps
  int batch;

  MLP_HOST_DEVICE size_t slot(int model, int step) const { return size_t(model) * capacity + step; }
  MLP_HOST_DEVICE Step<T>& step(int model, int index) const { return steps[slot(model, index)]; }
  MLP_HOST_DEVICE int* rows(int model, int step) const { return order + slot(model, step) * batch; }
  MLP_HOST_DEVICE T* rowLosses(int model, int step) const { return losses + slot(model, step) * batch; }

  // The same schedule without the models before this one.
  StepSchedule from(int model) const {
    return {&step(model, 0), rows(model, 0), rowLosses(model, 0), capacity, batch};
  }
};

// The parameter buffers of all models, a row each. `second` has no data unless the optimiser is AdamW.
template <class T>
struct DeviceState {
  Matrix<T> weights;
  Matrix<T> first;
  Matrix<T> second;
};

// One matrix for each model, evenly spaced.
template <class T>
struct PerModel {
  Matrix<T> first;
  size_t stride = 0;

  MLP_HOST_DEVICE Matrix<T> operator[](int model) const {
    return {first.data + model * stride, first.rows, first.cols};
  }
};

// One step of a schedule, for models firstModel .. firstModel + models - 1.
template <class T>
struct ScheduledStep {
  StepSchedule<T> schedule;
  int index;
  int firstModel;
  int models;

  MLP_HOST_DEVICE const Step<T>& settings(int model) const {
    return schedule.step(firstModel + model, index);
  }
  MLP_HOST_DEVICE const int* rows(int model) const { return schedule.rows(firstModel + model, index); }
  MLP_HOST_DEVICE T* losses(int model) const { return schedule.rowLosses(firstModel + model, index); }
};

// What a schedule is planned from.
struct RecipeTable {
  const Recipe* recipes;
  const int* fixedOrders;  // models x datasetRows, if any recipe has Shuffle::kOnce
  int models;
  int datasetRows;
};

MLP_EITHER_SIDE
template <class Team, class T>
MLP_HOST_DEVICE double meanLoss(const Team& team, const T* losses, int rows) {
  // The order is team.sum's own, but a lane has many loads under way.
  const auto laneSum = [&](int lane) MLP_INLINE_LAMBDA {
    double sum = 0;
    MLP_UNROLL_BY(32)
    for (int row = lane; row < rows; row += 32) sum += double(losses[row]);
    return sum;
  };
  return team.template sum<double>(32, laneSum) / rows;
}

}  // namespace mlp
