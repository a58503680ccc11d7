// A warp for each row: its lanes read neighbouring entries, and a long row takes a 32nd of the turns.

constexpr int kRowsPerBlock = 4;

// y[r] = the sum over row r of each entry times the x of its column.
//
// Each lane owns every 32nd entry of the row. One with no entry still takes part in the shuffles.
__global__ void spmvKernel(Csr matrix, const float* x, float* y) {
  const int row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const int lane = threadIdx.x;
  if (row >= matrix.rows) return;  // the whole warp leaves, so no shuffle misses a lane

  const int end = matrix.starts[row + 1];
  float sum = 0;
  for (int k = matrix.starts[row] + lane; k < end; k += 32) sum += matrix.values[k] * x[matrix.columns[k]];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
  if (lane == 0) y[row] = sum;
}

void spmv(Csr matrix, const float* x, float* y) {
  const dim3 block(32, kRowsPerBlock);
  spmvKernel<<<(matrix.rows + kRowsPerBlock - 1) / kRowsPerBlock, block>>>(matrix, x, y);
}
