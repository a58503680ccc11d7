// Knows device memory that nothing has written by what it holds: a NaN of its own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <set>

#include "../emulator/memory.h"

namespace mlp::emulator {

constexpr uint32_t kUnwrittenWord = 0xffc5e7d3;

// The allocations that started with that word, and to which nothing has since stored it as a value.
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

// The whole word that holds this byte.
MLP_INLINE bool isUnwrittenWord(const void* address) {
  uint32_t word = 0;
  std::memcpy(&word, reinterpret_cast<const void*>(uintptr_t(address) & ~uintptr_t(3)), sizeof word);
  return word == kUnwrittenWord;
}

// A wide load may take in padding, so it counts only if it is unwritten from end to end.
MLP_INLINE bool isUnwritten(const void* address, size_t bytes) {
  return isUnwrittenWord(address) && isUnwrittenWord(static_cast<const char*>(address) + bytes - 1);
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
