// The functions that mean something else in a kernel than in the C library. In device code the translator
// puts these in their place: kOfTheCLibrary in translator/rewrite.h lists them.
#pragma once

#include <cmath>
#include <cstdarg>
#include <ctime>

#include "calls.h"

namespace mlp::emulator::in_kernel {

// A call becomes printf()(pattern, ...), so that its line is known.
struct printf {
  int line;
  explicit printf(int onLine = __builtin_LINE()) : line(onLine) {}

  __attribute__((format(__printf__, 2, 3))) int operator()(const char* pattern, ...) const {
    va_list values;
    va_start(values, pattern);
    const int length = emulator::printOnce(line, pattern, values);
    va_end(values);
    return length;
  }
};

inline constexpr auto malloc = [](size_t bytes)
                                   MLP_INLINE_LAMBDA { return emulator::allocateInKernel(bytes); };
inline constexpr auto free = [](void* memory) MLP_INLINE_LAMBDA { emulator::releaseInKernel(memory); };

inline clock_t clock() { return clock_t(emulator::readClock()); }

// A kernel's own calls of these are loads and stores like any other. The compiler would not report them.
inline constexpr auto memcpy = [](void* to, const void* from, size_t bytes) MLP_INLINE_LAMBDA {
  return bytes <= 8 ? __builtin_memcpy(to, from, bytes) : emulator::copyInKernel(to, from, bytes);
};
inline constexpr auto memset = [](void* to, int value, size_t bytes)
                                   MLP_INLINE_LAMBDA { return emulator::fillInKernel(to, value, bytes); };

// The fast forms take the GPU's route, through powers of two, so they lose about as much as it does. glibc
// has these names for its own use.
inline float __expf(float x) { return ::exp2f(x * 1.44269504F); }
inline float __exp10f(float x) { return ::exp2f(x * 3.32192809F); }
inline float __log2f(float x) { return ::log2f(x); }
inline float __logf(float x) { return ::log2f(x) * 0.693147181F; }
inline float __log10f(float x) { return ::log2f(x) * 0.301029996F; }
inline float __powf(float x, float y) { return ::exp2f(y * ::log2f(x)); }
inline float __sinf(float x) { return ::sinf(x); }
inline float __cosf(float x) { return ::cosf(x); }
inline float __tanf(float x) { return ::tanf(x); }
inline float __tanhf(float x) { return ::tanhf(x); }
inline void __sincosf(float x, float* sine, float* cosine) { *sine = ::sinf(x), *cosine = ::cosf(x); }

}  // namespace mlp::emulator::in_kernel
