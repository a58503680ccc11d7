// Each block adds 16 rows into memory of the launcher's own, and a second launch adds up the blocks.

__global__ void sumRows(Matrix<const float> values, int count, Matrix<float> sums) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  const int first = blockIdx.y * count;
  if (col >= values.cols) return;
  double sum = 0;
  for (int row = first; row < min(first + count, values.rows); ++row) sum += values(row, col);
  sums(blockIdx.y, col) = float(sum);
}

void columnSum(Matrix<const float> values, float* sums) {
  static float* scratch = nullptr;
  static size_t room = 0;
  Matrix<float> parts(nullptr, ceilDiv(values.rows, 16), values.cols);
  if (parts.size() > room) {
    room = parts.size();
    cudaFree(scratch);
    cudaMalloc(&scratch, room * sizeof(float));
  }
  parts.data = scratch;
  sumRows<<<dim3(ceilDiv(values.cols, 64), parts.rows), 64>>>(values, 16, parts);
  sumRows<<<ceilDiv(values.cols, 64), 64>>>(parts, parts.rows, Matrix<float>(sums, 1, values.cols));
}
