// Kernels that had no part in setting the estimate's costs or rules. They measure how well it carries over.
#include "corpus.h"

__global__ void saxpy(double a, const double* x, double* y, int n) {
  if (THREAD < n) y[THREAD] = a * x[THREAD] + y[THREAD];
}

__global__ void grey(const unsigned char* rgb, unsigned char* out, int n) {
  const int i = ROW * n + THREAD;
  out[i] = (unsigned char)(0.21F * rgb[3 * i] + 0.72F * rgb[3 * i + 1] + 0.07F * rgb[3 * i + 2]);
}

__global__ void blur(const unsigned char* in, unsigned char* out, int n) {
  int sum = 0, count = 0;
  for (int y = ROW - 2; y <= ROW + 2; ++y) {
    for (int x = THREAD - 2; x <= THREAD + 2; ++x) {
      if (y >= 0 && y < n && x >= 0 && x < n) sum += in[y * n + x], ++count;
    }
  }
  out[ROW * n + THREAD] = (unsigned char)(sum / count);
}

struct Particle {
  float x, y, z, vx, vy, vz, mass, charge;
};

__global__ void drift(Particle* all, float time) {
  Particle& own = all[THREAD];
  own.x += time * own.vx, own.y += time * own.vy, own.z += time * own.vz;
}

__global__ void embed(const float* table, const int* words, float* out, int width) {
  for (int j = threadIdx.x; j < width; j += blockDim.x)
    out[blockIdx.x * width + j] = table[words[blockIdx.x] * width + j];
}

__global__ void dot(const float* x, const float* y, float* total, int n) {
  __shared__ float part[256];
  float sum = 0;
  for (int i = THREAD; i < n; i += THREADS) sum += x[i] * y[i];
  part[threadIdx.x] = sum;
  for (int s = 128; s > 0; s /= 2) {
    __syncthreads();
    if (threadIdx.x < s) part[threadIdx.x] += part[threadIdx.x + s];
  }
  if (threadIdx.x == 0) atomicAdd(total, part[0]);
}

__global__ void softmaxByThread(const float* in, float* out, int width) {
  const float* row = in + THREAD * width;
  float top = -1e30F, sum = 0;
  for (int j = 0; j < width; ++j) top = fmaxf(top, row[j]);
  for (int j = 0; j < width; ++j) sum += expf(row[j] - top);
  for (int j = 0; j < width; ++j) out[THREAD * width + j] = expf(row[j] - top) / sum;
}

__global__ void layerNorm(const float* in, float* out, int width) {
  const int first = THREAD / 32 * width, lane = threadIdx.x % 32;
  float sum = 0, squares = 0;
  for (int j = lane; j < width; j += 32) sum += in[first + j], squares += in[first + j] * in[first + j];
  for (int by = 16; by > 0; by /= 2) {
    sum += __shfl_xor_sync(~0U, sum, by);
    squares += __shfl_xor_sync(~0U, squares, by);
  }
  const float mean = sum / width, scale = rsqrtf(squares / width - mean * mean + 1e-5F);
  for (int j = lane; j < width; j += 32) out[first + j] = (in[first + j] - mean) * scale;
}

__global__ void gelu(const float* in, float* out) {
  const float x = in[THREAD];
  out[THREAD] = 0.5F * x * (1 + tanhf(0.79788F * (x + 0.044715F * x * x * x)));
}

__global__ void priceOptions(const float* price, float* call) {
  const float s = 5 + 25 * price[THREAD], years = 0.25F + price[THREAD], root = sqrtf(years);
  const float d = (logf(s / 15) + 0.065F * years) / (0.3F * root);
  call[THREAD] =
      s * 0.5F * erfcf(-d * 0.7071F) - 7.5F * expf(-0.02F * years) * erfcf((0.3F * root - d) * 0.7071F);
}

__global__ void estimatePi(int* inside, int darts) {
  unsigned state = THREAD * 2654435761U + 1;
  int hits = 0;
  for (int i = 0; i < darts; ++i) {
    const float x = (state = state * 1664525 + 1013904223) * 0x1p-32F;
    const float y = (state = state * 1664525 + 1013904223) * 0x1p-32F;
    if (x * x + y * y < 1) ++hits;
  }
  atomicAdd(inside, hits);
}

__global__ void collatz(int* steps) {
  int count = 0;
  for (unsigned long long x = THREAD + 1; x != 1; ++count) x = x % 2 == 0 ? x / 2 : 3 * x + 1;
  steps[THREAD] = count;
}

__global__ void search(const int* sorted, const int* keys, int* places, int n) {
  int low = 0, high = n;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (sorted[middle] < keys[THREAD])
      low = middle + 1;
    else
      high = middle;
  }
  places[THREAD] = low;
}

