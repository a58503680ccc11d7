// Split-K: the block has several teams of threads. Each adds up its share of the terms, for all the outputs.
#include "operands.cuh"
#include "tile.cuh"

constexpr int kRows = 16;  // of the block's piece of `out`
constexpr int kCols = 16;
constexpr int kDepth = 128;  // terms of the sum in one turn
constexpr int kOwnRows = 2;  // of a thread's piece
constexpr int kOwnCols = 4;
constexpr int kTeams = 8;
constexpr int kTeamThreads = kRows * kCols / (kOwnRows * kOwnCols);
constexpr int kThreads = kTeams * kTeamThreads;
constexpr int kShare = kDepth / kTeams;

template <bool kAt, bool kBt>
__global__ void gemmKernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
                           Epilogue<float> epilogue) {
  __shared__ Tile<kAt, kRows, kDepth, kThreads> tileA;
  __shared__ Tile<kBt, kDepth, kCols, kThreads> tileB;
  __shared__ __align__(16) float parts[kTeams][kRows][kCols];
  const int top = blockIdx.y * kRows;
  const int left = blockIdx.x * kCols;
  const int team = threadIdx.x / kTeamThreads;
  const int row = threadIdx.x % kTeamThreads / (kCols / kOwnCols) * kOwnRows;
  const int col = threadIdx.x % (kCols / kOwnCols) * kOwnCols;

  float sums[kOwnRows][kOwnCols] = {};
  const int depth = kAt ? a.rows : a.cols;
  for (int first = 0; first < depth; first += kDepth) {
    const auto partA = tileA.fetch(a, top, first);
    const auto partB = tileB.fetch(b, first, left);
    tileA.store(partA);
    tileB.store(partB);
    __syncthreads();
    if (first + team * kShare < depth) {
#pragma unroll
      for (int k = 0; k < kShare; ++k) {
        const int term = team * kShare + k;
#pragma unroll
        for (int i = 0; i < kOwnRows; ++i) {
#pragma unroll
          for (int j = 0; j < kOwnCols; ++j)
            sums[i][j] += entry<kAt>(tileA, row + i, term) * entry<kBt>(tileB, term, col + j);
        }
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kOwnRows; ++i) {
#pragma unroll
    for (int j = 0; j < kOwnCols; ++j) parts[team][row + i][col + j] = sums[i][j];
  }
  __syncthreads();
  for (int place = threadIdx.x; place < kRows * kCols; place += kThreads) {
    float sum = 0;
#pragma unroll
    for (int each = 0; each < kTeams; ++each) sum += parts[each][place / kCols][place % kCols];
    finish(out, top + place / kCols, left + place % kCols, sum, epilogue);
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
