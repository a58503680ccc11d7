// Reductions over a cooperative group.
#pragma once

#include "../cooperative_groups.h"

namespace emulated::cooperative_groups {

#define MLP_OPERATION(name, result)                 \
  template <class T>                                \
  struct name {                                     \
    T operator()(T a, T b) const { return result; } \
  };
MLP_OPERATION(plus, a + b)
MLP_OPERATION(less, (b < a ? b : a))
MLP_OPERATION(greater, (a < b ? b : a))
MLP_OPERATION(bit_and, (a & b))
MLP_OPERATION(bit_or, a | b)
MLP_OPERATION(bit_xor, a ^ b)
#undef MLP_OPERATION

// Every thread gets the result.
template <class T, class Operation>
T reduce(const coalesced_group& group, T value, Operation operation, int line = __builtin_LINE()) {
  const bool isTile = (group.size() & (group.size() - 1)) == 0;
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T other = isTile ? group.shfl_xor(value, distance, line) : group.shfl_down(value, distance, line);
    if (isTile || group.thread_rank() + distance < group.size()) value = operation(value, other);
  }
  return isTile ? value : group.shfl(value, 0, line);
}

}  // namespace emulated::cooperative_groups
