// What the kernels of this set share. They are written as NVIDIA's guide and samples write theirs.
#ifndef ORDINARY_HELPERS_H
#define ORDINARY_HELPERS_H

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_runtime.h>

#include <iostream>

namespace cg = cooperative_groups;

#define T 256

#define CHECK(call)                                                                  \
  do {                                                                               \
    const cudaError_t status = (call);                                               \
    if (status != cudaSuccess) std::cerr << cudaGetErrorString(status) << " <<< \n"; \
  } while (0)

#define OVER_ALL(kernel, count, ...) kernel<<<blocksFor(count), T>>>(__VA_ARGS__)

// Enough to fill the card; the kernels stride over the rest.
inline int blocksFor(size_t count) {
  int device = 0;
  int multiprocessors = 0;
  CHECK(cudaGetDevice(&device));
  CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
  return int(std::min<size_t>((count + T - 1) / T, size_t(8) * multiprocessors));
}

#endif
