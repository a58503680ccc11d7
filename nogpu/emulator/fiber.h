// The stacks of the fibers that stand for CUDA threads.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/compiler.h"
#include "base/error.h"
#include "context.h"

#if defined(__SANITIZE_ADDRESS__)
#define MLP_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define MLP_ASAN
#endif
#endif
#ifdef MLP_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace mlp::emulator {

MLP_INLINE void prefetchStack(const Context& context) {
  __builtin_prefetch(context.stack);
  __builtin_prefetch(static_cast<const char*>(context.stack) + 64);
  __builtin_prefetch(static_cast<const char*>(context.stack) + 128);
}

// Stacks for many fibers. Only the pages that they touch take memory.
class Stacks {
 public:
  // The stride is no power of two, or the tops of all stacks would compete for one set of the cache.
  Stacks(size_t count, size_t bytesEach) : stride_(bytesEach + 320), bytes_(count * stride_) {
    memory_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    if (memory_ == MAP_FAILED) throw deviceError("out of memory for the emulator's threads");
#ifdef MADV_NOHUGEPAGE
    madvise(memory_, bytes_, MADV_NOHUGEPAGE);
#endif
  }
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks() {
#ifdef MLP_ASAN
    __asan_unpoison_memory_region(memory_, bytes_);  // abandoned frames leave their red zones
#endif
    munmap(memory_, bytes_);
  }

  size_t count() const { return bytes_ / stride_; }

  // All that a suspended fiber has on its stack, and the 128 bytes below it that a function may use
  // unannounced.
  std::pair<char*, size_t> usedBy(const Context& context) const {
    const size_t below = uintptr_t(context.stack) - uintptr_t(memory_) - 1;
    char* first = static_cast<char*>(context.stack) - 128;
    const size_t bytes = 128 + stride_ - 1 - below % stride_;
#ifdef MLP_ASAN
    __asan_unpoison_memory_region(first, bytes);
#endif
    return {first, bytes};
  }

  uint64_t fingerprint(const Context& context) const {
    const auto [first, bytes] = usedBy(context);
    uint64_t hash = uintptr_t(context.frame);
    for (size_t i = 128 / 8; i < bytes / 8; ++i)
      hash = (hash + reinterpret_cast<const uint64_t*>(first)[i]) * 0x9e3779b97f4a7c15 + (hash >> 32);
    return hash;
  }

  const void* first() const { return memory_; }
  size_t bytes() const { return bytes_; }
  bool holds(const void* address) const { return uintptr_t(address) - uintptr_t(memory_) < bytes_; }

  // A fiber that will begin in `entry`, which must never return.
  Context start(size_t index, void (*entry)()) const {
    char* top = static_cast<char*>(memory_) + (index + 1) * stride_;
#if defined(__x86_64__)
    top -= sizeof(void*);  // where a call would have left its return address
#endif
    return {top, nullptr, reinterpret_cast<void*>(entry)};
  }

 private:
  size_t stride_;
  size_t bytes_;
  void* memory_;
};

}  // namespace mlp::emulator
