// For tests/analysis/test_program.py: each argument names a part, whose launches show one thing.
#include <cooperative_groups.h>

#include <cstdio>
#include <string>
#include <vector>

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void addOne(const float* in, float* out) { out[THREAD] = in[THREAD] + 1; }
__global__ void strided(const float* in, float* out) { out[THREAD] = in[32 * THREAD]; }
__global__ void lookUp(const float* table, float* out, int size) {
  out[THREAD] = table[THREAD * 7919 % size];
}

__global__ void sumRows(const float* in, float* out, int longRow) {
  const int length = int(THREAD) == longRow ? 20000 : 4;
  float sum = 0;
  for (int i = 0; i < length; ++i) sum += in[32 * i];
  out[THREAD] = sum;
}

template <int kUnroll>
__global__ void unrolled(const float* in, float* out, int rows) {
  float sum = 0;
#pragma unroll kUnroll
  for (int row = 0; row < rows; ++row) sum += in[32 * row + threadIdx.x];
  out[threadIdx.x] = sum;
}

__global__ void signedStep(const float* in, float* out, int n) {
  float sum = 0;
  const int step = blockDim.x;
  for (int i = threadIdx.x; i < n; i += step) sum += in[i];
  out[threadIdx.x] = sum;
}

__global__ void unsignedStep(const float* in, float* out, int n) {
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += in[i];
  out[threadIdx.x] = sum;
}

__global__ void mayAlias(const float* in, float* out, int rows) {
  for (int row = 0; row < rows; ++row) out[32 * row + threadIdx.x] = in[32 * row + threadIdx.x];
}

__global__ void restricted(const float* __restrict__ in, float* __restrict__ out, int rows) {
  for (int row = 0; row < rows; ++row) out[32 * row + threadIdx.x] = in[32 * row + threadIdx.x];
}

__global__ void chase(const int* next, int* out, int steps) {
  int at = 0;
  for (int i = 0; i < steps; ++i) at += 32 + next[at];
  *out = at;
}

__global__ void countAll(int* total) { atomicAdd(total, 1); }
__global__ void countBins(const int* in, int* bins) { atomicAdd(&bins[in[THREAD]], 1); }
__global__ void addFloats(float* total) { atomicAdd(total, 1.0F); }

template <class T>
__global__ void inShared(const int* in, T* out, T weight) {
  __shared__ T bins[32];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = 0; i < 100; ++i) atomicAdd(&bins[in[threadIdx.x]], weight);
  __syncthreads();
  out[threadIdx.x] = bins[threadIdx.x];
}

template <class T>
__global__ void polynomial(T* values, int turns) {
  T x = values[THREAD];
  for (int turn = 0; turn < turns; ++turn) x = x * x + T(0.125);
  values[THREAD] = x;
}

template <bool kFast>
__global__ void sines(float* values, int turns) {
  float x = values[THREAD];
  for (int turn = 0; turn < turns; ++turn) x = kFast ? __sinf(x) : sinf(x);
  values[THREAD] = x;
}

__global__ void dynamicShared(float* out) {
  extern __shared__ float words[];
  out[THREAD] = words[threadIdx.x] = 1;
}

// Each block waits for the one after it.
__global__ void waitForNext(volatile int* done) {
  while (blockIdx.x + 1 < gridDim.x && done[blockIdx.x + 1] == 0) {
  }
  done[blockIdx.x] = 1 + (blockIdx.x + 1 < gridDim.x ? done[blockIdx.x + 1] : 0);
}

__global__ void acrossGrid(int* values) {
  values[THREAD] = 1;
  cooperative_groups::this_grid().sync();
  if (THREAD == 0) values[0] += values[gridDim.x * blockDim.x - 1];
}

template <class T>
T first(const T* array) {
  T value;
  cudaMemcpy(&value, array, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

int main(int /*argc*/, char** argv) {
  constexpr int kCount = 1 << 20;
  float *in, *out;
  cudaMalloc(&in, 4 * kCount);
  cudaMalloc(&out, 4 * kCount);
  cudaMemset(in, 0, 4 * kCount);
  cudaMemset(out, 0, 4 * kCount);
  int *zeros = (int*)in, *counts = (int*)out;

  const std::string part = argv[1];
  if (part == "memory") {
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    for (int i = 0; i < 2; ++i) addOne<<<kCount / 256, 256>>>(in, out);
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, start, end);
    std::vector<float> sums(kCount);
    cudaMemcpy(sums.data(), out, 4 * kCount, cudaMemcpyDeviceToHost);
    int ones = 0;
    for (const float sum : sums) ones += sum == 1;
    std::printf("%d %f\n", ones, 1000 * milliseconds);
    for (int i = 0; i < 2; ++i) addOne<<<64, 256>>>(in, out);
    strided<<<kCount / 32 / 256, 256>>>(in, out);
    for (const int size : {256, kCount}) lookUp<<<1024, 256>>>(in, out, size);
  } else if (part == "loops") {
    unrolled<1><<<1, 32>>>(in, out, 800);
    unrolled<16><<<1, 32>>>(in, out, 800);
    unrolled<1024><<<1, 32>>>(in, out, 800);
    signedStep<<<1, 32>>>(in, out, 32 * 800);
    unsignedStep<<<1, 32>>>(in, out, 32 * 800);
    mayAlias<<<1, 32>>>(in, out, 800);
    restricted<<<1, 32>>>(in, out, 800);
    chase<<<1, 1>>>(zeros, counts, 800);
    for (const int longRow : {-1, 123457}) sumRows<<<8192, 128>>>(in, out, longRow);
  } else if (part == "atomics") {
    countAll<<<256, 256>>>(counts);
    countBins<<<256, 256>>>(zeros, counts);
    addFloats<<<256, 256>>>(out + 1);
    std::printf("%d\n", first(counts));
    for (const int weight : {1, 3}) inShared<<<1, 32>>>(zeros, counts, weight);
    inShared<<<1, 32>>>(zeros, out, 1.0F);
  } else if (part == "arithmetic") {
    polynomial<<<80, 256>>>(out, 64);
    polynomial<<<80, 256>>>((double*)in, 64);
    sines<false><<<1, 32>>>(out, 100);
    sines<true><<<1, 32>>>(out, 100);
  } else if (part == "many") {
    for (int i = 0; i < 2000; ++i) addOne<<<1, 64>>>(out, out);
    std::printf("%g\n", first(out));
  } else if (part == "waiting") {
    waitForNext<<<8, 32>>>(counts);
    std::printf("%d\n", first(counts));
    void* arguments[] = {&counts};
    cudaLaunchCooperativeKernel(acrossGrid, 8, 64, arguments);
    std::printf("%d\n", first(counts));
  } else {
    cudaFuncSetAttribute(dynamicShared, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10);
    dynamicShared<<<400, 32, std::stoi(part) << 10>>>(out);
  }
}
