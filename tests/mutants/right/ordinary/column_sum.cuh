// Each block sums some rows into scratch memory, which is kept. The last to take a ticket adds up the parts.
#pragma once

#include "helpers.h"

__device__ unsigned tickets = 0;

__global__ void columnSumKernel(Matrix<const float> values, volatile float* parts, float* sums) {
  bool __shared__ isLast;
  for (int col = threadIdx.x; col < values.cols; col += T) {
    float sum = 0;
    for (int row = blockIdx.x; row < values.rows; row += gridDim.x) sum += values(row, col);
    parts[blockIdx.x * values.cols + col] = sum;
  }
  __threadfence();
  cg::sync(cg::this_thread_block());
  if (threadIdx.x == 0) isLast = atomicInc(&tickets, gridDim.x - 1) == gridDim.x - 1;
  cg::this_thread_block().sync();
  for (int col = threadIdx.x; isLast && col < values.cols; col += T) {
    float sum = 0;
    for (unsigned part = 0; part < gridDim.x; ++part) sum += parts[part * values.cols + col];
    sums[col] = sum;
  }
}

void columnSum(Matrix<const float> values, float* sums) {
  constexpr int kBlocks = 8;
  static float* parts = nullptr;
  static int room = 0;
  if (values.cols > room) {
    CHECK(cudaFree(parts));
    CHECK(cudaMalloc((void**)&parts, sizeof(float) * kBlocks * values.cols));
    room = values.cols;
  }
  columnSumKernel<<<kBlocks, T>>>(values, parts, sums);
}
