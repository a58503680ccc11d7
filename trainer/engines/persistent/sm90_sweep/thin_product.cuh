// The products in which one operand has at most 16 lines: the head's two, and the last rows of W1's gradient.
#pragma once

#include "layout.h"

namespace mlp::persistent::sm90_sweep {

// A warp of a warpgroup takes one segment of the sum, and a thread four of the wide operand's 128 lines.
struct ThinProduct {
  Quad wide[kSegment];  // [term][line]

  __device__ static int lane() { return threadIdx.x % 32; }
  __device__ static int segment() { return threadIdx.x / 32 % kSegments; }

  // The lines are the matrix's rows. Those of a thread lie 32 apart.
  template <int kPitch>
  __device__ __forceinline__ void loadRows(const float (&matrix)[kSide][kPitch]) {
    MLP_UNROLL
    for (int n = 0; n < kSegment; ++n) {
      const int line = n % 4, first = n - line;
      const Quad terms = loadQuad(&matrix[lane() + 32 * line][segment() * kSegment + first]);
      MLP_UNROLL
      for (int k = 0; k < 4; ++k) wide[first + k][line] = terms[k];
    }
  }

  // The lines are its columns, and those of a thread are neighbours.
  template <int kPitch>
  __device__ __forceinline__ void loadColumns(const float (&matrix)[kSide][kPitch]) {
    MLP_UNROLL
    for (int term = 0; term < kSegment; ++term)
      wide[term] = loadQuad(&matrix[segment() * kSegment + term][4 * lane()]);
  }

  // Calls store(line, sums) for the thin lines first, first + stride, and so on.
  template <class Store>
  __device__ __forceinline__ void multiply(const ThinLine* thin, int first, int end, int stride,
                                           Store store) const {
    MLP_NO_UNROLL
    for (int line = first; line < end; line += stride) {
      Quad sums{};
      MLP_UNROLL
      for (int term = 0; term < kSegment; term += 4) {
        const Quad terms = loadQuad(&thin[line][segment() * kSegment + term]);
        MLP_UNROLL
        for (int k = 0; k < 4; ++k)
          addOuterProduct<1, 1>(
              &sums, [&](int) { return terms[k]; }, wide + term + k);
      }
      store(line, sums);
    }
  }

  __device__ __forceinline__ void multiplyColumns(const ThinLine* thin, int lines, ThinSums& to) const {
    multiply(thin, 0, lines, 1, [&](int line, const Quad& sums) MLP_INLINE_LAMBDA {
      storePacked(&to[segment()][line][4 * lane()], sums);
    });
  }

  // A bias's gradient, from the deltas that are the wide operand, or from those that are the thin one.
  __device__ __forceinline__ void sumWide(ThinSums& to) const {
    Quad sums{};
    MLP_UNROLL
    for (int n = 0; n < 4 * kSegment; ++n) sums[n % 4] += wide[n / 4][n % 4];
    storePacked(&to[segment()][kThinLines][4 * lane()], sums);
  }

  __device__ __forceinline__ static void sumThin(const Thin& thin, ThinSums& to) {
    float sum = 0;
    MLP_UNROLL
    for (int term = 0; term < kSegment; ++term) sum += thin[lane() % kThinLines][segment() * kSegment + term];
    to[segment()][kThinLines][lane()] = sum;
  }
};

// The parameters that one wide line of such a gradient is for, and a bias. Loading is apart from updating, so
// that the product hides it.
struct ThinUpdate {
  const Strips& strips;
  float* first;
  int stride, lines;
  float* bias;  // or null
  float weights[kThinLines + 1] = {}, velocity[kThinLines + 1] = {};

  __device__ __forceinline__ void load() {
    each([&](int line, float* at)
             MLP_INLINE_LAMBDA { weights[line] = *at, velocity[line] = *strips.moment(0, at); });
  }

  __device__ __forceinline__ void apply(const ThinSums& sums, const UpdateRates<float> rates) {
    MLP_UNROLL
    for (int line = 0; line <= kThinLines; ++line) {
      float gradient = 0;
      MLP_UNROLL
      for (int segment = 0; segment < kSegments; ++segment)
        gradient += sums[segment][line][threadIdx.x % kSide];
      sgdUpdate(rates, gradient, weights[line], velocity[line]);
      weights[line] =
          readyNow(weights[line]);  // or each line's work would be done behind a branch of its own
    }
    each([&](int line, float* at)
             MLP_INLINE_LAMBDA { *at = weights[line], *strips.moment(0, at) = velocity[line]; });
    __syncwarp();
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void each(Visit visit) const {
    MLP_UNROLL
    for (int line = 0; line < kThinLines; ++line) {
      if (line < lines) visit(line, first + line * stride);
    }
    if (bias != nullptr) visit(kThinLines, bias);
  }
};

}  // namespace mlp::persistent::sm90_sweep
