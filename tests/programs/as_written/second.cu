// A second CUDA file, with shared memory outside any function.

#include "helpers.cuh"

namespace {

__shared__ int total, spare[4];
__device__ int result;

__device__ void add(int value) { atomicAdd(&total, value); }
__device__ int shadowed(int total) { return total; }

__global__ void sum(const int* values, int count) {
  if (threadIdx.x == 0) total = spare[3] = 0;
  __syncthreads();
  if (int(threadIdx.x) < count) add(shadowed(values[threadIdx.x]));
  __syncthreads();
  if (threadIdx.x == 0) result = total + spare[3];
}

}  // namespace

int sumOnDevice(const int* values, int count) {
  LAUNCH_ONE_WARP(sum, values, count);
  int found = -1;
  return cudaMemcpyFromSymbol(&found, result, sizeof found) == cudaSuccess ? found : -1;
}
