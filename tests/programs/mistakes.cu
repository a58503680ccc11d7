// Mistakes for `nogpu check` to find, and harmless races for it to warn of. test_check.py expects a report to
// name each line that is marked with the case's name.
//
//   mistakes NAME

#include <cooperative_groups.h>
#include <mma.h>

#include <atomic>
#include <cassert>
#include <cstdio>
#include <cstring>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <memory>
#include <string>
#include <thread>
#include <vector>

constexpr int kCount = 256;
constexpr size_t kBytes = kCount * sizeof(int);

__device__ int own() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void fill(int* out, int value) {
  out[own()] = value;  // @streams @host-read @kernel-after-free @host-pointer @same-streams @copy-early
}

__global__ void twice(const int* in, int* out) {
  out[own()] = 2 * in[own()];  // @streams @unwritten @legacy-stream @free-async @unwritten-copy
}

__global__ void shift(int* x, int by) {
  if (own() + by < kCount) x[own()] += x[own() + by] + 1;  // @second-launch
}

__global__ void sumsZeros(const int* in, int* out) {
  __shared__ int parts[64];
  parts[threadIdx.x] = in[threadIdx.x];  // @zeros
  for (int width = 32; width > 0; width /= 2) {
    if (threadIdx.x < width) parts[threadIdx.x] += parts[threadIdx.x + width];  // @zeros
    __syncthreads();
  }
  if (threadIdx.x == 0) *out = parts[0];
}

__global__ void rotatesZeros(int* x) {
  const int next = x[(threadIdx.x + 1) % blockDim.x];  // @global-zeros
  x[threadIdx.x] = next;                               // @global-zeros
}

__global__ void histogram(const int* in, int* out) {
  __shared__ int bins[4];
  if (threadIdx.x < 4) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[in[threadIdx.x]], 1);                 // @histogram
  if (threadIdx.x == blockDim.x - 1) out[0] = bins[0];  // @histogram
}

__global__ void lastBlockSums(int* parts, int* ticket, int* out, int way) {
  __shared__ bool isLast;
  if (way == 2) __threadfence();
  parts[own()] = 1;  // @no-fence @block-fence @early-fence
  if (way == 1) __threadfence_block();
  __syncthreads();
  if (threadIdx.x == 0) isLast = atomicAdd(ticket, 1) == int(gridDim.x) - 1;
  __syncthreads();
  if (isLast) out[threadIdx.x] = parts[threadIdx.x];  // @no-fence @block-fence @early-fence
}

__global__ void addsInBlockScope(int* total) {
  atomicAdd_block(total, 1);  // @block-atomic
}

__global__ void locksWithoutFence(int* lock, int* count) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  *count += 1;  // @lock
  atomicExch(lock, 0);
}

__global__ void signals(int* flag, int* data, cuda::memory_order order) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
  if (blockIdx.x == 1) {
    data[0] = 5;  // @relaxed
    ready.store(1, order);
  } else {
    ready.wait(0);
    data[1] = data[0];  // @relaxed
  }
}

__global__ void syncsHalfAWarp(int* out) {
  __shared__ int values[32];
  values[threadIdx.x] = 1;  // @small-mask
  __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
  if (threadIdx.x == 0) *out = values[16];  // @small-mask
}

__global__ void countsOnLockstep(int* out) {
  __shared__ volatile int parts[64];
  parts[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  for (int width = 32; width > 0; width /= 2) parts[threadIdx.x] += parts[threadIdx.x + width];  // @lockstep
  if (threadIdx.x == 0) *out = parts[0];
}

__global__ void neverZeroesShared(int* out) {
  __shared__ int count;
  atomicAdd(&count, 1);  // @shared-count
  __syncthreads();
  if (threadIdx.x == 0) *out = count;
}

__global__ void waitsForEver(int* flag) {
  while (atomicAdd(flag, 0) == 0) {  // @deadlock
  }
}

__global__ void syncsGrid() {
  cooperative_groups::this_grid().sync();  // @not-cooperative
}

__global__ void misusesBarrier() {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  barrier.arrive_and_wait();  // @barrier
}

__global__ void misusesPipeline() {
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
  auto pipe = cuda::make_pipeline(cooperative_groups::this_thread_block(), &state);
  pipe.producer_acquire();
  pipe.producer_commit();
  pipe.producer_acquire();  // @pipeline
}

__global__ void loadsFragment(const __half* matrix) {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> a;
  wmma::load_matrix_sync(a, matrix + 8, 16);  // @wmma
}

__global__ void asserts(int value) {
  assert(value == 0);  // @assert
}

__global__ void overrunsHeap(int count) {
  int* values = static_cast<int*>(malloc(4 * sizeof(int)));
  for (int i = 0; i < count; ++i) values[i] = i;  // @heap
  free(values);
}

__global__ void raisesFlag(int* flag) {
  *flag = 1;  // @same-value
}

__global__ void peeks(int* most) {
  if (*most < own())         // @peek
    atomicMax(most, own());  // @peek
}

// As in a breadth-first search.
__global__ void visits(int* levels) {
  if (levels[own() / 2] == 0)  // @test-and-set
    levels[own() / 2] = 3;     // @test-and-set
}

int* zeros() {
  int* values = nullptr;
  cudaMalloc(&values, kBytes);
  cudaMemset(values, 0, kBytes);
  return values;
}

__attribute__((noinline)) void upload(int* to, const void* from, size_t bytes) {
  cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice);  // @long-vector @long-malloc
}

