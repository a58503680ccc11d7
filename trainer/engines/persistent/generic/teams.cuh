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
