// Stochastic gradient descent with momentum.

// velocity = momentum * velocity - rate * gradient, and then weight += velocity.
//
// One thread owns one parameter. The new velocity must be stored too: the next step starts from it.
__global__ void momentumStepKernel(float* weights, float* velocity, const float* gradients, int count,
                                   float rate, float momentum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float moved = momentum * velocity[i] - rate * gradients[i];
  velocity[i] = moved;
  weights[i] += moved;
}

void momentumStep(float* weights, float* velocity, const float* gradients, int count, float rate,
                  float momentum) {
  momentumStepKernel<<<ceilDiv(count, 256), 256>>>(weights, velocity, gradients, count, rate, momentum);
}
