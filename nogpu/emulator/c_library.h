// The functions of the C library that a kernel may call, where the emulator must know of the call.
#pragma once

#include <cstdarg>

#include "calls.h"

namespace emulated {

__attribute__((format(__printf__, 1, 2))) inline int printf(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  const int length = emulator::printOnce(pattern, values);
  va_end(values);
  return length;
}

// A kernel's own calls of these are loads and stores like any other. The compiler would not report them.
inline constexpr auto memcpy = [](void* to, const void* from, size_t bytes) MLP_INLINE_LAMBDA {
  return bytes <= 8 ? __builtin_memcpy(to, from, bytes) : emulator::copyInKernel(to, from, bytes);
};
inline constexpr auto memset = [](void* to, int value, size_t bytes)
                                   MLP_INLINE_LAMBDA { return emulator::fillInKernel(to, value, bytes); };

}  // namespace emulated
