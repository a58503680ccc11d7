// CUDA's runtime: memory, symbols, events and errors. Emulated work is done at once, so streams
// mean nothing here, and a mistake is thrown rather than returned.
#pragma once

#include <cstdint>
#include <cstring>

#include "calls.h"

namespace emulated {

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
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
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
inline constexpr auto cudaDeviceReset = cudaDeviceSynchronize;
inline constexpr auto cudaGetLastError = [] { return cudaSuccess; };
inline constexpr auto cudaPeekAtLastError = [] { return cudaSuccess; };
inline constexpr auto cudaGetErrorString = [](cudaError_t) { return "no error"; };

inline constexpr auto cudaMallocAsync = [](auto** pointer, size_t bytes, cudaStream_t) {
  return cudaMalloc(pointer, bytes);
};
inline constexpr auto cudaFreeAsync = [](void* memory, cudaStream_t) { return cudaFree(memory); };
inline constexpr auto cudaGetErrorName = [](cudaError_t) { return "cudaSuccess"; };

inline constexpr auto cudaMemcpyToSymbolAsync = [](auto& symbol, const void* from, size_t bytes,
                                                   size_t offset = 0, cudaMemcpyKind = cudaMemcpyDefault,
                                                   cudaStream_t = nullptr) {
  emulator::copyMemory(emulator::withinSymbol(&symbol, sizeof symbol, offset, bytes), from, bytes);
  return cudaSuccess;
};
inline constexpr auto cudaMemcpyFromSymbolAsync = [](void* to, auto& symbol, size_t bytes, size_t offset = 0,
                                                     cudaMemcpyKind = cudaMemcpyDefault,
                                                     cudaStream_t = nullptr) {
  emulator::copyMemory(to, emulator::withinSymbol(&symbol, sizeof symbol, offset, bytes), bytes);
  return cudaSuccess;
};
inline constexpr auto cudaMemcpyToSymbol = cudaMemcpyToSymbolAsync;
inline constexpr auto cudaMemcpyFromSymbol = cudaMemcpyFromSymbolAsync;

inline constexpr auto cudaGetSymbolAddress = [](void** address, auto& symbol) {
  *address = emulator::withinSymbol(&symbol, sizeof symbol, 0, 0);
  return cudaSuccess;
};

// A CPU's time says nothing of a GPU's, so the time between two events is NaN.
inline constexpr auto cudaEventCreate = [](cudaEvent_t* event) {
  *event = nullptr;
  return cudaSuccess;
};
inline constexpr auto cudaEventRecord = [](cudaEvent_t, cudaStream_t = nullptr) { return cudaSuccess; };
inline constexpr auto cudaEventSynchronize = [](cudaEvent_t) { return cudaDeviceSynchronize(); };
inline constexpr auto cudaEventDestroy = [](cudaEvent_t) { return cudaSuccess; };
inline constexpr auto cudaEventElapsedTime = [](float* milliseconds, cudaEvent_t, cudaEvent_t) {
  *milliseconds = __builtin_nanf("");
  return cudaSuccess;
};

}  // namespace emulated
