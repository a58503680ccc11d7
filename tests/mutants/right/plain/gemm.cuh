// One thread an output, no shared memory, raw pointers, float only.

__global__ void naiveGemm(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out,
                          int m, int n, int k, bool aTransposed, bool bTransposed, const float* bias,
                          bool relu) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= m || col >= n) return;
  float sum = bias != nullptr ? __ldg(bias + col) : 0;
  for (int i = 0; i < k; ++i)
    sum += a[aTransposed ? i * m + row : row * k + i] * b[bTransposed ? col * k + i : i * n + col];
  out[row * n + col] = relu ? fmaxf(sum, 0) : sum;
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  const int k = layout == Layout::kAtB ? a.rows : a.cols;
  naiveGemm<<<dim3((out.cols + 31) / 32, (out.rows + 7) / 8), dim3(32, 8)>>>(
      a.data, b.data, out.data, out.rows, out.cols, k, layout == Layout::kAtB, layout == Layout::kABt,
      epilogue.bias, epilogue.relu);
}