__global__ void nearestCentre(const float* points, const float* centres, int* nearest, int count, int width) {
  float best = 1e30F;
  for (int c = 0; c < count; ++c) {
    float distance = 0;
    for (int j = 0; j < width; ++j) {
      const float gap = points[THREAD * width + j] - centres[c * width + j];
      distance += gap * gap;
    }
    if (distance < best) best = distance, nearest[THREAD] = c;
  }
}

__global__ void letters(const unsigned char* text, unsigned* bins, int n) {
  for (int i = THREAD; i < n; i += THREADS) {
    const int letter = text[i] - 'a';
    if (letter >= 0 && letter < 26) atomicAdd(&bins[letter / 4], 1);
  }
}

__global__ void sparseEll(const int* columns, const float* values, const float* x, float* y, int width) {
  float sum = 0;
  for (int j = 0; j < width; ++j) sum += values[j * THREADS + THREAD] * x[columns[j * THREADS + THREAD]];
  y[THREAD] = sum;
}

__global__ void sparseCoo(const int* rows, const int* columns, const float* values, const float* x,
                          float* y) {
  atomicAdd(&y[rows[THREAD]], values[THREAD] * x[columns[THREAD]]);
}

__global__ void life(const int* in, int* out, int n) {
  int around = 0;
  for (int i = -1; i <= 1; ++i) {
    for (int j = -1; j <= 1; ++j) around += in[(ROW + i + n) % n * n + (THREAD + j + n) % n];
  }
  out[ROW * n + THREAD] = around == 3 || (around == 4 && in[ROW * n + THREAD] != 0);
}

__global__ void smooth(const float* in, float* out) {
  __shared__ float window[256 + 32];
  window[threadIdx.x] = in[THREAD];
  if (threadIdx.x < 32) window[256 + threadIdx.x] = in[THREAD + 256];
  __syncthreads();
  float sum = 0;
  for (int j = 0; j <= 32; ++j) sum += window[threadIdx.x + j];
  out[THREAD] = sum / 33;
}

__global__ void heatColumns(const double* in, double* out, int n) {
  if (THREAD < 1 || ROW < 1 || THREAD > n - 2 || ROW > n - 2) return;
  for (int z = 1, i = (n + ROW) * n + THREAD; z < n - 1; ++z, i += n * n)
    out[i] =
        0.4 * in[i] + 0.1 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
}

