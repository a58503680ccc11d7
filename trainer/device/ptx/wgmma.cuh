// wgmma: asynchronous products of halves by a warpgroup, which read shared memory themselves. They need
// kIsSm90a. The emulator's twins come second.
//
// An operand is made of SwizzledTiles, and those of one column of tiles are contiguous. Warp w of the
// warpgroup gets rows 16w .. 16w + 15 of the 64, and sums[j] is their columns 8j .. 8j + 7, as in mma.cuh.
#pragma once

#include "mma.cuh"
#include "tma.cuh"

namespace mlp {

// Eight rows of 32 halves in shared memory, in wgmma's 64-byte swizzle.
struct alignas(512) SwizzledTile {
  Packed<uint32_t, 4> parts[32];

  // Columns 8 part .. 8 part + 7. They are shuffled, so that those of the eight rows fall in different banks.
  MLP_HOST_DEVICE Packed<uint32_t, 4>& at(unsigned row, unsigned part) {
    return parts[4 * row + (part ^ row / 2)];
  }
};

struct MatrixDescriptor {
  uint64_t descriptor;

  // The same operand, `bytes` further on.
  __device__ MatrixDescriptor operator+(unsigned bytes) const {
    return {(descriptor & ~uint64_t(0xffffffff)) | uint32_t(uint32_t(descriptor) + bytes / 16)};
  }
};

__device__ inline MatrixDescriptor makeDescriptor(unsigned address, unsigned columnBytes) {
  constexpr uint64_t kRowsOf64Bytes = uint64_t(2) << 62;
  return {kRowsOf64Bytes | uint64_t(sizeof(SwizzledTile) / 16) << 32 | columnBytes / 16 << 16 |
          address % (1 << 18) / 16};
}

#ifndef MLP_EMULATED

// The next column of panels is `columnBytes` after the first.
__device__ inline MatrixDescriptor descriptorAt(const SwizzledTile* first, unsigned columnBytes) {
  return makeDescriptor(sharedAddress(first), columnBytes);
}

// Goes before a group of wgmmas. Ordinary stores to their operands also need asyncProxyFence.
__device__ inline void wgmmaFence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// Ends a group.
__device__ inline void wgmmaCommit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all groups but the last kLater. Only then may their sums be read.
template <int kLater, int kQuads>
__device__ __forceinline__ void wgmmaWait(Quad (&sums)[kQuads]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLater) : "memory");
  MLP_UNROLL
  for (int n = 0; n < 4 * kQuads; ++n) sums[n / 4][n % 4] = readyNow(sums[n / 4][n % 4]);
}

#define MLP_QUAD(constraint, j) \
  constraint(s[j][0]), constraint(s[j][1]), constraint(s[j][2]), constraint(s[j][3])
#define MLP_FOUR_QUADS(constraint, j)                                                    \
  MLP_QUAD(constraint, j), MLP_QUAD(constraint, (j) + 1), MLP_QUAD(constraint, (j) + 2), \
      MLP_QUAD(constraint, (j) + 3)
#define MLP_PRODUCT(constraint)                                                                             \
  if constexpr (kQuads == 4) {                                                                              \
    asm volatile(                                                                                           \
        "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, " \
        "%11, "                                                                                             \
        "%12, %13, %14, %15}, %16, %17, %18, 1, 1, %19, 1;"                                                 \
        : MLP_FOUR_QUADS(constraint, 0)                                                                     \
        : "l"(a.descriptor), "l"(b.descriptor), "n"(int(kAdds)), "n"(int(kTransposed)));                    \
  } else {                                                                                                  \
    asm volatile(                                                                                           \
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, " \
        "%11, "                                                                                             \
        "%12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, "   \
        "%31}, "                                                                                            \
        "%32, %33, %34, 1, 1, %35, 1;"                                                                      \
        : MLP_FOUR_QUADS(constraint, 0), MLP_FOUR_QUADS(constraint, 4)                                      \
        : "l"(a.descriptor), "l"(b.descriptor), "n"(int(kAdds)), "n"(int(kTransposed)));                    \
  }

// Starts s = a b, or s += a b, over 16 terms. b has a row for each term; so has a, if it is kTransposed.
template <bool kTransposed, bool kAdds, int kQuads>
__device__ __forceinline__ void wgmma(Quad (&s)[kQuads], MatrixDescriptor a, MatrixDescriptor b) {
  static_assert(kQuads == 4 || kQuads == 8);
  if constexpr (kAdds) {
    MLP_PRODUCT("+f")
  } else {
    MLP_PRODUCT("=f")
  }
}

#define MLP_HELD_PRODUCT(constraint)                                                                      \
  asm volatile(                                                                                           \
      "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, " \
      "%11, %12, %13, %14, %15}, {%16, %17, %18, %19}, %20, %21, 1, 1, 1;"                                \
      : MLP_FOUR_QUADS(constraint, 0)                                                                     \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.descriptor), "n"(int(kAdds)));

