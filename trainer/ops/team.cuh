// A warp, or a part of one, as a team: see team.h. All 32 lanes must make each call, and all get its result.
#pragma once

#include "../device/ptx/primitives.cuh"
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

// LaneTeam for `width` neighbouring lanes, a power of two from 4 to kWidest, so that a warp takes several
// rows at once. The bits are the same: the lanes that it lacks would add zeros. kEager spares a branch by
// taking a term in every lane, also past the count.
template <int kWidest = 32, bool kEager = false>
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
    return __shfl_sync(~0U, row.value, index, width);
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

}  // namespace mlp
