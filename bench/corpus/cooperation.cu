// Kernels whose threads work together: reductions, scans, histograms and other atomics.
#include "corpus.h"

enum Tree { kModulo, kStrided, kSequential };

template <Tree kTree>
__global__ void reduce(const float* in, float* out) {
  extern __shared__ float part[];
  const unsigned t = threadIdx.x;
  part[t] = in[THREAD];
  __syncthreads();
  for (unsigned s = 1; kTree != kSequential && s < blockDim.x; s *= 2) {
    if (kTree == kModulo && t % (2 * s) == 0) part[t] += part[t + s];
    if (kTree == kStrided && 2 * s * t < blockDim.x) part[2 * s * t] += part[2 * s * t + s];
    __syncthreads();
  }
  for (unsigned s = blockDim.x / 2; kTree == kSequential && s > 0; s /= 2) {
    if (t < s) part[t] += part[t + s];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = part[0];
}

__global__ void reduceInPlace(float* values) {
  float* own = values + blockIdx.x * 2 * blockDim.x;
  for (int s = blockDim.x; s > 0; s /= 2) {
    if (threadIdx.x < s) own[threadIdx.x] += own[threadIdx.x + s];
    __syncthreads();
  }
}

__global__ void reduceByShuffles(const float* in, float* total, int n) {
  float sum = 0;
  for (int i = THREAD; i < n; i += THREADS) sum += in[i];
  for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0U, sum, by);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

template <class T>
__global__ void reduceByAtomics(const T* in, T* total) {
  atomicAdd(total, in[THREAD]);
}

__global__ void scanKoggeStone(const float* in, float* out) {
  extern __shared__ float part[];
  const int t = threadIdx.x;
  part[t] = in[THREAD];
  for (int s = 1; s < blockDim.x; s *= 2) {
    __syncthreads();
    const float before = t >= s ? part[t - s] : 0;
    __syncthreads();
    part[t] += before;
  }
  out[THREAD] = part[t];
}

__global__ void scanBlelloch(const float* in, float* out) {
  __shared__ float part[512];
  const int t = threadIdx.x;
  part[2 * t] = in[2 * THREAD];
  part[2 * t + 1] = in[2 * THREAD + 1];
  int s = 1;
  for (int active = 256; active > 0; active /= 2, s *= 2) {
    __syncthreads();
    if (t < active) part[s * (2 * t + 2) - 1] += part[s * (2 * t + 1) - 1];
  }
  if (t == 0) part[511] = 0;
  for (int active = 1; active < 512; active *= 2) {
    s /= 2;
    __syncthreads();
    if (t >= active) continue;
    const float left = part[s * (2 * t + 1) - 1];
    part[s * (2 * t + 1) - 1] = part[s * (2 * t + 2) - 1];
    part[s * (2 * t + 2) - 1] += left;
  }
  __syncthreads();
  out[2 * THREAD] = part[2 * t];
  out[2 * THREAD + 1] = part[2 * t + 1];
}

__global__ void scanAlone(const float* in, float* out, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i) out[i] = sum += in[i];
}

template <class T>
__global__ void histogram(const int* in, T* bins) {
  atomicAdd(&bins[in[THREAD]], T(1));
}

// A weight of 0 stands for the constant 1, which nvcc has an instruction for.
template <class T, int kWeight>
__global__ void histogramShared(const int* in, T* bins, int n) {
  __shared__ T own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = THREAD; i < n; i += THREADS) atomicAdd(&own[in[i]], kWeight == 0 ? T(1) : T(i & kWeight));
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__global__ void addRows(const float* in, float* sums, int width) {
  atomicAdd(&sums[THREAD % width], in[THREAD]);
}

__global__ void keepSmall(const int* in, int* out, int* count, int limit) {
  if (in[THREAD] < limit) out[atomicAdd(count, 1) & (M - 1)] = THREAD;
}

__global__ void barriers(float* out, int turns) {
  __shared__ float ring[1024];
  float value = threadIdx.x;
  for (int turn = 0; turn < turns; ++turn) {
    ring[threadIdx.x] = value;
    __syncthreads();
    value += ring[threadIdx.x ^ 33];
    __syncthreads();
  }
  out[THREAD] = value;
}

