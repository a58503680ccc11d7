// Four neighbouring lanes as a team (ops/team.h), for a row of 16 values. Lane t holds 4t .. 4t + 3.
#pragma once

#include "context.cuh"

namespace mlp::persistent::sm90_f16 {

struct Row {
  Quad own;

  MLP_HOST_DEVICE float& operator[](unsigned index) { return own[index % 4]; }
  MLP_HOST_DEVICE const float& operator[](unsigned index) const { return own[index % 4]; }
};

struct RowTeam {
  template <class Visit>
  __device__ __forceinline__ void each(int count, Visit visit) const {
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (4 * t() + i < count) visit(4 * t() + i);
    }
  }

  template <class T, class Term>
  __device__ __forceinline__ float sum(int count, Term term) const {
    float total = 0;
    each(count, [&](int c) MLP_INLINE_LAMBDA { total += term(c); });
    total += __shfl_xor_sync(~0U, total, 1);
    return total + __shfl_xor_sync(~0U, total, 2);
  }

  template <class T, class Term>
  __device__ __forceinline__ float max(int count, Term term) const {
    float top = -exact::infinity<float>();
    each(count, [&](int c) MLP_INLINE_LAMBDA { top = fmaxf(top, term(c)); });  // a NaN shows in the sum
    top = fmaxf(top, __shfl_xor_sync(~0U, top, 1));
    return fmaxf(top, __shfl_xor_sync(~0U, top, 2));
  }

  __device__ __forceinline__ float pick(const Row& row, int index) const {
    return sum<float>(16, [&](int c) MLP_INLINE_LAMBDA { return c == index ? row[c] : 0.0F; });
  }
};

}  // namespace mlp::persistent::sm90_f16