// All that a right program may do with streams and the host's threads.
void right(int* a, int* b, int* managed, int* pinned, cudaStream_t one, cudaStream_t other) {
  cudaEvent_t filled;
  cudaEventCreate(&filled);
  fill<<<2, 64, 0, one>>>(a, 1);
  fill<<<2, 64, 0, other>>>(a + 128, 2);
  cudaEventRecord(filled, one);
  cudaStreamWaitEvent(other, filled);
  twice<<<4, 64, 0, other>>>(a, b);
  cudaMemcpyAsync(pinned, b, kBytes / 2, cudaMemcpyDeviceToHost, other);
  pinned[kCount - 1] = 9;
  fill<<<1, 64, 0, one>>>(managed, 3);
  managed[64] = 4;
  cudaStreamSynchronize(one);
  cudaLaunchHostFunc(
      other, [](void* first) { ++*static_cast<int*>(first); }, pinned);
  cudaStreamSynchronize(other);
  signals<<<2, 1>>>(zeros(), zeros(), cuda::memory_order_release);

  // Part of it is never written, and never read. One value is the very word that marks such memory.
  int *sparse = nullptr, *copy = nullptr;
  cudaMalloc(&sparse, kBytes);
  cudaMalloc(&copy, kBytes);
  fill<<<1, 8>>>(sparse, int(0xffc5e7d3));
  twice<<<1, 8>>>(sparse, copy);
  std::vector<int> host(kCount);
  cudaMemcpy(host.data(), copy, kBytes, cudaMemcpyDeviceToHost);

  if (cudaMalloc(&sparse, size_t(1) << 50) == cudaSuccess) puts("too much");
  fill<<<1, 2048>>>(a, 0);
  cudaGetLastError();
  const auto total = std::make_shared<std::atomic<long>>(0);
  std::thread helper([=] { *total += managed[0] + pinned[0]; });
  helper.join();
  printf("%ld %d\n", total->load(), host[7] & 0xf);
}

