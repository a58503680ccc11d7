// The same idea for the column sums: each warp adds up its share of the rows.

constexpr int kSumWarps = 16;

__global__ void columnSumKernel(Matrix<const float> values, float* sums) {
  __shared__ float parts[kSumWarps][32];
  const int col = blockIdx.x * 32 + threadIdx.x;
  float sum = 0;
  if (col < values.cols) {
    for (int row = threadIdx.y; row < values.rows; row += kSumWarps) sum += values(row, col);
  }
  parts[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y > 0 || col >= values.cols) return;
  for (int warp = 1; warp < kSumWarps; ++warp) sum += parts[warp][threadIdx.x];
  sums[col] = sum;
}

void columnSum(Matrix<const float> values, float* sums) {
  columnSumKernel<<<ceilDiv(values.cols, 32), dim3(32, kSumWarps)>>>(values, sums);
}
