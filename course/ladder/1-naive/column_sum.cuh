// The gradient of a bias.

// sums[c] = the sum of column c. A bias is added to every row, so its gradient is the sum over the rows.
//
// One thread owns one column, so a warp reads 32 neighbouring values of each row. The last block may be
// partly past the edge, so each thread first tests its column.
__global__ void columnSumKernel(Matrix<const float> values, float* sums) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (col >= values.cols) return;
  float sum = 0;
#pragma unroll 16  // so that 16 loads are on their way at once
  for (int row = 0; row < values.rows; ++row) sum += values(row, col);
  sums[col] = sum;
}

void columnSum(Matrix<const float> values, float* sums) {
  columnSumKernel<<<ceilDiv(values.cols, 64), 64>>>(values, sums);
}
