// The bias as a pass of its own. The fused engine adds it in the GEMM's epilogue instead.

// values(r, c) += bias[c].
//
// One thread owns one entry. The bias goes by column: every row of the batch gets the same one.
template <class T>
__global__ void addBiasKernel(Matrix<T> values, const T* bias) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size()) values.data[i] += bias[i % values.cols];
}

template <class T>
void addBias(Matrix<T> values, const T* bias) {
  LAUNCH(addBiasKernel, ceilDiv(values.size(), 256), 256, values, bias);
}
