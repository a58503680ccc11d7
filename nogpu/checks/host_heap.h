// The blocks that a checked program has from `new` and malloc, so that a copy past the end of one is seen.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#ifdef __APPLE__
#include <malloc/malloc.h>
#else
#include <malloc.h>
#endif

#include "../emulator/events.h"

namespace mlp::emulator {

class HostHeap {
 public:
  // A block from malloc may grow or be freed unseen, so only what the allocator confirms is believed of it.
  static void* add(void* first, size_t bytes, bool isFromMalloc) {
    if (first == nullptr) return first;
    withBlocks([&](Blocks& blocks) {
      blocks.erase(blocks.lower_bound(uintptr_t(first)), blocks.lower_bound(uintptr_t(first) + bytes));
      blocks[uintptr_t(first)] = {isFromMalloc ? usableBytes(first) : bytes, isFromMalloc};
    });
    return first;
  }

  static void remove(const void* first) {
    withBlocks([&](Blocks& blocks) { blocks.erase(uintptr_t(first)); });
  }

  // How many bytes lie from the address to the end of its block; SIZE_MAX if that is not known.
  static size_t roomAt(void* address) {
    size_t room = SIZE_MAX;
    withBlocks([&](Blocks& blocks) {
      const auto next = blocks.upper_bound(uintptr_t(address));
      if (next == blocks.begin()) return;
      const auto& [first, block] = *std::prev(next);
      const size_t offset = uintptr_t(address) - first;
      if (offset >= block.bytes ||
          (block.isFromMalloc && (offset != 0 || usableBytes(address) != block.bytes)))
        return;
      room = block.bytes - offset;
    });
    return room;
  }

 private:
  struct Block {
    size_t bytes;
    bool isFromMalloc;
  };
  using Blocks = std::map<uintptr_t, Block>;

  static size_t usableBytes(void* first) {
#ifdef __APPLE__
    return malloc_size(first);
#else
    return malloc_usable_size(first);
#endif
  }

  template <class Work>
  static void withBlocks(Work work) {
    if (!accessesAreReported || onlyVolatilesMatter || isBusy_) return;
    isBusy_ = true;  // the map allocates too
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (blocks_ == nullptr) blocks_ = new Blocks;
      work(*blocks_);
    }
    isBusy_ = false;
  }

  static inline thread_local bool isBusy_ = false;
  static inline std::mutex mutex_;
  static inline Blocks* blocks_ = nullptr;
};

}  // namespace mlp::emulator
