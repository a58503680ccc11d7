// ReLU and its derivative, both in place.

// values = max(values, 0).
//
// One thread owns one entry. fmaxf would turn a NaN into 0, and hide a run that has diverged.
__global__ void reluForwardKernel(Matrix<float> values) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size() && values.data[i] < 0) values.data[i] = 0;
}

// Zeroes the gradient of each unit that was off, since that unit passed nothing forward.
//
// One thread owns one entry. `activations` are ReLU's outputs, which are never negative: a unit was on only
// if its activation is strictly above zero.
__global__ void reluBackwardKernel(Matrix<const float> activations, Matrix<float> gradients) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < gradients.size()) gradients.data[i] = activations.data[i] > 0 ? gradients.data[i] : 0.0f;
}

void reluForward(Matrix<float> values) { reluForwardKernel<<<ceilDiv(values.size(), 256), 256>>>(values); }

void reluBackward(Matrix<const float> activations, Matrix<float> gradients) {
  reluBackwardKernel<<<ceilDiv(gradients.size(), 256), 256>>>(activations, gradients);
}
