// 32 x 32 tiles in dynamic shared memory. Only the edge in k is zeroed: the other entries that are never
// written reach no output.

__global__ void __launch_bounds__(1024) tiledGemm(Layout layout, Matrix<const float> a, Matrix<const float> b,
                                                  Matrix<float> out, Epilogue<float> epilogue) {
  extern __shared__ float tileA[];
  float* tileB = tileA + 32 * 32;
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * 32 + y;
  const int col = blockIdx.x * 32 + x;
  const int depth = layout == Layout::kAtB ? a.rows : a.cols;
  float sum = 0;
  for (int k = 0; k < depth; k += 32) {
    if (row < out.rows)
      tileA[32 * y + x] = k + x >= depth ? 0 : (layout == Layout::kAtB ? a(k + x, row) : a(row, k + x));
    if (col < out.cols)
      tileB[32 * y + x] = k + y >= depth ? 0 : (layout == Layout::kABt ? b(col, k + y) : b(k + y, col));
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 32; ++i) sum += tileA[32 * y + i] * tileB[32 * i + x];
    __syncthreads();
  }
  if (!out.contains(row, col)) return;
  if (epilogue.bias != nullptr) sum += epilogue.bias[col];
  out(row, col) = epilogue.relu ? max(sum, 0.0F) : sum;
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  tiledGemm<<<dim3(ceilDiv(out.cols, 32), ceilDiv(out.rows, 32)), dim3(32, 32),
              2 * 32 * 32 * sizeof(float)>>>(layout, a, b, out, epilogue);
}
