// A part of a warp that takes one row's loss in the head (head_kernel.cuh).
#pragma once

#include "../../device/ptx/primitives.cuh"
#include "../../ops/team.cuh"

namespace mlp::graph {

// LaneTeam for `width` neighbouring lanes, up to kWidest, with the same bits: the lanes that it lacks would
// add zeros. kEager spares a branch by taking a term in every lane, also past the count.
template <int kWidest, bool kEager>
struct PartTeam {
  int lane, width;

  template <class Visit>
  __device__ void each(int count, Visit visit) const {
    if (kEager || lane < count) visit(lane);
  }

  template <class T, class Term>
  __device__ float sum(int count, Term term) const {
    return reduce(0.0F + own(count, term, 0.0F), [](float a, float b) { return a + b; });
  }

  template <class T, class Term>
  __device__ float max(int count, Term term) const {
    return reduce(own(count, term, -exact::infinity<float>()),
                  [](float a, float b) { return greater(a, b); });
  }

  __device__ float pick(const LaneValue& row, int index) const {
    return __shfl_sync(~0U, row.value, threadIdx.x % 32 - lane + index);
  }

 private:
  template <class Term>
  __device__ __forceinline__ float own(int count, Term term, float otherwise) const {
    if (!kEager) return lane < count ? term(lane) : otherwise;
    const float value = readyNow(term(lane));
    return lane < count ? value : otherwise;
  }

  template <class Combine>
  __device__ __forceinline__ float reduce(float value, Combine combine) const {
    MLP_UNROLL
    for (int distance = kWidest / 2; distance > 0; distance /= 2) {
      const float other = __shfl_xor_sync(~0U, value, distance);
      if (distance < 4 || distance < width) value = combine(value, other);
    }
    return value;
  }
};

}  // namespace mlp::graph