int main(int /*argc*/, char** argv) {
  const std::string name = argv[1];
  int *a = zeros(), *b = zeros(), *c = zeros(), *fresh = nullptr, *managed = nullptr, *pinned = nullptr;
  int host[kCount] = {};
  cudaMalloc(&fresh, kBytes);
  cudaMallocManaged(&managed, kBytes);
  cudaMallocHost(&pinned, kBytes);
  cudaStream_t one, other, apart;
  cudaStreamCreate(&one);
  cudaStreamCreate(&other);
  cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  cudaDeviceSynchronize();

  if (name == "right") right(a, b, managed, pinned, one, other);
  if (name == "second-launch") {
    for (int by = 0; by < 2; ++by) shift<<<4, 64>>>(a, by);
  }
  if (name == "zeros") sumsZeros<<<1, 64>>>(a, b);
  if (name == "global-zeros") rotatesZeros<<<1, 64>>>(a);
  if (name == "histogram") histogram<<<1, 64>>>(a, b);
  if (name == "no-fence") lastBlockSums<<<4, 64>>>(a, b, c, 0);
  if (name == "block-fence") lastBlockSums<<<4, 64>>>(a, b, c, 1);
  if (name == "early-fence") lastBlockSums<<<4, 64>>>(a, b, c, 2);
  if (name == "block-atomic") addsInBlockScope<<<2, 64>>>(a);
  if (name == "lock") locksWithoutFence<<<2, 1>>>(a, b);
  if (name == "relaxed") signals<<<2, 1>>>(a, b, cuda::memory_order_relaxed);
  if (name == "small-mask") syncsHalfAWarp<<<1, 32>>>(a);
  if (name == "lockstep") countsOnLockstep<<<1, 64>>>(a);
  if (name == "shared-count") neverZeroesShared<<<1, 64>>>(a);
  if (name == "deadlock") waitsForEver<<<2, 2>>>(a);
  if (name == "not-cooperative") syncsGrid<<<2, 2>>>();
  if (name == "barrier") misusesBarrier<<<1, 32>>>();
  if (name == "pipeline") misusesPipeline<<<1, 32>>>();
  if (name == "wmma") loadsFragment<<<1, 32>>>(reinterpret_cast<__half*>(a));
  if (name == "assert") asserts<<<1, 1>>>(1);
  if (name == "heap") overrunsHeap<<<1, 1>>>(argv[1][0] % 2 + 5);
  if (name == "same-value") raisesFlag<<<2, 64>>>(a);
  if (name == "peek") peeks<<<2, 64>>>(a);
  if (name == "test-and-set") visits<<<4, 64>>>(a);
  if (name == "host-pointer") fill<<<1, 64>>>(host, 1);
  if (name == "unwritten") twice<<<1, 64>>>(fresh, a);
  if (name == "unwritten-copy") {
    cudaMemcpy(a, fresh, kBytes, cudaMemcpyDeviceToDevice);
    twice<<<1, 64>>>(a, b);
  }
  if (name == "unwritten-on-host") {
    fill<<<3, 64>>>(fresh, 1);
    cudaMemcpy(host, fresh, kBytes, cudaMemcpyDeviceToHost);  // @unwritten-on-host
    printf("%d\n", host[0] + host[200]);                      // @unwritten-on-host
  }
  if (name == "streams") {
    fill<<<4, 64, 0, one>>>(a, 1);
    twice<<<4, 64, 0, other>>>(a, b);
  }
  if (name == "same-streams") {
    for (cudaStream_t stream : {one, other}) fill<<<4, 64, 0, stream>>>(a, 1);
  }
  if (name == "legacy-stream") {
    cudaMemsetAsync(a, 1, kBytes);  // @legacy-stream
    twice<<<4, 64, 0, apart>>>(a, b);
  }
  if (name == "copy-early") {
    fill<<<4, 64, 0, one>>>(a, 1);
    cudaMemcpyAsync(pinned, a, kBytes, cudaMemcpyDeviceToHost, other);  // @copy-early
  }
  if (name == "free-async") {
    twice<<<4, 64, 0, one>>>(a, b);
    cudaFreeAsync(a, other);  // @free-async
  }
  if (name == "host-read") {
    fill<<<4, 64>>>(managed, 1);
    printf("%d\n", managed[3]);  // @host-read
  }
  if (name == "host-write") {
    cudaMemcpyAsync(a, pinned, kBytes, cudaMemcpyHostToDevice, one);  // @host-write
    memset(pinned, 1, kBytes);                                        // @host-write
  }
  if (name == "host-touches") a[2] = 1;  // @host-touches
  if (name == "kernel-after-free" || name == "copy-after-free" || name == "double-free") {
    cudaFree(a);  // @kernel-after-free @copy-after-free @double-free
    if (name[0] == 'k') fill<<<1, 64>>>(a, 1);
    if (name[0] == 'c') cudaMemcpy(host, a, 4, cudaMemcpyDeviceToHost);  // @copy-after-free
    cudaFree(a);                                                         // @double-free
  }
  if (name == "host-after-free") {
    cudaFree(managed);           // @host-after-free
    printf("%d\n", managed[0]);  // @host-after-free
  }
  if (name == "long-copy") cudaMemcpy(a + 1, host, kBytes, cudaMemcpyHostToDevice);     // @long-copy
  if (name == "long-on-host") cudaMemcpy(host + 1, a, kBytes, cudaMemcpyDeviceToHost);  // @long-on-host
  if (name == "long-vector") upload(a, std::vector<int>(name.size()).data() + 1, 4 * name.size());
  if (name == "long-malloc") upload(a, malloc(name.size()), kBytes);
  if (name == "unwritten-managed") {
    fill<<<3, 64>>>(managed, 1);
    cudaDeviceSynchronize();
    for (int i = 0; i < kCount; ++i) host[0] += managed[i];  // @unwritten-managed
    printf("%d\n", host[0]);
  }
  if (name == "direction") cudaMemcpy(a, host, kBytes, cudaMemcpyDeviceToHost);      // @direction
  if (name == "pinned-direction") cudaMemcpy(pinned, a, 4, cudaMemcpyHostToDevice);  // @pinned-direction
  if (name == "unseen-launch") fill<<<1, 2048>>>(a, 1);                              // @unseen-launch
  if (name == "unseen-call") cudaSetDevice(3);                                       // @unseen-call
  cudaDeviceSynchronize();
  puts("the end");
}
