// Adds in registers first, then within a warp, then within a block. Only that last sum is an atomic.

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / 32;
constexpr int kValuesPerThread = 16;

// The sum of a warp's 32 values, in lane 0. Each turn folds the upper half of those left onto the lower.
__device__ float warpSum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(0xffffffff, value, distance);
  return value;
}

// *total += values[i], for i from 0 to n - 1.
//
// A thread strides by the size of the grid, so a warp always reads 32 neighbours. One with no value must not
// return early: it has a part in the shuffles, with a sum of zero.
__global__ void sumKernel(const float* values, float* total, int n) {
  __shared__ float warpSums[kWarps];
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;

  float own = 0;
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < n; i += gridDim.x * kThreads) own += values[i];
  own = warpSum(own);
  if (lane == 0) warpSums[warp] = own;
  __syncthreads();  // every warp's sum is stored before the first warp reads them

  if (warp == 0) {
    const float blockSum = warpSum(lane < kWarps ? warpSums[lane] : 0.0f);
    if (lane == 0) atomicAdd(total, blockSum);
  }
}

void sum(const float* values, float* total, int n) {
  constexpr int kValuesPerBlock = kThreads * kValuesPerThread;
  cudaMemset(total, 0, sizeof(float));
  sumKernel<<<(n + kValuesPerBlock - 1) / kValuesPerBlock, kThreads>>>(values, total, n);
}
