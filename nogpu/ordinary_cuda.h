// What the textbook kernels need beyond compile_twice.h, to be written as NVIDIA's guide writes them.
// emulator/pass_syntax.h has the macros that differ between the two passes.
#pragma once

#include "base/device/launch.h"
#include "emulator/chevrons.h"
#include "emulator/more_intrinsics.h"
#include "emulator/more_runtime.h"

#define MLP_UNWRAP(...) __VA_ARGS__
#define MLP_QUOTE(...) #__VA_ARGS__

#ifdef __CUDACC__

// On a GPU too, the cases must know of memory that a launcher never frees. These are objects, for the reason
// that emulator/runtime.h gives.
namespace mlp::gpu {

inline constexpr auto cudaMalloc = [](auto** pointer, size_t bytes) {
  countScratch(1);
  return ::cudaMalloc(pointer, bytes);
};
inline constexpr auto cudaMallocAsync = [](auto** pointer, size_t bytes, cudaStream_t stream) {
  countScratch(1);
  return ::cudaMallocAsync(pointer, bytes, stream);
};
inline constexpr auto cudaFree = [](void* memory) {
  countScratch(memory != nullptr ? -1 : 0);
  return ::cudaFree(memory);
};
inline constexpr auto cudaFreeAsync = [](void* memory, cudaStream_t stream) {
  countScratch(memory != nullptr ? -1 : 0);
  return ::cudaFreeAsync(memory, stream);
};

}  // namespace mlp::gpu

#endif
