// Room for a large array, without a page fault for each 4 KB of it.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace mlp {

constexpr size_t kHugePage = 2 << 20;

// reserve(), with the advice that NumPy gives Linux too. In a virtual machine, the faults of fresh memory
// take several times as long as filling it does.
template <class T>
void reserveLarge(std::vector<T>& values, size_t count) {
  values.reserve(count);
#ifdef MADV_HUGEPAGE
  char* first = reinterpret_cast<char*>(values.data());
  const size_t before = -reinterpret_cast<uintptr_t>(first) % kHugePage;
  if (count * sizeof(T) >= 2 * kHugePage) madvise(first + before, count * sizeof(T) - before, MADV_HUGEPAGE);
#endif
}

// That many copies of a value.
template <class T>
std::vector<T> largeVector(size_t count, T value = T()) {
  std::vector<T> values;
  reserveLarge(values, count);
  values.resize(count, value);
  return values;
}

}  // namespace mlp
