// An asynchronous copy that a cooperative group makes together.
#pragma once

#include "../cooperative_groups.h"
#include "../cuda_pipeline.h"

namespace emulated::cooperative_groups {

// Each thread starts its share, in the largest pieces that the addresses allow.
inline void startCopyTogether(const thread_group& group, void* to, const void* from, size_t bytes) {
  const size_t piece = size_t(1) << __builtin_ctzll(uintptr_t(to) | uintptr_t(from) | bytes | 16);
  for (size_t at = piece * group.thread_rank(); at < bytes; at += piece * group.size()) {
    if (piece >= 4) {
      __pipeline_memcpy_async(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, piece);
    } else {
      __builtin_memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, piece);
    }
  }
}

inline void memcpy_async(const thread_group& group, void* to, const void* from, size_t bytes) {
  startCopyTogether(group, to, from, bytes);
  __pipeline_commit();
}

template <class T>
void memcpy_async(const thread_group& group, T* to, size_t room, const T* from, size_t count) {
  memcpy_async(group, to, from, sizeof(T) * mlp::lesser(room, count));
}

template <unsigned kBatchesLeft>
void wait_prior(const thread_group& group, int line = __builtin_LINE()) {
  __pipeline_wait_prior(kBatchesLeft);
  group.sync(line);
}

inline void wait(const thread_group& group, int line = __builtin_LINE()) { wait_prior<0>(group, line); }

}  // namespace emulated::cooperative_groups
