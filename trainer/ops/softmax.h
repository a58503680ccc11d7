// Softmax in its own right, on matrices in a device's memory. Each row is independent of the others.
#pragma once

#include "base/matrix.h"
#include "for_each.h"
#include "softmax_row.h"

namespace mlp {

template <class T>
struct SoftmaxRows {
  Matrix<const T> logits;
  Matrix<T> y;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int row) const {
    softmaxRow(team, y.cols, logits.row(row), y.row(row));
  }
};

// y = softmax(logits). The two may be the same matrix.
template <class T>
void softmax(Device& device, Matrix<const std::remove_const_t<T>> logits, Matrix<T> y) {
  forEachRow(device, "softmaxRows", y.rows, y.cols, SoftmaxRows<T>{logits, y});
}

template <class T>
struct SoftmaxBackwardRows {
  Matrix<const T> y, dy;
  Matrix<T> dx;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int row) const {
    const auto gradient = [&](int col) MLP_INLINE_LAMBDA { return dy(row, col); };
    softmaxBackwardRow(team, y.cols, y.row(row), gradient, dx.row(row));
  }
};

// dx = y (dy - sum(y dy)). dx may be the same matrix as either.
template <class T>
void softmaxBackward(Device& device, Matrix<const std::remove_const_t<T>> y,
                     Matrix<const std::remove_const_t<T>> dy, Matrix<T> dx) {
  forEachRow(device, "softmaxBackwardRows", y.rows, y.cols, SoftmaxBackwardRows<T>{y, dy, dx});
}

}  // namespace mlp
