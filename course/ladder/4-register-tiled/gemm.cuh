// Register-tiled: a thread keeps several sums, so each value that it reads from shared memory serves several.
#include "operands.cuh"
#include "tile.cuh"

constexpr int kRows = 16;  // of the block's piece of `out`
constexpr int kCols = 16;
constexpr int kDepth = 128;  // terms of the sum in one turn
constexpr int kOwnRows = 2;  // of a thread's piece
constexpr int kOwnCols = 1;
constexpr int kThreads = kRows * kCols / (kOwnRows * kOwnCols);

template <bool kAt, bool kBt>
__global__ void gemmKernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
                           Epilogue<float> epilogue) {
  __shared__ Tile<kAt, kRows, kDepth, kThreads> tileA;
  __shared__ Tile<kBt, kDepth, kCols, kThreads> tileB;
  const int top = blockIdx.y * kRows;
  const int left = blockIdx.x * kCols;
  const int row = threadIdx.x / (kCols / kOwnCols) * kOwnRows;
  const int col = threadIdx.x % (kCols / kOwnCols) * kOwnCols;

  float sums[kOwnRows][kOwnCols] = {};
  const int depth = kAt ? a.rows : a.cols;
  for (int first = 0; first < depth; first += kDepth) {
    const auto partA = tileA.fetch(a, top, first);
    const auto partB = tileB.fetch(b, first, left);
    tileA.store(partA);
    tileB.store(partB);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
#pragma unroll
      for (int i = 0; i < kOwnRows; ++i) {
#pragma unroll
        for (int j = 0; j < kOwnCols; ++j)
          sums[i][j] += entry<kAt>(tileA, row + i, k) * entry<kBt>(tileB, k, col + j);
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kOwnRows; ++i) {
#pragma unroll
    for (int j = 0; j < kOwnCols; ++j) finish(out, top + row + i, left + col + j, sums[i][j], epilogue);
  }
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  const dim3 grid(ceilDiv(out.cols, kCols), ceilDiv(out.rows, kRows));
  const dim3 block(kThreads);
  if (layout == Layout::kAB) gemmKernel<false, false><<<grid, block>>>(a, b, out, epilogue);
  if (layout == Layout::kAtB) gemmKernel<true, false><<<grid, block>>>(a, b, out, epilogue);
  if (layout == Layout::kABt) gemmKernel<false, true><<<grid, block>>>(a, b, out, epilogue);
}
