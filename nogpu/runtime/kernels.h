// CUDA's runtime: what a program may ask about a kernel, and launches by a call in place of <<<>>>.
#pragma once

#include <type_traits>
#include <utility>

#include "../emulator/calls.h"
#include "types.h"

namespace mlp::emulator {

// Launches the kernel of `shape`, with an array of pointers to its arguments.
using LaunchFromArray = emulated::cudaError_t (*)(const Launch& shape, void** arguments);

template <class... Parameters, size_t... kIndices>
emulated::cudaError_t launchFromArray(const Launch& shape, [[maybe_unused]] void** arguments,
                                      std::index_sequence<kIndices...> /*indices*/) {
  return launchInspected(shape, reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(shape.function)),
                         *static_cast<Parameters*>(arguments[kIndices])...);
}

void rememberKernel(const void* kernel, const char* name, LaunchFromArray launch);

// A cast to void* loses a kernel's parameters, so the translator passes it through this first.
template <class... Parameters>
auto remembered(void (*kernel)(Parameters...), const char* name = nullptr) {
  rememberKernel(reinterpret_cast<const void*>(kernel), name, [](const Launch& shape, void** arguments) {
    return launchFromArray<Parameters...>(shape, arguments, std::index_sequence_for<Parameters...>());
  });
  return kernel;
}

template <class T>
T remembered(T noKernel, const char* /*name*/) {
  return noKernel;
}

// A kernel as an argument, with its type or without.
struct KernelArgument {
  const void* address;
  KernelArgument(const void* kernel) : address(kernel) {}
  template <class... Parameters>
  KernelArgument(void (*kernel)(Parameters...)) : address(reinterpret_cast<const void*>(kernel)) {}
};

struct KernelToLaunch : KernelArgument {
  KernelToLaunch(const void* kernel) : KernelArgument(kernel) {}
  template <class... Parameters>
  KernelToLaunch(void (*kernel)(Parameters...)) : KernelArgument(remembered(kernel)) {}
};

}  // namespace mlp::emulator

namespace emulated {

cudaError_t cudaLaunchKernel(emulator::KernelToLaunch kernel, emulator::Dim3 grid, emulator::Dim3 block,
                             void** arguments, size_t sharedBytes = 0, cudaStream_t stream = nullptr);
cudaError_t cudaLaunchCooperativeKernel(emulator::KernelToLaunch kernel, emulator::Dim3 grid,
                                        emulator::Dim3 block, void** arguments, size_t sharedBytes = 0,
                                        cudaStream_t stream = nullptr);

cudaError_t cudaFuncSetAttribute(emulator::KernelArgument kernel, cudaFuncAttribute attribute, int value);
cudaError_t cudaFuncSetCacheConfig(emulator::KernelArgument kernel, cudaFuncCache preference);
cudaError_t cudaFuncSetSharedMemConfig(emulator::KernelArgument kernel, cudaSharedMemConfig banks);

// Only nvcc knows a kernel's registers. These answer as for one with 32, and with no static shared memory.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, emulator::KernelArgument kernel);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, emulator::KernelArgument kernel,
                                                          int threads, size_t sharedBytes);

MLP_INLINE cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                              emulator::KernelArgument kernel,
                                                                              int threads, size_t sharedBytes,
                                                                              unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, sharedBytes);
}

// The largest block that keeps the most threads on the card, and how many such blocks fill it.
template <class BytesFor>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* blocks, int* threads,
                                                           emulator::KernelArgument kernel, BytesFor bytesFor,
                                                           int mostThreads = 0) {
  *blocks = *threads = 0;
  for (int size = mostThreads > 0 ? mlp::lesser(mostThreads, 1024) : 1024; size > 0;
       size = (size - 1) / 32 * 32) {
    int each = 0;
    if (const cudaError_t error =
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, size, bytesFor(size)))
      return error;
    if (each * emulator::kMultiprocessors * size <= *blocks * *threads) continue;
    *blocks = each * emulator::kMultiprocessors;
    *threads = size;
  }
  return cudaSuccess;
}

inline cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads,
                                                      emulator::KernelArgument kernel, size_t sharedBytes = 0,
                                                      int mostThreads = 0) {
  return cudaOccupancyMaxPotentialBlockSizeVariableSMem(
      blocks, threads, kernel, [=](int) { return sharedBytes; }, mostThreads);
}

}  // namespace emulated
