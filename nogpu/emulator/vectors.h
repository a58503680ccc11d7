// float4 and its kin. A GPU faults on a vector that is not aligned to its size, so copying one checks that.
#pragma once

#include <cstdint>

#include "calls.h"
#include "math_functions.h"

namespace mlp::emulator {

template <class Vector>
MLP_INLINE void requireAligned(const Vector* vector) {
  auto address = uintptr_t(vector);
#ifdef __clang__
  asm("" : "+r"(address));  // or clang takes the type's word for it
#endif
  if (address % alignof(Vector) != 0) failMisaligned(vector, alignof(Vector));
}

// In one load and one store, as on a GPU: `make analyze` counts them.
template <class Vector>
MLP_INLINE void copyVector(Vector* to, const Vector* from) {
  requireAligned(to);
  requireAligned(from);
#ifdef __SANITIZE_THREAD__
  // NOLINTNEXTLINE(modernize-use-using)
  typedef char Whole __attribute__((vector_size(sizeof(Vector)), aligned(alignof(Vector)), may_alias));
  if constexpr (sizeof(Vector) > 8) {  // no flag is that wide, so hooks.cpp takes these for plain accesses
    *reinterpret_cast<volatile Whole*>(to) = *reinterpret_cast<const volatile Whole*>(from);
  } else {
    using Bits =
        std::conditional_t<sizeof(Vector) == 8, uint64_t,
                           std::conditional_t<sizeof(Vector) == 4, uint32_t,
                                              std::conditional_t<sizeof(Vector) == 2, uint16_t, uint8_t>>>;
    Bits bits = *reinterpret_cast<const Bits*>(from);
    asm("" : "+r"(bits));
    *reinterpret_cast<Bits*>(to) = bits;
  }
#else
  __builtin_memmove(static_cast<void*>(to), from, sizeof(Vector));
#endif
}

template <class T>
struct Vector1 {
  T x;
};

template <class T>
struct __attribute__((may_alias, aligned(2 * sizeof(T)))) Vector2 {
  T x, y;
  Vector2() = default;
  MLP_INLINE constexpr Vector2(T first, T second = T()) : x(first), y(second) {}
  MLP_INLINE Vector2(const Vector2& other) { *this = other; }
  MLP_INLINE Vector2& operator=(const Vector2& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    copyVector(this, &other);
    return *this;
  }
};

template <class T>
struct __attribute__((may_alias, aligned(sizeof(T) < 4 ? 4 * sizeof(T) : 16))) Vector4 {
  T x, y, z, w;
  Vector4() = default;
  MLP_INLINE constexpr Vector4(T first, T second = T(), T third = T(), T fourth = T())
      : x(first), y(second), z(third), w(fourth) {}
  MLP_INLINE Vector4(const Vector4& other) { *this = other; }
  MLP_INLINE Vector4& operator=(const Vector4& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    copyVector(this, &other);
    return *this;
  }
};

}  // namespace mlp::emulator

namespace emulated {

#define MLP_VECTORS(name, T)                                               \
  using name##1 = emulator::Vector1<T>;                                    \
  using name##2 = emulator::Vector2<T>;                                    \
  using name##3 = emulator::Vector3<T>;                                    \
  using name##4 = emulator::Vector4<T>;                                    \
  MLP_FUNCTION name##1 make_##name##1(T x) { return {x}; }                 \
  template <class Made = name##2>                                          \
  MLP_INLINE Made make_##name##2(T x, T y) {                               \
    return {x, y};                                                         \
  }                                                                        \
  MLP_FUNCTION name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  template <class Made = name##4>                                          \
  MLP_INLINE Made make_##name##4(T x, T y, T z, T w) {                     \
    return {x, y, z, w};                                                   \
  }
MLP_VECTORS(char, signed char)
MLP_VECTORS(uchar, unsigned char)
MLP_VECTORS(short, short)
MLP_VECTORS(ushort, unsigned short)
MLP_VECTORS(int, int)
MLP_VECTORS(uint, unsigned)
MLP_VECTORS(long, long)
MLP_VECTORS(ulong, unsigned long)
MLP_VECTORS(longlong, long long)
MLP_VECTORS(ulonglong, unsigned long long)
MLP_VECTORS(float, float)
MLP_VECTORS(double, double)
#undef MLP_VECTORS

}  // namespace emulated
