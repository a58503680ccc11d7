// Picks the CPU's instructions at run time.
//
// A plain x86-64 build may not assume fused multiply-add, so there fma() is a library call, five
// times slower. Hot loops are therefore compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

#include "compiler.h"

#if defined(__x86_64__)
#define MLP_AVX2 __attribute__((target("avx2,fma")))
#define MLP_AVX512 __attribute__((target("avx512f,avx2,fma")))
#else
#define MLP_AVX2
#endif

namespace mlp {

enum class Isa : uint8_t { kScalar, kNeon, kAvx2, kAvx512 };

inline const char* isaName(Isa isa) {
  constexpr const char* kNames[] = {"scalar", "neon", "avx2", "avx512"};
  return kNames[int(isa)];
}

// The widest set that this CPU has. MLP_TRAIN_ISA=scalar or avx2 holds it to a narrower one.
inline Isa bestIsa() {
  static const Isa best = [] {
    const char* variable = std::getenv("MLP_TRAIN_ISA");
    const std::string limit = variable != nullptr ? variable : "";
    if (limit == "scalar") return Isa::kScalar;
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kScalar;
    return limit != "avx2" && __builtin_cpu_supports("avx512f") ? Isa::kAvx512 : Isa::kAvx2;
#elif defined(__aarch64__)
    return Isa::kNeon;
#else
    return Isa::kScalar;
#endif
  }();
  return best;
}

template <class Work>
MLP_AVX2 __attribute__((flatten)) void runWithAvx2(const Work& work) {
  work();
}

// Runs `work`, a lambda marked MLP_INLINE_LAMBDA, with hardware fma where the CPU has it.
template <class Work>
void runWithFma(const Work& work) {
  if (bestIsa() >= Isa::kAvx2) {
    runWithAvx2(work);
  } else {
    work();
  }
}

}  // namespace mlp
