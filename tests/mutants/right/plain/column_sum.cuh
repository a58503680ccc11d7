// Every entry is added to its column with atomicAdd.

__global__ void addEntries(Matrix<const float> values, float* sums) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size()) atomicAdd(&sums[i % values.cols], values.data[i]);
}

void columnSum(Matrix<const float> values, float* sums) {
  cudaMemset(sums, 0, values.cols * sizeof(float));
  addEntries<<<ceilDiv(values.size(), 512), 512>>>(values, sums);
}
