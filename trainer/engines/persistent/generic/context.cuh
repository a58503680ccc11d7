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

// A thread's number when the warps are counted from the last. Products start at the first warp and all else
// at the last, so where tiles are small, some warps get ready for an operation while others finish the last.
__device__ __forceinline__ int threadFromLastWarp() { return int(threadIdx.x) ^ (kThreads - 32); }

// A barrier for the blocks of one model, in two halves: a block can fetch its next rows in between.
struct GridBarrier {
  uint32_t* arrivals;
  int warp;
  uint32_t expected = 0;

  // Those who then wait see all that this block has written. The fence holds its warp for 900 cycles.
  __device__ __forceinline__ void arrive() {
    awaitOperands();
    if (gridDim.x == 1) return;
    if (threadIdx.x == kThreads - 1) addRelease(arrivals, 1);
    expected += gridDim.x;
  }

  __device__ __forceinline__ void wait() const {
    if (warp == 0) pollAcquireByWarp(arrivals, expected);
    __syncthreads();
  }
};

// T is the operands' type: float, or Half for the tensor cores.
template <class T>
struct BlockContext {
  const Arguments<T>& all;
  char* workspace =
      readyNow(all.regions.versionBytes == 0 ? sharedAt<char>(sizeof(SharedHeader))
                                             : all.workspaces + size_t(blockIdx.y) * all.regions.end);
  int warp = warpIndex();
  GridBarrier barrier{static_cast<uint32_t*>(all.exchange) + blockIdx.y * kBarrierWords, warp};

  OwnRows own = all.ownRows[blockIdx.x];
  int programAt = all.programAt;
  int index = 0;  // of the step, within the launch
  int batchRows = 0;
  int segmentRows = 0;                                 // in a segment of a sum over the batch
  const int* order = nullptr;                          // the dataset's row for each of the batch's
  char *exchange = nullptr, *otherExchange = nullptr;  // the workspace, for this step's version and the other

  int taskTop = 0, taskEnd = 0, chunkRows = 0;
  int top = 0, rows = 0;  // the chunk, with its padding

  __device__ int model() const { return all.firstModel + int(blockIdx.y); }
  __device__ int version() const { return index & 1; }
  __device__ const Step<float>& step() const { return header().steps[version()]; }
  __device__ const int* orderOf(int step) const {
    return own.rows <= kMostOrderRows ? header().orders[step & 1] - own.firstRow
                                      : all.schedule.rows(model(), step);
  }
  __device__ int realRows() const { return lesser(rows, batchRows - top); }

  template <class Element>
  __device__ Element* at(int bytes) const {
    return reinterpret_cast<Element*>(workspace + bytes);
  }

  // Float16 deltas carry this power of two, which lifts them clear of underflow.
  __device__ float lossScale() const {
    return kIsHalf<T> ? exact::powerOfTwo<float>(32 - __clz(batchRows - 1)) : 1.0F;
  }
  __device__ float lossUnscale() const {
    return kIsHalf<T> ? exact::powerOfTwo<float>(__clz(batchRows - 1) - 32) : 1.0F;
  }
};

// Adds the next kMost K splits to `total`, or as many as are `left`.
template <int kMost, int kCount>
__device__ __forceinline__ void addSomeSplits(Packed<float, kCount>& total, int at, int splitBytes,
                                              int left) {
  Packed<float, kCount> parts[kMost];
  MLP_UNROLL
  for (int n = 0; n < kMost; ++n)
    parts[n] = loadPacked<kCount>(sharedAt<float>(at + (n < left ? n * splitBytes : 0)));
  MLP_UNROLL
  for (int n = 0; n < kMost * kCount; ++n) {
    if (n < kCount || n / kCount < left) total[n % kCount] += parts[n / kCount][n % kCount];
  }
}

// The kCount neighbouring sums at `at` in the first K split, added to those in the others.
template <int kCount>
__device__ __forceinline__ Packed<float, kCount> addSplits(const Sums& sums, int at) {
  auto total = loadPacked<kCount>(sharedAt<float>(at));
  int left = sums.splits - 1;
  if (left == 0) return total;
  at += sums.splitBytes;
  if (left <= 3) {
    addSomeSplits<3>(total, at, sums.splitBytes, left);
    return total;
  }
  MLP_NO_UNROLL
  for (; left > 0; left -= 7, at += 7 * sums.splitBytes) addSomeSplits<7>(total, at, sums.splitBytes, left);
  return total;
}

}  // namespace mlp::persistent::generic
