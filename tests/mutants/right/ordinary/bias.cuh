// Cache hints, a launch inside a macro, and a kernel whose template argument is deduced.
#pragma once

#include "helpers.h"

template <class Number>
__global__ void addBiasKernel(Number* values, const Number* __restrict__ bias, size_t count, int cols) {
  const cg::grid_group grid = cg::this_grid();
  for (size_t i = grid.thread_rank(); i < count; i += grid.size())
    __stcs(values + i, __ldcs(values + i) + __ldg(bias + i % cols));
}

void addBias(Matrix<float> values, const float* bias) {
  OVER_ALL(addBiasKernel, values.size(), values.data, bias, values.size(), values.cols);
}
