// How blocks pass numbers to each other within a step, with no barrier and no fence on the way.
//
// A word holds a sentinel until its number is published, and readers poll. The sentinel is a NaN that no
// arithmetic gives. Each row of the batch has these exchange buffers, whose slots the steps take in turn:
//
//   sums     X·W1 from each K split, in the L2 partition of the row's epilogue warps   two slots
//   deltas   dH, for the GEMM warps and the head optimisers, in both partitions        four slots
//   history  H and the output deltas, for the head optimisers                          four slots
//
// Why a slot's reset cannot race: the row epilogue resets a slot only after it has polled a value that each
// reader computed from that slot, so their loads are over. It then fences, and publishes the next step's dH.
// A block polls that dH before it returns to the slot, so the reset is ordered before that block's next store
// or load there. The head's four versions, and the buffers of clipping.cuh, are treated in the same way.
#pragma once

#include "layout.h"

namespace mlp::persistent::sm90_f32 {

// How long a reader waits before its first poll, from its block's own publish. Polling all the while would
// take much of L2's bandwidth. The deltas' is just longer than their trip on an H200, so that one poll is
// enough.
constexpr uint32_t kCyclesToSums = 400, kCyclesToHistory = 800, kCyclesToSquares = 1500;
template <class Config, int kSegments>
constexpr uint32_t kCyclesToDeltas = (kSegments == 4 ? 2900 : 2300) + (Config::kChunks - 1) * 550 +
                                     (Config::kStrips - 1) * 1150 - (Config::kPasses - 1) * 900;

constexpr uint32_t kSentinel = ~0U;

// One place in each of a buffer's slots, and which of them is the present step's. A buffer lies within a
// page.
template <int kSlots>
struct Slots {
  uint32_t* pages;  // the same in all, so each takes one register
  unsigned at;

  __device__ __forceinline__ Slots after(int steps) const {
    constexpr unsigned kMask = (kSlots - 1) * kFixedUnits;
    return {pages, at ^ ((at ^ (at + steps * kFixedUnits)) & kMask)};
  }

  __device__ __forceinline__ uint32_t* now() const { return pages + at; }
  __device__ __forceinline__ void advance() { at = after(1).at; }
};

template <class Config>
struct ExchangeBuffers {
  const PagesByPartition& pages;

  // An odd K split's sums are this far from those of the K split before it.
  static constexpr int kOddSplit = 2 * kFixedUnits;

  __device__ Slots<2> sums(int partition, int row, unsigned split, unsigned unit) const {
    return {pages.first, pageAt(partition, 4 * lineOf(row, unit) + split / 2) + split % 2 * kOddSplit +
                             unit % kFixedUnits};
  }
  __device__ Slots<4> deltas(int partition, int row, unsigned unit) const {
    return slots(partition, 4, row, unit);
  }
  __device__ Slots<4> hidden(int row, unsigned unit) const { return slots(0, 5, row, unit); }
  __device__ Slots<4> outputDeltas(int row, unsigned output) const { return slots(1, 5, row, output); }

 private:
  __device__ unsigned pageAt(int partition, int index) const {
    return pages.numbers(partition, index) * kPageWords;
  }
  __device__ static int lineOf(int row, unsigned unit) {
    return row + (Config::kChunks > 1 ? int(unit / kFixedUnits) * kRows : 0);
  }
  __device__ Slots<4> slots(int partition, int which, int row, unsigned unit) const {
    return {pages.first, pageAt(partition, which * Config::kLines + lineOf(row, unit)) + unit % kFixedUnits};
  }
};

template <int kCount>
__device__ __forceinline__ void publish(uint32_t* to, const Packed<float, kCount>& values) {
  storeRelaxed(to, exact::bitCast<Packed<uint32_t, kCount>>(values));
}

template <int kCount>
__device__ __forceinline__ void resetToSentinel(uint32_t* at) {
  Packed<uint32_t, kCount> words;
  MLP_UNROLL
  for (int i = 0; i < kCount; ++i) words[i] = kSentinel;
  storeRelaxed(at, words);
}

// Polls the packets at address(0) .. address(count - 1) until none has a sentinel; any others are zeros.
// `use` gets what each trip brought, without waiting for the verdict, so its last call must undo the others.
// The whole warp must call, and leaves together: a split warp is slow from then on.
template <int kPackets, int kCount, class Address, class Use>
__device__ __forceinline__ void poll(Address address, Use use, int count = kPackets) {
  MLP_NO_UNROLL
  for (int polls = 0;; keepWaiting(++polls)) {
    Packed<float, kCount> values[kPackets];
    uint32_t top = 0;
    MLP_UNROLL
    for (int i = 0; i < kPackets; ++i) {
      Packed<uint32_t, kCount> words{};
      if (i < count) loadRelaxed(words, address(i));
      values[i] = exact::bitCast<Packed<float, kCount>>(words);
      MLP_UNROLL
      for (int j = 0; j < kCount; ++j) top = greater(top, words[j]);
    }
    use(values);
    if (__all_sync(~0U, top != kSentinel)) return;
  }
}

}  // namespace mlp::persistent::sm90_f32
