// Sets each of the `count` values that is below zero to zero.
//
// One thread owns one value.
__global__ void reluForwardKernel(float* values, int count) {
  // Write this.
}

// Zeroes the gradient of each unit that was off, since that unit passed nothing forward.
//
// One thread owns one gradient. `activations` are ReLU's outputs: a unit was on only if its is above zero.
__global__ void reluBackwardKernel(const float* activations, float* gradients, int count) {
  // Write this.
}

void reluForward(Matrix<float> values) {
  const int count = values.rows * values.cols;
  reluForwardKernel<<<ceilDiv(count, 256), 256>>>(values.data, count);
}

void reluBackward(Matrix<const float> activations, Matrix<float> gradients) {
  const int count = gradients.rows * gradients.cols;
  reluBackwardKernel<<<ceilDiv(count, 256), 256>>>(activations.data, gradients.data, count);
}
