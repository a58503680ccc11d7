// out = a b, with m rows and n columns; each entry is a sum of k terms. Then the epilogue: add bias[col]
// unless `bias` is null, and after that clamp at zero if `relu`.
//
// All arrays are row-major. `a` is stored as m x k, or if `transposeA` as k x m. `b` is stored as k x n, or
// if `transposeB` as n x k. Case 1 needs neither transpose.
//
// One thread owns one entry of `out`: x goes with its column, and y with its row.
__global__ void gemmKernel(const float* a, const float* b, float* out, int m, int n, int k, bool transposeA,
                           bool transposeB, const float* bias, bool relu) {
  // Write this.
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  const bool transposeA = layout == Layout::kAtB;
  const bool transposeB = layout == Layout::kABt;
  const int k = transposeA ? a.rows : a.cols;
  const dim3 block(16, 16);
  const dim3 grid(ceilDiv(out.cols, 16), ceilDiv(out.rows, 16));
  gemmKernel<<<grid, block>>>(a.data, b.data, out.data, out.rows, out.cols, k, transposeA, transposeB,
                              epilogue.bias, epilogue.relu);
}
