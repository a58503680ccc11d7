// A header with kernels, launches and shared memory of its own, some of it in macros.
#pragma once

#include <cuda_runtime.h>

#define HOST_DEVICE __host__ __device__ __forceinline__
#define SHARED __shared__
#define DECLARE_TILE(name) SHARED int name[32]
#define LAUNCH_ONE_WARP(kernel, ...) kernel<<<1, 32>>>(__VA_ARGS__)

HOST_DEVICE int square(int x) { return x * x; }

// The usual way to have dynamic shared memory of any type.
template <class T>
struct SharedMemory {
  __device__ operator T*() {
    extern __shared__ __align__(16) unsigned char bytes[];
    return reinterpret_cast<T*>(bytes);
  }
};

template <class T, int kThreads>
__global__ void __launch_bounds__(kThreads) reverse(T* values, const T* optional) {
  T* tile = SharedMemory<T>();
  tile[threadIdx.x] = optional != nullptr ? *optional : values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = tile[kThreads - 1 - threadIdx.x];
}

extern "C" int sumOnDevice(const int* values, int count);
int twiceOnHost(int x);
