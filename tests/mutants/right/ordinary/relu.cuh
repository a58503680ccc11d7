// NULL as an argument, a default argument, and launch bounds.
#pragma once

#include "helpers.h"

// NOLINTBEGIN(modernize-use-nullptr)
namespace masks {

__global__ void __launch_bounds__(T, 2) mask(float* values, const float* gate, size_t count, float off = 0) {
  for (size_t i = size_t(blockIdx.x) * T + threadIdx.x; i < count; i += size_t(gridDim.x) * T)
    values[i] = (gate != NULL ? gate[i] : values[i]) > 0 ? values[i] : off;
}

}  // namespace masks

void reluForward(Matrix<float> values) {
  masks::mask<<<blocksFor(values.size()), T, 0, 0>>>(values.data, NULL, values.size(), 0);
}

void reluBackward(Matrix<const float> activations, Matrix<float> gradients) {
  masks::mask<<<blocksFor(gradients.size()), dim3(T)>>>(gradients.data, activations.data, gradients.size());
  CHECK(cudaGetLastError());
}
// NOLINTEND(modernize-use-nullptr)
