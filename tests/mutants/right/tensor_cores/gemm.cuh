// WMMA with __half operands and float sums: a warp to a tile. It is right only where tensor cores are
// allowed.

#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

template <bool kAt, bool kBt>
__global__ void gemmKernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
                           Epilogue<float> epilogue) {
#if __CUDA_ARCH__ >= 700
  __shared__ alignas(32) half tileA[16][16];
  __shared__ alignas(32) half tileB[16][16];
  __shared__ alignas(32) float sums[16][16];
  const int top = 16 * blockIdx.y;
  const int left = 16 * blockIdx.x;
  const auto entry = [](Matrix<const float> matrix, int row, int col) {
    return __float2half(matrix.contains(row, col) ? matrix(row, col) : 0);
  };
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, std::conditional_t<kAt, wmma::col_major, wmma::row_major>>
      fromA;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, std::conditional_t<kBt, wmma::col_major, wmma::row_major>>
      fromB;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> total;
  wmma::fill_fragment(total, 0.0F);
  for (int k = 0; k < (kAt ? a.rows : a.cols); k += 16) {
    for (int i = threadIdx.x; i < 256; i += 32) {
      tileA[i / 16][i % 16] = entry(a, (kAt ? k : top) + i / 16, (kAt ? top : k) + i % 16);
      tileB[i / 16][i % 16] = entry(b, (kBt ? left : k) + i / 16, (kBt ? k : left) + i % 16);
    }
    __syncwarp();
    wmma::load_matrix_sync(fromA, &tileA[0][0], 16);
    wmma::load_matrix_sync(fromB, &tileB[0][0], 16);
    wmma::mma_sync(total, fromA, fromB, total);
    __syncwarp();
  }
  wmma::store_matrix_sync(&sums[0][0], total, 16, wmma::mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < 256; i += 32) {
    const int col = left + i % 16;
    if (!out.contains(top + i / 16, col)) continue;
    const float sum = sums[i / 16][i % 16] + (epilogue.bias != nullptr ? epilogue.bias[col] : 0);
    out(top + i / 16, col) = epilogue.relu ? fmaxf(sum, 0) : sum;
  }
#endif
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  const dim3 grid(ceilDiv(out.cols, 16), ceilDiv(out.rows, 16));
  if (layout == Layout::kAB) gemmKernel<false, false><<<grid, 32>>>(a, b, out, epilogue);
  if (layout == Layout::kAtB) gemmKernel<true, false><<<grid, 32>>>(a, b, out, epilogue);
  if (layout == Layout::kABt) gemmKernel<false, true><<<grid, 32>>>(a, b, out, epilogue);
}
