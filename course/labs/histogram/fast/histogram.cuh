// Privatisation: each block counts in its own shared memory, and adds to the global counts once at the end.

constexpr int kThreads = 512;
constexpr int kBytesPerThread = 8;

// counts[b] += how many of the n bytes are b.
//
// A thread strides by the size of the grid. Shared memory starts as anything at all, so the block clears it.
__global__ void histogramKernel(const unsigned char* bytes, int* counts, int n) {
  __shared__ int own[kBins];
  for (int bin = threadIdx.x; bin < kBins; bin += kThreads) own[bin] = 0;
  __syncthreads();  // every bin is clear before anyone counts in it

  for (int i = blockIdx.x * kThreads + threadIdx.x; i < n; i += gridDim.x * kThreads)
    atomicAdd(&own[bytes[i]], 1);
  __syncthreads();  // and everyone has counted before it is read

  for (int bin = threadIdx.x; bin < kBins; bin += kThreads) {
    if (own[bin] > 0) atomicAdd(&counts[bin], own[bin]);
  }
}

void histogram(const unsigned char* bytes, int* counts, int n) {
  constexpr int kBytesPerBlock = kThreads * kBytesPerThread;
  cudaMemset(counts, 0, kBins * sizeof(int));
  histogramKernel<<<(n + kBytesPerBlock - 1) / kBytesPerBlock, kThreads>>>(bytes, counts, n);
}
