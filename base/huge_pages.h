// Room for a large array, without a page fault for each 4 KB of it.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace mlp {

constexpr size_t kHugePage = 2 << 20;

// The advice that NumPy gives Linux too. In a virtual machine, the faults of fresh memory take several times
// as long as filling it does.
inline void askForHugePages([[maybe_unused]] void* first, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  const size_t before = -reinterpret_cast<uintptr_t>(first) % kHugePage;
  if (bytes >= 2 * kHugePage) madvise(static_cast<char*>(first) + before, bytes - before, MADV_HUGEPAGE);
#endif
}

template <class T>
void reserveLarge(std::vector<T>& values, size_t count) {
  values.reserve(count);
  askForHugePages(values.data(), count * sizeof(T));
}

// Unlike a vector, it is not cleared. So its pages are brought in by the threads that fill it.
template <class T>
std::unique_ptr<T[]> largeUnsetArray(size_t count) {
  std::unique_ptr<T[]> values(new T[count]);
  askForHugePages(values.get(), count * sizeof(T));
  return values;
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
