// The threads that share one row of outputs: a warp on the GPU, one thread on the CPU.
//
// Code written against a team runs on both with the same bits, because both add in one fixed tree:
// lane l adds terms l, l + 32, ... in ascending order, then lanes 16 apart are added, then 8, 4, 2, 1.
#pragma once

#include "base/arithmetic.h"

namespace mlp {

struct SerialTeam {
  // Calls visit(0) .. visit(count - 1). A given index always falls to the same thread.
  template <class Visit>
  MLP_HOST_DEVICE void each(int count, Visit visit) const {
    for (int i = 0; i < count; ++i) visit(i);
  }

  template <class T, class Term>
  MLP_HOST_DEVICE T sum(int count, Term term) const {
    if (count <= 2) {  // the same bits, since the other lanes would add only zeros
      const T first = count > 0 ? T(0) + term(0) : T(0);
      return count > 1 ? first + term(1) : first;
    }
    T lanes[32] = {};
    for (int i = 0; i < count; ++i) lanes[i % 32] += term(i);
    for (int distance = 16; distance > 0; distance /= 2) {
      for (int lane = 0; lane < distance; ++lane) lanes[lane] += lanes[lane + distance];
    }
    return lanes[0];
  }

  template <class T, class Term>
  MLP_HOST_DEVICE T max(int count, Term term) const {
    T top = -exact::infinity<T>();
    for (int i = 0; i < count; ++i) top = greater(top, term(i));
    return top;
  }

  // One entry of a row, for the whole team.
  template <class T>
  MLP_HOST_DEVICE T pick(const T* row, int index) const {
    return row[index];
  }
};

// A row of at most 32 floats, kept in registers: each lane holds its own entry and sees no other.
struct LaneValue {
  float value;

  MLP_HOST_DEVICE float& operator[](int /*index*/) { return value; }
  MLP_HOST_DEVICE const float& operator[](int /*index*/) const { return value; }
};

}  // namespace mlp
