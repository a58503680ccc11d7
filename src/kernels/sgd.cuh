// Stochastic gradient descent with momentum.

// velocity = momentum * velocity - rate * gradient, and then weight += velocity.
//
// One thread owns one parameter. The new velocity must be stored too: it is all that the next step
// knows of this one. The exact:: functions only pin the rounding, so that every machine agrees.
template <class T>
__global__ void momentumStepKernel(T* weights, T* velocity, const T* gradients, int count, T rate,
                                   T momentum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const T moved = exact::flushTiny(exact::fma(momentum, velocity[i], -exact::mul(rate, gradients[i])));
  velocity[i] = moved;
  weights[i] += moved;
}

template <class T>
void momentumStep(T* weights, T* velocity, const T* gradients, int count, T rate, T momentum) {
  LAUNCH(momentumStepKernel, ceilDiv(count, 256), 256, weights, velocity, gradients, count, rate, momentum);
}
