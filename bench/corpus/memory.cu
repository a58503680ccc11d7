// Kernels that move data: streams, strides, gathers, transposes, stencils and sparse products.
#include "corpus.h"

__global__ void nothing(float* out, int n) {
  if (THREAD == n) *out = 0;
}

__global__ void add(const float* x, const float* y, float* z, int n) {
  if (THREAD < n) z[THREAD] = x[THREAD] + y[THREAD];
}

__global__ void addInLoop(const float* x, const float* y, float* z, int n) {
  for (int i = THREAD; i < n; i += THREADS) z[i] = x[i] + y[i];
}

template <class T>
__global__ void copy(const T* in, T* out, int n) {
  if (THREAD < n) out[THREAD] = in[THREAD];
}

__global__ void fill(float4* out) { out[THREAD] = make_float4(1, 2, 3, 4); }

__global__ void readAll(const float4* in, float* out, int n, int passes) {
  float sum = 0;
  for (int pass = 0; pass < passes; ++pass) {
    for (int i = (THREAD + pass * 8192) % THREADS; i < n; i += THREADS) {
      const float4 v = in[i];
      sum += v.x + v.y + v.z + v.w;
    }
  }
  if (sum < 0) *out = sum;
}

__global__ void readStrided(const float* in, float* out, int stride) { out[THREAD] = in[THREAD * stride]; }
__global__ void writeStrided(const float* in, float* out, int stride) { out[THREAD * stride] = in[THREAD]; }
__global__ void gather(const float* in, const int* at, float* out) { out[THREAD] = in[at[THREAD]]; }
__global__ void scatter(const float* in, const int* at, float* out) { out[at[THREAD]] = in[THREAD]; }

__global__ void addInChunks(const float* x, float* y, int chunk) {
  for (int i = THREAD * chunk; i < (THREAD + 1) * chunk; ++i) y[i] = 2 * x[i] + 1;
}

__global__ void chase(const int* next, int* out, int steps) {
  int at = THREAD * 32;
  for (int i = 0; i < steps; ++i) at = next[at];
  out[THREAD] = at;
}

__global__ void transposeStores(const float* in, float* out, int n) {
  out[THREAD * n + ROW] = in[ROW * n + THREAD];
}
__global__ void transposeLoads(const float* in, float* out, int n) {
  out[ROW * n + THREAD] = in[THREAD * n + ROW];
}

template <int kPad>
__global__ void transposeTiled(const float* in, float* out, int n) {
  __shared__ float tile[32][32 + kPad];
  const int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][x] = in[(top + threadIdx.y + j) * n + left + x];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) out[(left + threadIdx.y + j) * n + top + x] = tile[x][threadIdx.y + j];
}

__global__ void jacobi(const float* in, float* out, int n) {
  const int x = THREAD, y = ROW, i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[i] = 0.25F * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

__global__ void stencil3d(const float* in, float* out, int n) {
  const int x = THREAD, y = ROW, z = blockIdx.z * blockDim.z + threadIdx.z, i = (z * n + y) * n + x;
  if (x < 1 || y < 1 || z < 1 || x > n - 2 || y > n - 2 || z > n - 2) return;
  out[i] = in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n] - 6 * in[i];
}

__global__ void rowsTimesVector(const float* matrix, const float* x, float* y, int n) {
  float sum = 0;
  for (int j = 0; j < n; ++j) sum += matrix[THREAD * n + j] * x[j];
  y[THREAD] = sum;
}

template <int kUnroll>
__global__ void columnSums(const float* matrix, float* sums, int rows) {
  float sum = 0;
#pragma unroll kUnroll
  for (int row = 0; row < rows; ++row) sum += matrix[row * THREADS + THREAD];
  sums[THREAD] = sum;
}

__global__ void sparseByThread(Sparse m, const float* x, float* y) {
  float sum = 0;
  for (int j = m.starts[THREAD]; j < m.starts[THREAD + 1]; ++j) sum += m.values[j] * x[m.columns[j]];
  y[THREAD] = sum;
}

