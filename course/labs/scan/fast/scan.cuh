// Scan, then propagate: each block scans a tile, the tiles' sums are scanned in turn, and each tile then gets
// the sum of those before it. That is three launches for up to 262,144 values.

constexpr int kTile = 512;  // and threads in a block
constexpr int kWarps = kTile / 32;

// The sum of this lane's value and those of the lanes before it.
__device__ int warpScan(int value) {
  for (int distance = 1; distance < 32; distance *= 2) {
    const int earlier = __shfl_up_sync(0xffffffff, value, distance);
    if (threadIdx.x % 32 >= distance) value += earlier;
  }
  return value;
}

// Scans each tile by itself, and stores its sum in tileSums, unless that is null.
//
// One thread owns one entry, so `values` and `totals` may be one array. A thread past the end takes part with
// a zero.
__global__ void scanTilesKernel(const int* values, int* totals, int* tileSums, int n) {
  __shared__ int warpTotals[kWarps];
  const int i = blockIdx.x * kTile + threadIdx.x;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;

  int total = warpScan(i < n ? values[i] : 0);
  if (lane == 31) warpTotals[warp] = total;
  __syncthreads();  // every warp's sum is stored before the first warp scans them

  if (warp == 0) {
    const int scanned = warpScan(lane < kWarps ? warpTotals[lane] : 0);
    if (lane < kWarps) warpTotals[lane] = scanned;
  }
  __syncthreads();  // and they are scanned before the others read them

  if (warp > 0) total += warpTotals[warp - 1];
  if (i < n) totals[i] = total;
  if (tileSums != nullptr && threadIdx.x == kTile - 1) tileSums[blockIdx.x] = total;
}

// Adds to each entry the sum of all earlier tiles.
__global__ void addEarlierTilesKernel(int* totals, const int* tileTotals, int n) {
  const int i = blockIdx.x * kTile + threadIdx.x;
  if (blockIdx.x > 0 && i < n) totals[i] += tileTotals[blockIdx.x - 1];
}

void scan(const int* values, int* totals, int* scratch, int n) {
  const int tiles = (n + kTile - 1) / kTile;
  scanTilesKernel<<<tiles, kTile>>>(values, totals, tiles > 1 ? scratch : nullptr, n);
  if (tiles == 1) return;
  scan(scratch, scratch, scratch + tiles, tiles);
  addEarlierTilesKernel<<<tiles, kTile>>>(totals, scratch, n);
}