__global__ void scanByWarps(const int* in, int* out) {
  __shared__ int totals[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int value = in[THREAD];
  for (int by = 1; by < 32; by *= 2) {
    const int before = __shfl_up_sync(~0U, value, by);
    if (lane >= by) value += before;
  }
  if (lane == 31) totals[warp] = value;
  __syncthreads();
  for (int w = 0; w < warp; ++w) value += totals[w];
  out[THREAD] = value;
}

// Each thread has eight outputs of one column.
__global__ void productInStrips(const float* a, const float* b, float* c, int n) {
  __shared__ float fromA[64][8], fromB[8][64];
  const int t = threadIdx.x, top = blockIdx.y * 64, left = blockIdx.x * 64;
  float sums[8] = {};
  for (int first = 0; first < n; first += 8) {
    fromA[t / 8][t % 8] = a[(top + t / 8) * n + first + t % 8];
    fromB[t / 64][t % 64] = b[(first + t / 64) * n + left + t % 64];
    __syncthreads();
    for (int k = 0; k < 8; ++k) {
      const float shared = fromB[k][t % 64];
      for (int i = 0; i < 8; ++i) sums[i] += fromA[t / 64 * 8 + i][k] * shared;
    }
    __syncthreads();
  }
  for (int i = 0; i < 8; ++i) c[(top + t / 64 * 8 + i) * n + left + t % 64] = sums[i];
}

__global__ void productInMemory(const float* a, const float* b, float* c, int n) {
  c[ROW * n + THREAD] = 0;
  for (int k = 0; k < n; ++k) c[ROW * n + THREAD] += a[ROW * n + k] * b[k * n + THREAD];
}

__global__ void shortestPaths(const int* in, int* out, int n, int via) {
  out[ROW * n + THREAD] = min(in[ROW * n + THREAD], in[ROW * n + via] + in[via * n + THREAD]);
}

__global__ void rankSort(const int* in, int* out, int n) {
  const int own = in[THREAD];
  int rank = 0;
  for (int j = 0; j < n; ++j) rank += in[j] < own || (in[j] == own && j < THREAD);
  out[rank] = own;
}

__global__ void fourier(const float* in, float2* out, int n) {
  float re = 0, im = 0;
  for (int j = 0; j < n; ++j) {
    const float angle = 6.2831853F * THREAD * j / n;
    re += in[j] * cosf(angle), im -= in[j] * sinf(angle);
  }
  out[THREAD] = make_float2(re, im);
}

void lines(const Cases& cases, int n) {
  const int grid = n / 256;
#define LINE(name, ...) CASE(name, n, auto* x = a.plain(n + K), *y = a.plain(n); RUN(__VA_ARGS__))
  CASE("saxpy-double", n, auto* x = a.plain<double>(n), *y = a.plain<double>(n);
       RUN(saxpy<<<grid, 256>>>(2, x, y, n)));
  CASE("drift", n / 4, auto* all = a.plain<Particle>(n / 4); RUN(drift<<<grid / 4, 256>>>(all, 1)));
  CASE("embed", n, auto* table = a.plain(16 * M), *y = a.plain(n); auto* words = a.below(n / 512, 32 * K);
       RUN(embed<<<n / 512, 128>>>(table, words, y, 512)));
  LINE("dot", dot<<<256, 256>>>(x, y, x + n, n));
  LINE("softmax-by-thread", softmaxByThread<<<grid / 128, 256>>>(x, y, 128));
  LINE("layer-norm", layerNorm<<<n / K / 4, 128>>>(x, y, K));
  LINE("gelu", gelu<<<grid, 256>>>(x, y));
  LINE("options", priceOptions<<<n / 128, 128>>>(x, y));
  LINE("smooth", smooth<<<grid, 256>>>(x, y));
  LINE("scan-by-warps", scanByWarps<<<n / 512, 512>>>((int*)x, (int*)y));
  LINE("pi", estimatePi<<<grid / 32, 256>>>((int*)x, 200));
  LINE("collatz", collatz<<<grid / 32, 256>>>((int*)x));
  CASE("search", n / 8, auto* sorted = a.of<int>(n, [](int i) { return i; }), *keys = a.below(n / 8, n),
       *y = a.plain<int>(n / 8);
       RUN(search<<<grid / 8, 256>>>(sorted, keys, y, n)));
  CASE("nearest-centre", n / 64, auto* x = a.fractions(n / 4); auto* y = a.plain<int>(n / 64);
       RUN(nearestCentre<<<grid / 64, 256>>>(x, x, y, 16, 16)));
  CASE("letters", n / 16,
       auto* x = a.of<unsigned char>(n / 16, [](int i) { return 'a' + scrambled(i) % 32; });
       auto* y = a.plain<unsigned>(7); RUN(letters<<<120, 256>>>(x, y, n / 16)));
  CASE("sparse-ell", n, auto* at = a.below(n, n / 16);
       auto* v = a.plain(n), *x = a.plain(n / 16), *y = a.plain(n / 16);
       RUN(sparseEll<<<grid / 16, 256>>>(at, v, x, y, 16)));
  CASE("sparse-coo", n / 2, auto* rows = a.of<int>(n / 2, [](int i) { return i / 8; }),
       *at = a.below(n / 2, n / 16);
       auto* v = a.plain(n / 2), *x = a.plain(n / 16), *y = a.plain(n / 16);
       RUN(sparseCoo<<<grid / 2, 256>>>(rows, at, v, x, y)));
}

void squares(const Cases& cases, int n) {
  const dim3 block(16, 16), grid(n / 16, n / 16);
#define SQUARE(name, T, ...) \
  CASE(name, n, auto* x = a.plain<T>(3 * n * n), *y = a.plain<T>(n * n); RUN(__VA_ARGS__))
  SQUARE("grey", unsigned char, grey<<<grid, block>>>(x, y, n));
  SQUARE("blur", unsigned char, blur<<<grid, block>>>(x, y, n));
  SQUARE("life", int, life<<<grid, block>>>(x, y, n));
  SQUARE("shortest-paths", int, shortestPaths<<<grid, block>>>(x, y, n, 5));
  CASE("rank-sort", 2 * n, auto* x = a.below(2 * n, M), *y = a.plain<int>(2 * n);
       RUN(rankSort<<<n / 64, 128>>>(x, y, 2 * n)));
  CASE("fourier", n, auto* x = a.plain(n); auto* y = a.plain<float2>(n);
       RUN(fourier<<<n / 128, 128>>>(x, y, n)));
  const int side = n / 4, edge = n / 16;
#define PRODUCT(name, ...) \
  CASE(name, side, auto* x = a.plain(M), *y = a.plain(M), *z = a.plain(M); RUN(__VA_ARGS__(x, y, z, side)))
  PRODUCT("product-strips", productInStrips<<<dim3(side / 64, side / 64), 512>>>);
  PRODUCT("product-in-memory", productInMemory<<<dim3(side / 16, side / 16), block>>>);
  CASE("heat-columns", edge, auto* x = a.plain<double>(edge * edge * edge),
       *y = a.plain<double>(edge * edge * edge);
       RUN(heatColumns<<<dim3(edge / 32, edge / 4), dim3(32, 4)>>>(x, y, edge)));
}

int main(int argc, char** argv) {
  const Cases cases(argc, argv);
  for (const int n : {2 * M, 10 * M}) lines(cases, n);
  for (const int n : {1536, 3072}) squares(cases, n);
}
