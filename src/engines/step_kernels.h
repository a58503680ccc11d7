// The parts of a step that the textbook kernels leave out: any loss, any optimiser, clipping, dropout.
#pragma once

#include "../ops/tensor_op.h"
#include "device_engine.h"

namespace mlp {

// One matrix for each model, evenly spaced.
template <class T>
struct PerModel {
  Matrix<T> first;
  size_t stride = 0;

  MLP_SHARED Matrix<T> operator[](int model) const {
    return {first.data + model * stride, first.rows, first.cols};
  }
};

// One step of a span, for models firstModel .. firstModel + models - 1.
template <class T>
struct SpanStep {
  Span<T> span;
  int index;
  int firstModel;
  int models;

  MLP_SHARED const Step<T>& settings(int model) const { return span.step(firstModel + model, index); }
  MLP_SHARED const int* rows(int model) const { return span.rows(firstModel + model, index); }
  MLP_SHARED T* losses(int model) const { return span.rowLosses(firstModel + model, index); }
};

}  // namespace mlp

#define MLP_DEVICE_CODE "../engines/step_kernels.cuh"
#include "../device/compile_twice.h"

namespace mlp {

// Clips whole gradients, where the recipe says so, and applies them.
template <class T>
class GradientApplier {
 public:
  GradientApplier(const Job& job, int modelsAtOnce)
      : device_(job.data.device()),
        ops_(device_),
        optimizer_(job.common().optimizer),
        parameters_(int(job.network.parameterCount())),
        squares_(device_, job.common().clipNorm > 0 ? modelsAtOnce : 0) {
    if (squares_.size() > 0) ops_.reserve(modelsAtOnce, parameters_);
  }

  // `gradients` holds step.models whole parameter buffers, with no gaps.
  void apply(const SpanStep<T>& step, const T* gradients, const DeviceState<T>& state) {
    if (squares_.size() > 0) {
      ops_.sum(Tensor(squares_.data(), {step.models, 1}), op::Square(),
               Tensor(gradients, {step.models, parameters_}));
    }
    MLP_ON(device_, applyGradients(step, optimizer_, Matrix<const T>(gradients, step.models, parameters_),
                                   static_cast<const T*>(squares_.data()), state));
  }

 private:
  Device& device_;
  TensorOps ops_;
  Optimizer optimizer_;
  int parameters_;
  Buffer<T> squares_;
};

}  // namespace mlp
