// velocity = momentum * velocity - rate * gradient, and then weight += velocity.
//
// One thread owns one of the `count` parameters. The next step starts from the new velocity.
__global__ void momentumStepKernel(float* weights, float* velocity, const float* gradients, int count,
                                   float rate, float momentum) {
  // Write this.
}

void momentumStep(float* weights, float* velocity, const float* gradients, int count, float rate,
                  float momentum) {
  momentumStepKernel<<<ceilDiv(count, 256), 256>>>(weights, velocity, gradients, count, rate, momentum);
}
