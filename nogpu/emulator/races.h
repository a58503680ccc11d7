// What has happened to each place in memory, and which two accesses to one place are a race.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <memory>
#include <vector>

#include "events.h"
#include "memory.h"

namespace mlp::emulator {

struct Access {
  uint32_t block = 0;  // counted from 1; always 0 in shared memory
  uint32_t epoch = 0;  // see Block::epoch
  uint16_t warpEpoch = 0;
  uint16_t thread = 0;
  Event event = Event::kRead;
  bool byOtherBlocksToo = false;
  const void* code = nullptr;
};

// The last write to a place, and a read: the first of those that nothing orders.
struct Cell {
  Access write;
  Access read;
};

// In global memory there is one for each kind of access, so that none hides another. Atomics are kept as
// reads are.
struct GlobalCell {
  Access byEvent[int(Event::kAtomic) + 1];
};

// Each byte has a cell, and those of the bytes that begin a word lie together.
inline size_t cellIndex(size_t offset, size_t bytes) { return offset % 4 * ceilDiv(bytes, 4) + offset / 4; }

// Whether no barrier, and no call of their warp, lies between the two.
inline bool unordered(const Access& earlier, const Access& now) {
  if (earlier.block != now.block) return earlier.block != 0;
  return earlier.epoch == now.epoch && earlier.thread != now.thread &&
         (earlier.thread / kWarpSize != now.thread / kWarpSize || earlier.warpEpoch == now.warpEpoch);
}

// Reads do not race with each other, nor do atomics of one kind. A plain read may peek at what a maximum or a
// compare-and-swap works on.
inline bool mayOverlap(Event one, Event other) {
  if (one == other) return one == Event::kRead || one == Event::kAtomicAdd || one == Event::kAtomic;
  return (one == Event::kRead && other == Event::kAtomic) || (one == Event::kAtomic && other == Event::kRead);
}

// The cells of all the global memory that one launch may write. Its blocks share them, from several cores.
class GlobalCells {
 public:
  GlobalCells(const std::vector<Region>& writable, size_t blocks) : released_(blocks + 1) {
    for (const Region& region : writable) {
      const size_t bytes = roundUp(region.bytes, 4) * sizeof(GlobalCell);
      void* zeros =
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
      if (zeros == MAP_FAILED) throw deviceError("out of memory for the search for races");
      arrays_.push_back({region.first, {static_cast<GlobalCell*>(zeros), Unmap{bytes}}});
    }
  }

  // Null for memory that is only read.
  GlobalCell* of(const Region& region) const {
    for (const Array& array : arrays_) {
      if (array.first == region.first) return array.cells.get();
    }
    return nullptr;
  }

  void lock(const GlobalCell& cell) {
    while (lockOf(cell).exchange(true, std::memory_order_acquire)) {
    }
  }
  void unlock(const GlobalCell& cell) { lockOf(cell).store(false, std::memory_order_release); }

  // A block hands its results to another by __threadfence() and then an atomic, such as taking a ticket.
  // That covers what its warp has done, and what the block did before its last barrier.
  void release(const Access& atomic) {
    released_[atomic.block].epoch = atomic.epoch;
    released_[atomic.block].warps |= 1U << atomic.thread / kWarpSize;
  }
  bool released(const Access& earlier) const {
    const Release& release = released_[earlier.block];
    return earlier.epoch < release.epoch || (release.warps >> earlier.thread / kWarpSize & 1) != 0;
  }

  std::atomic<bool> raced{false};

 private:
  struct Unmap {
    size_t bytes;
    void operator()(GlobalCell* cells) const { munmap(cells, bytes); }
  };
  struct Array {
    const char* first;
    std::unique_ptr<GlobalCell, Unmap> cells;
  };
  struct Release {
    std::atomic<uint32_t> epoch{0};
    std::atomic<uint32_t> warps{0};
  };
  struct alignas(64) Lock {
    std::atomic<bool> taken{false};
  };

  std::atomic<bool>& lockOf(const GlobalCell& cell) { return locks_[uintptr_t(&cell) / 4096 % 61].taken; }

  std::vector<Array> arrays_;
  std::vector<Release> released_;
  Lock locks_[61];
};

}  // namespace mlp::emulator
