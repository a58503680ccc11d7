// One thread a row, with the usual headers and the usual log-sum-exp.
#include <cuda_runtime.h>

#include <cfloat>
#include <cmath>

#include "interface.h"

__global__ void rowSoftmax(Matrix<const float> logits, const int* labels, float* losses,
                           Matrix<float> gradients) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= logits.rows) return;
  float top = -FLT_MAX;
  for (int c = 0; c < logits.cols; ++c) top = max(top, logits(row, c));
  float sum = 0;
  for (int c = 0; c < logits.cols; ++c) sum += expf(logits(row, c) - top);
  const float logSum = top + logf(sum);
  losses[row] = logSum - logits(row, labels[row]);
  for (int c = 0; c < logits.cols; ++c)
    gradients(row, c) = (expf(logits(row, c) - logSum) - (c == labels[row] ? 1.0F : 0.0F)) / logits.rows;
}

void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  rowSoftmax<<<ceilDiv(logits.rows, 48), 48>>>(logits, labels, losses, gradients);
}
