// What a program may ask CUDA's runtime about the device and its kernels. The answers are those of an H100.
#pragma once

#include "runtime.h"

namespace emulated {

#ifndef __CUDACC__
enum cudaFuncAttribute : uint8_t {
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaFuncAttributePreferredSharedMemoryCarveout,
};
enum cudaSharedCarveout : int8_t {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100,
};
enum cudaFuncCache : uint8_t {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual,
};
enum cudaDeviceAttr : uint8_t {
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrWarpSize,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
};
struct cudaDeviceProp {
  char name[256];
  int major, minor, multiProcessorCount, warpSize, maxThreadsPerBlock, maxThreadsPerMultiProcessor;
  int maxThreadsDim[3], maxGridSize[3];
  size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
};
#define cudaStreamDefault 0
using cudaError = cudaError_t;
inline constexpr auto cudaStreamPerThread = nullptr;
#endif

inline constexpr auto cudaFuncSetAttribute = [](auto* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize)
    emulator::allowDynamicShared(reinterpret_cast<const void*>(kernel), size_t(value));
  return cudaSuccess;
};
inline constexpr auto cudaFuncSetCacheConfig = [](auto* /*kernel*/, cudaFuncCache) { return cudaSuccess; };

inline constexpr auto cudaGetDevice = [](int* device) {
  *device = 0;
  return cudaSuccess;
};

inline constexpr auto cudaGetDeviceProperties = [](cudaDeviceProp* card, int /*device*/) {
  *card = {};
  std::strcpy(card->name, "emulator");  // NOLINT(bugprone-unsafe-functions)
  card->major = 9;
  card->multiProcessorCount = emulator::kMultiprocessors;
  card->warpSize = emulator::kWarpSize;
  card->maxThreadsPerBlock = card->maxThreadsDim[0] = card->maxThreadsDim[1] = 1024;
  card->maxThreadsDim[2] = 64;
  card->maxThreadsPerMultiProcessor = 2048;
  card->maxGridSize[0] = INT32_MAX;
  card->maxGridSize[1] = card->maxGridSize[2] = 65535;
  card->sharedMemPerBlock = emulator::kUsualSharedBytes;
  card->sharedMemPerBlockOptin = emulator::kMostSharedBytes;
  card->sharedMemPerMultiprocessor = emulator::kMostSharedBytes + 1024;
  return cudaSuccess;
};

inline constexpr auto cudaDeviceGetAttribute = [](int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp card;
  cudaGetDeviceProperties(&card, device);
  *value = 0;
  if (attribute == cudaDevAttrMultiProcessorCount) *value = card.multiProcessorCount;
  if (attribute == cudaDevAttrMaxThreadsPerBlock) *value = card.maxThreadsPerBlock;
  if (attribute == cudaDevAttrMaxThreadsPerMultiProcessor) *value = card.maxThreadsPerMultiProcessor;
  if (attribute == cudaDevAttrMaxSharedMemoryPerBlock) *value = int(card.sharedMemPerBlock);
  if (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin) *value = int(card.sharedMemPerBlockOptin);
  if (attribute == cudaDevAttrWarpSize) *value = card.warpSize;
  if (attribute == cudaDevAttrComputeCapabilityMajor) *value = card.major;
  return cudaSuccess;
};

// These two know nothing of the kernel's registers, or of its static shared memory.
inline constexpr auto cudaOccupancyMaxActiveBlocksPerMultiprocessor = [](int* blocks, auto* /*kernel*/,
                                                                         int threads, size_t sharedBytes) {
  *blocks = mlp::lesser(mlp::lesser(32, 2048 / mlp::roundUp(threads, 32)),
                        int(emulator::kMostSharedBytes / (sharedBytes + 1)));
  return cudaSuccess;
};
inline constexpr auto cudaOccupancyMaxPotentialBlockSize =
    [](int* blocks, int* threads, auto* /*kernel*/, size_t /*sharedBytes*/ = 0, int mostThreads = 0) {
      *threads = mostThreads > 0 ? mlp::lesser(mostThreads, 1024) : 1024;
      *blocks = emulator::kMultiprocessors * mlp::lesser(32, 2048 / *threads);
      return cudaSuccess;
    };

}  // namespace emulated
