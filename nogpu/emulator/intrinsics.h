// CUDA's built-in variables, barriers, shuffles and votes, for code in the namespace `emulated`. These names,
// and those of the headers below, hide the real ones where nvcc declares those.
#pragma once

#include <cstring>

#include "atomics.h"
#include "calls.h"
#include "half.h"
#include "integers.h"
#include "rounding.h"
#include "vectors.h"

namespace emulated {

using dim3 = emulator::Dim3;
using emulator::blockDim;
using emulator::blockIdx;
using emulator::gridDim;
using emulator::threadIdx;

constexpr int warpSize = emulator::kWarpSize;

#define MLP_HINTED_LOAD(name)           \
  template <class T>                    \
  MLP_INLINE T name(const T* address) { \
    return *address;                    \
  }
#define MLP_HINTED_STORE(name)                                           \
  template <class T>                                                     \
  MLP_INLINE void name(T* address, const std::common_type_t<T>& value) { \
    *address = value;                                                    \
  }
MLP_HINTED_LOAD(__ldg)
MLP_HINTED_LOAD(__ldca)
MLP_HINTED_LOAD(__ldcg)
MLP_HINTED_LOAD(__ldcs)
MLP_HINTED_LOAD(__ldlu)
MLP_HINTED_LOAD(__ldcv)
MLP_HINTED_STORE(__stwb)
MLP_HINTED_STORE(__stcg)
MLP_HINTED_STORE(__stcs)
MLP_HINTED_STORE(__stwt)
#undef MLP_HINTED_LOAD
#undef MLP_HINTED_STORE

// The emulator's atomics order everything, so a fence only tells the search for races that it is there.
inline void __threadfence() { emulator::fence(); }
inline void __threadfence_block() { emulator::fence(emulator::Scope::kBlock); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned /*nanoseconds*/) {}
inline long long clock64() { return emulator::readClock(); }
inline void __trap() { __builtin_trap(); }

MLP_INLINE void __syncthreads(int line = __builtin_LINE()) { emulator::syncThreads(line); }

inline int __syncthreads_count(int predicate, int line = __builtin_LINE()) {
  return emulator::syncThreadsAndCount(predicate != 0, line);
}
inline int __syncthreads_or(int predicate, int line = __builtin_LINE()) {
  return int(__syncthreads_count(predicate, line) != 0);
}
inline int __syncthreads_and(int predicate, int line = __builtin_LINE()) {
  return int(__syncthreads_count(int(predicate == 0), line) == 0);
}

inline unsigned __ballot_sync(unsigned mask, int predicate, int line = __builtin_LINE()) {
  return emulator::warpCall(mask, predicate != 0 ? 1 : 0, emulator::laneOfThread(), line).votes;
}
inline int __any_sync(unsigned mask, int predicate, int line = __builtin_LINE()) {
  return int(__ballot_sync(mask, predicate, line) != 0);
}
inline int __all_sync(unsigned mask, int predicate, int line = __builtin_LINE()) {
  return int(__ballot_sync(mask, int(predicate == 0), line) == 0);
}
inline int __uni_sync(unsigned mask, int predicate, int line = __builtin_LINE()) {
  return __all_sync(mask, predicate, line) | __all_sync(mask, int(predicate == 0), line);
}
inline unsigned __activemask(int line = __builtin_LINE()) { return __ballot_sync(0, 1, line); }
inline void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE()) { __ballot_sync(mask, 0, line); }

template <class T>
T valueOfLane(unsigned mask, T value, int source, int line) {
  static_assert(sizeof(T) <= 8, "a shuffle moves one number; shuffle a vector's members one by one");
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::warpCall(mask, bits, source, line).value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

// With no branch, which `make analyze` would count as the kernel's.
MLP_INLINE int laneIf(bool condition, int source, int own) {
  return own ^ ((own ^ source) & -int(condition));
}

// `width` cuts the warp into groups. A lane that would read from beyond its group keeps its own value.
template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize, int line = __builtin_LINE()) {
  return valueOfLane(mask, value, ((emulator::laneOfThread() & -width) | (source & (width - 1))) & 31, line);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize, int line = __builtin_LINE()) {
  const int lane = emulator::laneOfThread();
  const int source = (lane ^ flip) & 31;
  return valueOfLane(mask, value, laneIf(source <= (lane | (width - 1)), source, lane), line);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = warpSize,
                   int line = __builtin_LINE()) {
  const int lane = emulator::laneOfThread();
  const int source = lane + int(distance & 31);
  return valueOfLane(mask, value, laneIf(source <= ((lane | (width - 1)) & 31), source, lane), line);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = warpSize,
                 int line = __builtin_LINE()) {
  const int lane = emulator::laneOfThread();
  const int source = lane - int(distance & 31);
  return valueOfLane(mask, value, laneIf(source >= (lane & -width), source, lane), line);
}

// Shows `visit` the value of each lane in the mask that has not returned.
template <class T, class Visit>
void visitLanes(unsigned mask, T value, int line, Visit visit) {
  for (unsigned left = __ballot_sync(mask, 1, line); left != 0; left &= left - 1)
    visit(__builtin_ctz(left), valueOfLane(mask, value, __builtin_ctz(left), line));
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value, int line = __builtin_LINE()) {
  unsigned same = 0;
  visitLanes(mask, value, line, [&](int lane, T other) { same |= unsigned(other == value) << lane; });
  return same;
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* allSame, int line = __builtin_LINE()) {
  const unsigned same = __match_any_sync(mask, value, line);
  *allSame = int(same == __ballot_sync(mask, 1, line));
  return *allSame != 0 ? mask : 0;
}

#define MLP_WARP_REDUCTION(name, start, next)                                     \
  template <class T>                                                              \
  T name(unsigned mask, T value, int line = __builtin_LINE()) {                   \
    static_assert(std::is_integral_v<T>, "CUDA has " #name " for integers only"); \
    T result = start;                                                             \
    visitLanes(mask, value, line, [&](int, T other) { result = next; });          \
    return result;                                                                \
  }
MLP_WARP_REDUCTION(__reduce_add_sync, 0, result + other)
MLP_WARP_REDUCTION(__reduce_min_sync, value, mlp::lesser(result, other))
MLP_WARP_REDUCTION(__reduce_max_sync, value, mlp::greater(result, other))
MLP_WARP_REDUCTION(__reduce_and_sync, value, (result & other))
MLP_WARP_REDUCTION(__reduce_or_sync, value, result | other)
MLP_WARP_REDUCTION(__reduce_xor_sync, 0, result ^ other)
#undef MLP_WARP_REDUCTION

}  // namespace emulated
