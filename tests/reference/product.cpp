// The matrix product of array2d.h, which takes nearly all of the reference's time.

#include "array2d.h"

namespace mlp::reference {

// A patch of 6 x 8 sums fits in the CPU's registers, and each value that is loaded serves several.
constexpr int kPatchRows = 6;
constexpr int kPatchCols = 8;

// sums[i][j] = the sum over k of rows[i][k * stride] * strip[k][j].
struct Patch {
  const double* rows[kPatchRows];
  ptrdiff_t stride;
  const double* strip;
  int depth;
  double sums[kPatchRows][kPatchCols];
};

void fillPatch(Patch& patch) {
  for (int i = 0; i < kPatchRows; ++i) {
    double sums[kPatchCols] = {};
    for (ptrdiff_t k = 0; k < patch.depth; ++k) {
      const double factor = patch.rows[i][k * patch.stride];
      for (int j = 0; j < kPatchCols; ++j)
        sums[j] = std::fma(factor, patch.strip[k * kPatchCols + j], sums[j]);
    }
    std::copy_n(sums, kPatchCols, patch.sums[i]);
  }
}

#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
using Four = double __attribute__((vector_size(32), aligned(8), may_alias));

// left += factor * low, and right += factor * high. It is assembly because nvcc cannot read the intrinsics'
// header of every host compiler.
MLP_AVX2 MLP_INLINE void addProducts(Four& left, Four& right, double factor, Four low, Four high) {
  const Four factors = {factor, factor, factor, factor};
  asm("vfmadd231pd %2, %1, %0" : "+x"(left) : "x"(factors), "x"(low));
  asm("vfmadd231pd %2, %1, %0" : "+x"(right) : "x"(factors), "x"(high));
}

// The same chains, four to an instruction. Left to vectorise the loops above, compilers ran 4 to 10
// times slower. Each line with `...` is repeated for every row i.
template <size_t... i>
MLP_AVX2 void fillPatchWithAvx2(Patch& patch, std::index_sequence<i...> /*rows*/) {
  Four left[kPatchRows] = {};
  Four right[kPatchRows] = {};
  for (ptrdiff_t k = 0, at = 0; k < patch.depth; ++k, at += patch.stride) {
    const Four* terms = reinterpret_cast<const Four*>(patch.strip + k * kPatchCols);
    (addProducts(left[i], right[i], patch.rows[i][at], terms[0], terms[1]), ...);
  }
  ((*reinterpret_cast<Four*>(patch.sums[i]) = left[i],
    *reinterpret_cast<Four*>(patch.sums[i] + 4) = right[i]),
   ...);
}
#endif

void fillPatchQuickly(Patch& patch) {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  if (bestIsa() >= Isa::kAvx2) return fillPatchWithAvx2(patch, std::make_index_sequence<kPatchRows>());
#endif
  fillPatch(patch);
}

// The columns of a b that start at `left`, one patch wide.
void multiplyStrip(View a, View b, int left, double* out) {
  const int width = std::min(int(kPatchCols), b.cols - left);
  std::vector<double> strip(size_t(b.rows) * kPatchCols);  // b's part, side by side in memory
  for (int k = 0; k < b.rows; ++k) {
    for (int j = 0; j < width; ++j) strip[size_t(k) * kPatchCols + j] = b(k, left + j);
  }
  Patch patch{{}, a.colStride, strip.data(), a.cols, {}};
  for (int top = 0; top < a.rows; top += kPatchRows) {
    const int height = std::min(int(kPatchRows), a.rows - top);
    for (int i = 0; i < kPatchRows; ++i)
      patch.rows[i] = a.data + (top + std::min(i, height - 1)) * a.rowStride;
    fillPatchQuickly(patch);
    for (int i = 0; i < height; ++i)
      std::copy_n(patch.sums[i], width, out + ptrdiff_t(top + i) * b.cols + left);
  }
}

void multiply(View a, View b, double* out, ThreadPool& threads) {
  threads.forEach(ceilDiv(b.cols, kPatchCols),
                  [&](int strip) { multiplyStrip(a, b, strip * kPatchCols, out); });
}

}  // namespace mlp::reference
