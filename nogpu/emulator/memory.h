// A run of memory that kernels may use, and the guards around it: a pattern that a stray write disturbs.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "base/compiler.h"
#include "base/error.h"
#include "base/device/backend.h"
#include "calls.h"

namespace mlp::emulator {

inline char guardByte(const char* address) { return char(kGuardWord >> (8 * (uintptr_t(address) % 4))); }

inline void fillGuard(char* from, const char* to) {
  const auto bytes = size_t(to - from);
  for (size_t i = 0; i < bytes && i < 4; ++i) from[i] = guardByte(from + i);
  for (size_t done = 4; done < bytes; done *= 2) std::memcpy(from + done, from, lesser(done, bytes - done));
}

// The first byte that no longer holds the pattern, or null.
inline char* firstDisturbed(char* from, const char* to) {
  // The pattern repeats, so an intact guard equals itself moved along by one word.
  if (to - from > 4 && std::memcmp(from, from + 4, size_t(to - from - 4)) == 0) to = from + 4;
  for (; from < to; ++from) {
    if (*from != guardByte(from)) return from;
  }
  return nullptr;
}

// A run of memory that a kernel may use: an allocation, or an array in shared memory.
struct Region {
  char* first = nullptr;
  size_t bytes = 0;
  size_t guardBefore = 0;
  size_t guardAfter = 0;
  std::string name;
  uint64_t serial = 0;
  bool isScratch = false;  // from cudaMalloc or its kin
  Space space = Space::kDevice;
  const void* madeBy = nullptr;   // the code that allocated it
  const void* freedBy = nullptr;  // null while it lives

  bool isOnHost() const {
    return space == Space::kManaged || space == Space::kPinned || space == Space::kRegistered;
  }

  char* end() const { return first + bytes; }
  bool holds(const void* address, size_t size = 1) const {
    return size <= bytes && uintptr_t(address) - uintptr_t(first) <= bytes - size;
  }
  size_t distance(const void* address) const {
    if (holds(address)) return 0;
    return address < first ? uintptr_t(first) - uintptr_t(address)
                           : uintptr_t(address) - uintptr_t(end()) + 1;
  }

  void resetGuards() const {
    fillGuard(first - guardBefore, first);
    fillGuard(end(), end() + guardAfter);
  }
  char* damage() const {
    char* after = firstDisturbed(end(), end() + guardAfter);
    return after != nullptr ? after : firstDisturbed(first - guardBefore, first);
  }

  // Elements of 4 bytes are the most usual.
  std::string describe(const void* address, size_t elementBytes = 4) const {
    const auto offset = int64_t(uintptr_t(address) - uintptr_t(first));
    return format("element %lld of %s (size %zu)",
                  static_cast<long long>(offset >> __builtin_ctzll(elementBytes)), name.c_str(),
                  ceilDiv(bytes, elementBytes));
  }
};

constexpr uintptr_t kNullPage = 1 << 20;
constexpr uintptr_t kCutPointerBit = uintptr_t(1) << 54;  // no address has it

// Places an address by the nearest of the regions. Past a shared array's guards lies the host's own memory.
inline std::string describeStray(const std::vector<Region>& regions, const void* address) {
  const Region* nearest = nullptr;
  for (const Region& region : regions) {
    const size_t reach =
        region.serial != 0 ? 2 << 20 : greater<size_t>(region.guardBefore, region.guardAfter);
    if (region.distance(address) > reach) continue;
    if (nearest == nullptr || region.distance(address) < nearest->distance(address)) nearest = &region;
  }
  if (nearest != nullptr) return nearest->describe(address);
  return uintptr_t(address) < kNullPage ? "through a null pointer"
                                        : "an address far from its buffers: a wild index, or host memory";
}

}  // namespace mlp::emulator
