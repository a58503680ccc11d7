// The CPU's stand-in for device memory. Each allocation is known by address, and is laid out as
//
//   moat | guard | the bytes asked for | guard | moat
//
// A guard holds a pattern that a stray write disturbs. A moat is unmapped, so touching it is a crash.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/compiler.h"
#include "base/error.h"
#include "base/device/backend.h"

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
  bool isScratch = false;   // from a launcher's cudaMalloc
  bool isConstant = false;  // a __constant__ variable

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

  // In 4-byte elements, which is what floats and labels are.
  std::string describe(const void* address) const {
    const auto offset = int64_t(uintptr_t(address) - uintptr_t(first));
    return format("element %lld of %s (size %zu)", static_cast<long long>(offset >> 2), name.c_str(),
                  ceilDiv(bytes, 4));
  }
};

constexpr uintptr_t kNullPage = 1 << 20;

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

constexpr const char* kUnnamed = "a buffer";

class Allocations {
 public:
  static constexpr size_t kGuardBytes = 16 << 10;
  static constexpr size_t kMoatBytes = 1 << 20;

  void* allocate(size_t bytes, bool isScratch = false) {
    const size_t usable = roundUp(bytes + 2 * kGuardBytes, kPageBytes);
    void* mapping = mmap(nullptr, usable + 2 * kMoatBytes, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    char* start = static_cast<char*>(mapping) + (mapping == MAP_FAILED ? 0 : kMoatBytes);
    if (mapping == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) {
      if (mapping != MAP_FAILED) munmap(mapping, usable + 2 * kMoatBytes);
      throw deviceError(format("out of memory: %.1f MB", double(bytes) / 1e6));
    }
    const std::lock_guard<std::mutex> lock(mutex_);
    const char* name = isScratch ? "the memory from cudaMalloc" : kUnnamed;
    const Region region{
        start + kGuardBytes, bytes, kGuardBytes, usable - kGuardBytes - bytes, name, ++made_, isScratch};
    region.resetGuards();
    regions_[region.first] = region;
    return region.first;
  }

  void release(void* memory) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto found = regions_.find(static_cast<char*>(memory));
    if (found == regions_.end()) return;
    const Region& region = found->second;
    munmap(region.first - region.guardBefore - kMoatBytes,
           region.guardBefore + region.bytes + region.guardAfter + 2 * kMoatBytes);
    regions_.erase(found);
  }

  // Sets what messages call the allocation, and gives its first `skipped` bytes to the guard.
  void rename(void* memory, const std::string& name, size_t skipped) {
    const std::lock_guard<std::mutex> lock(mutex_);
    Region& region = regions_.at(static_cast<char*>(memory));
    region.name = name;
    fillGuard(region.first, region.first + skipped);
    region.first += skipped;
    region.guardBefore += skipped;
    region.bytes -= skipped;
  }

  std::vector<Region> scratch() {
    const std::lock_guard<std::mutex> lock(mutex_);
    std::vector<Region> found;
    for (const auto& [first, region] : regions_) {
      if (region.isScratch) found.push_back(region);
    }
    return found;
  }

  // A GPU's memory is out of the host's reach. While `apart` is set so is this, unless it has been opened.
  void keepApart(bool apart) {
    open(true);
    apart_ = apart;
    open(false);
  }

  bool keptApart() const { return apart_; }

  void open(bool accessible) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!apart_) return;
    for (const auto& [first, region] : regions_) {
      mprotect(region.first - region.guardBefore, region.guardBefore + region.bytes + region.guardAfter,
               accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
    }
  }

  // The allocation that the address is in, guards and moats included.
  std::optional<Region> around(const void* address) {
    const std::lock_guard<std::mutex> lock(mutex_);
    auto next =
        regions_.upper_bound(reinterpret_cast<const char*>(uintptr_t(address) + kGuardBytes + kMoatBytes));
    if (next == regions_.begin()) return std::nullopt;
    const Region& region = (--next)->second;
    if (address >= region.end() + region.guardAfter + kMoatBytes) return std::nullopt;
    return region;
  }

 private:
  static constexpr size_t kPageBytes = 16 << 10;  // Apple's; a multiple of the usual 4 KB

  std::mutex mutex_;
  std::map<const char*, Region> regions_;
  uint64_t made_ = 0;
  bool apart_ = false;
};

// Never destroyed, since a buffer may outlive it at exit.
inline Allocations& allocations() {
  static auto* all = new Allocations;
  return *all;
}

}  // namespace mlp::emulator
