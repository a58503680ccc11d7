// For test_analysis.py: before its real work, the narrow columnSum launches kernels of one warp, whose counts
// can be worked out by hand. The test puts the real file beside this one, as shipped.cuh.

#define columnSum shippedColumnSum
#include "shipped.cuh"
#undef columnSum

__constant__ float factor = 2;

template <class Vector>
__global__ void copyGlobal(const Vector* in, Vector* out, int stride, int offset) {
  out[threadIdx.x] = in[threadIdx.x * stride + offset];
}

template <class Vector>
__global__ void throughShared(Vector* out, int stride, int sharing) {
  __shared__ Vector tile[33 * 32];
  tile[threadIdx.x * stride] = out[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x / sharing * stride];
}

// nvcc reads the four neighbours as one float4.
__global__ void readsFour(float* out) {
  __shared__ float tile[32][32];
  for (int row = 0; row < 32; ++row) tile[row][threadIdx.x] = float(row);
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 4; ++i) sum += tile[threadIdx.x][i];
  out[threadIdx.x] = sum;
}

// The lanes part in each turn, and must be together again for the second load.
__global__ void diverges(const float* in, float* out, int turns) {
  float sum = 0;
  for (int turn = 0; turn < turns; ++turn) {
    if (int(threadIdx.x) % 4 == turn) sum += in[1024 + 32 * turn + threadIdx.x];
    sum += factor * in[32 * turn + threadIdx.x];
  }
  out[threadIdx.x] = sum;
}

__global__ void takesALock(int* lock, float* total) {
  for (bool done = false; !done;) {
    if (atomicCAS(lock, 0, 1) != 0) continue;
    *total += 1;
    __threadfence();
    done = atomicExch(lock, 0) == 1;
  }
}

void columnSum(Matrix<const float> values, float* sums) {
  static float* memory = nullptr;
  if (memory == nullptr) cudaMalloc(&memory, 1 << 16);
  float* out = memory + 8192;
  if (values.cols == 10) {
    cudaMemset(memory, 0, 1 << 16);
    for (const int stride : {0, 1, 2, 8, 32}) copyGlobal<<<1, 32>>>(memory, out, stride, 0);
    copyGlobal<<<1, 32>>>(memory, out, 1, 1);
    copyGlobal<<<1, 32>>>((float4*)memory, (float4*)out, 1, 0);
    for (const int stride : {1, 2, 32, 33}) throughShared<<<1, 32>>>(out, stride, 1);
    throughShared<<<1, 32>>>(out, 32, 32);
    for (const int stride : {1, 2}) throughShared<<<1, 32>>>((float4*)out, stride, 1);
    readsFour<<<1, 32>>>(out);
    diverges<<<1, 32>>>(memory, out, 4);
    takesALock<<<1, 32>>>((int*)memory, out);
  }
  shippedColumnSum(values, sums);
}
