// sums[c] = the sum of column c. Entry (r, c) is values[r * cols + c].
//
// One thread owns one column.
__global__ void columnSumKernel(const float* values, float* sums, int rows, int cols) {
  // Write this.
}

void columnSum(Matrix<const float> values, float* sums) {
  columnSumKernel<<<ceilDiv(values.cols, 64), 64>>>(values.data, sums, values.rows, values.cols);
}
