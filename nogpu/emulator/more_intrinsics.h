// The built-in functions that only a learner's kernels may want: cache hints, warp reductions, bit tricks.
#pragma once

#include "intrinsics.h"

namespace mlp::emulated {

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

template <class T>
MLP_INLINE T atomicAdd_block(T* address, std::common_type_t<T> value) {
  return atomicAdd(address, value);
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

#define MLP_WARP_REDUCTION(name, start, next)                                     \
  template <class T>                                                              \
  T name(unsigned mask, T value, int line = __builtin_LINE()) {                   \
    static_assert(std::is_integral_v<T>, "CUDA has " #name " for integers only"); \
    T result = start;                                                             \
    visitLanes(mask, value, line, [&](int, T other) { result = next; });          \
    return result;                                                                \
  }
MLP_WARP_REDUCTION(__reduce_add_sync, 0, result + other)
MLP_WARP_REDUCTION(__reduce_min_sync, value, lesser(result, other))
MLP_WARP_REDUCTION(__reduce_max_sync, value, greater(result, other))
MLP_WARP_REDUCTION(__reduce_and_sync, value, (result & other))
MLP_WARP_REDUCTION(__reduce_or_sync, value, result | other)
MLP_WARP_REDUCTION(__reduce_xor_sync, 0, result ^ other)
#undef MLP_WARP_REDUCTION

inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __mul24(int a, int b) { return a * b; }
inline unsigned __umul24(unsigned a, unsigned b) { return a * b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(uint64_t(a) * b >> 32); }
inline float __uint2float_rn(unsigned x) { return float(x); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned /*nanoseconds*/) {}
inline void __trap() { __builtin_trap(); }

// A kernel's own calls of these are loads and stores like any other. The compiler would not report them.
inline constexpr auto memcpy = [](void* to, const void* from, size_t bytes) MLP_INLINE_LAMBDA {
  return bytes <= 8 ? __builtin_memcpy(to, from, bytes) : emulator::copyInKernel(to, from, bytes);
};
inline constexpr auto memset = [](void* to, int value, size_t bytes)
                                   MLP_INLINE_LAMBDA { return emulator::fillInKernel(to, value, bytes); };

}  // namespace mlp::emulated
