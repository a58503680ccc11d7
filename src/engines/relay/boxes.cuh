// How blocks pass numbers to each other within a step, with no barrier and no fence on the way.
//
// A word is blank until its number comes, and readers poll. A blank is a NaN that no arithmetic gives. Each
// row has these boxes, and the steps take their slots in turn:
//
//   sums     from each slice, on the side of L2 (near_pages.h) where the row's finishers are   two slots
//   deltas   for the tiles and the keepers, on both sides                                       four slots
//   history  the hidden values and the output deltas, for the keepers                           four slots
//
// The row's finishers blank a slot once all its readers have answered, and then fence. They post again before
// anyone comes back to that slot, so whoever does has heard from them since. That order comes from each
// answer's depending on what was read. The keepers treat the head's four editions in the same way.

// How long a reader waits before its first poll, from its block's own post. Polling all the while would take
// much of L2's bandwidth. The deltas' is just longer than their trip on an H200, so that one poll is enough.
constexpr uint32_t kCyclesToSums = 400, kCyclesToHistory = 800;
template <int kSumBlocks>
constexpr uint32_t kCyclesToDeltas = kSumBlocks == 4 ? 2900 : 2300;

constexpr uint32_t kBlank = ~0U;

// One place in each of a box's slots, and which of them is the present step's. A box lies within a page.
template <int kSlots>
struct Slots {
  uint32_t* now;

  __device__ __forceinline__ uint32_t* after(int steps) const {
    constexpr uintptr_t kBytes = kUsualUnits * sizeof(uint32_t), kMask = (kSlots - 1) * kBytes;
    const auto address = reinterpret_cast<uintptr_t>(now);
    return reinterpret_cast<uint32_t*>(
        address ^ ((uint32_t(address) ^ (uint32_t(address) + steps * uint32_t(kBytes))) & kMask));
  }

  __device__ __forceinline__ void advance() { now = after(1); }
};

struct Boxes {
  const resident::SidedPages& pages;

  // An odd slice's sums are this far from those of the slice before it.
  static constexpr int kOddSlice = 2 * kUsualUnits;

  __device__ Slots<2> sums(int side, int row, unsigned slice, int unit) const {
    return {pages.page(side, 4 * row + slice / 2) + slice % 2 * kOddSlice + unit};
  }
  __device__ Slots<4> deltas(int side, int row, int unit) const {
    return {pages.page(side, 4 * kRows + row) + unit};
  }
  __device__ Slots<4> hidden(int row, int unit) const { return {pages.page(0, 5 * kRows + row) + unit}; }
  __device__ Slots<4> outputDeltas(int row, int output) const {
    return {pages.page(1, 5 * kRows + row) + output};
  }
};

template <int kCount>
__device__ __forceinline__ void post(uint32_t* to, const Packed<float, kCount>& values) {
  storeRelaxed(to, exact::bitCast<Packed<uint32_t, kCount>>(values));
}

template <int kCount>
__device__ __forceinline__ void blank(uint32_t* at) {
  Packed<uint32_t, kCount> words;
  MLP_UNROLL
  for (int i = 0; i < kCount; ++i) words[i] = kBlank;
  storeRelaxed(at, words);
}

// Polls the packets at address(0) .. address(kPackets - 1) until none has a blank. `use` gets what each trip
// brought, without waiting for the verdict, so its last call must undo the others. The whole warp must call,
// and leaves together: a split warp is slow from then on.
template <int kPackets, int kCount, class Address, class Use>
__device__ __forceinline__ void collect(Address address, Use use) {
  MLP_NO_UNROLL
  for (int polls = 0;; keepWaiting(++polls)) {
    Packed<float, kCount> values[kPackets];
    uint32_t top = 0;
    MLP_UNROLL
    for (int i = 0; i < kPackets; ++i) {
      Packed<uint32_t, kCount> words;
      loadRelaxed(words, address(i));
      values[i] = exact::bitCast<Packed<float, kCount>>(words);
      MLP_UNROLL
      for (int j = 0; j < kCount; ++j) top = greater(top, words[j]);
    }
    use(values);
    if (__all_sync(~0U, top != kBlank)) return;
  }
}
