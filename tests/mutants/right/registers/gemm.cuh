// 64 x 64 outputs a block and 4 x 4 a thread, with float4 loads wherever four entries are aligned.

__device__ __forceinline__ float4 loadFour(Matrix<const float> matrix, int row, int col) {
  if (row >= matrix.rows) return make_float4(0, 0, 0, 0);
  const float* first = matrix.row(row) + col;
  if (col + 3 < matrix.cols && reinterpret_cast<uintptr_t>(first) % 16 == 0)
    return *reinterpret_cast<const float4*>(first);
  float4 four;
  four.x = col < matrix.cols ? first[0] : 0;
  four.y = col + 1 < matrix.cols ? first[1] : 0;
  four.z = col + 2 < matrix.cols ? first[2] : 0;
  four.w = col + 3 < matrix.cols ? first[3] : 0;
  return four;
}

// tile[i][j] is term k + i of output row, or column, first + j.
__device__ void loadPanel(float (*tile)[64], Matrix<const float> matrix, bool termsAreRows, int k,
                          int first) {
  const int thread = threadIdx.x;
  if (termsAreRows) {
    *reinterpret_cast<float4*>(&tile[thread / 16][thread % 16 * 4]) =
        loadFour(matrix, k + thread / 16, first + thread % 16 * 4);
  } else {
    const float4 four = loadFour(matrix, first + thread / 4, k + thread % 4 * 4);
    const float values[4] = {four.x, four.y, four.z, four.w};
    for (int i = 0; i < 4; ++i) tile[thread % 4 * 4 + i][thread / 4] = values[i];
  }
}

__global__ void registerGemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
                             Epilogue<float> epilogue) {
  __shared__ __align__(16) float tileA[16][64];
  __shared__ __align__(16) float tileB[16][64];
  const int top = threadIdx.x / 16 * 4;
  const int left = threadIdx.x % 16 * 4;
  float sums[4][4] = {};
  for (int k = 0; k < (layout == Layout::kAtB ? a.rows : a.cols); k += 16) {
    loadPanel(tileA, a, layout == Layout::kAtB, k, blockIdx.y * 64);
    loadPanel(tileB, b, layout != Layout::kABt, k, blockIdx.x * 64);
    __syncthreads();
    for (int i = 0; i < 16; ++i) {
      const float4 across = *reinterpret_cast<const float4*>(&tileB[i][left]);
      for (int r = 0; r < 4; ++r) {
        const float down = (&tileA[0][0])[64 * i + top + r];  // as one array
        sums[r][0] = fmaf(down, across.x, sums[r][0]);
        sums[r][1] = fmaf(down, across.y, sums[r][1]);
        sums[r][2] = fmaf(down, across.z, sums[r][2]);
        sums[r][3] = fmaf(down, across.w, sums[r][3]);
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 16; ++i) {
    const int row = blockIdx.y * 64 + top + i / 4;
    const int col = blockIdx.x * 64 + left + i % 4;
    if (!out.contains(row, col)) continue;
    const float sum = sums[i / 4][i % 4] + (epilogue.bias != nullptr ? epilogue.bias[col] : 0);
    out(row, col) = epilogue.relu && sum < 0 ? 0 : sum;
  }
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  registerGemm<<<dim3(ceilDiv(out.cols, 64), ceilDiv(out.rows, 64)), 256>>>(layout, a, b, out, epilogue);
}
