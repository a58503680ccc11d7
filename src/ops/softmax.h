// Softmax in its own right, on matrices in a device's memory. Each row is independent of the others.
#pragma once

#include "rows.h"
#include "softmax_row.h"

namespace mlp {

template <class T>
struct RowEntries {
  const T* row;
  MLP_SHARED T operator()(int column) const { return row[column]; }
};

}  // namespace mlp

#define MLP_DEVICE_CODE "../ops/softmax.cuh"
#include "../device/compile_twice.h"

namespace mlp {

// y = softmax(logits). The two may be the same matrix.
template <class T>
void softmax(Device& device, Matrix<const std::remove_const_t<T>> logits, Matrix<T> y) {
#ifdef __CUDACC__
  if (device.isGpu()) return gpu::launchSoftmax(logits, y);
#endif
  forEachRowOnHost(device, y.rows, y.cols, [&](int row) MLP_INLINE_LAMBDA {
    softmaxRow(SerialTeam(), y.cols, logits.row(row), y.row(row));
  });
}

// dx = y (dy - sum(y dy)). dx may be the same matrix as either.
template <class T>
void softmaxBackward(Device& device, Matrix<const std::remove_const_t<T>> y,
                     Matrix<const std::remove_const_t<T>> dy, Matrix<T> dx) {
#ifdef __CUDACC__
  if (device.isGpu()) return gpu::launchSoftmaxBackward(y, dy, dx);
#endif
  forEachRowOnHost(device, y.rows, y.cols, [&](int row) MLP_INLINE_LAMBDA {
    softmaxBackwardRow(SerialTeam(), y.cols, y.row(row), RowEntries<T>{dy.row(row)}, dx.row(row));
  });
}

}  // namespace mlp
