// Pages of global memory, sorted by the partition of the L2 cache that keeps them.
//
// A large GPU's L2 has two partitions, and each SM is wired to one. Every 4 KB page has its home in one. An
// SM that polls a page of the other partition gets a copy, which the awaited store must then invalidate. So
// an exchange is quicker, by about a fifth, in a page of its reader's partition. CUDA does not tell the
// partitions, but the time of an atomic does. A wrong guess, or a GPU with one partition, costs speed only.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/device/buffer.h"
#include "../../../device/ptx/primitives.cuh"

namespace mlp::persistent {

constexpr int kPageWords = 1024;

struct PagesByPartition {
  uint32_t* first;
  Matrix<const int> numbers;  // a row for each partition

  MLP_HOST_DEVICE uint32_t* page(int partition, int index) const {
    return first + numbers(partition, index) * kPageWords;
  }
};

// The shortest of a few trips to the word's home. A load would not do, since a copy may answer it.
__device__ inline int cyclesToReach(uint32_t* word) {
  uint32_t shortest = 1 << 30;
  MLP_NO_UNROLL
  for (int trip = 0; trip < 3; ++trip) {
    const uint32_t start = cycleCount();
    awaitValue(atomicOr(word, 0U));
    shortest = lesser(shortest, cycleCount() - start);
  }
  return int(shortest);
}

// The emulator has no clock. Its blocks take partitions by their numbers, so that both are tried.
__device__ inline int nearPartition(const PagesByPartition& pages, int index) {
  const int first = cyclesToReach(pages.page(0, index)), second = cyclesToReach(pages.page(1, index));
  return first != second ? int(second < first) : int(blockIdx.x % 5 % 2);
}

// One block, so that all the times are from one SM. A warp's first lane times a page at a time.
template <class Word>
__global__ void timePagesKernel(Word* first, Matrix<int> cycles) {
  if (threadIdx.x % 32 != 0) return;
  for (int page = threadIdx.x / 32; page < cycles.cols; page += blockDim.x / 32)
    cycles(0, page) = cyclesToReach(first + page * kPageWords);
}

class L2Pages {
 public:
  L2Pages(Device& device, int pagesPerPartition)
      : words_(device, size_t(2 * pagesPerPartition + 1) * kPageWords),
        numbers_(device, 2 * pagesPerPartition) {
    if (pagesPerPartition == 0) return;
    device.select();
    LAUNCH(timePagesKernel, 1, 512, first(), numbers_.matrix(1, 2 * pagesPerPartition));
    const std::vector<int> cycles = numbers_.read();
    std::vector<int> numbers(cycles.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    std::stable_sort(numbers.begin(), numbers.end(), [&](int a, int b) { return cycles[a] < cycles[b]; });
    // The partitions may not have exactly half each. Those in doubt come last on both.
    std::reverse(numbers.begin() + pagesPerPartition, numbers.end());
    numbers_.write(numbers);
  }

  void clear() { words_.clear(); }
  PagesByPartition pages() const { return {first(), numbers_.matrix(2, int(numbers_.size() / 2))}; }

 private:
  uint32_t* first() const {
    return words_.data() + (0 - reinterpret_cast<uintptr_t>(words_.data()) / sizeof(uint32_t)) % kPageWords;
  }

  Buffer<uint32_t> words_;
  Buffer<int> numbers_;
};

}  // namespace mlp::persistent
