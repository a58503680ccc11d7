// Cooperative groups: the grid, the block, its tiles, and the lanes that run together.
#pragma once

#include "../emulator/intrinsics.h"

namespace emulated::cooperative_groups {

inline unsigned rankInBlock() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

// Some lanes of one warp, or else some whole warps.
class thread_group {
 public:
  thread_group(unsigned rank, unsigned size, unsigned lanes) : rank_(rank), size_(size), lanes_(lanes) {}

  unsigned thread_rank() const { return rank_; }
  unsigned size() const { return size_; }
  unsigned num_threads() const { return size_; }
  unsigned lanes() const { return lanes_; }

  void sync(int line = __builtin_LINE()) const {
    if (lanes_ != 0) return __syncwarp(lanes_, line);
    if (size_ == blockDim.count()) return __syncthreads(line);
    emulator::syncWarps(int(rankInBlock() - rank_), int(size_), line);
  }

  // This thread's piece, when the group is cut into pieces of `size`.
  thread_group piece(unsigned size) const {
    unsigned lanes = 0;
    for (unsigned rank = rank_ / size * size;
         size <= 32 && rank < mlp::lesser(size_, rank_ / size * size + size); ++rank)
      lanes |= 1U << laneOf(rank);
    return {rank_ % size, size, lanes};
  }

  template <class T>
  T shfl(T value, int source, int line = __builtin_LINE()) const {
    if (lanes_ == 0) {
      emulator::offer(&value);
      sync(line);
      const T found = *static_cast<const T*>(emulator::offerOf(int(rankInBlock() - rank_ + source % size_)));
      sync(line);
      return found;
    }
    uint64_t words[(sizeof(T) + 7) / 8] = {};
    std::memcpy(words, &value, sizeof value);
    for (uint64_t& word : words) word = valueOfLane(lanes_, word, laneOf(source % size_), line);
    std::memcpy(static_cast<void*>(&value), words, sizeof value);
    return value;
  }

  template <class T>
  T shfl_down(T value, unsigned distance, int line = __builtin_LINE()) const {
    return shfl(value, int(rank_ + distance < size_ ? rank_ + distance : rank_), line);
  }
  template <class T>
  T shfl_up(T value, unsigned distance, int line = __builtin_LINE()) const {
    return shfl(value, int(rank_ >= distance ? rank_ - distance : rank_), line);
  }
  template <class T>
  T shfl_xor(T value, unsigned flip, int line = __builtin_LINE()) const {
    return shfl(value, int((rank_ ^ flip) < size_ ? rank_ ^ flip : rank_), line);
  }

  // A bit for each rank.
  unsigned ballot(int predicate, int line = __builtin_LINE()) const {
    const unsigned votes = __ballot_sync(lanes_, predicate, line);
    unsigned byRank = 0;
    for (int rank = 0; rank < __popc(lanes_); ++rank) byRank |= (votes >> laneOf(rank) & 1) << rank;
    return byRank;
  }
  int any(int predicate, int line = __builtin_LINE()) const { return __any_sync(lanes_, predicate, line); }
  int all(int predicate, int line = __builtin_LINE()) const { return __all_sync(lanes_, predicate, line); }

 private:
  int laneOf(unsigned rank) const {
    if (lanes_ == 0 || lanes_ == ~0U) return int(rank % 32);
    unsigned left = lanes_;
    for (; rank > 0; --rank) left &= left - 1;
    return left != 0 ? __builtin_ctz(left) : 31;
  }

  unsigned rank_;
  unsigned size_;
  unsigned lanes_;  // 0 for whole warps
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(rankInBlock(), unsigned(blockDim.count()), 0) {}
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

template <unsigned kMostThreads = 1024>
struct block_tile_memory {
  char unused;
};

inline thread_block this_thread_block() { return {}; }
template <unsigned kMostThreads>
thread_block this_thread_block(block_tile_memory<kMostThreads>& /*scratch*/) {
  return {};
}

// One of the groups that a parent was cut into.
class coalesced_group : public thread_group {
 public:
  coalesced_group(const thread_group& parent, unsigned size)
      : thread_group(parent.piece(size)),
        index_(parent.thread_rank() / size),
        count_(mlp::ceilDiv(parent.size(), size)) {}
  unsigned meta_group_rank() const { return index_; }
  unsigned meta_group_size() const { return count_; }

 private:
  unsigned index_;
  unsigned count_;
};

template <unsigned kSize, class Parent = void>
class thread_block_tile : public coalesced_group {
 public:
  static_assert(kSize > 0 && (kSize & (kSize - 1)) == 0, "a tile's size is a power of two");
  explicit thread_block_tile(const thread_group& parent) : coalesced_group(parent, kSize) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<kSize, Other>& same) : coalesced_group(same) {}
  static constexpr unsigned size() { return kSize; }
  static constexpr unsigned num_threads() { return kSize; }
};

template <unsigned kSize, class Parent>
thread_block_tile<kSize, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<kSize, Parent>(parent);
}
inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) { return {parent, size}; }
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

inline coalesced_group groupOfLanes(unsigned lanes) {
  const auto size = unsigned(__popc(lanes));
  return {{unsigned(__popc(lanes & ((1U << emulator::laneOfThread()) - 1))), size, lanes}, size};
}

inline coalesced_group coalesced_threads(int line = __builtin_LINE()) {
  return groupOfLanes(__activemask(line));
}

template <class Label>
coalesced_group labeled_partition(const coalesced_group& parent, Label label, int line = __builtin_LINE()) {
  return groupOfLanes(__match_any_sync(parent.lanes(), label, line));
}
inline coalesced_group binary_partition(const coalesced_group& parent, bool side,
                                        int line = __builtin_LINE()) {
  return labeled_partition(parent, int(side), line);
}

struct grid_group {
  static MLP_INLINE void sync(int line = __builtin_LINE()) { emulator::syncGrid(line); }
  static bool is_valid() { return true; }
  static dim3 group_dim() { return gridDim; }
  static uint64_t num_blocks() { return gridDim.count(); }
  static uint64_t block_rank() {
    return (uint64_t(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static uint64_t thread_rank() { return block_rank() * blockDim.count() + rankInBlock(); }
  static uint64_t num_threads() { return num_blocks() * blockDim.count(); }
  static uint64_t size() { return num_threads(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
};
inline grid_group this_grid() { return {}; }

inline void sync(const thread_group& group, int line = __builtin_LINE()) { group.sync(line); }
MLP_INLINE void sync(grid_group /*grid*/, int line = __builtin_LINE()) { grid_group::sync(line); }

}  // namespace emulated::cooperative_groups
