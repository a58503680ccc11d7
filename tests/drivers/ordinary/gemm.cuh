// For test_ordinary_cuda.py: uses what the right kernels of tests/mutants leave out, and checks each result
// against the CUDA guide's definition. The test puts the real GEMM beside this file, as shipped.cuh.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <mma.h>

#include <cuda/barrier>
#include <cuda/pipeline>

#define gemm shippedGemm
#include "shipped.cuh"
#undef gemm

using namespace nvcuda;
namespace cg = cooperative_groups;

constexpr int kCheckers = 128;
__device__ __align__(16) int numbers[kCheckers];
__device__ int checks, mistakes;

__device__ void expect(int got, int wanted, int line) {
  atomicAdd(&checks, 1);
  if (got != wanted && atomicAdd(&mistakes, 1) < 8) printf("line %d: got %d, wanted %d\n", line, got, wanted);
}
#define EXPECT(got, wanted) expect(int(got), int(wanted), __LINE__)

__device__ int sumOf(cg::thread_group group, int* room, int value) {
  room[group.thread_rank()] = value;
  group.sync();
  int sum = 0;
  for (unsigned i = 0; i < group.size(); ++i) sum += room[i];
  group.sync();
  return sum;
}

// Overloads of CUDA's own functions, which call those.
__device__ float4 fmaxf(float4 a, float b) { return make_float4(fmaxf(a.x, b), fmaxf(a.y, b), a.z, a.w); }
__device__ void atomicMax(float* address, float value) { ::atomicMax((int*)address, __float_as_int(value)); }

extern "C" __global__ void overloads() {
  __shared__ float top;
  if (threadIdx.x == 0) top = 0;
  __syncthreads();
  atomicMax(&top, fmaxf(make_float4(0, threadIdx.x, 0, 0), 1).y);
  __syncthreads();
  EXPECT(top, kCheckers - 1);
}

__global__ void groups() {
  __shared__ int room[kCheckers];
  const cg::thread_block block = cg::this_thread_block();
  const int t = block.thread_rank();
  const auto eight = cg::tiled_partition<8>(block);
  EXPECT(t, threadIdx.y * 16 + threadIdx.x);
  EXPECT(eight.meta_group_rank() * 100 + eight.meta_group_size(), t / 8 * 100 + 16);
  EXPECT(eight.shfl(t, 3), t / 8 * 8 + 3);
  EXPECT(eight.shfl_down(t, 2), t % 8 < 6 ? t + 2 : t);
  EXPECT(eight.shfl_up(t, 2), t % 8 >= 2 ? t - 2 : t);
  EXPECT(eight.shfl_xor(make_float2(0, t), 5).y, t ^ 5);
  EXPECT(eight.ballot(t % 2), 0xaa);
  EXPECT(eight.any(t == 9) * 2 + eight.all(t != 9), t / 8 == 1 ? 2 : 1);
  EXPECT(cg::reduce(eight, t, cg::less<int>()), t / 8 * 8);
  EXPECT(cg::inclusive_scan(eight, 2), 2 * (t % 8 + 1));
  EXPECT(cg::exclusive_scan(eight, 2), 2 * (t % 8));
  EXPECT(sumOf(cg::tiled_partition(block, 16), room + t / 16 * 16, 1), 16);
  block.sync();
  EXPECT(sumOf(block, room, t), 127 * 64);
  EXPECT(cg::reduce(cg::tiled_partition<64>(block), t, cg::greater<int>()), t / 64 * 64 + 63);
  EXPECT(__reduce_add_sync(~0U, t % 32), 496);
  EXPECT(__match_any_sync(~0U, t % 2), t % 2 == 0 ? 0x55555555U : 0xaaaaaaaaU);
  int members = 0;
  if (t % 32 < 5) members = cg::reduce(cg::coalesced_threads(), 1, cg::plus<int>());
  EXPECT(members, t % 32 < 5 ? 5 : 0);
}

#ifdef __CUDACC__
#pragma nv_diag_suppress static_var_with_dynamic_init
#endif

