// The warp as a team: see team.h. All 32 lanes must make each call, and all get its result.
#pragma once

#include "../device/kernel_code.h"
#include "team.h"

namespace mlp {

struct WarpTeam {
  int lane;

  template <class Visit>
  __device__ void each(int count, Visit visit) const {
    for (int i = lane; i < count; i += 32) visit(i);
  }

  template <class T, class Term>
  __device__ T sum(int count, Term term) const {
    T total = 0;
    for (int i = lane; i < count; i += 32) total += term(i);
    for (int distance = 16; distance > 0; distance /= 2) total += __shfl_xor_sync(~0U, total, distance);
    return total;
  }

  template <class T, class Term>
  __device__ T max(int count, Term term) const {
    T top = -exact::infinity<T>();
    for (int i = lane; i < count; i += 32) top = greater(top, term(i));
    for (int distance = 16; distance > 0; distance /= 2)
      top = greater(top, __shfl_xor_sync(~0U, top, distance));
    return top;
  }

  template <class T>
  __device__ T pick(const T* row, int index) const {
    return row[index];
  }
};

// WarpTeam for a row of LaneValues, with the same bits and less delay. Only lanes below `count` get a sum.
struct LaneTeam {
  int lane;

  template <class Visit>
  __device__ void each(int count, Visit visit) const {
    if (lane < count) visit(lane);
  }

  template <class T, class Term>
  __device__ float sum(int count, Term term) const {
    float total = lane < count ? 0.0F + term(lane) : 0.0F;
    if (count > 16) total += __shfl_xor_sync(~0U, total, 16);
    for (int distance = 8; distance > 0; distance /= 2) total += __shfl_xor_sync(~0U, total, distance);
    return total;
  }

  template <class T, class Term>
  __device__ float max(int count, Term term) const {
#if !defined(MLP_EMULATED) && __CUDA_ARCH__ >= 800
    // Flipping the low bits of a negative float makes the integers order as the floats do.
    const auto flip = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
    const int bits = flip(exact::bitCast<int>(lane < count ? term(lane) : -exact::infinity<float>()));
    return exact::bitCast<float>(flip(__reduce_max_sync(~0U, bits)));
#else
    return WarpTeam{lane}.max<float>(count, term);
#endif
  }

  __device__ float pick(const LaneValue& row, int index) const { return __shfl_sync(~0U, row.value, index); }
};

}  // namespace mlp
