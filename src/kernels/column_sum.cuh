// The bias gradient.

// sums[c] = the sum of column c.
//
// One thread owns one column, so a warp reads 32 neighbouring values of each row.
// Rows are added in ascending order, a block at a time (see segmentLength), which every engine must match.
template <class T>
__global__ void columnSumKernel(Matrix<const T> values, T* sums) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (col >= values.cols) return;
  T sum = 0;
  for (int first = 0; first < values.rows; first += segmentLength(values.rows)) {
    const int end = lesser(first + segmentLength(values.rows), values.rows);
    T blockSum = 0;
#pragma unroll 16  // so that 16 loads are on their way at once
    for (int row = first; row < end; ++row) blockSum += values(row, col);
    sum += blockSum;
  }
  sums[col] = sum;
}

template <class T>
void columnSum(Matrix<const T> values, T* sums) {
  LAUNCH(columnSumKernel, ceilDiv(values.cols, 64), 64, values, sums);
}
