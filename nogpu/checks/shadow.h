// What a watched launch keeps about memory: who last touched each place, and what it held before.
#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "../emulator/rehearsal.h"
#include "ordering.h"
#include "pending.h"

namespace mlp::emulator {

// An array that starts as zeros. Of a large one, only the pages that are touched take memory.
template <class T>
class Zeros {
 public:
  explicit Zeros(size_t count) : bytes_(count * sizeof(T)) {
    void* memory = bytes_ <= kSmall ? std::calloc(bytes_ + 1, 1)
                                    : mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    if (memory == nullptr || memory == MAP_FAILED) exitWithMistake("there is no memory left for the checks");
    data_ = static_cast<T*>(memory);
  }
  Zeros(const Zeros&) = delete;
  Zeros& operator=(const Zeros&) = delete;
  ~Zeros() { bytes_ <= kSmall ? std::free(data_) : void(munmap(data_, bytes_)); }

  T* data() const { return data_; }

 private:
  static constexpr size_t kSmall = 1 << 20;
  size_t bytes_;
  T* data_;
};

// The pages of global memory that a launch has written, as they were before. So it can run again.
class Journal {
 public:
  static constexpr size_t kPageBytes = 16 << 10;

  void save(const Region& region, size_t page) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const Region part{
        region.first + page * kPageBytes, lesser(kPageBytes, region.bytes - page * kPageBytes), 0, 0, {}};
    if (!numbers_.emplace(part.first, pages_.size()).second) return;
    pages_.push_back(part);
    before_.push_back(std::move(snapshotOf({part})[0]));
  }

  void undo() const { restore(pages_, before_); }

  // A result is what the pages hold. One that was taken earlier may lack the latest pages.
  Snapshot result() const { return snapshotOf(pages_); }
  void redo(Snapshot result) const { restore(pages_, completed(std::move(result))); }
  bool matches(Snapshot other) const {
    other = completed(std::move(other));
    if (addsFloats) return !firstDifference(other, result(), true);
    for (size_t page = 0; page < pages_.size(); ++page) {
      if (std::memcmp(other[page].data(), pages_[page].first, pages_[page].bytes) != 0) return false;
    }
    return true;
  }

  bool hasChanged(const char* first, size_t bytes) const {
    auto page = numbers_.upper_bound(first);
    if (page != numbers_.begin()) --page;
    for (; page != numbers_.end() && page->first < first + bytes; ++page) {
      const char* from = std::max(first, page->first);
      const char* to = std::min<const char*>(first + bytes, pages_[page->second].end());
      const char* old = reinterpret_cast<const char*>(before_[page->second].data()) + (from - page->first);
      if (from < to && std::memcmp(from, old, size_t(to - from)) != 0) return true;
    }
    return false;
  }

  std::atomic<bool> addsFloats{false};  // by atomics, so that results may differ by rounding

 private:
  Snapshot completed(Snapshot result) const {
    result.insert(result.end(), before_.begin() + ptrdiff_t(result.size()), before_.end());
    return result;
  }

  std::mutex mutex_;
  std::map<const char*, size_t> numbers_;
  std::vector<Region> pages_;
  Snapshot before_;
};

// The bytes of a region that one instruction has touched, a bit for each.
class Footprint {
 public:
  explicit Footprint(size_t bytes)
      : bits_(roundUp(bytes, kChunkBytes) / 64), chunksUsed_(ceilDiv(bytes, kChunkBytes)) {}

  MLP_INLINE void mark(size_t offset, size_t bytes) {
    for (size_t count = 0; bytes > 0; offset += count, bytes -= count) {
      count = lesser(bytes, 64 - offset % 64);
      const uint64_t mask = ~uint64_t(0) >> (64 - count) << offset % 64;
      uint64_t* word = bits_.data() + offset / 64;
      if ((__atomic_load_n(word, __ATOMIC_RELAXED) & mask) == mask) continue;
      if (__atomic_fetch_or(word, mask, __ATOMIC_RELAXED) == 0)
        chunksUsed_[offset / kChunkBytes].store(true, std::memory_order_relaxed);
    }
  }

  Spans spans(const char* first) const {
    Spans found;
    for (size_t chunk = 0; chunk < chunksUsed_.size(); ++chunk) {
      for (size_t at = chunk * kChunkBytes; chunksUsed_[chunk] && at < (chunk + 1) * kChunkBytes; at += 64) {
        for (uint64_t left = bits_.data()[at / 64]; left != 0;) {
          const uint64_t carried = left + (left & -left);  // clears the lowest run of ones
          append(found, {first + at + __builtin_ctzll(left),
                         first + at + (carried != 0 ? __builtin_ctzll(carried) : 64)});
          left &= carried;
        }
      }
    }
    return found;
  }

 private:
  static constexpr size_t kChunkBytes = 16 << 10;
  Zeros<uint64_t> bits_;
  std::vector<std::atomic<bool>> chunksUsed_;
};

// For each place of a region, its last accesses of each kind. A place is a word, or a byte or a half that
// does not begin one. Each kind has a plane of its own, which takes no memory until it is needed.
class Shadow {
 public:
  // Two reads are kept, so that a thread's own never hides another's.
  enum Plane : uint8_t { kWrites, kReads, kOtherReads, kAdds, kAtomics, kPlanes };

  Shadow(Region memory, bool keepsAccesses)
      : region(std::move(memory)),
        isTracked(keepsAccesses),
        saved_(ceilDiv(region.bytes, Journal::kPageBytes)) {}

  const Region region;
  const bool isTracked;  // if not, the launch has only read it
  bool hasAtomics = false;

  MLP_INLINE Access* find(Plane plane, size_t offset) const {
    Access* cells = planes_[plane][offset % 4].load(std::memory_order_acquire);
    return cells != nullptr ? cells + offset / 4 : nullptr;
  }

  MLP_INLINE Access& at(Plane plane, size_t offset) {
    Access* cell = find(plane, offset);
    return cell != nullptr ? *cell : addPlane(plane, offset);
  }

  MLP_INLINE void saveIn(Journal& journal, size_t offset) {
    std::atomic<bool>& saved = saved_[offset / Journal::kPageBytes];
    if (saved.load(std::memory_order_acquire)) return;
    journal.save(region, offset / Journal::kPageBytes);
    saved = true;
  }

 private:
  __attribute__((noinline)) Access& addPlane(Plane plane, size_t offset) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (find(plane, offset) == nullptr)
      planes_[plane][offset % 4] =
          storage_.emplace_back(std::make_unique<Zeros<Access>>(ceilDiv(region.bytes, 4)))->data();
    hasAtomics |= plane >= kAdds;
    return *find(plane, offset);
  }

  std::atomic<Access*> planes_[kPlanes][4] = {};
  std::vector<std::unique_ptr<Zeros<Access>>> storage_;
  std::vector<std::atomic<bool>> saved_;
  std::mutex mutex_;
};

}  // namespace mlp::emulator
