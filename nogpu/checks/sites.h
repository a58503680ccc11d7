// The quick way through the checks, which nearly every load takes. emulator/hooks.cpp tries it first.
#pragma once

#include <array>
#include <cstring>

#include "access.h"

namespace mlp::emulator {

// What fresh device memory holds: see unwritten.h.
constexpr uint32_t kUnwrittenWord = 0xffc5e7d3;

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

class Footprint;
class Shadow;

// An instruction, and the memory that it last went to.
struct Site {
  enum Kind : uint8_t {
    kUnchecked,   // such as a thread's stack
    kOnlyRead,    // global memory that the launch does not write, and nothing else uses meanwhile
    kSharedLoad,  // from an array that has had no atomics
    kOther,
  };

  uintptr_t key = 0;
  const char* first = nullptr;
  size_t bytes = 0;
  Kind kind = kUnchecked;
  Code code{};
  Access *writes = nullptr, *reads = nullptr, *otherReads = nullptr;  // the planes of a kSharedLoad
  Shadow* shadow = nullptr;
  Footprint* footprint = nullptr;

  MLP_INLINE bool holds(const void* address, size_t size) const {
    const size_t offset = uintptr_t(address) - uintptr_t(first);
    return offset < bytes && size <= bytes - offset;
  }
};

struct Sites {
  // Of the running thread: see BlockClock.
  Access now;
  uint32_t start = 0, barrier = 0;
  std::array<Site, 256> recent{};

  static MLP_INLINE uintptr_t keyOf(Event event, const void* code) {
    return uintptr_t(code) + (uintptr_t(event) << 56);
  }
  MLP_INLINE Site& slotOf(const void* code) { return recent[uintptr_t(code) / 4 % recent.size()]; }

  // Whether the access needs nothing more.
  MLP_INLINE bool pass(Event event, const void* address, size_t bytes, const void* code) {
    const Site& site = slotOf(code);
    if (site.key != keyOf(event, code) || !site.holds(address, bytes)) return false;
    if (event == Event::kRead && site.kind == Site::kSharedLoad) return passSharedLoad(site, address, bytes);
    return site.kind == Site::kUnchecked || (site.kind == Site::kOnlyRead && !isUnwritten(address, bytes));
  }

  // Nearly all that a tiled kernel does: a load of words that were stored before the last barrier.
  MLP_INLINE bool passSharedLoad(const Site& site, const void* address, size_t bytes) const {
    const size_t offset = uintptr_t(address) - uintptr_t(site.first);
    if (offset % 4 != 0) return false;
    for (size_t word = offset / 4; word < offset / 4 + ceilDiv(bytes, 4); ++word) {
      const Access& write = site.writes[word];
      if (write.tick - start >= barrier - start || write.event == Event::kCopyStart) return false;
      Access& read = site.reads[word].tick < barrier ? site.reads[word] : site.otherReads[word];
      read = now;
      read.code = site.code;
    }
    return true;
  }
};

inline thread_local Sites* sites = nullptr;  // of the block that is being watched

}  // namespace mlp::emulator
