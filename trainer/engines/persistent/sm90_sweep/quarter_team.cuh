// A team (ops/team.h) of four lanes, with WarpTeam's bits. Each holds every fourth of up to 16 outputs, so a
// block takes the loss of 64 rows at once.
#pragma once

#include "../../../device/kernel_code.h"

namespace mlp::persistent::sm90_sweep {

struct QuarterTeam {
  struct Row {
    float values[4];

    __device__ float& operator[](int index) { return values[unsigned(index) / 4]; }
    __device__ float operator[](int index) const { return values[unsigned(index) / 4]; }
  };

  template <class Visit>
  __device__ __forceinline__ void each(int count, Visit visit) const {
    MLP_UNROLL
    for (unsigned i = 0; i < 4; ++i) {
      if (const int index = 4 * i | threadIdx.x % 4; index < count) visit(index);
    }
  }

  template <class T, class Term>
  __device__ __forceinline__ float sum(int count, Term term) const {
    Row terms{};
    each(count, [&](int i) MLP_INLINE_LAMBDA { terms[i] += term(i); });
    float total = (terms[0] + terms[8]) + (terms[4] + terms[12]);
    total += __shfl_xor_sync(~0U, total, 2);
    return total + __shfl_xor_sync(~0U, total, 1);
  }

  template <class T, class Term>
  __device__ __forceinline__ float max(int count, Term term) const {
    float top = -exact::infinity<float>();
    each(count, [&](int i) MLP_INLINE_LAMBDA { top = greater(top, term(i)); });
    top = greater(top, __shfl_xor_sync(~0U, top, 2));
    return greater(top, __shfl_xor_sync(~0U, top, 1));
  }

  __device__ __forceinline__ float pick(const Row& row, int index) const {
    const float value = index < 8 ? (index < 4 ? row[0] : row[4]) : (index < 12 ? row[8] : row[12]);
    return __shfl_sync(~0U, value, index % 4, 4);
  }
};

}  // namespace mlp::persistent::sm90_sweep
