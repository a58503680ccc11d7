// WMMA: products on tensor cores, of __half, bfloat16 or tf32 operands.
//
// CUDA does not say which lane holds which entry of a fragment. Here the lanes take turns along the stored
// rows.
#pragma once

#include "../emulator/intrinsics.h"

namespace emulated::nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision {
struct tf32;
}
enum layout_t : uint8_t { mem_row_major, mem_col_major };

template <class Use, int kM, int kN, int kK, class T, class Layout = void>
struct fragment {
  static constexpr bool kIsTf32 = std::is_same_v<T, precision::tf32>;
  static_assert((kM == 16 && kN == 16 && kK == 8 && !std::is_same_v<T, __half>) ||
                    (kM * kN == 256 && kM >= 8 && kN >= 8 && kK == 16 && !kIsTf32),
                "WMMA's shapes are 16x16x16, 32x8x16 and 8x32x16 for __half, and 16x16x8 for tf32");
  static_assert(std::is_same_v<T, __half> ||
                    (std::is_same_v<Use, accumulator> ? std::is_same_v<T, float>
                                                      : kIsTf32 || std::is_same_v<T, emulator::Narrow<7>>),
                "the emulator's operands are __half, __nv_bfloat16 or precision::tf32, and its accumulators "
                "float or __half");

  static constexpr int kRows = std::is_same_v<Use, matrix_b> ? kK : kM;
  static constexpr int kCols = std::is_same_v<Use, matrix_a> ? kK : kN;
  static constexpr bool kByColumn = std::is_same_v<Layout, col_major>;
  enum : uint8_t { num_elements = kRows * kCols / 32, num_storage_elements = num_elements };
  using element_type = T;
  using storage_element_type = std::conditional_t<kIsTf32, float, T>;

  storage_element_type x[num_elements];
};

// To the nearest, and away from zero at a tie.
inline float __float_to_tf32(float value) {
  return __uint_as_float((__float_as_uint(value) + 0x1000) & ~0x1fffU);
}

template <class Fragment, class T>
void fill_fragment(Fragment& fragment, const T& value) {
  for (auto& element : fragment.x) element = value;
}

// Shows `move` each element of the fragment, beside its place in memory.
template <class Fragment, class T, class Move>
MLP_INLINE void moveFragment(Fragment& fragment, T* first, unsigned stride, bool transposed, int line,
                             Move move) {
  constexpr int kRun = Fragment::kByColumn ? Fragment::kRows : Fragment::kCols;
  if (uintptr_t(first) % 16 != 0) emulator::failMisaligned(first, 16);
  if (uintptr_t(first) % 32 != 0 && emulator::isChecked())
    emulator::failInKernel("gives WMMA a misaligned matrix",
                           "its first element must lie at a multiple of 32 bytes");
  if (stride * sizeof(T) % 16 != 0) emulator::failMisaligned(first + stride, 16);
  __syncwarp(~0U, line);
  const int lane = emulator::laneOfThread();
  for (int i = 0; i < Fragment::num_elements; ++i) {
    const size_t run = (32 * i + lane) / kRun;
    const size_t along = (32 * i + lane) % kRun;
    move(fragment.x[i], first[transposed ? along * stride + run : run * stride + along]);
  }
  __syncwarp(~0U, line);
}

template <class Fragment>
MLP_INLINE void load_matrix_sync(Fragment& fragment, const typename Fragment::storage_element_type* first,
                                 unsigned stride, layout_t layout = mem_row_major,
                                 int line = __builtin_LINE()) {
  moveFragment(fragment, first, stride, layout == mem_col_major, line,
               [](auto& element, const auto& place) { element = place; });
}

template <class Fragment>
MLP_INLINE void store_matrix_sync(typename Fragment::storage_element_type* first, const Fragment& fragment,
                                  unsigned stride, layout_t layout, int line = __builtin_LINE()) {
  moveFragment(fragment, first, stride, layout == mem_col_major, line,
               [](const auto& element, auto& place) { place = element; });
}

// d = a b + c. Tensor cores ignore the low 13 bits of a tf32 operand, and a __half has none there.
template <class D, class A, class B, class C>
void mma_sync(D& d, const A& a, const B& b, const C& c, bool /*saturate*/ = false,
              int line = __builtin_LINE()) {
  static_assert(A::kCols == B::kRows && A::kRows == C::kRows && B::kCols == C::kCols,
                "the fragments' shapes differ");
  emulator::Fragments own{A::kRows, B::kCols, A::kCols, A::kByColumn, B::kByColumn, {}, {}, {}};
  for (int i = 0; i < A::num_elements; ++i) own.a[i] = __uint_as_float(__float_as_uint(a.x[i]) & ~0x1fffU);
  for (int i = 0; i < B::num_elements; ++i) own.b[i] = __uint_as_float(__float_as_uint(b.x[i]) & ~0x1fffU);
  for (int i = 0; i < C::num_elements; ++i) own.sums[i] = c.x[i];
  emulator::multiplyFragments(own, line);
  for (int i = 0; i < D::num_elements; ++i) d.x[i] = own.sums[i];
}

}  // namespace emulated::nvcuda::wmma
