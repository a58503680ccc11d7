// A block to a row, reduced with cooperative groups. Warps that have no class return before the barriers.
#pragma once

#include "helpers.h"

extern __shared__ float ofWarps[];

template <class Operation>
__device__ float reduceRow(float value, int warps, Operation operation) {
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  value = cg::reduce(warp, value, operation);
  if (warp.thread_rank() == 0) ofWarps[warp.meta_group_rank()] = value;
  __syncthreads();
  value = ofWarps[0];
  for (int other = 1; other < warps; ++other) value = operation(value, ofWarps[other]);
  __syncthreads();
  return value;
}

__global__ void softmaxKernel(Matrix<const float> logits, const int* labels, float* losses,
                              Matrix<float> gradients) {
  const int warps = min((logits.cols + 31) / 32, int(blockDim.x) / 32);
  if (int(threadIdx.x) >= 32 * warps) return;
  const int row = blockIdx.x;
  float top = -INFINITY;
  for (int c = threadIdx.x; c < logits.cols; c += 32 * warps) top = fmaxf(top, logits(row, c));
  top = reduceRow(top, warps, cg::greater<float>());
  float sum = 0;
  for (int c = threadIdx.x; c < logits.cols; c += 32 * warps) sum += expf(logits(row, c) - top);
  sum = reduceRow(sum, warps, cg::plus<float>());
  losses[row] = logf(sum) - (logits(row, labels[row]) - top);  // every thread stores the same value
  for (int c = threadIdx.x; c < logits.cols; c += 32 * warps)
    gradients(row, c) = (expf(logits(row, c) - top) / sum - float(c == labels[row])) / float(logits.rows);
}

void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  softmaxKernel<<<logits.rows, 128, 4 * sizeof(float)>>>(logits, labels, losses, gradients);
}
