// Right kernels whose threads wait for each other, or hand results on, without a barrier of the block. Each
// prints one line, and `nogpu check --strict` must find nothing in them.

#include <cooperative_groups.h>

#include <cstdio>
#include <cuda/barrier>
#include <numeric>
#include <vector>

namespace cg = cooperative_groups;

// Each block gets the value of the next, twice, and its shared memory must last meanwhile.
template <int kThreads>
__global__ void rotate(int* values, int* out) {
  __shared__ int kept[kThreads];
  const cg::grid_group grid = cg::this_grid();
  kept[threadIdx.x] = 1000 * blockIdx.x;
  for (int turn = 0; turn < 2; ++turn) {
    if (threadIdx.x == 0) values[blockIdx.x] = turn == 0 ? blockIdx.x : out[blockIdx.x];
    grid.sync();
    if (threadIdx.x == 1) out[blockIdx.x] = values[(blockIdx.x + 1) % gridDim.x];
    cg::sync(grid);
  }
  if (threadIdx.x == 0) out[blockIdx.x] += kept[kThreads - 1];
}

// The first block waits for the last.
__global__ void chainBackwards(int* flags, int* sums) {
  const int next = blockIdx.x + 1;
  while (next < int(gridDim.x) && atomicAdd(&flags[next], 0) == 0) {
  }
  __threadfence();
  sums[blockIdx.x] = next + (next < int(gridDim.x) ? sums[next] : 0);
  __threadfence();
  atomicExch(&flags[blockIdx.x], 1);
}

__global__ void spinsOnVolatile(volatile int* flag, int* data, int* out) {
  __shared__ volatile int ready;
  __shared__ int passed;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (blockIdx.x == 1 && threadIdx.x == 0) {
    *data = 7;
    __threadfence();
    *flag = 1;
  } else if (blockIdx.x == 0 && threadIdx.x == 32) {
    while (*flag == 0) {
    }
    __threadfence();
    passed = *data;
    __threadfence_block();
    ready = 1;
  } else if (blockIdx.x == 0 && threadIdx.x % 63 == 0) {
    while (ready == 0) {
    }
    __threadfence_block();
    out[threadIdx.x / 63] = passed;
  }
}

__global__ void countsUnderLock(int* lock, int* count) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *count += 1;
  __threadfence();
  atomicExch(lock, 0);
}

// The last block to finish adds up the parts. Either every thread fences, or one does after the barrier.
__global__ void lastBlockSums(int* parts, unsigned* ticket, int* out, bool allFence) {
  __shared__ bool isLast;
  parts[blockIdx.x * blockDim.x + threadIdx.x] = 1;
  if (allFence) __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    if (!allFence) __threadfence();
    isLast = atomicInc(ticket, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; isLast && i < gridDim.x * blockDim.x; i += blockDim.x)
    atomicAdd(out, parts[i]);
}

// Each half of the warp synchronises by itself.
__global__ void halvesSwap(int* out) {
  __shared__ int values[32];
  values[threadIdx.x] = threadIdx.x;
  __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
  out[threadIdx.x] = values[threadIdx.x ^ 15];
}

// A thread says that its value is there, and only later waits for the others'.
__global__ void splitBarrier(int* out) {
  __shared__ int values[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  for (int turn = 0; turn < 3; ++turn) {
    values[threadIdx.x] = threadIdx.x;
    barrier.wait(barrier.arrive());
    out[threadIdx.x] += values[63 - threadIdx.x];
    barrier.arrive_and_wait();
  }
}

struct Node {
  int value;
  Node* next;
};

__global__ void buildsLists(int* out) {
  Node* list = nullptr;
  int* scratch = new int[4];
  for (int i = 0; i < 4; ++i) list = new Node{scratch[i] = i, list};
  delete[] scratch;
  while (list != nullptr) {
    Node* first = list;
    atomicAdd(out, first->value);
    list = first->next;
    delete first;
  }
}

int* zeros(int count) {
  int* values = nullptr;
  cudaMalloc(&values, count * sizeof(int));
  cudaMemset(values, 0, count * sizeof(int));
  return values;
}

void print(const char* name, const int* values, int count) {
  std::vector<int> copy(count);
  cudaMemcpy(copy.data(), values, count * sizeof(int), cudaMemcpyDeviceToHost);
  printf("%s: %d %d, %s\n", name, copy[0], std::accumulate(copy.begin(), copy.end(), 0),
         cudaGetErrorString(cudaGetLastError()));
}

int main() {
  int *values = zeros(200), *out = zeros(200);
  void* arguments[] = {&values, &out};
  cudaLaunchCooperativeKernel((void*)rotate<40>, 200, 40, arguments);
  print("grid barrier", out, 200);
  chainBackwards<<<50, 1>>>(zeros(50), out);
  print("chain", out, 1);
  spinsOnVolatile<<<2, 64>>>(zeros(1), zeros(1), out);
  print("flags", out, 2);
  countsUnderLock<<<5, 64>>>(zeros(1), out = zeros(1));
  print("lock", out, 1);
  out = zeros(1);
  for (const bool allFence : {false, true})
    lastBlockSums<<<9, 64>>>(zeros(9 * 64), reinterpret_cast<unsigned*>(zeros(1)), out, allFence);
  print("ticket", out, 1);
  halvesSwap<<<1, 32>>>(out = zeros(32));
  print("halves", out, 32);
  buildsLists<<<3, 8>>>(out = zeros(1));
  print("heap", out, 1);
  splitBarrier<<<1, 64>>>(out = zeros(64));
  print("split barrier", out, 64);
}
