// ReLU and its derivative, both in place.

// values = max(values, 0).
//
// One thread owns one entry. fmax would turn a NaN into 0 and hide a diverged run; a comparison keeps it.
template <class T>
__global__ void reluForwardKernel(Matrix<T> values) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size() && values.data[i] < 0) values.data[i] = 0;
}

// Zeroes the gradient of each unit that was off.
//
// One thread owns one entry. `activations` are ReLU's outputs, which are never negative: a unit was on
// only if its activation is strictly above zero.
template <class T>
__global__ void reluBackwardKernel(Matrix<const T> activations, Matrix<T> gradients) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < gradients.size()) gradients.data[i] = activations.data[i] > 0 ? gradients.data[i] : T(0);
}

template <class T>
void reluForward(Matrix<T> values) {
  LAUNCH(reluForwardKernel, ceilDiv(values.size(), 256), 256, values);
}

template <class T>
void reluBackward(Matrix<const T> activations, Matrix<T> gradients) {
  LAUNCH(reluBackwardKernel, ceilDiv(gradients.size(), 256), 256, activations, gradients);
}