// The same, where each warp holds its 16 rows of a.
template <bool kAdds>
__device__ __forceinline__ void wgmma(Quad (&s)[4], const Fragment& a, MatrixDescriptor b) {
  if constexpr (kAdds) {
    MLP_HELD_PRODUCT("+f")
  } else {
    MLP_HELD_PRODUCT("=f")
  }
}

// Starts s += a b, over 16 terms, for 128 columns. A K-major operand has a column for each term, and any
// other a row.
template <bool kKMajorA, bool kKMajorB>
__device__ __forceinline__ void wgmma64x128(Quad (&s)[16], MatrixDescriptor a, MatrixDescriptor b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "
      "%64, %65, 1, 1, 1, %66, %67;"
      : MLP_FOUR_QUADS("+f", 0), MLP_FOUR_QUADS("+f", 4), MLP_FOUR_QUADS("+f", 8), MLP_FOUR_QUADS("+f", 12)
      : "l"(a.descriptor), "l"(b.descriptor), "n"(int(!kKMajorA)), "n"(int(!kKMajorB)));
}

#undef MLP_HELD_PRODUCT
#undef MLP_PRODUCT
#undef MLP_FOUR_QUADS
#undef MLP_QUAD

#else

inline MatrixDescriptor descriptorAt(const SwizzledTile* first, unsigned columnBytes) {
  return makeDescriptor(unsigned(reinterpret_cast<const char*>(first) - dynamicShared<char>()), columnBytes);
}

inline void wgmmaFence() {}
inline void wgmmaCommit() {}

template <int kLater, int kQuads>
void wgmmaWait(Quad (&/*sums*/)[kQuads]) {}

inline Half entryOf(MatrixDescriptor of, unsigned row, unsigned col) {
  const auto field = [&](int shift) { return unsigned(of.descriptor >> shift) % (1 << 14) * 16; };
  const unsigned at = field(0) + col / 32 * field(16) + row / 8 * field(32) + row % 8 * 64 + col % 32 * 2;
  return *reinterpret_cast<const Half*>(dynamicShared<char>() + (at ^ (at >> 3 & 0x30)));
}

// a(0, k) is in the lane's upper row, and a(1, k) in its lower.
template <bool kAdds, bool kKMajorB = false, int kQuads, class Left>
void addRowsTimes(Quad (&sums)[kQuads], Left a, MatrixDescriptor b) {
  for (int n = 0; n < 4 * kQuads; ++n) {
    const unsigned col = n / 4 * 8 + threadIdx.x % 4 * 2 + n % 2;
    float& sum = sums[n / 4][n % 4];
    if (!kAdds) sum = 0;
    for (unsigned k = 0; k < 16; ++k)
      sum += toFloat(a(n / 2 % 2, k)) * toFloat(kKMajorB ? entryOf(b, col, k) : entryOf(b, k, col));
  }
}

template <bool kTransposed, bool kAdds, bool kKMajorB = false, int kQuads>
__attribute__((noinline)) void wgmma(Quad (&sums)[kQuads], MatrixDescriptor a, MatrixDescriptor b) {
  const unsigned top = threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4;
  const auto left = [&](int lower, unsigned k) {
    return kTransposed ? entryOf(a, k, top + 8 * lower) : entryOf(a, top + 8 * lower, k);
  };
  addRowsTimes<kAdds, kKMajorB>(sums, left, b);
}

template <bool kKMajorA, bool kKMajorB>
void wgmma64x128(Quad (&sums)[16], MatrixDescriptor a, MatrixDescriptor b) {
  wgmma<!kKMajorA, true, kKMajorB>(sums, a, b);
}

template <bool kAdds>
__attribute__((noinline)) void wgmma(Quad (&sums)[4], const Fragment& a, MatrixDescriptor b) {
  Packed<Half, 2> pairs[4][4];
  for (int n = 0; n < 16; ++n)
    pairs[n / 4][n % 4] = exact::bitCast<Packed<Half, 2> >(__shfl_sync(~0U, a[n / 4], n % 4, 4));
  addRowsTimes<kAdds>(
      sums, [&](int lower, unsigned k) { return pairs[k / 8 * 2 + lower][k / 2 % 4][k % 2]; }, b);
}

#endif

// A whole sum: kTiles times 16 terms, where tile k of a is offsetOf(k) bytes on.
template <bool kTransposed, int kTiles, int kQuads, class OffsetInA>
__device__ __forceinline__ void wgmmaChain(Quad (&sums)[kQuads], MatrixDescriptor a, OffsetInA offsetOf,
                                           MatrixDescriptor b) {
  wgmma<kTransposed, false>(sums, a + offsetOf(0), b);
  MLP_UNROLL
  for (int k = 1; k < kTiles; ++k)
    wgmma<kTransposed, true>(sums, a + offsetOf(k), b + k * 2 * sizeof(SwizzledTile));
}

template <int kTiles>
__device__ __forceinline__ void wgmmaChain(Quad (&sums)[4], const Fragment (&a)[kTiles], MatrixDescriptor b) {
  wgmma<false>(sums, a[0], b);
  MLP_UNROLL
  for (int k = 1; k < kTiles; ++k) wgmma<true>(sums, a[k], b + k * 2 * sizeof(SwizzledTile));
}

}  // namespace mlp
