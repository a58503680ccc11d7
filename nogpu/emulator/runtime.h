// The few calls of CUDA's runtime that a launcher may need. Emulated work is done at once, so streams
// mean nothing here, and a mistake is thrown rather than returned.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <cstring>

#include "calls.h"

namespace mlp::emulated {

// Under nvcc the types are CUDA's own. The functions are objects, because a call to an object is not
// looked up again in the namespaces of its arguments, where it would find CUDA's functions too.
#ifndef __CUDACC__
enum cudaError_t : uint8_t { cudaSuccess };
enum cudaMemcpyKind : uint8_t {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};
using cudaStream_t = struct Stream*;
inline cudaStream_t gpuStream() { return nullptr; }
#endif

inline constexpr auto cudaMemsetAsync = [](void* to, int value, size_t bytes, cudaStream_t = nullptr) {
  emulator::fillMemory(to, value, bytes);
  return cudaSuccess;
};

inline constexpr auto cudaMemcpyAsync = [](void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                           cudaStream_t = nullptr) {
  emulator::copyMemory(to, from, bytes);
  return cudaSuccess;
};

inline constexpr auto cudaMemset = cudaMemsetAsync;
inline constexpr auto cudaMemcpy = cudaMemcpyAsync;

inline constexpr auto cudaMalloc = [](auto** pointer, size_t bytes) {
  *pointer = static_cast<std::remove_pointer_t<decltype(pointer)>>(emulator::allocateScratch(bytes));
  return cudaSuccess;
};

inline constexpr auto cudaFree = [](void* memory) {
  emulator::releaseScratch(memory);
  return cudaSuccess;
};

inline constexpr auto cudaDeviceSynchronize = [] {
  emulator::waitForDevice();
  return cudaSuccess;
};
inline constexpr auto cudaStreamSynchronize = [](cudaStream_t) { return cudaDeviceSynchronize(); };
inline constexpr auto cudaGetLastError = [] { return cudaSuccess; };
inline constexpr auto cudaPeekAtLastError = [] { return cudaSuccess; };
inline constexpr auto cudaGetErrorString = [](cudaError_t) { return "no error"; };

__attribute__((format(__printf__, 1, 2))) inline int printf(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  const int length = emulator::printOnce(pattern, values);
  va_end(values);
  return length;
}

}  // namespace mlp::emulated
