// The parts of a step that the textbook kernels leave out: any loss, any optimiser, clipping, dropout.
#pragma once

#include "../engine.h"
#include "step_schedule.h"

namespace mlp {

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

  // Each row's loss, and its gradient at the outputs. The job's data must have its targets on the device.
  static void takeLoss(const Job& job, ScheduledStep<T> step, PerModel<T> outputs, PerModel<T> deltas);
};

// Clips whole gradients, where the recipe says so, and applies them.
template <class T>
class GradientApplier {
 public:
  GradientApplier(const Job& job, int modelsAtOnce);

  // `gradients` holds step.models whole parameter buffers, with no gaps.
  void apply(const ScheduledStep<T>& step, const T* gradients, const DeviceState<T>& state);

 private:
  Device& device_;
  UpdateRule<T> rule_;
  int parameters_;
  Buffer<uint8_t> isBias_;
  Buffer<T> squares_;  // each gradient's squared length, if they are clipped
  Buffer<T> chunkSums_;
};

}  // namespace mlp
