// CUDA's atomic functions, on global and shared memory. Each returns the old value.
#pragma once

#include <cstring>
#include <type_traits>

#include "calls.h"

namespace mlp::emulator {

template <class T, class Change>
MLP_INLINE T changeAtomically(T* address, OrderChanges changes, Change change) {
  static_assert(sizeof(T) == 2 || sizeof(T) == 4 || sizeof(T) == 8, "there are no atomics on this type");
  const auto onBits = [](uint64_t bits, const void* closure) {
    T old;
    std::memcpy(static_cast<void*>(&old), &bits, sizeof old);
    const T changed = (*static_cast<const Change*>(closure))(old);
    std::memcpy(&bits, &changed, sizeof changed);
    return bits;
  };
  const uint64_t found = changeBits(address, sizeof(T), changes, onBits, &change);
  T old;
  std::memcpy(static_cast<void*>(&old), &found, sizeof old);
  return old;
}

}  // namespace mlp::emulator

namespace emulated {

// An integer's old value may be a ticket, which decides what its thread does next.
template <class T>
MLP_INLINE T atomicAdd(T* address, std::common_type_t<T> value) {
  using emulator::OrderChanges;
  return emulator::changeAtomically(
      address, std::is_same_v<T, float> ? OrderChanges::kRounding : OrderChanges::kAnything,
      [&](T old) { return T(old + value); });
}

template <class T>
MLP_INLINE T atomicAdd_block(T* address, std::common_type_t<T> value) {
  return atomicAdd(address, value);
}

template <class T>
MLP_INLINE T atomicExch(T* address, std::common_type_t<T> value) {
  return emulator::changeAtomically(address, emulator::OrderChanges::kAnything, [&](T) { return value; });
}

template <class T>
MLP_INLINE T atomicCAS(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {
  static_assert(std::is_integral_v<T>, "CUDA has atomicCAS for integers only");
  return emulator::changeAtomically(address, emulator::OrderChanges::kAnything,
                                    [&](T old) { return old == expected ? value : old; });
}

#define MLP_INTEGER_ATOMIC(name, changes, result)                                 \
  template <class T>                                                              \
  MLP_INLINE T name(T* address, std::common_type_t<T> value) {                    \
    static_assert(std::is_integral_v<T>, "CUDA has " #name " for integers only"); \
    return emulator::changeAtomically(address, emulator::OrderChanges::changes,   \
                                      [&](T old) { return T(result); });          \
  }
MLP_INTEGER_ATOMIC(atomicMax, kNothing, mlp::greater(old, value))
MLP_INTEGER_ATOMIC(atomicMin, kNothing, mlp::lesser(old, value))
MLP_INTEGER_ATOMIC(atomicSub, kAnything, old - value)
MLP_INTEGER_ATOMIC(atomicAnd, kAnything, (old & value))
MLP_INTEGER_ATOMIC(atomicOr, kAnything, old | value)
MLP_INTEGER_ATOMIC(atomicXor, kAnything, old ^ value)
MLP_INTEGER_ATOMIC(atomicInc, kAnything, old >= value ? 0 : old + 1)
MLP_INTEGER_ATOMIC(atomicDec, kAnything, old == 0 || old > value ? value : old - 1)
#undef MLP_INTEGER_ATOMIC

}  // namespace emulated
