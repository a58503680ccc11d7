// mma.sync: a warp's 16 x 8 x 16 product of halves, summed in float32.
// With g = lane / 4 and t = lane % 4, a lane holds
//
//   a[0] = A(g, 2t..2t+1)   a[2] = A(g, 2t+8..)     b0 = B(2t..2t+1, g)   sums[0..1] = C(g, 2t..2t+1)
//   a[1] = A(g+8, 2t..)     a[3] = A(g+8, 2t+8..)   b1 = B(2t+8.., g)     sums[2..3] = C(g+8, 2t..2t+1)
//
// The emulator's twins come second. They have the layout, but not the rounding, of the hardware.
#pragma once

#include "primitives.cuh"

namespace mlp {

using Fragment = Packed<uint32_t, 4>;

#ifndef MLP_EMULATED

__device__ inline uint32_t packHalves(float low, float high) {
  return exact::bitCast<uint32_t>(__floats2half2_rn(low, high));
}

__device__ inline Packed<float, 2> unpackHalves(uint32_t halves) {
  return exact::bitCast<Packed<float, 2>>(__half22float2(exact::bitCast<__half2>(halves)));
}

// packHalves after ReLU, which keeps a NaN.
__device__ inline uint32_t packRectified(float low, float high) {
#if __CUDA_ARCH__ >= 800
  uint32_t halves;
  asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(high), "f"(low));
  return halves;
#else
  return packHalves(low <= 0 ? 0 : low, high <= 0 ? 0 : high);
#endif
}

// All ones in each half that is not zero, and else zeros.
__device__ inline uint32_t nonzeroHalves(uint32_t halves) {
  uint32_t mask;
  asm("set.neu.u32.f16x2 %0, %1, %2;" : "=r"(mask) : "r"(halves), "r"(0));
  return mask;
}

// Loads four 8 x 8 matrices from shared memory; lanes 8i .. 8i+7 name the rows of matrix i. Entry i of the
// result is (g, 2t..2t+1) of matrix i, or of its transpose.
template <bool kTransposed>
__device__ Fragment ldmatrix(const Half* row) {
  Fragment f;
  if (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
                 : "r"(sharedAddress(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
                 : "r"(sharedAddress(row))
                 : "memory");
  }
  return f;
}

__device__ inline void mma(Quad& sums, const Fragment& a, uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, "
      "%1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

// A product of zeros. Once an H100's tensor cores have idled for about 1,500 cycles, it slows its clock
// sharply to start them again. One of these in each gap costs less.
__device__ inline void keepTensorCoresWarm() {
  Quad sums{};
  const uint32_t zero = cycleCount() == 0 ? 1 : 0;  // nearly always, but the compiler cannot know
  mma(sums, {{zero, zero, zero, zero}}, zero, zero);
  awaitValue(exact::bitCast<uint32_t>(sums[0]));
}

#else

inline void keepTensorCoresWarm() {}

inline uint32_t packHalves(float low, float high) {
  return toHalf(low).bits | uint32_t(toHalf(high).bits) << 16;
}

inline Packed<float, 2> unpackHalves(uint32_t halves) {
  return {{toFloat({uint16_t(halves)}), toFloat({uint16_t(halves >> 16)})}};
}

inline uint32_t packRectified(float low, float high) {
  return packHalves(low <= 0 ? 0 : low, high <= 0 ? 0 : high);
}

inline uint32_t nonzeroHalves(uint32_t halves) {
  return ((halves & 0x7fff) != 0 ? 0xffff : 0) | ((halves & 0x7fff0000) != 0 ? 0xffff0000 : 0);
}

template <bool kTransposed>
__attribute__((noinline)) Fragment ldmatrix(const Half* row) {
  const int g = emulator::runningBlock->lane() / 4;
  const int t = emulator::runningBlock->lane() % 4;
  Fragment fragment{};
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 2; ++j) {
      const auto named =
          __shfl_sync(~0U, exact::bitCast<uint64_t>(row), 8 * i + (kTransposed ? 2 * t + j : g));
      fragment[i] |= uint32_t(exact::bitCast<const Half*>(named)[kTransposed ? g : 2 * t + j].bits)
                     << (16 * j);
    }
  }
  __syncwarp();
  return fragment;
}

__attribute__((noinline)) inline void mma(Quad& sums, const Fragment& a, uint32_t b0, uint32_t b1) {
  const int g = emulator::runningBlock->lane() / 4;
  const int t = emulator::runningBlock->lane() % 4;
  const auto fourFrom = [](int lane, uint32_t low, uint32_t high) {
    return exact::bitCast<Packed<Half, 4>>(__shfl_sync(~0U, uint64_t(high) << 32 | low, lane));
  };
  for (int part = 0; part < 4; ++part) {
    const Packed<Half, 4> rows[] = {fourFrom(4 * g + part, a[0], a[2]), fourFrom(4 * g + part, a[1], a[3])};
    const Packed<Half, 4> cols[] = {fourFrom(8 * t + part, b0, b1), fourFrom(8 * t + 4 + part, b0, b1)};
    for (int i = 0; i < 16; ++i) sums[i / 4] += toFloat(rows[i / 8][i % 4]) * toFloat(cols[i / 4 % 2][i % 4]);
  }
}

#endif

__device__ __forceinline__ Packed<Half, 4> toHalves(const Quad& quad) {
  return exact::bitCast<Packed<Half, 4>>(
      Packed<uint32_t, 2>{{packHalves(quad[0], quad[1]), packHalves(quad[2], quad[3])}});
}

__device__ __forceinline__ Quad loadQuad(const Half* from) {
  const auto words = loadPacked<2>(reinterpret_cast<const uint32_t*>(from));
  const Packed<float, 2> low = unpackHalves(words[0]), high = unpackHalves(words[1]);
  return {{low[0], low[1], high[0], high[1]}};
}

}  // namespace mlp
