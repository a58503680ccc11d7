// Adds bias[c] to every entry of column c. Entry (r, c) is values[r * cols + c].
//
// One thread owns one entry. The grid is rounded up to whole blocks, so the last threads may have none.
__global__ void addBiasKernel(float* values, const float* bias, int rows, int cols) {
  // Write this.
}

void addBias(Matrix<float> values, const float* bias) {
  addBiasKernel<<<ceilDiv(values.size(), 256), 256>>>(values.data, bias, values.rows, values.cols);
}
