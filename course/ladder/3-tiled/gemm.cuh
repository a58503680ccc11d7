// Tiled: a block copies pieces of the operands to shared memory, where all its threads use them.
#include "operands.cuh"
#include "tile.cuh"

constexpr int kRows = 16;  // of the block's piece of `out`
constexpr int kCols = 16;
constexpr int kDepth = 32;  // terms of the sum in one turn
constexpr int kThreads = kRows * kCols;

template <bool kAt, bool kBt>
__global__ void gemmKernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
                           Epilogue<float> epilogue) {
  __shared__ Tile<kAt, kRows, kDepth, kThreads> tileA;
  __shared__ Tile<kBt, kDepth, kCols, kThreads> tileB;
  const int top = blockIdx.y * kRows;
  const int left = blockIdx.x * kCols;
  const int row = threadIdx.x / kCols;
  const int col = threadIdx.x % kCols;

  float sum = 0;
  const int depth = kAt ? a.rows : a.cols;
  for (int first = 0; first < depth; first += kDepth) {
    const auto partA = tileA.fetch(a, top, first);
    const auto partB = tileB.fetch(b, first, left);
    tileA.store(partA);
    tileB.store(partB);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kDepth; ++k) sum += entry<kAt>(tileA, row, k) * entry<kBt>(tileB, k, col);
    __syncthreads();
  }
  finish(out, top + row, left + col, sum, epilogue);
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  const dim3 grid(ceilDiv(out.cols, kCols), ceilDiv(out.rows, kRows));
  const dim3 block(kThreads);
  if (layout == Layout::kAB) gemmKernel<false, false><<<grid, block>>>(a, b, out, epilogue);
  if (layout == Layout::kAtB) gemmKernel<true, false><<<grid, block>>>(a, b, out, epilogue);
  if (layout == Layout::kABt) gemmKernel<false, true><<<grid, block>>>(a, b, out, epilogue);
}
