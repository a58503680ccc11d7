// The bias as a pass of its own, for the unfused step.

// values(r, c) += bias[c].
//
// One thread owns one entry. The grid is rounded up to whole blocks of 256 threads, so each first tests that
// it has one. The bias goes by column: every row of the batch gets the same.
__global__ void addBiasKernel(Matrix<float> values, const float* bias) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size()) values.data[i] += bias[i % values.cols];
}

void addBias(Matrix<float> values, const float* bias) {
  addBiasKernel<<<ceilDiv(values.size(), 256), 256>>>(values, bias);
}
