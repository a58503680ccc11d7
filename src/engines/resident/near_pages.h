// Pages of global memory, sorted by the side of the L2 cache that keeps them.
//
// A large GPU's L2 has two sides, and each SM is wired to one. Every 4 KB page has its home on one side. An
// SM that polls a page of the other side gets a copy, which the awaited store must then go and cancel. So
// mail is quicker, by about a fifth, in a page of its reader's side. CUDA does not tell the sides, but the
// time of an atomic does. A wrong guess, or a GPU with no sides, costs speed only.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "../../device/buffer.h"
#include "../../device/primitives.h"
#include "../tuned.h"

namespace mlp::resident {

constexpr int kPageWords = 1024;

struct SidedPages {
  uint32_t* first;
  Matrix<const int> numbers;  // a row for each side

  MLP_SHARED uint32_t* page(int side, int index) const { return first + numbers(side, index) * kPageWords; }
};

}  // namespace mlp::resident

#define MLP_DEVICE_CODE "../engines/resident/near_pages.cuh"
#include "../../device/compile_twice.h"

namespace mlp::resident {

class NearPages {
 public:
  NearPages(Device& device, int pagesPerSide)
      : words_(device, size_t(2 * pagesPerSide + 1) * kPageWords), numbers_(device, 2 * pagesPerSide) {
    if (pagesPerSide == 0) return;
    MLP_ON_TUNED(device, timePages(first(), numbers_.matrix(1, 2 * pagesPerSide)));
    const std::vector<int> cycles = numbers_.read();
    std::vector<int> numbers(cycles.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    std::stable_sort(numbers.begin(), numbers.end(), [&](int a, int b) { return cycles[a] < cycles[b]; });
    // The sides may not have exactly half each. Those in doubt come last on both.
    std::reverse(numbers.begin() + pagesPerSide, numbers.end());
    numbers_.write(numbers);
  }

  void clear() { words_.clear(); }
  SidedPages pages() const { return {first(), numbers_.matrix(2, int(numbers_.size() / 2))}; }

 private:
  uint32_t* first() const {
    return words_.data() + (0 - reinterpret_cast<uintptr_t>(words_.data()) / sizeof(uint32_t)) % kPageWords;
  }

  Buffer<uint32_t> words_;
  Buffer<int> numbers_;
};

}  // namespace mlp::resident