__global__ void sparseByWarp(Sparse m, const float* x, float* y) {
  const int row = THREAD / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int j = m.starts[row] + lane; j < m.starts[row + 1]; j += 32) sum += m.values[j] * x[m.columns[j]];
  for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0U, sum, by);
  if (lane == 0) y[row] = sum;
}

__global__ void bitonicStep(const int* in, int* out, int distance, int run) {
  const int i = THREAD, other = i ^ distance;
  if (other < i) return;
  const int a = in[i], b = in[other];
  const bool swap = ((i & run) == 0) == (a > b);
  out[i] = swap ? b : a;
  out[other] = swap ? a : b;
}

void streams(const Cases& cases) {
  for (const int block : {32, 256, 1024})
    CASE("nothing", block, auto* x = a.plain(1); RUN(nothing<<<32 * K, block>>>(x, -1)));
  for (const int n : {M, 2 * M, 3 * M, 4 * M, 6 * M, 16 * M})
    CASE("add", n, auto* x = a.plain(n), *y = a.plain(n), *z = a.plain(n);
         RUN(add<<<n / 256, 256>>>(x, y, z, n)));
  const int n = 8 * M;
  COLD_CASE("add", 2 * M, auto* x = a.plain(n); RUN(add<<<n / K, 256>>>(x, x + 2 * M, x + 4 * M, 2 * M)));
  for (const int block : {64, 1024})
    CASE("add-block", block, auto* x = a.plain(3 * n);
         RUN(add<<<n / block, block>>>(x, x + n, x + 2 * n, n)));
  for (const int grid : {16, 132, 1056})
    CASE("add-loop", grid, auto* x = a.plain(3 * n); RUN(addInLoop<<<grid, 256>>>(x, x + n, x + 2 * n, n)));
  CASE("add-one-thread", 4 * K, auto* x = a.plain(n); RUN(addInLoop<<<1, 1>>>(x, x + M, x + 2 * M, 4 * K)));
  CASE("add-one-block", M / 4, auto* x = a.plain(n); RUN(addInLoop<<<1, 256>>>(x, x + M, x + 2 * M, M / 4)));
  CASE("copy-bytes", n, auto* x = a.plain<char>(n), *y = a.plain<char>(n);
       RUN(copy<<<n / 256, 256>>>(x, y, n)));
  for (const int m : {M / 2, M, 4 * M}) {
    CASE("copy-float4", m, auto* x = a.plain<float4>(m), *y = a.plain<float4>(m);
         RUN(copy<<<m / 256, 256>>>(x, y, m)));
  }
  for (const int m : {M, 6 * M})
    CASE("fill", m, auto* x = a.plain<float4>(m); RUN(fill<<<m / 256, 256>>>(x)));
  for (const int mb : {8, 20, 28, 36, 48, 64, 128}) {
    CASE("read", mb, auto* x = a.plain<float4>(mb * M / 16);
         RUN(readAll<<<1056, 256>>>(x, (float*)x, mb * M / 16, mb == 8 ? 8 : 1)));
  }
  for (const int chunk : {4, 64}) {
    CASE("chunks", chunk, auto* x = a.plain(4 * M), *y = a.plain(4 * M);
         RUN(addInChunks<<<4 * M / chunk / 256, 256>>>(x, y, chunk)));
  }
}

void scattered(const Cases& cases) {
  for (const int stride : {2, 8, 32}) {
    const int n = stride == 2 ? 4 * M : M;
    CASE("read-strided", stride, auto* x = a.plain(n * stride), *y = a.plain(n);
         RUN(readStrided<<<n / 256, 256>>>(x, y, stride)));
    CASE("write-strided", stride, auto* x = a.plain(n), *y = a.plain(n * stride);
         RUN(writeStrided<<<n / 256, 256>>>(x, y, stride)));
  }
  for (const int table : {4 * K, 64 * K, M, 8 * M, 32 * M}) {
    const int n = 2 * M;
    CASE("gather", table, auto* x = a.plain(table), *y = a.plain(n); auto* at = a.below(n, table);
         RUN(gather<<<n / 256, 256>>>(x, at, y)));
    if (table < M) continue;
    CASE("scatter", table, auto* x = a.plain(n), *y = a.plain(table); auto* at = a.below(n, table);
         RUN(scatter<<<n / 256, 256>>>(x, at, y)));
  }
  for (const int table : {4 * K, M}) {
    CASE("chase", table, auto* next = a.of<int>(table, [=](int i) { return (i + 32 * 37) % table; });
         auto* out = a.plain<int>(1); RUN(chase<<<1, 1>>>(next, out, 8000)));
  }
}