__global__ void sortInBlock(const int* in, int* out) {
  __shared__ int keys[512];
  const int t = threadIdx.x;
  keys[t] = in[THREAD];
  __syncthreads();
  for (int run = 2; run <= blockDim.x; run *= 2) {
    for (int distance = run / 2; distance > 0; distance /= 2) {
      const int other = t ^ distance;
      if (other > t && ((t & run) == 0) == (keys[t] > keys[other])) {
        const int kept = keys[t];
        keys[t] = keys[other];
        keys[other] = kept;
      }
      __syncthreads();
    }
  }
  out[THREAD] = keys[t];
}

void trees(const Cases& cases) {
  const int n = 2 * M;
  for (const int block : {256, 1024}) {
#define BLOCKWISE(name, ...)                               \
  CASE(name, block, auto* x = a.plain(n), *y = a.plain(n); \
       RUN(__VA_ARGS__<<<n / block, block, 4 * block>>>(x, y)))
    BLOCKWISE("reduce-modulo", reduce<kModulo>);
    BLOCKWISE("reduce-strided", reduce<kStrided>);
    BLOCKWISE("reduce-sequential", reduce<kSequential>);
    BLOCKWISE("scan-kogge-stone", scanKoggeStone);
    CASE("reduce-in-place", block, auto* x = a.plain(2 * n); RUN(reduceInPlace<<<n / block, block>>>(x)));
    CASE("barriers-alone", block, auto* x = a.plain(K); RUN(barriers<<<1, block>>>(x, 500)));
    CASE("barriers", block, auto* x = a.plain(M); RUN(barriers<<<264 * K / block, block>>>(x, 100)));
  }
  CASE("scan-blelloch", n, auto* x = a.plain(n), *y = a.plain(n); RUN(scanBlelloch<<<n / 512, 256>>>(x, y)));
  CASE("scan-alone", 4 * K, auto* x = a.plain(n), *y = a.plain(n); RUN(scanAlone<<<1, 1>>>(x, y, 4 * K)));
  for (const int grid : {128, K, 8 * K}) {
    CASE("reduce-shuffles", grid, auto* x = a.plain(16 * M), *y = a.plain(1);
         RUN(reduceByShuffles<<<grid, 256>>>(x, y, 16 * M)));
  }
  CASE("sort-in-block", M / 2, auto* x = a.below(M, M), *y = a.plain<int>(M);
       RUN(sortInBlock<<<K, 512>>>(x, y)));
}

void atomics(const Cases& cases) {
  CASE("atomic-float", 64 * K, auto* x = a.plain(M); RUN(reduceByAtomics<<<256, 256>>>(x + 64, x)));
  CASE("atomic-double", 64 * K, auto* x = a.plain<double>(M); RUN(reduceByAtomics<<<256, 256>>>(x + 64, x)));
  CASE("atomic-int", M, auto* x = a.plain<int>(2 * M); RUN(reduceByAtomics<<<4 * K, 256>>>(x + 64, x)));
  for (const int bins : {1, 8, 32, 256, 4 * K, M}) {
    const int n = bins > 256 ? 2 * M : M / 4;
    CASE("histogram", bins, auto* x = a.below(n, bins), *y = a.plain<int>(bins);
         RUN(histogram<<<n / 256, 256>>>(x, y)));
    CASE("histogram-float", bins, auto* x = a.below(n, bins); auto* y = a.plain(bins);
         RUN(histogram<<<n / 256, 256>>>(x, y)));
  }
  for (const int bins : {1, 8, 256}) {
#define PRIVATE(name, T, weight, n)                                       \
  CASE(name, bins, auto* x = a.below(n, bins); auto* y = a.plain<T>(256); \
       RUN(histogramShared<T, weight><<<528, 256>>>(x, y, n)))
    PRIVATE("histogram-shared", int, 0, 4 * M);
    PRIVATE("histogram-shared-weighted", int, 7, 4 * M);
    PRIVATE("histogram-shared-float", float, 7, M);
  }
  CASE("histogram-shared-many-blocks", 256, auto* x = a.below(2 * M, 256), *y = a.plain<int>(256);
       RUN(histogramShared<int, 0><<<8 * K, 256>>>(x, y, 2 * M)));
  for (const int width : {32, K, M}) {
    CASE("add-rows", width, auto* x = a.plain(2 * M), *y = a.plain(width);
         RUN(addRows<<<8 * K, 256>>>(x, y, width)));
  }
  CASE("keep-small", 2 * M, auto* x = a.below(2 * M, 100), *y = a.plain<int>(M), *count = a.plain<int>(1);
       RUN(keepSmall<<<8 * K, 256>>>(x, y, count, 30)));
}

int main(int argc, char** argv) {
  const Cases cases(argc, argv);
  trees(cases);
  atomics(cases);
}
