// The parts of a step that the textbook kernels leave out: any loss, any optimiser, clipping, dropout.
#pragma once

#include <memory>

#include "../engine.h"
#include "step_schedule.h"

namespace mlp {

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

// Each is one launch. T is float or double.
template <class T>
struct StepOps {
  // Works out steps first .. first + count - 1 on the device, so that the shuffle never crosses the bus.
  static void fillSchedule(Device& device, RecipeTable table, int64_t first, int count,
                           StepSchedule<T> schedule);

  // means(model, first + step) = the step's mean loss.
  static void meanLosses(Device& device, StepSchedule<T> schedule, int count, Matrix<double> means,
                         int first);

  // Copies the rows that `order` names into a dense batch.
  static void gatherRows(Device& device, Matrix<const T> features, const int* labels, const int* order,
                         Matrix<T> batch, int* batchLabels);

  static void activate(Device& device, Activation activation, Matrix<T> preactivations, Matrix<T> outputs);
  static void activateBackward(Device& device, Activation activation, Matrix<T> preactivations,
                               Matrix<T> deltas);
  static void dropUnits(Device& device, Dropout<T> dropout, int layer, Matrix<T> values);

  // Each row's loss, and its gradient at the first `count` outputs.
  static void takeLoss(Device& device, ScheduledStep<T> step, Loss loss, Targets<T> targets, int count,
                       PerModel<T> outputs, PerModel<T> deltas);
};

MLP_EITHER_SIDE
template <class T>
MLP_HOST_DEVICE void updateParameter(Optimizer optimizer, const UpdateRates<T>& rates, T gradient,
                                     const DeviceState<T>& state, int model, int index) {
  static_assert(areAll(Optimizer::kSgd, Optimizer::kAdamW));
  if (optimizer == Optimizer::kSgd) {
    sgdUpdate(rates, gradient, state.weights(model, index), state.first(model, index));
  } else {
    adamUpdate(rates, gradient, state.weights(model, index), state.first(model, index),
               state.second(model, index));
  }
}

class TensorOps;

// Clips whole gradients, where the recipe says so, and applies them.
template <class T>
class GradientApplier {
 public:
  GradientApplier(const Job& job, int modelsAtOnce);

  // `gradients` holds step.models whole parameter buffers, with no gaps.
  void apply(const ScheduledStep<T>& step, const T* gradients, const DeviceState<T>& state);

 private:
  Device& device_;
  std::shared_ptr<TensorOps> ops_;
  Optimizer optimizer_;
  int parameters_;
  Buffer<T> squares_;
};

}  // namespace mlp
