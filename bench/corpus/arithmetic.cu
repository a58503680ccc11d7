// Kernels that compute: matrix products, convolutions, n-body, Mandelbrot, and the rates of single
// operations.
#include "corpus.h"

template <class T, bool kCoalesced>
__global__ void product(const T* a, const T* b, T* c, int n) {
  const int row = kCoalesced ? ROW : THREAD, col = kCoalesced ? THREAD : ROW;
  T sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + col];
  c[row * n + col] = sum;
}

template <int kTile>
__global__ void productTiled(const float* a, const float* b, float* c, int n) {
  __shared__ float fromA[kTile][kTile], fromB[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  float sum = 0;
  for (int first = 0; first < n; first += kTile) {
    fromA[y][x] = a[ROW * n + first + x];
    fromB[y][x] = b[(first + y) * n + THREAD];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += fromA[y][k] * fromB[k][x];
    __syncthreads();
  }
  c[ROW * n + THREAD] = sum;
}

// 256 threads, each with kOwn x kOwn sums.
template <int kOwn>
__global__ void productInRegisters(const float* a, const float* b, float* c, int n, int depth) {
  constexpr int kSide = 16 * kOwn;
  __shared__ float fromA[kSide][8], fromB[8][kSide];
  const int top = blockIdx.y * kSide, left = blockIdx.x * kSide, t = threadIdx.x;
  float sums[kOwn][kOwn] = {}, column[kOwn], row[kOwn];
  for (int first = 0; first < depth; first += 8) {
    for (int i = 0; i < 8 * kSide; i += 256) {
      fromA[(i + t) / 8][t % 8] = a[(top + (i + t) / 8) * depth + first + t % 8];
      fromB[(i + t) / kSide][t % kSide] = b[(first + (i + t) / kSide) * n + left + t % kSide];
    }
    __syncthreads();
    for (int k = 0; k < 8; ++k) {
      for (int i = 0; i < kOwn; ++i) column[i] = fromA[t / 16 * kOwn + i][k];
      for (int j = 0; j < kOwn; ++j) row[j] = fromB[k][t % 16 * kOwn + j];
      for (int i = 0; i < kOwn; ++i) {
        for (int j = 0; j < kOwn; ++j) sums[i][j] += column[i] * row[j];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < kOwn; ++i) {
    for (int j = 0; j < kOwn; ++j) c[(top + t / 16 * kOwn + i) * n + left + t % 16 * kOwn + j] = sums[i][j];
  }
}

__constant__ float weights[49];

__global__ void convolve(const float* in, const float* filter, float* out, int n, int radius) {
  float sum = 0;
  for (int i = -radius; i <= radius; ++i) {
    for (int j = -radius; j <= radius; ++j) {
      const int y = ROW + i, x = THREAD + j;
      if (y >= 0 && y < n && x >= 0 && x < n)
        sum += in[y * n + x] * filter[(i + radius) * (2 * radius + 1) + j + radius];
    }
  }
  out[ROW * n + THREAD] = sum;
}

template <int kRadius>
__global__ void convolveFixed(const float* in, float* out, int n) {
  float sum = 0;
  for (int i = 0; i <= 2 * kRadius; ++i) {
    for (int j = 0; j <= 2 * kRadius; ++j) {
      const int y = ROW + i - kRadius, x = THREAD + j - kRadius;
      if (y >= 0 && y < n && x >= 0 && x < n) sum += in[y * n + x] * weights[i * (2 * kRadius + 1) + j];
    }
  }
  out[ROW * n + THREAD] = sum;
}

template <int kRadius>
__global__ void convolveTiled(const float* in, float* out, int n) {
  constexpr int kSide = 16 + 2 * kRadius;
  __shared__ float tile[kSide][kSide];
  for (int i = threadIdx.y * 16 + threadIdx.x; i < kSide * kSide; i += 256) {
    const int y = blockIdx.y * 16 + i / kSide - kRadius, x = blockIdx.x * 16 + i % kSide - kRadius;
    tile[i / kSide][i % kSide] = y >= 0 && y < n && x >= 0 && x < n ? in[y * n + x] : 0;
  }
  __syncthreads();
  float sum = 0;
  for (int i = 0; i <= 2 * kRadius; ++i) {
    for (int j = 0; j <= 2 * kRadius; ++j)
      sum += tile[threadIdx.y + i][threadIdx.x + j] * weights[i * (2 * kRadius + 1) + j];
  }
  out[ROW * n + THREAD] = sum;
}

template <bool kFast>
__device__ void attract(float3& force, float4 own, float4 other) {
  const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
  const float squared = x * x + y * y + z * z + 1e-6F;
  const float inverse = kFast ? rsqrtf(squared) : 1 / sqrtf(squared);
  const float pull = other.w * inverse * inverse * inverse;
  force.x += x * pull, force.y += y * pull, force.z += z * pull;
}

template <bool kFast>
__global__ void bodies(const float4* all, float3* forces, int n) {
  float3 force{0, 0, 0};
  const float4 own = all[THREAD];
  for (int j = 0; j < n; ++j) attract<kFast>(force, own, all[j]);
  forces[THREAD] = force;
}

__global__ void bodiesTiled(const float4* all, float3* forces, int n) {
  __shared__ float4 tile[128];
  float3 force{0, 0, 0};
  const float4 own = all[THREAD];
  for (int first = 0; first < n; first += 128) {
    tile[threadIdx.x] = all[first + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < 128; ++j) attract<true>(force, own, tile[j]);
    __syncthreads();
  }
  forces[THREAD] = force;
}

template <class T>
__global__ void mandelbrot(int* out, int n, int most) {
  const T re = T(3) * THREAD / n - 2, im = T(3) * ROW / n - T(1.5);
  T x = 0, y = 0;
  int turns = 0;
  for (; turns < most && x * x + y * y < 4; ++turns) {
    const T next = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next;
  }
  out[ROW * n + THREAD] = turns;
}

#define REPEATED(name, T, next)                        \
  __global__ void name(T* values, T y, int turns) {    \
    T x = values[THREAD] + threadIdx.x;                \
    for (int turn = 0; turn < turns; ++turn) x = next; \
    values[THREADS + THREAD] = x;                      \
  }
REPEATED(multiplyAdd, float, x* y + y)
REPEATED(multiplyAdd64, double, x* y + y)
REPEATED(divide, float, y / x + y)
REPEATED(divide64, double, y / x + y)
REPEATED(root, float, sqrtf(x) + y)
REPEATED(root64, double, sqrt(x) + y)
REPEATED(exponential, float, expf(-x) + y)
REPEATED(exponential64, double, exp(-x) + y)
REPEATED(fastExponential, float, __expf(-x) + y)
REPEATED(logarithm, float, logf(x) + y)
REPEATED(sine, float, sinf(x) + y)
REPEATED(sine64, double, sin(x) + y)
REPEATED(fastSine, float, __sinf(x) + y)
REPEATED(power, float, powf(x, 1 / y) + y)
REPEATED(hyperbolic, float, tanhf(x) + y)
REPEATED(modulo, unsigned, x * 7 % (y + turn) + 1000)
REPEATED(modulo64, unsigned long long, x * 6364136223846793005ULL % (y + turn) + 1000)
REPEATED(hash, unsigned, (x ^ x >> 15) * y + turn)

void products(const Cases& cases) {
#define PRODUCT(name, T, ...)                                                                \
  CASE(name, n, auto* x = a.plain<T>(n * n), *y = a.plain<T>(n * n), *z = a.plain<T>(n * n); \
       RUN(__VA_ARGS__(x, y, z, n)))
  for (const int n : {256, 640}) {
    const dim3 small(16, 16), smallGrid(n / 16, n / 16), large(32, 32), largeGrid(n / 32, n / 32);
    PRODUCT("product", float, product<float, true><<<smallGrid, small>>>);
    PRODUCT("product-double", double, product<double, true><<<largeGrid, large>>>);
    PRODUCT("product-uncoalesced", float, product<float, false><<<largeGrid, large>>>);
    PRODUCT("product-tiled-16", float, productTiled<16><<<smallGrid, small>>>);
    PRODUCT("product-tiled-32", float, productTiled<32><<<largeGrid, large>>>);
  }
  for (const int n : {512, 2048}) {
    const int depth = 256 * K / n;
#define IN_REGISTERS(own)                                                                        \
  CASE("product-registers-" #own, n, auto* x = a.plain(M), *y = a.plain(M), *z = a.plain(n * n); \
       RUN(productInRegisters<own><<<dim3(n / 16 / own, n / 16 / own), 256>>>(x, y, z, n, depth)))
    IN_REGISTERS(4);
    IN_REGISTERS(8);
  }
}

void images(const Cases& cases) {
  const int n = 1536;
  const dim3 block(16, 16), grid(n / 16, n / 16);
#define IMAGE(name, size, ...) \
  CASE(name, size, auto* x = a.plain(n * n), *y = a.plain(n * n); RUN(__VA_ARGS__))
  for (const int radius : {1, 3}) IMAGE("convolve", radius, convolve<<<grid, block>>>(x, x, y, n, radius));
  IMAGE("convolve-fixed", 1, convolveFixed<1><<<grid, block>>>(x, y, n));
  IMAGE("convolve-fixed", 3, convolveFixed<3><<<grid, block>>>(x, y, n));
  IMAGE("convolve-tiled", 1, convolveTiled<1><<<grid, block>>>(x, y, n));
  IMAGE("convolve-tiled", 3, convolveTiled<3><<<grid, block>>>(x, y, n));
  for (const int side : {256, 1024}) {
    const dim3 tiles(side / 16, side / 16);
    const int most = 256 * K / side;
    CASE("mandelbrot", side, auto* x = a.plain<int>(M);
         RUN(mandelbrot<float><<<tiles, block>>>(x, side, most)));
    CASE("mandelbrot-double", side, auto* x = a.plain<int>(M);
         RUN(mandelbrot<double><<<tiles, block>>>(x, side, most)));
  }
}

int main(int argc, char** argv) {
  const Cases cases(argc, argv);
  products(cases);
  images(cases);
  for (const int n : {2 * K, 128 * K}) {
    const int others = n > 2 * K ? 256 : n;
#define BODIES(name, kernel)                                                         \
  CASE(name, n, auto* x = (float4*)a.fractions(4 * n); auto* y = a.plain<float3>(n); \
       RUN(kernel<<<n / 128, 128>>>(x, y, others)))
    BODIES("bodies", bodies<false>);
    BODIES("bodies-rsqrt", bodies<true>);
    BODIES("bodies-tiled", bodiesTiled);
  }
  // One block gives an operation's latency, and a full card its rate.
  for (const int grid : {1, 1056}) {
    const int block = grid == 1 ? 32 : 256, longer = grid == 1 ? 20 : 1;
#define RATE(kernel, T, turns) \
  CASE(#kernel, grid, auto* x = a.plain<T>(M); RUN(kernel<<<grid, block>>>(x, 3, longer * turns)))
    RATE(multiplyAdd, float, 512);
    RATE(multiplyAdd64, double, 512);
    RATE(divide, float, 64);
    RATE(divide64, double, 64);
    RATE(root, float, 64);
    RATE(root64, double, 64);
    RATE(exponential, float, 64);
    RATE(exponential64, double, 32);
    RATE(fastExponential, float, 128);
    RATE(logarithm, float, 32);
    RATE(sine, float, 32);
    RATE(sine64, double, 32);
    RATE(fastSine, float, 128);
    RATE(power, float, 16);
    RATE(hyperbolic, float, 64);
    RATE(modulo, unsigned, 64);
    RATE(modulo64, unsigned long long, 32);
    RATE(hash, unsigned, 256);
  }
}
