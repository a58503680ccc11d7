// Judges each load and store of a block, where the compiler reports them: see hooks.h.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "block.h"
#include "symbols.h"

namespace mlp::emulator {

class Watch;
inline thread_local Watch* watching = nullptr;
inline bool accessesAreReported = false;  // whether the kernels were compiled for `make check`

class Watch {
 public:
  enum Kind : uint8_t { kRead, kWrite, kAtomic };

  // Watches `block`, which has just started, for as long as this object lives.
  Watch(Block& block, const std::vector<Region>& global, const std::vector<Region>& shared)
      : block_(block), global_(global), shared_(shared), firstEpoch_(block.epoch()) {
    static thread_local std::vector<std::vector<Cell>> kept;  // epochs only grow, so old cells do no harm
    kept.resize(shared.size());
    cells_ = kept.data();
    watching = this;
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { watching = nullptr; }

  // Called by a kernel's thread before the access. An inner loop goes to and fro between two arrays.
  __attribute__((noinline)) void check(const void* address, size_t bytes, Kind kind, const void* code) {
    if (overwrite_.address != nullptr) failIfRaced();
    for (const Place& place : recent_) {
      const size_t offset = uintptr_t(address) - uintptr_t(place.first);
      if (offset >= place.bytes || offset + bytes > place.bytes) continue;
      if (place.cells != nullptr) checkShared(place, offset, bytes, kind, code);
      return;
    }
    if (address == &threadIdx.x || address == &threadIdx.y || block_.stacks().holds(address)) return;
    lookUp(address, bytes, kind, code);
  }

  // Describes the race, if the last store was in one and changed anything. Many threads may store the
  // same value, and that shows only after the store.
  std::string settle() {
    const Overwrite last = overwrite_;
    overwrite_.address = nullptr;
    if (last.address == nullptr || std::memcmp(last.address, last.before, last.bytes) == 0) return "";
    return explainRace(last.address, "writes", last.code, "read", last.reader);
  }

  // The first load from shared memory that nothing had written. It is a fault only if the value matters.
  struct UnwrittenRead {
    std::string what;
    const void* code = nullptr;
  };
  const UnwrittenRead& unwrittenRead() const { return unwritten_; }

 private:
  struct Access {
    uint32_t epoch = 0;
    uint16_t warpEpoch = 0;
    uint16_t thread = 0;
    const void* code = nullptr;
  };

  // What has happened to one place in shared memory.
  struct Cell {
    Access write;
    Access read;
    bool atomic = false;  // the write
  };

  // A region, with its cells if it is shared memory.
  struct Place {
    const char* first = nullptr;
    size_t bytes = 0;
    Cell* cells = nullptr;
  };

  struct Overwrite {
    const void* address = nullptr;
    size_t bytes = 0;
    char before[4] = {};
    const void* code = nullptr;
    Access reader;
  };

  static bool races(const Access& earlier, const Access& now) {
    return earlier.epoch == now.epoch && earlier.thread != now.thread &&
           (earlier.thread / kWarpSize != now.thread / kWarpSize || earlier.warpEpoch == now.warpEpoch);
  }

  __attribute__((noinline)) void failIfRaced() {
    if (std::string race = settle(); !race.empty()) block_.fail(std::move(race));
  }

  // Makes the region that holds the address a recent one, and checks again.
  __attribute__((noinline)) void lookUp(const void* address, size_t bytes, Kind kind, const void* code) {
    for (const std::vector<Region>* regions : {&global_, &shared_}) {
      for (const Region& region : *regions) {
        if (bytes == 0 || !region.holds(address, bytes)) continue;
        std::vector<Cell>* cells = regions == &shared_ ? &cells_[&region - shared_.data()] : nullptr;
        if (cells != nullptr) cells->resize(std::max(cells->size(), roundUp(region.bytes, 4)));
        recent_[lookUps_++ % recent_.size()] = {region.first, region.bytes,
                                                cells != nullptr ? cells->data() : nullptr};
        return check(address, bytes, kind, code);
      }
    }
    if (bytes > 0 && !isOurs(address, kind)) block_.fail(explainStray(address, bytes, kind, code));
  }

  __attribute__((cold, noinline)) void failRead(const char* address, const void* code, const Access& write) {
    block_.fail(explainRace(address, "reads", code, "wrote", write));
  }

  __attribute__((cold, noinline)) void noteUnwritten(const char* address, const void* code) {
    unwritten_ = {block_.whoRan() + ": reads " + describeStray(shared_, address), code};
  }

  // Reads against writes only: two writes that race change the result, which the rehearsals see.
  MLP_INLINE void checkShared(const Place& array, size_t first, size_t bytes, Kind kind, const void* code) {
    const int thread = block_.threadNumber();
    const Access now{block_.epoch(), block_.warpEpoch(thread), uint16_t(thread), code};
    for (size_t offset = first; offset < first + bytes; offset += 4) {
      // Each byte has a cell, and those of the bytes that begin a word lie together.
      Cell& cell = array.cells[offset % 4 * ceilDiv(array.bytes, 4) + offset / 4];
      const char* place = array.first + offset;
      if (kind != kWrite && races(cell.write, now) && !(kind == kAtomic && cell.atomic))
        failRead(place, code, cell.write);
      if (kind != kWrite && cell.write.epoch < firstEpoch_ && unwritten_.code == nullptr)
        noteUnwritten(place, code);
      if (kind == kRead) {
        if (!races(cell.read, now)) cell.read = now;
        continue;
      }
      if (races(cell.read, now)) {
        overwrite_ = {place, std::min<size_t>(bytes, 4), {}, code, cell.read};
        std::memcpy(overwrite_.before, place, overwrite_.bytes);
      }
      cell.write = now;
      cell.atomic = kind == kAtomic;
    }
  }

  // The built-in variables, the kernel's arguments, and the program's constants and __device__ variables.
  bool isOurs(const void* address, Kind kind) const {
    static const Image image = findImage();
    const auto within = [&](const void* first, size_t bytes) {
      return kind == kRead && uintptr_t(address) - uintptr_t(first) < bytes;
    };
    return within(&threadIdx, sizeof(Dim3)) || within(&blockIdx, sizeof(Dim3)) ||
           within(&blockDim, sizeof(Dim3)) || within(&gridDim, sizeof(Dim3)) ||
           within(block_.launch().closure, block_.launch().closureBytes) || image.memory.holds(address);
  }

  __attribute__((noinline)) std::string explainStray(const void* address, size_t bytes, Kind kind,
                                                     const void* code) const {
    std::vector<Region> regions = global_;
    regions.insert(regions.end(), shared_.begin(), shared_.end());
    // A vector may begin in bounds.
    const bool straddles =
        std::any_of(regions.begin(), regions.end(), [&](const Region& r) { return r.holds(address); });
    return format(
        "%s out of bounds%s: %s", kind == kRead ? "reads" : "writes", sourceLine(code).c_str(),
        describeStray(regions, static_cast<const char*>(address) + (straddles ? bytes - 1 : 0)).c_str());
  }

  __attribute__((noinline)) std::string explainRace(const void* address, const char* does, const void* code,
                                                    const char* did, const Access& other) const {
    return format("%s%s what thread %s %s%s with no barrier between them (%s); a __syncthreads() is missing",
                  does, sourceLine(code).c_str(), text(block_.launch().block.at(other.thread)).c_str(), did,
                  sourceLine(other.code).c_str(), describeStray(shared_, address).c_str());
  }

  Block& block_;
  const std::vector<Region>& global_;
  const std::vector<Region>& shared_;
  uint32_t firstEpoch_;
  std::vector<Cell>* cells_;  // for each shared region
  std::array<Place, 4> recent_{};
  size_t lookUps_ = 0;
  Overwrite overwrite_;
  UnwrittenRead unwritten_;
};

MLP_INLINE void reportAccess(const void* address, size_t bytes, Watch::Kind kind, const void* code) {
  if (__builtin_expect(watching != nullptr, 0)) watching->check(address, bytes, kind, code);
}

}  // namespace mlp::emulator
