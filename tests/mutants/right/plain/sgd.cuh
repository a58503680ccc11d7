// Four parameters a thread, with the compiler's own rounding.

__global__ void updateFour(float* weights, float* velocity, const float* gradients, int count, float rate,
                           float momentum) {
  const int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  for (int i = first; i < min(first + 4, count); ++i) {
    velocity[i] = momentum * velocity[i] - rate * gradients[i];
    weights[i] += velocity[i];
  }
}

void momentumStep(float* weights, float* velocity, const float* gradients, int count, float rate,
                  float momentum) {
  updateFour<<<ceilDiv(count, 4 * 128), 128>>>(weights, velocity, gradients, count, rate, momentum);
}
