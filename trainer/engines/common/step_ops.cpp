// The launches of step_ops.h.

#include "step_ops.h"

#include "../../ops/sum_of_squares.h"
#include "run_work.h"

namespace mlp {

template <class T>
void StepOps<T>::fillSchedule(Device& device, RecipeTable table, int64_t first, int count,
                              StepSchedule<T> schedule) {
  const FillSchedule<T> work{table, first, count, schedule};
  runOnRows(device, "fillScheduleKernel", table.models * count * work.parts(), work.kRowsPerTask, work);
}

template <class T>
void StepOps<T>::meanLosses(Device& device, StepSchedule<T> schedule, int count, Matrix<double> means,
                            int first) {
  runOnRows(device, "meanLossesKernel", means.rows * count, schedule.batch,
            MeanLosses<T>{schedule, count, means, first});
}

template <class T>
void StepOps<T>::gatherRows(Device& device, Matrix<const T> features, const int* labels, const int* order,
                            Matrix<T> batch, int* batchLabels) {
  runOnRows(device, "gatherRowsKernel", batch.rows, batch.cols,
            GatherRows<T>{features, labels, order, batch, batchLabels});
}

template <class T>
void StepOps<T>::activate(Device& device, Activation activation, Matrix<T> preactivations,
                          Matrix<T> outputs) {
  runOnEntries(device, "activateKernel", outputs.rows, outputs.cols,
               ActivateUnits<T>{activation, preactivations, outputs});
}

template <class T>
void StepOps<T>::activateBackward(Device& device, Activation activation, Matrix<T> preactivations,
                                  Matrix<T> deltas) {
  runOnEntries(device, "activateBackwardKernel", deltas.rows, deltas.cols,
               ActivateUnitsBackward<T>{activation, preactivations, deltas});
}

template <class T>
void StepOps<T>::dropUnits(Device& device, Dropout<T> dropout, int layer, Matrix<T> values) {
  runOnEntries(device, "dropUnitsKernel", values.rows, values.cols, DropUnits<T>{dropout, layer, values});
}

template <class T>
void StepOps<T>::takeLoss(const Job& job, ScheduledStep<T> step, PerModel<T> outputs, PerModel<T> deltas) {
  const LossRule<T> rule{job.common().loss, job.common().pinsFirstLogit(), job.data.quantiles<T>()};
  const int count = job.network.outputs();
  runOnRows(job.data.device(), "takeLossKernel", step.models * outputs.first.rows, count,
            TakeLoss<T>{step, rule, job.data.targets<T>(), job.data.rowWeights<T>(), count, outputs, deltas});
}

// Empty if the models have no penalty.
inline std::vector<uint8_t> biasMarks(const Job& job) {
  if (job.common().alpha == 0) return {};
  std::vector<uint8_t> marks;
  for (int index = 0; index < job.network.layerCount(); ++index) {
    marks.resize(job.network.layer(index).biasAt, 0);
    marks.resize(job.network.layer(index).end, 1);
  }
  return marks;
}

template <class T>
GradientApplier<T>::GradientApplier(const Job& job, int modelsAtOnce)
    : device_(job.data.device()),
      rule_(updateRuleOf<T>(job.common())),
      parameters_(int(job.network.parameterCount())),
      isBias_(device_, biasMarks(job)),
      squares_(device_, job.common().clipNorm > 0 ? modelsAtOnce : 0),
      // Twice the first round's chunks is room for those of the later rounds too.
      chunkSums_(device_, squares_.size() * 2 * ceilDiv(parameters_, tensor::kChunk)) {}

template <class T>
void GradientApplier<T>::apply(const ScheduledStep<T>& step, const T* gradients,
                               const DeviceState<T>& state) {
  const Matrix<const T> all{gradients, step.models, parameters_};
  if (squares_.size() > 0 && device_.isGpu()) {
    launchSumsOfSquares(all, chunkSums_.data(), squares_.data());
  } else if (squares_.size() > 0) {
    for (int model = 0; model < step.models; ++model)
      squares_.data()[model] = sumOfSquares(device_.threads(), all.row(model), parameters_);
  }
  runOnEntries(device_, "applyGradientsKernel", step.models, parameters_,
               ApplyGradients<T>{step, rule_, isBias_.data(), all, squares_.data(), state});
}

template struct StepOps<float>;
template struct StepOps<double>;
template class GradientApplier<float>;
template class GradientApplier<double>;

}  // namespace mlp
