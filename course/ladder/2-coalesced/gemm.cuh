// Coalesced: the threads of a warp take neighbouring columns, and so read neighbouring addresses.
#include "operands.cuh"

template <bool kAt, bool kBt>
__global__ void gemmKernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
                           Epilogue<float> epilogue) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (!out.contains(row, col)) return;
  const int depth = kAt ? a.rows : a.cols;
  float sum = 0;
  for (int k = 0; k < depth; ++k) {
    const float fromA = kAt ? a(k, row) : a(row, k);
    const float fromB = kBt ? b(col, k) : b(k, col);
    sum += fromA * fromB;
  }
  finish(out, row, col, sum, epilogue);
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  const dim3 grid(ceilDiv(out.cols, 32), ceilDiv(out.rows, 8));
  const dim3 block(32, 8);
  if (layout == Layout::kAB) gemmKernel<false, false><<<grid, block>>>(a, b, out, epilogue);
  if (layout == Layout::kAtB) gemmKernel<true, false><<<grid, block>>>(a, b, out, epilogue);
  if (layout == Layout::kABt) gemmKernel<false, true><<<grid, block>>>(a, b, out, epilogue);
}
