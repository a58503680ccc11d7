// The teams (ops/team.h) that take a row's loss here, by how many outputs it has. All give WarpTeam's bits.
#pragma once

#include "../../../device/ptx/packed.h"
#include "../../../ops/team.cuh"

namespace mlp::persistent::generic {

// One thread, for a row that is a Quad. Its loops are unrolled, so that the row stays in registers.
struct QuadTeam {
  template <class Visit>
  __device__ __forceinline__ void each(int count, Visit visit) const {
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (i < count) visit(i);
    }
  }

  template <class T, class Term>
  __device__ __forceinline__ float sum(int count, Term term) const {
    Quad terms{};
    each(count, [&](int i) MLP_INLINE_LAMBDA { terms[i] += term(i); });
    return (terms[0] + terms[2]) + (terms[1] + terms[3]);
  }

  template <class T, class Term>
  __device__ __forceinline__ float max(int count, Term term) const {
    float top = -exact::infinity<float>();
    each(count, [&](int i) MLP_INLINE_LAMBDA { top = greater(top, term(i)); });
    return top;
  }

  __device__ float pick(const Quad& row, int index) const {
    return index < 2 ? (index == 0 ? row[0] : row[1]) : (index == 2 ? row[2] : row[3]);
  }
};

// A LaneTeam of `width` lanes, a power of two from 4 on, so that a warp takes several rows at once. The bits
// are the same.
struct NarrowTeam : LaneTeam {
  int width;

  template <class T, class Term>
  __device__ __forceinline__ float sum(int count, Term term) const {
    return fold(lane < count ? 0.0F + term(lane) : 0.0F, [](float a, float b) { return a + b; });
  }

  template <class T, class Term>
  __device__ __forceinline__ float max(int count, Term term) const {
    return fold(lane < count ? term(lane) : -exact::infinity<float>(),
                [](float a, float b) { return greater(a, b); });
  }

  __device__ float pick(const LaneValue& row, int index) const {
    return __shfl_sync(~0U, row.value, index, width);
  }

 private:
  template <class Combine>
  __device__ __forceinline__ float fold(float value, Combine combine) const {
    MLP_UNROLL
    for (int distance = 16; distance > 0; distance /= 2) {
      if (distance < 4 || distance < width) value = combine(value, __shfl_xor_sync(~0U, value, distance));
    }
    return value;
  }
};

// A WarpTeam whose loops are not unrolled, which would make the kernel a fifth longer.
struct RolledWarpTeam : WarpTeam {
  template <class Visit>
  __device__ __forceinline__ void each(int count, Visit visit) const {
    MLP_NO_UNROLL
    for (int i = lane; i < count; i += 32) visit(i);
  }

  template <class T, class Term>
  __device__ __forceinline__ float sum(int count, Term term) const {
    float own = 0;
    each(count, [&](int i) MLP_INLINE_LAMBDA { own += term(i); });
    return WarpTeam::sum<float>(32, [own](int /*lane*/) { return own; });
  }
};

}  // namespace mlp::persistent::generic
