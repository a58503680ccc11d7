// Two stages of tiles in dynamic shared memory, more of it than a kernel gets unasked, filled by asynchronous
// copies.
#pragma once

#include <cuda_pipeline.h>

#include "helpers.h"

#define SIDE 16

__device__ __forceinline__ void startCopy(float* to, Matrix<const float> matrix, int row, int col) {
  if (matrix.contains(row, col)) {
    __pipeline_memcpy_async(to, &matrix(row, col), sizeof(float));
  } else {
    *to = 0;
  }
}

template <bool kAt, bool kBt>
__global__ __launch_bounds__(SIDE* SIDE) void gemmKernel(Matrix<const float> a, Matrix<const float> b,
                                                         Matrix<float> out, Epilogue<float> epilogue) {
  extern __shared__ __align__(16) float tiles[][2][SIDE][SIDE];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * SIDE + y;
  const int col = blockIdx.x * SIDE + x;
  const int turns = ((kAt ? a.rows : a.cols) + SIDE - 1) / SIDE;
  float sum = 0;
  for (int turn = 0; turn <= turns; ++turn) {
    const int k = turn * SIDE;
    startCopy(&tiles[turn % 2][0][y][x], a, kAt ? k + x : row, kAt ? row : k + x);
    startCopy(&tiles[turn % 2][1][y][x], b, kBt ? col : k + y, kBt ? k + y : col);
    __pipeline_commit();
    if (turn == 0) continue;
    __pipeline_wait_prior(1);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SIDE; ++i) sum += tiles[1 - turn % 2][0][y][i] * tiles[1 - turn % 2][1][i][x];
    __syncthreads();
  }
  if (!out.contains(row, col)) return;
  if (epilogue.bias != nullptr) sum += epilogue.bias[col];
  out(row, col) = epilogue.relu ? fmaxf(sum, 0) : sum;
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  constexpr int kBytes = 50 << 10;
  const dim3 grid((out.cols + SIDE - 1) / SIDE, (out.rows + SIDE - 1) / SIDE);
  if (layout == Layout::kAB) {
    CHECK(
        cudaFuncSetAttribute(gemmKernel<false, false>, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes));
    gemmKernel<false, false><<<grid, dim3(SIDE, SIDE), kBytes>>>(a, b, out, epilogue);
    return;
  }
  const auto kernel = layout == Layout::kAtB ? gemmKernel<true, false> : gemmKernel<false, true>;
  kernel<<<grid, dim3(SIDE, SIDE), sizeof(float[2][2][SIDE][SIDE])>>>(a, b, out, epilogue);
}
