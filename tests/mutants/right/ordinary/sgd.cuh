// The rate and the momentum in constant memory.
#pragma once

#include "helpers.h"

__constant__ float settings[2];

__global__ void momentumStepKernel(float* weights, float* velocity, const float* gradients, int count) {
  for (int i = blockIdx.x * T + threadIdx.x; i < count; i += gridDim.x * T) {
    const float moved = settings[1] * velocity[i] - settings[0] * gradients[i];
    velocity[i] = moved;
    weights[i] += moved;
  }
}

void momentumStep(float* weights, float* velocity, const float* gradients, int count, float rate,
                  float momentum) {
  const float both[] = {rate, momentum};
  CHECK(cudaMemcpyToSymbol(settings, both, sizeof both));
  OVER_ALL(momentumStepKernel, count, weights, velocity, gradients, count);
}
