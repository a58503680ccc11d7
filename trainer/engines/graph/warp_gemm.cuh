// A warp's share of a product, over the 16 terms that are in shared memory.
// Both operands lie there term by term, as [16][their extent + kPadding].
#pragma once

#include "../../device/ptx/mma.cuh"
#include "product.h"

namespace mlp::graph {

// Float32: a thread owns one or two quads of rows, 16 apart, by one quad of columns.
template <class Tiles>
struct FloatWarpGemm {
  using Element = float;
  static constexpr int kPadding = 4;
  static constexpr bool kFixedOrder = true;
  static constexpr int kDown = Tiles::kRows / 16;
  static constexpr int kQuads = 4 * kDown;

  Quad sums[kQuads] = {};  // [row]

  __device__ static void put(float* to, float value, float /*scale*/) { *to = value; }
  __device__ static void put(float* to, const Quad& values, float /*scale*/) { storePacked(to, values); }

  template <int kPitchA, int kPitchB>
  __device__ __forceinline__ void multiply(const float* a, const float* b) {
    const LaneGrid lane(threadIdx.x % 32);
    MLP_UNROLL
    for (int k = 0; k < 16; ++k) {
      Quad left[kDown];
      MLP_UNROLL
      for (int i = 0; i < kDown; ++i) left[i] = loadQuad(a + k * kPitchA + 16 * i + 4 * lane.across);
      const Quad right = loadQuad(b + k * kPitchB + 4 * lane.down);
      addOuterProduct<4 * kDown, 1>(
          sums, [&](int i) { return left[i / 4][i % 4]; }, &right);
    }
  }

  __device__ __forceinline__ static void spill(const Quad (&values)[kQuads], float* tile) {
    const LaneGrid lane(threadIdx.x % 32);
    MLP_UNROLL
    for (int i = 0; i < kQuads; ++i)
      storePacked(tile + (i / 4 * 16 + 4 * lane.across + i % 4) * Tiles::kSumsPitch + 4 * lane.down,
                  values[i]);
  }
};

// Float32, for a warp that has 16 rows by 128 columns. A thread owns eight rows by two quads of columns, 64
// apart.
struct StripWarpGemm {
  Quad sums[16] = {};  // [row][quad of columns]

  __device__ static int firstRow() { return threadIdx.x % 2 * 8; }
  __device__ static int firstCol() { return threadIdx.x % 32 / 2 * 4; }

  // Each term's factors are loaded while the term before is multiplied, so one term past the end is loaded
  // too. The loop holds nothing else. With more, ptxas reorders the multiply-adds, and a quarter of them then
  // wait for a register bank.
  template <int kTerms, int kAtOnce, int kPitchA, int kPitchB>
  __device__ __forceinline__ void multiply(const float* a, const float* b) {
    struct Factors {
      Quad left[2], right[2];
    };
    const auto load = [&](int term) MLP_INLINE_LAMBDA {
      return Factors{{loadVolatile<4>(a + term * kPitchA), loadVolatile<4>(a + term * kPitchA + 4)},
                     {loadVolatile<4>(b + term * kPitchB), loadVolatile<4>(b + term * kPitchB + 64)}};
    };
    a += firstRow();
    b += firstCol();
    Factors next = load(0);
    MLP_NO_UNROLL
    for (int first = 0; first < kTerms; first += kAtOnce, a += kAtOnce * kPitchA, b += kAtOnce * kPitchB) {
      MLP_UNROLL
      for (int term = 1; term <= kAtOnce; ++term) {
        const Factors now = next;
        next = load(term);
        addOuterProduct<8, 2, true>(
            sums, [&](int i) { return now.left[i / 4][i % 4]; }, now.right);
      }
    }
  }

  __device__ __forceinline__ void addTo(Quad (&totals)[16]) const {
    MLP_UNROLL
    for (int n = 0; n < 64; ++n) totals[n / 4][n % 4] += sums[n / 4][n % 4];
  }
};

// Float16: tensor cores, on operands that are rounded as they are put in shared memory.
template <class Tiles>
struct HalfWarpGemm {
  static_assert(Tiles::kRows == 32);
  static constexpr int kCols = Tiles::kCols, kPitch = Tiles::kSumsPitch;
  using Element = Half;
  static constexpr int kPadding = 8;
  static constexpr bool kFixedOrder = false;
  static constexpr int kQuads = kCols / 4;

  Quad sums[kQuads] = {};  // [8 columns][16 rows]

  __device__ static void put(Half* to, float value, float scale) {
    *to = {uint16_t(packHalves(scale * value, 0))};
  }
  __device__ static void put(Half* to, const Quad& values, float scale) {
    const Packed<uint32_t, 2> pairs{
        {packHalves(scale * values[0], scale * values[1]), packHalves(scale * values[2], scale * values[3])}};
    storePacked(to, exact::bitCast<Packed<Half, 4>>(pairs));
  }

  template <int kPitchA, int kPitchB>
  __device__ __forceinline__ void multiply(const Half* a, const Half* b) {
    const int lane = threadIdx.x % 32;
    a += (lane % 8 + lane / 16 * 8) * kPitchA + lane / 8 % 2 * 8;
    b += lane % 16 * kPitchB + lane / 16 * 8;
    const Fragment left[] = {ldmatrix<true>(a), ldmatrix<true>(a + 16)};
    MLP_UNROLL
    for (int q = 0; q < kCols / 16; ++q) {
      const Fragment right = ldmatrix<true>(b + 16 * q);
      MLP_UNROLL
      for (int n = 0; n < 4; ++n) mma(sums[4 * q + n], left[n % 2], right[n / 2 * 2], right[n / 2 * 2 + 1]);
    }
  }

  __device__ __forceinline__ static void spill(const Quad (&values)[kQuads], float* tile) {
    tile += threadIdx.x % 32 / 4 * kPitch + threadIdx.x % 4 * 2;
    MLP_UNROLL
    for (int n = 0; n < 2 * kQuads; ++n) {
      const Quad& quad = values[n / 2];
      storePacked(tile + n % 4 * 8 * kPitch + n / 4 * 8,
                  Packed<float, 2>{{quad[n % 2 * 2], quad[n % 2 * 2 + 1]}});
    }
  }
};

}  // namespace mlp::graph
