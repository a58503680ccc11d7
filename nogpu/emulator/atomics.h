// CUDA's atomic functions, on global and shared memory. Each returns the old value.
#pragma once

#include <cstring>
#include <type_traits>

#include "calls.h"

namespace mlp::emulator {

template <class T, class Change>
MLP_INLINE T changeAtomically(T* address, OrderChanges changes, Scope scope, Change change) {
  static_assert(sizeof(T) <= 8 && (sizeof(T) & (sizeof(T) - 1)) == 0, "there are no atomics on this type");
  const auto onBits = [](uint64_t bits, const void* closure) {
    T old;
    std::memcpy(static_cast<void*>(&old), &bits, sizeof old);
    const T changed = (*static_cast<const Change*>(closure))(old);
    std::memcpy(&bits, &changed, sizeof changed);
    return bits;
  };
  const uint64_t found = changeBits(address, sizeof(T), changes, onBits, &change, scope);
  T old;
  std::memcpy(static_cast<void*>(&old), &found, sizeof old);
  return old;
}

}  // namespace mlp::emulator

namespace emulated {

// Each comes for the whole device, for one block, and for the system, which here is the device.
#define MLP_SCOPED_ATOMIC(name, scope, integersOnly, changes, result)                              \
  template <class T>                                                                               \
  MLP_INLINE T name(T* address, std::common_type_t<T> value) {                                     \
    static_assert(!integersOnly || std::is_integral_v<T>, "CUDA has " #name " for integers only"); \
    using Changes = emulator::OrderChanges;                                                        \
    return emulator::changeAtomically(address, changes, emulator::Scope::scope,                    \
                                      [&]([[maybe_unused]] T old) { return T(result); });          \
  }
#define MLP_ATOMIC(name, ...)                          \
  MLP_SCOPED_ATOMIC(name, kDevice, __VA_ARGS__)        \
  MLP_SCOPED_ATOMIC(name##_block, kBlock, __VA_ARGS__) \
  MLP_SCOPED_ATOMIC(name##_system, kDevice, __VA_ARGS__)

// An integer's old value may be a ticket, which decides what its thread does next.
MLP_ATOMIC(atomicAdd, false, (std::is_same_v<T, float> ? Changes::kRounding : Changes::kAnything),
           old + value)
MLP_ATOMIC(atomicExch, false, Changes::kAnything, value)
MLP_ATOMIC(atomicMax, true, Changes::kNothing, mlp::greater(old, value))
MLP_ATOMIC(atomicMin, true, Changes::kNothing, mlp::lesser(old, value))
MLP_ATOMIC(atomicSub, true, Changes::kAnything, old - value)
MLP_ATOMIC(atomicAnd, true, Changes::kAnything, (old & value))
MLP_ATOMIC(atomicOr, true, Changes::kAnything, old | value)
MLP_ATOMIC(atomicXor, true, Changes::kAnything, old ^ value)
MLP_ATOMIC(atomicInc, true, Changes::kAnything, old >= value ? 0 : old + 1)
MLP_ATOMIC(atomicDec, true, Changes::kAnything, old == 0 || old > value ? value : old - 1)
#undef MLP_ATOMIC
#undef MLP_SCOPED_ATOMIC

#define MLP_COMPARE_AND_SWAP(name, scope)                                                                 \
  template <class T>                                                                                      \
  MLP_INLINE T name(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {            \
    static_assert(std::is_integral_v<T>, "CUDA has atomicCAS for integers only");                         \
    return emulator::changeAtomically(address, emulator::OrderChanges::kAnything, emulator::Scope::scope, \
                                      [&](T old) { return old == expected ? value : old; });              \
  }
MLP_COMPARE_AND_SWAP(atomicCAS, kDevice)
MLP_COMPARE_AND_SWAP(atomicCAS_block, kBlock)
MLP_COMPARE_AND_SWAP(atomicCAS_system, kDevice)
#undef MLP_COMPARE_AND_SWAP

}  // namespace emulated
