// The work of step_ops.h, each piece written once for the GPU and the CPU.

#include "step_ops.h"

#include "../../ops/for_each.h"
#include "../../ops/tensor_op.h"

namespace mlp {

// A task is up to kRowsPerTask rows of the batch of one step of one model.
template <class T>
struct FillSchedule {
  RecipeTable table;
  int64_t first;
  int count;
  StepSchedule<T> schedule;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int task) const {
    const int step = task / parts() % count;
    const int model = task / parts() / count;
    const int begin = task % parts() * kRowsPerTask;
    const Recipe recipe = table.recipes[model];
    const StepPlace place = placeOf(recipe, table.datasetRows, first + step);
    const int* fixedOrder =
        recipe.shuffle == Shuffle::kOnce ? table.fixedOrders + size_t(model) * table.datasetRows : nullptr;
    team.each(lesser(int(kRowsPerTask), schedule.batch - begin), [&](int offset) MLP_INLINE_LAMBDA {
      const int i = begin + offset;
      schedule.rows(model, step)[i] =
          i < place.rows ? datasetRow(recipe, table.datasetRows, fixedOrder, place, i) : 0;
    });
    if (begin > 0 || step % 32 != 0) return;  // a step's rates take long, so each lane works out another's
    team.each(lesser(32, count - step), [&](int later) MLP_INLINE_LAMBDA {
      schedule.step(model, step + later) = stepOf<T>(recipe, table.datasetRows, first + step + later);
    });
  }

  static constexpr int kRowsPerTask = 128;
  MLP_HOST_DEVICE int parts() const { return ceilDiv(schedule.batch, int(kRowsPerTask)); }
};

template <class T>
void StepOps<T>::fillSchedule(Device& device, RecipeTable table, int64_t first, int count,
                              StepSchedule<T> schedule) {
  const FillSchedule<T> work{table, first, count, schedule};
  forEachRow(device, "fillScheduleKernel", table.models * count * work.parts(), work.kRowsPerTask, work);
}

template <class T>
struct MeanLosses {
  StepSchedule<T> schedule;
  int count;
  Matrix<double> means;
  int first;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int task) const {
    const int model = task / count;
    const int step = task % count;
    const double mean = meanLoss(team, schedule.rowLosses(model, step), schedule.step(model, step).rows);
    team.each(1, [&](int) MLP_INLINE_LAMBDA { means(model, first + step) = mean; });
  }
};

template <class T>
void StepOps<T>::meanLosses(Device& device, StepSchedule<T> schedule, int count, Matrix<double> means,
                            int first) {
  forEachRow(device, "meanLossesKernel", means.rows * count, schedule.batch,
             MeanLosses<T>{schedule, count, means, first});
}

template <class T>
struct GatherRows {
  Matrix<const T> features;
  const int *labels, *order;
  Matrix<T> batch;
  int* batchLabels;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int row) const {
    const int from = order[row];
    team.each(batch.cols, [&](int col) MLP_INLINE_LAMBDA { batch(row, col) = features(from, col); });
    if (labels != nullptr) team.each(1, [&](int) MLP_INLINE_LAMBDA { batchLabels[row] = labels[from]; });
  }
};

template <class T>
void StepOps<T>::gatherRows(Device& device, Matrix<const T> features, const int* labels, const int* order,
                            Matrix<T> batch, int* batchLabels) {
  forEachRow(device, "gatherRowsKernel", batch.rows, batch.cols,
             GatherRows<T>{features, labels, order, batch, batchLabels});
}

template <class T>
Tensor<T> flattened(Matrix<T> matrix) {
  return Tensor(matrix.data, {int64_t(matrix.size())});
}

template <class T>
void StepOps<T>::activate(Device& device, Activation activation, Matrix<T> preactivations,
                          Matrix<T> outputs) {
  TensorOps(device).map(flattened(outputs), op::Activate{activation}, flattened(preactivations));
}

template <class T>
void StepOps<T>::activateBackward(Device& device, Activation activation, Matrix<T> preactivations,
                                  Matrix<T> deltas) {
  TensorOps(device).map(flattened(deltas), op::ActivateBackward{activation}, flattened(preactivations),
                        flattened(deltas));
}

template <class T>
struct DropUnits {
  Dropout<T> dropout;
  int layer;
  Matrix<T> values;

  MLP_HOST_DEVICE void operator()(int row, int unit) const {
    values(row, unit) = dropout.apply(values(row, unit), layer, row, unit);
  }
};

template <class T>
void StepOps<T>::dropUnits(Device& device, Dropout<T> dropout, int layer, Matrix<T> values) {
  forEachEntry(device, "dropUnitsKernel", values.rows, values.cols, DropUnits<T>{dropout, layer, values});
}

template <class T>
struct TakeLoss {
  ScheduledStep<T> step;
  Loss loss;
  Targets<T> targets;
  int count;
  PerModel<T> outputs, deltas;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int task) const {
    const int model = task / outputs.first.rows;
    const int row = task % outputs.first.rows;
    const Step<T>& settings = step.settings(model);
    if (row >= settings.rows) return;
    const LossTerms<T> terms =
        rowLoss(team, loss, settings.smoothing, settings.perRow, targets.row(step.rows(model)[row], count),
                count, outputs[model].row(row), deltas[model].row(row));
    team.each(1, [&](int) MLP_INLINE_LAMBDA { step.losses(model)[row] = terms.value(); });
  }
};

template <class T>
void StepOps<T>::takeLoss(Device& device, ScheduledStep<T> step, Loss loss, Targets<T> targets, int count,
                          PerModel<T> outputs, PerModel<T> deltas) {
  forEachRow(device, "takeLossKernel", step.models * outputs.first.rows, count,
             TakeLoss<T>{step, loss, targets, count, outputs, deltas});
}

template <class T>
struct ApplyGradients {
  ScheduledStep<T> step;
  Optimizer optimizer;
  Matrix<const T> gradients;
  const T* squares;  // each gradient's squared length, or null for no clipping
  DeviceState<T> state;

  MLP_HOST_DEVICE void operator()(int model, int index) const {
    const Step<T>& settings = step.settings(model);
    T gradient = gradients(model, index);
    if (squares != nullptr) gradient = op::Clip()(gradient, squares[model], settings.clipNorm);
    updateParameter(optimizer, settings.rates, gradient, state, step.firstModel + model, index);
  }
};

template <class T>
GradientApplier<T>::GradientApplier(const Job& job, int modelsAtOnce)
    : device_(job.data.device()),
      ops_(std::make_shared<TensorOps>(device_)),
      optimizer_(job.common().optimizer),
      parameters_(int(job.network.parameterCount())),
      squares_(device_, job.common().clipNorm > 0 ? modelsAtOnce : 0) {
  if (squares_.size() > 0) ops_->reserve(modelsAtOnce, parameters_);
}

template <class T>
void GradientApplier<T>::apply(const ScheduledStep<T>& step, const T* gradients,
                               const DeviceState<T>& state) {
  if (squares_.size() > 0) {
    ops_->sum(Tensor(squares_.data(), {step.models, 1}), op::Square(),
              Tensor(gradients, {step.models, parameters_}));
  }
  forEachEntry(
      device_, "applyGradientsKernel", step.models, parameters_,
      ApplyGradients<T>{step, optimizer_, {gradients, step.models, parameters_}, squares_.data(), state});
}

template struct StepOps<float>;
template struct StepOps<double>;
template class GradientApplier<float>;
template class GradientApplier<double>;

}  // namespace mlp
