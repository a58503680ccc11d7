// A view of a dense row-major matrix. It owns nothing, and kernels take it by value.
#pragma once

#include <cstddef>
#include <type_traits>

#include "compiler.h"

namespace mlp {

template <class T>
struct Matrix {
  T* data = nullptr;
  int rows = 0;
  int cols = 0;

  Matrix() = default;
  MLP_HOST_DEVICE Matrix(T* first, int rowCount, int colCount)
      : data(first), rows(rowCount), cols(colCount) {}

  // A writable view converts to a read-only one.
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  MLP_HOST_DEVICE Matrix(Matrix<U> other) : data(other.data), rows(other.rows), cols(other.cols) {}

  MLP_HOST_DEVICE T& operator()(int row, int col) const { return data[ptrdiff_t(row) * cols + col]; }
  MLP_HOST_DEVICE T* row(int index) const { return data + ptrdiff_t(index) * cols; }
  MLP_HOST_DEVICE size_t size() const { return size_t(rows) * cols; }
  MLP_HOST_DEVICE bool contains(int row, int col) const { return row < rows && col < cols; }
  MLP_HOST_DEVICE Matrix slice(int firstRow, int count) const { return {row(firstRow), count, cols}; }
};

}  // namespace mlp