void matrices(const Cases& cases) {
  for (const int n : {K, 3 * K}) {
    const dim3 block(32, 8), grid(n / 32, n / 8), tiles(n / 32, n / 32);
#define SQUARE(name, ...) \
  CASE(name, n, auto* x = a.plain(n * n), *y = a.plain(n * n); RUN(__VA_ARGS__(x, y, n)))
    SQUARE("transpose-stores", transposeStores<<<grid, block>>>);
    SQUARE("transpose-loads", transposeLoads<<<grid, block>>>);
    SQUARE("transpose-conflicts", transposeTiled<0><<<tiles, block>>>);
    SQUARE("transpose-padded", transposeTiled<1><<<tiles, block>>>);
    SQUARE("jacobi", jacobi<<<dim3(n / 16, n / 16), dim3(16, 16)>>>);
    CASE("rows-times-vector", n, auto* m = a.plain(n * n), *x = a.plain(n), *y = a.plain(n);
         RUN(rowsTimesVector<<<n / 256, 256>>>(m, x, y, n)));
  }
  CASE("rows-times-vector-tall", 64, auto* m = a.plain(16 * M), *x = a.plain(64), *y = a.plain(M);
       RUN(rowsTimesVector<<<K, 256>>>(m, x, y, 64)));
  CASE("stencil3d", 192, auto* x = a.plain(8 * M), *y = a.plain(8 * M);
       RUN(stencil3d<<<dim3(24, 24, 24), dim3(8, 8, 8)>>>(x, y, 192)));
#define COLUMNS(unroll, blocks)                                                              \
  CASE("column-sums-" #unroll, blocks, auto* x = a.plain(blocks * 128 * K), *y = a.plain(M); \
       RUN(columnSums<unroll><<<blocks, 128>>>(x, y, 1000)))
  COLUMNS(1, 8);
  COLUMNS(4, 8);
  COLUMNS(32, 8);
  COLUMNS(256, 8);
  COLUMNS(1, 128);
  COLUMNS(32, 128);
  for (const int distance : {1, 4096}) {
    CASE("bitonic-step", distance, auto* x = a.below(4 * M, M), *y = a.plain<int>(4 * M);
         RUN(bitonicStep<<<16 * K, 256>>>(x, y, distance, 8192)));
  }
}

template <class Length, class Column>
void sparse(const Cases& cases, const std::string& name, int rows, Length length, Column column) {
  CASE("sparse-thread-" + name, rows, const Sparse m(a, rows, length, column);
       auto* x = a.plain(rows), *y = a.plain(rows); RUN(sparseByThread<<<rows / 256, 256>>>(m, x, y)));
  CASE("sparse-warp-" + name, rows, const Sparse m(a, rows, length, column);
       auto* x = a.plain(rows), *y = a.plain(rows); RUN(sparseByWarp<<<rows / 8, 256>>>(m, x, y)));
}

int main(int argc, char** argv) {
  const Cases cases(argc, argv);
  streams(cases);
  scattered(cases);
  matrices(cases);
  const auto anywhere = [](int rows) { return [=](int, int, int at) { return scrambled(at) % rows; }; };
  sparse(
      cases, "band", M / 4, [](int) { return 9; }, [](int row, int j, int) { return (row + j) % (M / 4); });
  sparse(
      cases, "random", 64 * K, [](int row) { return 16 + scrambled(row) % 32; }, anywhere(64 * K));
  sparse(
      cases, "long", 8 * K, [](int) { return 256; }, anywhere(8 * K));
  sparse(
      cases, "skewed", 64 * K, [](int row) { return int(4 / (fraction(row) + 0.001F)); }, anywhere(64 * K));
}
