// Knows device memory that nothing has written by what it holds: a NaN of its own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <set>

#include "../emulator/memory.h"
#include "sites.h"

namespace mlp::emulator {

// The allocations that started with kUnwrittenWord, and to which nothing has since stored it as a value.
struct MarkedAllocations {
  std::mutex mutex;
  std::set<uint64_t> serials;
};

inline MarkedAllocations& markedAllocations() {
  static auto* only = new MarkedAllocations;
  return *only;
}

inline bool showsUnwritten(const Region& region) {
  const std::lock_guard<std::mutex> lock(markedAllocations().mutex);
  return markedAllocations().serials.count(region.serial) > 0;
}

inline void unmark(const Region& region) {
  const std::lock_guard<std::mutex> lock(markedAllocations().mutex);
  markedAllocations().serials.erase(region.serial);
}

inline void markUnwritten(const Region& region) {
  std::fill_n(reinterpret_cast<uint32_t*>(region.first), region.bytes / 4, kUnwrittenWord);
  std::memcpy(region.first + region.bytes / 4 * 4, &kUnwrittenWord, region.bytes % 4);
  const std::lock_guard<std::mutex> lock(markedAllocations().mutex);
  markedAllocations().serials.insert(region.serial);
}

MLP_INLINE bool hasUnwrittenWord(const char* first, const char* end) {
  for (const char* at = first - uintptr_t(first) % 4; at < end; at += 4) {
    if (isUnwrittenWord(at)) return true;
  }
  return false;
}

// Called after a store, in case its value is that very word.
MLP_INLINE void noteWritten(const Region& region, const char* first, const char* end) {
  if (region.serial != 0 && hasUnwrittenWord(first, end)) unmark(region);
}

}  // namespace mlp::emulator
