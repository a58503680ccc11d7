// The CPU's stand-in for device memory. Each allocation is known by address, and is laid out as
//
//   moat | guard | the bytes asked for | guard | moat
//
// A moat is unmapped, so touching it is a crash. So is touching what has lately been freed.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "memory.h"

namespace mlp::emulator {

constexpr const char* kUnnamed = "a buffer";

// The heap of a kernel's malloc, in bytes.
inline std::atomic<size_t> heapLimit{8 << 20}, heapUsed{0};

inline size_t physicalBytes() { return size_t(sysconf(_SC_PHYS_PAGES)) * size_t(sysconf(_SC_PAGESIZE)); }

class Allocations {
 public:
  static constexpr size_t kGuardBytes = 16 << 10;
  static constexpr size_t kMoatBytes = 1 << 20;

  // Finds room for a region that is described but for its place. Returns it with `first` null if there is
  // none.
  Region allocate(Region region, bool withGuards = true) {
    const size_t usable = roundUp(region.bytes + 2 * kGuardBytes, kPageBytes);
    void* mapping = mmap(nullptr, usable + 2 * kMoatBytes, PROT_NONE, kPrivate, -1, 0);
    if (mapping == MAP_FAILED) return region;
    char* start = static_cast<char*>(mapping) + kMoatBytes;
    if (mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) {
      munmap(mapping, usable + 2 * kMoatBytes);
      return region;
    }
    region.first = start + kGuardBytes;
    region.guardBefore = kGuardBytes;
    region.guardAfter = usable - kGuardBytes - region.bytes;
    if (withGuards) region.resetGuards();
    const Lock lock(mutex_);
    region.serial = ++made_;
    return regions_[region.first] = region;
  }

  void release(const void* memory) {
    const Lock lock(mutex_);
    const auto found = regions_.find(static_cast<const char*>(memory));
    if (found == regions_.end()) return;
    unmap(found->second);
    regions_.erase(found);
  }

  // The same, but for a while its addresses go to nothing else, so that a use of them is known for what it
  // is.
  void retire(const void* memory, const void* code) {
    const Lock lock(mutex_);
    auto node = regions_.extract(static_cast<const char*>(memory));
    Region& region = node.mapped();
    region.freedBy = code;
    (void)mmap(region.first - region.guardBefore, guardedBytes(region), PROT_NONE, kPrivate | MAP_FIXED, -1,
               0);
    retirementOrder_.push_back(retired_.insert(std::move(node)).position);
    if (retirementOrder_.size() <= kMostRetired) return;
    unmap(retirementOrder_.front()->second);
    retired_.erase(retirementOrder_.front());
    retirementOrder_.pop_front();
  }

  // Memory that is the host's own, which kernels may use from now on. Returns false if some of it already is
  // so.
  bool adopt(const Region& region) {
    const Lock lock(mutex_);
    const auto next = adopted_.lower_bound(region.end());
    if (next != adopted_.begin() && std::prev(next)->second.end() > region.first) return false;
    adopted_[region.first] = region;
    return true;
  }

  void disown(const void* memory) {
    const Lock lock(mutex_);
    adopted_.erase(static_cast<const char*>(memory));
  }

  // Frees all that kernels have taken from the heap.
  void emptyHeap() {
    const Lock lock(mutex_);
    for (auto each = adopted_.begin(); each != adopted_.end();) {
      const bool isOfHeap = each->second.space == Space::kHeap;
      if (isOfHeap) std::free(each->second.first);
      each = isOfHeap ? adopted_.erase(each) : std::next(each);
    }
    heapUsed = 0;
  }

  // Sets what messages call the allocation, and gives its first `skipped` bytes to the guard.
  void rename(void* memory, const std::string& name, size_t skipped) {
    const Lock lock(mutex_);
    Region& region = regions_.at(static_cast<char*>(memory));
    region.name = name;
    fillGuard(region.first, region.first + skipped);
    region.first += skipped;
    region.guardBefore += skipped;
    region.bytes -= skipped;
  }

  // All that the program itself has allocated or registered.
  std::vector<Region> scratch() {
    const Lock lock(mutex_);
    std::vector<Region> found;
    for (const Regions* regions : {&regions_, &adopted_}) {
      for (const auto& [first, region] : *regions) {
        if (region.isScratch) found.push_back(region);
      }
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
    const Lock lock(mutex_);
    if (!apart_) return;
    for (const auto& [first, region] : regions_) {
      if (region.isOnHost()) continue;
      mprotect(region.first - region.guardBefore, guardedBytes(region),
               accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
    }
  }

  // The allocation that the address is in, guards and moats included. It may have been freed.
  std::optional<Region> around(const void* address) {
    const Lock lock(mutex_);
    for (const Regions* regions : {&regions_, &retired_, &adopted_}) {
      const size_t moat = regions == &adopted_ ? 0 : kMoatBytes;
      const auto next = regions->upper_bound(
          reinterpret_cast<const char*>(uintptr_t(address) + moat + (moat > 0 ? kGuardBytes : 0)));
      if (next == regions->begin()) continue;
      const Region& region = std::prev(next)->second;
      if (address < region.end() + region.guardAfter + moat) return region;
    }
    return std::nullopt;
  }

 private:
  using Lock = std::lock_guard<std::mutex>;
  using Regions = std::map<const char*, Region>;
  static constexpr size_t kPageBytes = 16 << 10;  // Apple's; a multiple of the usual 4 KB
  static constexpr size_t kMostRetired = 1024;
  static constexpr int kPrivate = MAP_PRIVATE | MAP_ANON | MAP_NORESERVE;

  static size_t guardedBytes(const Region& region) {
    return region.guardBefore + region.bytes + region.guardAfter;
  }

  static void unmap(const Region& region) {
    munmap(region.first - region.guardBefore - kMoatBytes, guardedBytes(region) + 2 * kMoatBytes);
  }

  std::mutex mutex_;
  Regions regions_, retired_, adopted_;
  std::deque<Regions::iterator> retirementOrder_;
  uint64_t made_ = 0;
  bool apart_ = false;
};

// Never destroyed, since a buffer may outlive it at exit.
inline Allocations& allocations() {
  static auto* all = new Allocations;
  return *all;
}

}  // namespace mlp::emulator
