// Tiling, twice: a block keeps its part of the image in shared memory, and a thread a column in registers.

constexpr int kTile = 32;                       // a block owns kTile x kTile pixels of `out`
constexpr int kWithHalo = kTile + 2 * kRadius;  // and reads this many each way
constexpr int kRowsPerThread = 4;               // which lie one below the other
constexpr int kThreads = kTile * kTile / kRowsPerThread;

// out = the image, filtered. A pixel outside the image is zero, so the sums need no test of their own.
//
// A thread past the edge of `out` must not return early: the others need its part of the tile.
__global__ void convolveKernel(const float* image, const float* filter, float* out, int height, int width) {
  __shared__ float tile[kWithHalo][kWithHalo];
  __shared__ float weights[kSide * kSide];
  const int top = blockIdx.y * kTile;
  const int left = blockIdx.x * kTile;
  const int thread = threadIdx.y * kTile + threadIdx.x;

  if (thread < kSide * kSide) weights[thread] = filter[thread];
#pragma unroll  // so that all of a thread's loads are on their way at once
  for (int first = 0; first < kWithHalo * kWithHalo; first += kThreads) {
    const int i = first + thread;
    const int y = top + i / kWithHalo - kRadius;
    const int x = left + i % kWithHalo - kRadius;
    const bool inside = y >= 0 && y < height && x >= 0 && x < width;
    if (i < kWithHalo * kWithHalo) tile[i / kWithHalo][i % kWithHalo] = inside ? image[y * width + x] : 0.0f;
  }
  __syncthreads();  // the tile is whole before anyone reads it

  // For each column of the filter, 12 pixels and 9 weights are loaded, and give 36 products.
  const int firstRow = threadIdx.y * kRowsPerThread;
  float sums[kRowsPerThread] = {};
  for (int c = 0; c < kSide; ++c) {
    float pixels[kRowsPerThread + 2 * kRadius];
    for (int r = 0; r < kRowsPerThread + 2 * kRadius; ++r) pixels[r] = tile[firstRow + r][threadIdx.x + c];
    for (int r = 0; r < kSide; ++r) {
      const float weight = weights[r * kSide + c];
      for (int own = 0; own < kRowsPerThread; ++own) sums[own] += weight * pixels[own + r];
    }
  }

  const int col = left + threadIdx.x;
  for (int own = 0; own < kRowsPerThread; ++own) {
    const int row = top + firstRow + own;
    if (row < height && col < width) out[row * width + col] = sums[own];
  }
}

void convolve(const float* image, const float* filter, float* out, int height, int width) {
  const dim3 block(kTile, kTile / kRowsPerThread);
  const dim3 grid((width + kTile - 1) / kTile, (height + kTile - 1) / kTile);
  convolveKernel<<<grid, block>>>(image, filter, out, height, width);
}
