// See step_kernels.h. In each grid, y is the model.

// Copies the rows that `order` names into a dense batch. One warp owns one row.
template <class T>
__global__ void gatherRowsKernel(Matrix<const T> features, const int* labels, const int* order,
                                 Matrix<T> batch, int* batchLabels) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= batch.rows) return;
  for (int col = threadIdx.x; col < batch.cols; col += 32) batch(row, col) = features(order[row], col);
  if (threadIdx.x == 0 && labels != nullptr) batchLabels[row] = labels[order[row]];
}

template <class T>
void gatherRows(Matrix<const T> features, const int* labels, const int* order, Matrix<T> batch,
                int* batchLabels) {
  LAUNCH(gatherRowsKernel, ceilDiv(batch.rows, 8), dim3(32, 8), features, labels, order, batch, batchLabels);
}

// One thread owns one entry.
template <class T>
__global__ void dropUnitsKernel(Dropout<T> dropout, int layer, Matrix<T> values) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size())
    values.data[i] = dropout.apply(values.data[i], layer, int(i / values.cols), int(i % values.cols));
}

template <class T>
void dropUnits(Dropout<T> dropout, int layer, Matrix<T> values) {
  LAUNCH(dropUnitsKernel, ceilDiv(values.size(), 256), 256, dropout, layer, values);
}

// Each row's loss, and its gradient at the first `count` outputs. One warp owns one row.
template <class T>
__global__ void takeLossKernel(SpanStep<T> step, Loss loss, Targets<T> targets, int count,
                               PerModel<T> outputs, PerModel<T> deltas) {
  const int model = blockIdx.y;
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  const Step<T>& settings = step.settings(model);
  if (row >= settings.rows) return;

  const LossTerms<T> terms = rowLoss(WarpTeam{int(threadIdx.x)}, loss, settings.smoothing, settings.perRow,
                                     targets.row(step.rows(model)[row], count), count,
                                     outputs[model].row(row), deltas[model].row(row));
  if (threadIdx.x == 0) step.losses(model)[row] = terms.value();
}

template <class T>
void takeLoss(SpanStep<T> step, Loss loss, Targets<T> targets, int count, PerModel<T> outputs,
              PerModel<T> deltas) {
  const dim3 grid(ceilDiv(outputs.first.rows, 4), step.models);
  LAUNCH(takeLossKernel, grid, dim3(32, 4), step, loss, targets, count, outputs, deltas);
}

template <class T>
__device__ void updateParameter(Optimizer optimizer, const UpdateRates<T>& rates, T gradient,
                                const DeviceState<T>& state, int model, int index) {
  if (optimizer == Optimizer::kSgd) {
    sgdUpdate(rates, gradient, state.weights(model, index), state.first(model, index));
  } else {
    adamUpdate(rates, gradient, state.weights(model, index), state.first(model, index),
               state.second(model, index));
  }
}

// One thread owns one parameter. `squares` holds each gradient's squared length, or is null for no clipping.
template <class T>
__global__ void applyGradientsKernel(SpanStep<T> step, Optimizer optimizer, Matrix<const T> gradients,
                                     const T* squares, DeviceState<T> state) {
  const int model = blockIdx.y;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= gradients.cols) return;
  const Step<T>& settings = step.settings(model);
  T gradient = gradients(model, i);
  if (squares != nullptr) gradient = op::Clip()(gradient, squares[model], settings.clipNorm);
  updateParameter(optimizer, settings.rates, gradient, state, step.firstModel + model, i);
}

template <class T>
void applyGradients(SpanStep<T> step, Optimizer optimizer, Matrix<const T> gradients, const T* squares,
                    DeviceState<T> state) {
  LAUNCH(applyGradientsKernel, dim3(ceilDiv(gradients.cols, 256), step.models), 256, step, optimizer,
         gradients, squares, state);
}
