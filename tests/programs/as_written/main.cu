// C++ as people write it in CUDA programs, which the translator must leave meaning the same. It prints
// expected.txt on a GPU and on the emulator alike.

#include <algorithm>
#include <cstdio>
#include <limits>

// A short macro, before CUDA's headers.
#define N 32

#include <cooperative_groups.h>
#include <cublas_v2.h>  // and nothing from it is used
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "helpers.cuh"

using namespace std;

#ifdef __CUDA_ARCH__
constexpr int kPass = 1;
#else
constexpr int kPass = 2;
#endif
constexpr int kTenTimesPass = 10 * kPass;

__host__ __device__ int whichSide() {
#ifdef __CUDA_ARCH__
  return 100;
#else
  return 200;
#endif
}

// Names that the emulator, or the host's code, has too.
int mlp = 7;
int scale = 3;
int offset(int x) { return x; }
const int kWidth = 4;
constexpr int kLargest = numeric_limits<short>::max();
__constant__ int kSteps[2] = {5, 6};

struct Pool {
  int scale = 2;
  __device__ int printf(int x) const { return x * scale; }
  __device__ int operator()(int x) const { return printf(x); }
};

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ float atomicMax(float* address, float value) {
  return __int_as_float(::atomicMax(reinterpret_cast<int*>(address), __float_as_int(value)));
}

template <class Operation>
__global__ void apply(int* out, Operation offset) {
  out[threadIdx.x] = offset(threadIdx.x);
}

__global__ void lambdasShareMemory(int* out) {
  DECLARE_TILE(first);
  static volatile __shared__ int second[N], third[2][N];
  const auto store = [=](int i) { second[i] = third[1][i] = first[i] = i; };
  const auto load = [](int i) { return first[i] + second[i] + third[1][i]; };
  store(threadIdx.x);
  cooperative_groups::this_thread_block().sync();
  out[threadIdx.x] = load(N - 1 - threadIdx.x);
}

namespace own {
__global__ void names(int* out, float* largest) {
  int other = 1, scale = 5;
  const uint3 index = threadIdx;
  out[0] = max(other * scale, kWidth) + kSteps[1] + fibonacci(10) + kLargest + index.x;
  out[1] = whichSide() + kTenTimesPass;
  atomicMax(largest, 2.5F);
}
}  // namespace own

__global__ void numbers(float one) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(3.14159F * one, 1e-40F);
  printf("bfloat16: %.9g %.9g\n", __low2float(__hmul2(pair, pair)), __high2float(pair));
  printf("half: %.9g %g\n", __half2float(__hadd(__float2half(0.1F), __float2half(0.2F * one))),
         __half2float(65520 * one));
  printf("rounding: %.9g %.9g %d\n", __fdiv_ru(one, 3), __fdiv_rd(one, 3), __float2int_rz(3e10F * one));
  printf("functions: %.5f %.5f %g\n", erfinvf(one / 2), normcdfinvf(0.975F * one), fabsf(cospif(one / 2)));
  printf("bits: %x %x %d\n", __brev(unsigned(one)), __byte_perm(0x33221100, 0x77665544, 0x7140),
         __dp4a(0x01ff0203, 0x02020202, 1));
}

// A warp's lanes keep step, whichever of them print.
__global__ void rows() {
  for (unsigned row = 0; row < 2; ++row) {
    if (threadIdx.x == 0) printf("row %u:", row);
    printf(" %u", threadIdx.x);
    if (threadIdx.x == 2) printf(" ends");
    if (threadIdx.x == 1) printf("\n");
  }
}

void show(const char* what, const int* values) {
  int copy[N];
  if (cudaMemcpy(copy, values, sizeof copy, cudaMemcpyDeviceToHost) != cudaSuccess) exit(1);
  printf("%s: %d %d\n", what, copy[0], copy[1]);
}

int main(int argc, char** argv) {
  int* values = nullptr;
  cudaMalloc(&values, 2 * N * sizeof(int));
  cudaMemset(values, 0, 2 * N * sizeof(int));

  apply<<<1, N>>>(values, Pool{});
  show("functor", values);
  apply<<<1, N>>>(values, [by = scale] __device__(int i) { return square(i + by); });
  show("lambda", values);
  reverse<int, N><<<1, N, N * sizeof(int)>>>(values, NULL);
  show("template", values);
  printf("second file: %d, host file: %d\n", sumOnDevice(values, 2), twiceOnHost(mlp + offset(1)));

  void (*const table[])(int*) = {nullptr, lambdasShareMemory};
  if (argc > 0) table[1]<<<dim3(1), dim3(N), 0, nullptr>>>(values);
  show("shared", values);
  own::names<<<1, 1>>>(values, reinterpret_cast<float*>(values + N));
  show("names", values);
  printf("on the host: %d\n", whichSide() + kTenTimesPass);
  numbers<<<1, 1>>>(1);
  rows<<<1, 3>>>();
  const cudaError_t status = cudaDeviceSynchronize();
  cudaFree(values);
  return status != cudaSuccess ? 1 : argc > 1 ? argv[1][0] - '0' : 0;
}
