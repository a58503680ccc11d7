// A GEMM thread's share of the tile's two products, for one pass of up to kSegments segments of 32 rows.
#pragma once

#include "context.cuh"
#include "exchange.cuh"

namespace mlp::persistent::sm90_f32 {

template <class Config, int kSegments>
struct TileProducts {
  // Going forward, a thread has one row of each segment, by four units of each strip. Going backward, it has
  // one segment of the rows, for kInputs inputs by kSegments units. It owns one of those, and the lanes with
  // the other segments the rest.
  static constexpr int kInputs = 7;
  static constexpr int kStrips = Config::kStrips, kPasses = Config::kPasses;

  const BlockContext<Config>& ctx;
  const bool leads;
  const LaneGrid lane{int(groupThread() % 32)};
  const int segment = groupThread() / 16 % 2 + (kSegments == 4 ? groupThread() / 8 % 2 * 2 : 0);
  const int firstUnit =
      8 * leads + (groupThread() / 2 % 2 + (kSegments == 2 ? groupThread() / 8 % 2 * 2 : 0)) * kSegments;

  __device__ int firstRow() const { return groupThread() / 32 * 8 + lane.down; }
  __device__ int ownUnit() const { return firstUnit + segment; }

  // A quad of the K split's first 64 inputs, a pair of the next 32, and one of the last 16.
  __device__ static int inputOf(int i, unsigned thread = groupThread()) {
    const int group = int(thread / 32 * 4 + thread / 4 % 2 * 2 + thread % 2);
    return i < 4 ? 4 * group + i : i < 6 ? 60 + 2 * group + i : 96 + group;
  }

  // Publishes features x weights. The loop loads its next operands before it uses the present ones. Two
  // strips leave no registers for that, so each of their weights is loaded once the last in its place has
  // been used.
  __device__ __forceinline__ void forward(const float* features, const Slots<2>* buffers) const {
    constexpr int kGroups = 4 / kStrips, kSets = 2 / kStrips;
    const float* x = features + firstRow() * kFeaturePitch;
    const float* w = ctx.shared.weights[0][0] + 4 * lane.across;

    Quad inputs[2][kSegments], factors[kSets][4][kStrips];
    const auto loadFactors = [&](int group, int k) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int strip = 0; strip < kStrips; ++strip)
        factors[group % kSets][k][strip] =
            loadVolatile<4>(w + strip * kStripPitch + group * kGroupPitch + k * kStripUnits);
    };
    const auto load = [&](int group, bool withFactors) MLP_INLINE_LAMBDA {
      if (withFactors) loadFactors(group, 0);
      MLP_UNROLL
      for (int i = 0; i < kSegments; ++i)
        inputs[group % 2][i] = loadVolatile<4>(x + i * kSegmentPitch + 4 * group);
      MLP_UNROLL
      for (int k = 1; k < 4 && withFactors; ++k) loadFactors(group, k);
    };
    load(0, true);

    Quad sums[kSegments * kStrips] = {};
    int left = ctx.depth;
    MLP_NO_UNROLL
    do {
      MLP_UNROLL
      for (int group = 0; group < kGroups; ++group) {
        load(group + 1, kStrips == 1);
        MLP_UNROLL
        for (int k = 0; k < 4; ++k) {
          addOuterProduct<kSegments, kStrips>(
              sums, [&](int i) { return inputs[group % 2][i][k]; }, factors[group % kSets][k]);
          if (kStrips > 1) loadFactors(group + 1, k);
        }
      }
      x += 4 * kGroups;
      w += kGroups * kGroupPitch;
    } while ((left -= 4 * kGroups) > 0);

    // Neighbours change places. A sum then lies in another bank of the registers than its weights.
    MLP_UNROLL
    for (int n = 0; n < kSegments * kStrips; ++n)
      publish(buffers[n / kStrips].now() + n % kStrips * kStripUnits,
              Quad{{sums[n][1], sums[n][0], sums[n][3], sums[n][2]}});
  }

  // Adds features^T x deltas to `gradient`, for the thread's first kUsed inputs of each strip.
  template <int kUsed>
  __device__ __forceinline__ void backward(const float* features, int pass, float* gradient) const {
    static_assert(segmentLength(kPasses * kRows) == 32);
    constexpr int kRowsAtOnce = 8 / kStrips;
    const float* x = features + segment * kSegmentPitch;
    const float* d = ctx.shared.deltas[pass][segment] + firstUnit;
    Quad fours[2];
    Packed<float, 2> twos[2] = {};
    Packed<float, 1> ones[2] = {};
    Packed<float, kSegments> factors[2][kStrips], sums[kUsed * kStrips] = {};
    const auto load = [&](int row) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int strip = 0; strip < kStrips; ++strip)
        factors[row % 2][strip] = loadVolatile<kSegments>(d + strip * 4 * kDeltaPitch + row * kStripUnits);
      fours[row % 2] = loadVolatile<4>(x + row * kFeaturePitch + inputOf(0));
      if constexpr (kUsed == 4) return;
      twos[row % 2] = loadVolatile<2>(x + row * kFeaturePitch + inputOf(4));
      ones[row % 2] = loadVolatile<1>(x + row * kFeaturePitch + inputOf(6));
    };
    load(0);

    MLP_NO_UNROLL
    for (int top = 0; top < 32;
         top += kRowsAtOnce, x += kRowsAtOnce * kFeaturePitch, d += kRowsAtOnce * kStripUnits) {
      MLP_UNROLL
      for (int row = 0; row < kRowsAtOnce; ++row) {
        load(row + 1);
        const auto input = [&](int i) MLP_INLINE_LAMBDA {
          return i < 4 ? fours[row % 2][i % 4] : i < 6 ? twos[row % 2][i % 2] : ones[row % 2][0];
        };
        addOuterProduct<kUsed, kStrips>(sums, input, factors[row % 2]);
      }
    }
    // In the other configs the compiler finds as good a place for them: see bench/compiled.py.
    MLP_UNROLL
    for (int n = 0; n < kUsed * kStrips && kPasses == 1 && !Config::kPlain; ++n)
      keepInOtherBanks(sums[n], ctx.task.steps);
    MLP_UNROLL
    for (int n = 0; n < kUsed * kStrips; ++n) {
      float& total = gradient[n % kStrips * kInputs + n / kStrips];
      total = addSegments(total, sums[n]);
    }
  }

 private:
  // The own unit's sum over the segments, in ascending order. The first two of all may change places.
  __device__ __forceinline__ float addSegments(float earlierPass,
                                               const Packed<float, kSegments>& sums) const {
    const float mine = sums[0], next = __shfl_xor_sync(~0U, sums[1], 16);
    if constexpr (kSegments == 2) {
      return mine + next;
    } else {
      const float across = __shfl_xor_sync(~0U, sums[2], 8), last = __shfl_xor_sync(~0U, sums[3], 24);
      const auto addTwo = [&](float total, float a, float b) MLP_INLINE_LAMBDA {
        return total + (segment % 2 == 0 ? a : b) + (segment % 2 == 0 ? b : a);
      };
      const float early = kPasses > 1
                              ? addTwo(earlierPass, segment < 2 ? mine : across, segment < 2 ? next : last)
                          : segment < 2 ? mine + next
                                        : across + last;
      return addTwo(early, segment < 2 ? across : mine, segment < 2 ? last : next);
    }
  }
};

}  // namespace mlp::persistent::sm90_f32
