// A row of blocks for each row of the batch.

__global__ void addBiasToRows(Matrix<float> values, const float* bias) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (col < values.cols) values(blockIdx.y, col) += bias[col];
}

void addBias(Matrix<float> values, const float* bias) {
  addBiasToRows<<<dim3(ceilDiv(values.cols, 96), values.rows), 96>>>(values, bias);
}
