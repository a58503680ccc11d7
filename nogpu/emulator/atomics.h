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

// Which types CUDA has an atomic for. None is for long or size_t, though those are as wide as long long.
template <class T, class... Allowed>
constexpr bool kIsAnyOf = (std::is_same_v<T, Allowed> || ...);
template <class T, class... More>
constexpr bool kIsWordOr = kIsAnyOf<T, int, unsigned, More...>;
template <class T>
constexpr bool kIsInteger = kIsWordOr<T, long long, unsigned long long>;
template <class T>
constexpr bool kAdds =
    kIsWordOr<T, unsigned long long, float, double> || std::is_class_v<T>;  // __half and its kin

}  // namespace mlp::emulator

namespace emulated {

// Each comes for the whole device, for one block, and for the system, which here is the device.
#define MLP_SCOPED_ATOMIC(name, scope, takes, changes, result)                            \
  template <class T>                                                                      \
  MLP_INLINE T name(T* address, std::common_type_t<T> value) {                            \
    static_assert(takes, "CUDA has no " #name " for this type");                          \
    using Changes = emulator::OrderChanges;                                               \
    return emulator::changeAtomically(address, changes, emulator::Scope::scope,           \
                                      [&]([[maybe_unused]] T old) { return T(result); }); \
  }
#define MLP_ATOMIC(name, ...)                          \
  MLP_SCOPED_ATOMIC(name, kDevice, __VA_ARGS__)        \
  MLP_SCOPED_ATOMIC(name##_block, kBlock, __VA_ARGS__) \
  MLP_SCOPED_ATOMIC(name##_system, kDevice, __VA_ARGS__)

// An integer's old value may be a ticket, which decides what its thread does next.
MLP_ATOMIC(atomicAdd, emulator::kAdds<T>,
           (std::is_same_v<T, float> ? Changes::kRounding : Changes::kAnything), old + value)
MLP_ATOMIC(atomicExch, (emulator::kIsWordOr<T, unsigned long long, float>), Changes::kAnything, value)
MLP_ATOMIC(atomicMax, emulator::kIsInteger<T>, Changes::kNothing, mlp::greater(old, value))
MLP_ATOMIC(atomicMin, emulator::kIsInteger<T>, Changes::kNothing, mlp::lesser(old, value))
MLP_ATOMIC(atomicSub, emulator::kIsWordOr<T>, Changes::kAnything, old - value)
MLP_ATOMIC(atomicAnd, emulator::kIsInteger<T>, Changes::kAnything, (old & value))
MLP_ATOMIC(atomicOr, emulator::kIsInteger<T>, Changes::kAnything, old | value)
MLP_ATOMIC(atomicXor, emulator::kIsInteger<T>, Changes::kAnything, old ^ value)
MLP_ATOMIC(atomicInc, (std::is_same_v<T, unsigned>), Changes::kAnything, old >= value ? 0 : old + 1)
MLP_ATOMIC(atomicDec, (std::is_same_v<T, unsigned>), Changes::kAnything,
           old == 0 || old > value ? value : old - 1)
#undef MLP_ATOMIC
#undef MLP_SCOPED_ATOMIC

#define MLP_COMPARE_AND_SWAP(name, scope)                                                                 \
  template <class T>                                                                                      \
  MLP_INLINE T name(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {            \
    static_assert(emulator::kIsWordOr<T, unsigned short, unsigned long long>,                             \
                  "CUDA has no atomicCAS for this type");                                                 \
    return emulator::changeAtomically(address, emulator::OrderChanges::kAnything, emulator::Scope::scope, \
                                      [&](T old) { return old == expected ? value : old; });              \
  }
MLP_COMPARE_AND_SWAP(atomicCAS, kDevice)
MLP_COMPARE_AND_SWAP(atomicCAS_block, kBlock)
MLP_COMPARE_AND_SWAP(atomicCAS_system, kDevice)
#undef MLP_COMPARE_AND_SWAP

}  // namespace emulated