__global__ void copies(const int* source) {
  __shared__ alignas(16) int tile[3][kCheckers];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ float4 vectors[2];
  const cg::thread_block block = cg::this_thread_block();
  const int t = threadIdx.x;
  if (t == 0) init(&barrier, block.size());
  if (t < 2) vectors[t] = make_float4(1, 2, 3, 4 + t);
  cg::memcpy_async(block, tile[0], source, sizeof tile[0]);
  cg::wait(block);
  EXPECT(tile[0][127 - t], 3 * (127 - t));
  EXPECT(vectors[1].w, 5);

  cuda::memcpy_async(block, tile[1], source, sizeof tile[1], barrier);
  barrier.arrive_and_wait();
  EXPECT(tile[1][127 - t], 3 * (127 - t));

  auto pipeline = cuda::make_pipeline(block, &state);
  pipeline.producer_acquire();
  cuda::memcpy_async(block, tile[2], source, cuda::aligned_size_t<16>(sizeof tile[2]), pipeline);
  pipeline.producer_commit();
  pipeline.consumer_wait();
  EXPECT(tile[2][127 - t], 3 * (127 - t));
  pipeline.consumer_release();
  block.sync();

  auto own = cuda::make_pipeline();
  own.producer_acquire();
  cuda::memcpy_async(&tile[0][t], source + 1, sizeof(int), own);
  own.producer_commit();
  cuda::pipeline_consumer_wait_prior<0>(own);
  EXPECT(tile[0][t], 3);
}

// Each warp takes the same product, in which a(r, k) = r + k and b(k, c) = k - c.
template <int kM, int kN, int kK, class Stored, class Operand>
__global__ void tensorCores() {
  __shared__ alignas(32) Stored a[kM * kK], b[kN * kK];
  __shared__ alignas(32) float out[4][kM * kN];
  for (int i = threadIdx.x; i < kM * kK; i += kCheckers) a[i] = Stored(float(i / kK + i % kK));
  for (int i = threadIdx.x; i < kN * kK; i += kCheckers) b[i] = Stored(float(i % kK - i / kK));
  __syncthreads();
  wmma::fragment<wmma::matrix_a, kM, kN, kK, Operand, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, kM, kN, kK, Operand, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, kM, kN, kK, float> sums;
  wmma::fill_fragment(sums, 1.0F);
  wmma::load_matrix_sync(left, a, kK);
  wmma::load_matrix_sync(right, b, kK);
  wmma::mma_sync(sums, left, right, sums);
  for (int i = 0; i < sums.num_elements; ++i) sums.x[i] *= 2;
  wmma::store_matrix_sync(out[threadIdx.x / 32], sums, kM, wmma::mem_col_major);
  __syncthreads();
  const int place = 2 * threadIdx.x + 1;
  int wanted = 1;
  for (int k = 0; k < kK; ++k) wanted += (place % kM + k) * (k - place / kM);
  EXPECT(out[threadIdx.x % 4][place], 2 * wanted);
}

inline void checkAll() {
  int values[kCheckers];
  for (int i = 0; i < kCheckers; ++i) values[i] = 3 * i;
  cudaMemcpyToSymbol(numbers, values, sizeof values);
  void* source = nullptr;
  cudaGetSymbolAddress(&source, numbers);
  overloads<<<1, kCheckers, 0, cudaStreamDefault>>>();
  groups<<<1, dim3(16, 8)>>>();
  copies<<<1, kCheckers>>>(static_cast<const int*>(source));
  tensorCores<16, 16, 16, half, half><<<1, kCheckers>>>();
  tensorCores<32, 8, 16, half, half><<<1, kCheckers>>>();
  tensorCores<8, 32, 16, half, half><<<1, kCheckers>>>();
  tensorCores<16, 16, 8, float, wmma::precision::tf32><<<1, kCheckers>>>();
  cudaMemcpyFromSymbol(&values[0], checks, sizeof(int));
  cudaMemcpyFromSymbol(&values[1], mistakes, sizeof(int));
  fprintf(stderr, "checked %d results of %d threads, %d wrong\n", values[0] / kCheckers, kCheckers,
          values[1]);
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  static bool done = false;
  if (!std::exchange(done, true)) checkAll();
  shippedGemm(layout, a, b, out, epilogue);
}
