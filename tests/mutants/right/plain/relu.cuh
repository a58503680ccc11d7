// A fixed grid that strides over the entries.

__global__ void clampAll(float* values, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    values[i] = fmaxf(values[i], 0);
}

__global__ void maskAll(const float* activations, float* gradients, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    gradients[i] *= float(activations[i] > 0);
}

void reluForward(Matrix<float> values) { clampAll<<<7, 128>>>(values.data, int(values.size())); }

void reluBackward(Matrix<const float> activations, Matrix<float> gradients) {
  maskAll<<<7, 128>>>(activations.data, gradients.data, int(gradients.size()));
}
