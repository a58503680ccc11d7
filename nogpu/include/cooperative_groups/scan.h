// Prefix sums over a cooperative group.
#pragma once

#include "reduce.h"

namespace emulated::cooperative_groups {

template <class T, class Operation = plus<T>>
T inclusive_scan(const coalesced_group& group, T value, Operation operation = {},
                 int line = __builtin_LINE()) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T other = group.shfl_up(value, distance, line);
    if (group.thread_rank() >= distance) value = operation(other, value);
  }
  return value;
}

template <class T, class Operation = plus<T>>
T exclusive_scan(const coalesced_group& group, T value, Operation operation = {},
                 int line = __builtin_LINE()) {
  const T before = group.shfl_up(inclusive_scan(group, value, operation, line), 1, line);
  return group.thread_rank() > 0 ? before : T();
}

}  // namespace emulated::cooperative_groups
