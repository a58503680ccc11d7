// A strided view of up to six dimensions. It owns nothing.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <type_traits>

#include "base/error.h"
#include "base/matrix.h"

namespace mlp {

constexpr int kTensorAxes = 6;

// Sizes or strides, one for each axis. As in NumPy, shapes line up at their last axis.
class Axes {
 public:
  Axes() = default;

  // Any integers: {rows, cols}.
  template <class... Integers, class = std::enable_if_t<(std::is_integral_v<Integers> && ...)>>
  Axes(Integers... values) {
    (append(int64_t(values)), ...);
  }

  void append(int64_t value) {
    if (count_ == kTensorAxes) throw badUsage(format("a tensor has at most %d dimensions", kTensorAxes));
    values_[count_++] = value;
  }

  // Axis 0 is the last one. An axis before the first has the value `missing`.
  int64_t fromEnd(int axis, int64_t missing) const {
    return axis < count_ ? values_[count_ - 1 - axis] : missing;
  }

  // The strides of a row-major array of this shape.
  Axes denseStrides() const {
    Axes strides = *this;
    int64_t stride = 1;
    for (int axis = count_ - 1; axis >= 0; stride *= values_[axis--]) strides.values_[axis] = stride;
    return strides;
  }

  std::string text() const {
    std::string text;
    for (int axis = 0; axis < count_; ++axis) text += (axis > 0 ? ", " : "") + std::to_string(values_[axis]);
    return "(" + text + ")";
  }

 private:
  std::array<int64_t, kTensorAxes> values_{};
  int count_ = 0;
};

template <class T>
struct Tensor {
  T* data;
  Axes shape;
  Axes strides;  // in elements; they may be zero or negative

  Tensor(T* first, const Axes& sizes, const Axes& steps) : data(first), shape(sizes), strides(steps) {}
  Tensor(T* first, const Axes& sizes) : Tensor(first, sizes, sizes.denseStrides()) {}
  explicit Tensor(Matrix<T> matrix) : Tensor(matrix.data, {matrix.rows, matrix.cols}) {}
};

}  // namespace mlp
