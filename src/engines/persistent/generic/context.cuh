// One block's view of a launch: the step and the rows that it is at, and its model's workspace.
#pragma once

#include "../../../device/ptx/global_exchange.cuh"
#include "../../../device/ptx/primitives.cuh"
#include "program.h"

namespace mlp::persistent::generic {

template <class Element>
__device__ __forceinline__ Element* sharedAt(int bytes) {
  return reinterpret_cast<Element*>(dynamicShared<char>() + bytes);
}

__device__ __forceinline__ SharedHeader& header() { return *dynamicShared<SharedHeader>(); }

// Waits for the block's copies, and for what its other threads are writing to shared memory.
__device__ __forceinline__ void awaitOperands() {
  cpAsyncWaitAll();
  __syncthreads();
}

// A barrier for the blocks of one model, in two halves: a block can fetch its next rows in between.
struct GridBarrier {
  static constexpr int kWordsPerModel = 32;  // a line of the cache

  uint32_t* arrivals;
  uint32_t expected = 0;

  // Those who then wait see all that this block has written.
  __device__ __forceinline__ void arrive() {
    awaitOperands();
    if (gridDim.x == 1) return;
    if (threadIdx.x == 0) addRelease(arrivals, 1);
    expected += gridDim.x;
  }

  __device__ __forceinline__ void wait() const {
    if (threadIdx.x == 0) pollAcquire(arrivals, expected);
    __syncthreads();
  }
};

// A quad of parameters, with its moments.
struct QuadState {
  Quad weights, first, second;
};

// T is the operands' type: float, or Half for the tensor cores.
template <class T>
struct BlockContext {
  const Arguments<T>& all;
  char* workspace =
      readyNow(all.regions.versionBytes == 0 ? sharedAt<char>(sizeof(SharedHeader))
                                             : all.workspaces + size_t(blockIdx.y) * all.regions.end);
  GridBarrier barrier{static_cast<uint32_t*>(all.exchange) + blockIdx.y * GridBarrier::kWordsPerModel};

  int index = 0;  // of the step, within the launch
  int batchRows = 0;
  int blockRows = 0;           // of a block of a sum over the batch
  const int* order = nullptr;  // the dataset's row for each of the batch's

  int taskTop = 0, taskEnd = 0, chunkRows = 0;
  int top = 0, rows = 0;  // the chunk, with its padding

  QuadState states[2] = {};  // the first that the thread is to update, on their way from L2

  __device__ int model() const { return all.firstModel + int(blockIdx.y); }
  __device__ int version() const { return index & 1; }
  __device__ const Step<float>& step() const { return header().steps[version()]; }
  __device__ int realRows() const { return lesser(rows, batchRows - top); }

  template <class Element>
  __device__ Element* at(int bytes) const {
    return reinterpret_cast<Element*>(workspace + bytes);
  }

  // Float16 deltas carry this power of two, which lifts them clear of underflow.
  __device__ float lossScale() const {
    return sizeof(T) == 2 ? exact::powerOfTwo<float>(32 - __clz(batchRows - 1)) : 1.0F;
  }
  __device__ float lossUnscale() const {
    return sizeof(T) == 2 ? exact::powerOfTwo<float>(__clz(batchRows - 1) - 32) : 1.0F;
  }
};

// The kCount neighbouring sums at `at` in the first K split, added to those in the others.
template <int kCount>
__device__ __forceinline__ Packed<float, kCount> addSplits(const Sums& sums, int at) {
  constexpr int kAtOnce = 7;
  auto total = loadPacked<kCount>(sharedAt<float>(at));
  MLP_NO_UNROLL
  for (int left = sums.splits - 1; left > 0; left -= kAtOnce) {
    Packed<float, kCount> parts[kAtOnce] = {};
    MLP_UNROLL
    for (int n = 0; n < kAtOnce; ++n) {
      at += sums.splitBytes;
      if (n < left) parts[n] = loadPacked<kCount>(sharedAt<float>(at));
    }
    MLP_UNROLL
    for (int n = 0; n < kAtOnce * kCount; ++n) total[n % kCount] += parts[n / kCount][n % kCount];
  }
  return total;
}

}  // namespace mlp::persistent::generic
