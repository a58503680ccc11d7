// CPU vectors, one type for each instruction set. Every operation rounds as its scalar twin does.
#pragma once

#include <limits>
#include <type_traits>

#include "base/arithmetic.h"
#include "base/isa.h"

// nvcc's pass for the GPU must not see these types, since the optimisers are compiled for both sides.
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
#define MLP_X86_VECTORS
#elif defined(__aarch64__) && !defined(__CUDA_ARCH__)
#include <arm_neon.h>
#define MLP_ARM_VECTORS
#endif

namespace mlp::simd {

// kRows is the height of the micro-kernel's tile, which is two vectors wide and must fit in registers.
template <class T, Isa kIsa>
struct Lanes;

// These work on the numbers' bits, since nvcc 12.0 cannot read a comparison of vectors.
#define MLP_BIT_OPERATIONS(T, TARGET, Native)                                                         \
  using Format = exact::Format<T>;                                                                    \
  typedef Format::Bits Bits __attribute__((vector_size(sizeof(Native)), may_alias));                  \
  TARGET const Bits& bits() const { return reinterpret_cast<const Bits&>(v); }                        \
  TARGET static Lanes ofBits(const Bits& bits) {                                                      \
    Lanes lanes;                                                                                      \
    __builtin_memcpy(&lanes.v, &bits, sizeof bits);                                                   \
    return lanes;                                                                                     \
  }                                                                                                   \
  TARGET friend Lanes operator-(const Lanes& a) { return of(-a.v); }                                  \
  TARGET friend Lanes abs(const Lanes& a) {                                                           \
    return ofBits(a.bits() & std::numeric_limits<Format::Bits>::max());                               \
  }                                                                                                   \
  TARGET friend Lanes ifNegative(const Lanes& test, const Lanes& then, const Lanes& otherwise) {      \
    const Bits sign = test.bits() >> (8 * int(sizeof(T)) - 1);                                        \
    return ofBits((then.bits() & sign) | (otherwise.bits() & ~sign));                                 \
  }                                                                                                   \
  /* a 2^n, where n is in the low bits of `rounded`, and the result is a normal number. */            \
  TARGET friend Lanes timesPowerOfTwo(const Lanes& a, const Lanes& rounded) {                         \
    typedef std::make_unsigned_t<Format::Bits> Unsigned __attribute__((vector_size(sizeof(Native)))); \
    return ofBits(Bits(Unsigned(a.bits()) + (Unsigned(rounded.bits()) << int(Format::kFraction))));   \
  }

// The types differ only in their intrinsics. The empty asm keeps a product from being fused with a sum.
// A copy constructor of its own makes every function pass the type in memory. Else one with AVX would use a
// register and one without would not, and a call between them that is not inlined would get garbage.
#define MLP_LANES(T, isa, rows, TARGET, Native, constraint, SPLAT, LOAD, STORE, FMA, SQRT, FLUSH)   \
  template <>                                                                                       \
  struct alignas(sizeof(Native)) Lanes<T, isa> {                                                    \
    static constexpr int kWidth = sizeof(Native) / sizeof(T);                                       \
    static constexpr int kRows = rows;                                                              \
    Native v;                                                                                       \
    Lanes() = default;                                                                              \
    TARGET Lanes(const Lanes& other) : v(other.v) {}                                                \
    Lanes& operator=(const Lanes&) = default;                                                       \
    TARGET explicit Lanes(T x) : v(SPLAT) {}                                                        \
    TARGET explicit Lanes(const T* p) : v(LOAD) {}                                                  \
    TARGET void store(T* p) const { STORE; }                                                        \
    TARGET static Lanes of(const Native& native) {                                                  \
      Lanes lanes;                                                                                  \
      lanes.v = native;                                                                             \
      return lanes;                                                                                 \
    }                                                                                               \
    TARGET friend Lanes operator+(const Lanes& a, const Lanes& b) { return of(a.v + b.v); }         \
    TARGET friend Lanes operator-(const Lanes& a, const Lanes& b) { return of(a.v - b.v); }         \
    TARGET friend Lanes operator/(const Lanes& a, const Lanes& b) { return of(a.v / b.v); }         \
    TARGET friend Lanes fma(const Lanes& a, const Lanes& b, const Lanes& c) { return of(FMA); }     \
    TARGET friend Lanes sqrt(const Lanes& a) { return of(SQRT); }                                   \
    TARGET friend Lanes flushBelow(const Lanes& a, const Lanes& least) { return of(FLUSH); }        \
    TARGET friend Lanes flushTiny(const Lanes& a) { return flushBelow(a, Lanes(exact::kTiny<T>)); } \
    TARGET friend Lanes mul(const Lanes& a, const Lanes& b) {                                       \
      Native product = a.v * b.v;                                                                   \
      asm("" : constraint(product));                                                                \
      return of(product);                                                                           \
    }                                                                                               \
    MLP_BIT_OPERATIONS(T, TARGET, Native)                                                           \
  }

#define MLP_SCALAR_LANES(T)                                                                            \
  MLP_LANES(T, Isa::kScalar, 4, , T, "+m", x, *p, *p = v, exact::fma(a.v, b.v, c.v), exact::sqrt(a.v), \
            exact::flushBelow(a.v, least.v))
MLP_SCALAR_LANES(float);
MLP_SCALAR_LANES(double);

#if defined(MLP_X86_VECTORS)

// The compiler's own vectors and two instructions in assembly, since nvcc cannot read the intrinsics' header
// of every host compiler. Nor can nvcc 12.0 read a comparison of vectors, so zeroBelow subtracts their bits.
#define MLP_X86_LANES(T, Bits, isa, rows, TARGET, Native, bytes, suffix, place)                           \
  using Native = T __attribute__((vector_size(bytes)));                                                   \
  using Native##Unaligned = T __attribute__((vector_size(bytes), aligned(sizeof(T)), may_alias));         \
  using Native##Bits = Bits __attribute__((vector_size(bytes)));                                          \
  TARGET inline Native vectorFma(Native a, Native b, Native c) {                                          \
    asm("vfmadd231" suffix " %2, %1, %0" : "+" place(c) : place(a), place(b));                            \
    return c;                                                                                             \
  }                                                                                                       \
  TARGET inline Native vectorSqrt(Native a) {                                                             \
    asm("vsqrt" suffix " %0, %0" : "+" place(a));                                                         \
    return a;                                                                                             \
  }                                                                                                       \
  TARGET inline Native zeroBelow(Native a, Native least) {                                                \
    const Native##Bits gap = ((Native##Bits)a & std::numeric_limits<Bits>::max()) - (Native##Bits)least;  \
    return (Native)((Native##Bits)a & ~(gap >> (8 * int(sizeof(T)) - 1)));                                \
  }                                                                                                       \
  MLP_LANES(T, isa, rows, TARGET, Native, "+" place, x - Native{},                                        \
            *reinterpret_cast<const Native##Unaligned*>(p), *reinterpret_cast<Native##Unaligned*>(p) = v, \
            vectorFma(a.v, b.v, c.v), vectorSqrt(a.v), zeroBelow(a.v, least.v))
MLP_X86_LANES(float, int32_t, Isa::kAvx2, 6, MLP_AVX2, Floats8, 32, "ps", "x");
MLP_X86_LANES(double, int64_t, Isa::kAvx2, 6, MLP_AVX2, Doubles4, 32, "pd", "x");
MLP_X86_LANES(float, int32_t, Isa::kAvx512, 8, MLP_AVX512, Floats16, 64, "ps", "v");
MLP_X86_LANES(double, int64_t, Isa::kAvx512, 8, MLP_AVX512, Doubles8, 64, "pd", "v");

#elif defined(MLP_ARM_VECTORS)

#define MLP_NEON_LANES(T, Native, s)                                                         \
  MLP_LANES(T, Isa::kNeon, 8, , Native, "+w", vdupq_n_##s(x), vld1q_##s(p), vst1q_##s(p, v), \
            vfmaq_##s(c.v, a.v, b.v), vsqrtq_##s(a.v),                                       \
            vbslq_##s(vcaltq_##s(a.v, least.v), vdupq_n_##s(0), a.v))
MLP_NEON_LANES(float, float32x4_t, f32);
MLP_NEON_LANES(double, float64x2_t, f64);

#endif

template <class V>
struct LanesTag {
  using Type = V;
};

#if defined(MLP_X86_VECTORS)
template <class T, class Work>
MLP_AVX2 __attribute__((flatten)) void withAvx2(const Work& work) {
  work(LanesTag<Lanes<T, Isa::kAvx2>>{});
}

template <class T, class Work>
MLP_AVX512 __attribute__((flatten)) void withAvx512(const Work& work) {
  work(LanesTag<Lanes<T, Isa::kAvx512>>{});
}
#endif

// Calls `work`, a generic lambda marked MLP_INLINE_LAMBDA, with the tag of this CPU's widest vector of T.
template <class T, class Work>
void withLanes(const Work& work) {
#if defined(MLP_X86_VECTORS)
  if (bestIsa() == Isa::kAvx512) return withAvx512<T>(work);
  if (bestIsa() == Isa::kAvx2) return withAvx2<T>(work);
#elif defined(MLP_ARM_VECTORS)
  if (bestIsa() == Isa::kNeon) return work(LanesTag<Lanes<T, Isa::kNeon>>{});
#endif
  work(LanesTag<Lanes<T, Isa::kScalar>>{});
}

template <class Work>
__attribute__((cold, noinline)) void runWithLibraryFma(const Work& work) {
  work();
}

// runWithFma for work that is mostly exp and log. Where each fma is a library call, unrolling and vectorising
// would gain it nothing, so that copy is compiled for size.
template <class Work>
void runSeries(const Work& work) {
#if defined(MLP_X86_VECTORS)
  bestIsa() >= Isa::kAvx2 ? runWithAvx2(work) : runWithLibraryFma(work);
#else
  work();
#endif
}

}  // namespace mlp::simd
