// How blocks pass activations and deltas to each other, through an exchange buffer in global memory.
//
// A large one is read after a grid barrier. A small one is polled, which takes half as long: its readers load
// each word until it is no longer the sentinel. It then has two versions, for even and odd steps. Whoever
// publishes a word in step s also resets that word of the other version to the sentinel.
//
// That reset must come after step s - 1's loads of the word, and before step s + 1's. The grid barriers that
// end steps s - 1 and s give both orders, with one exception. A weight-stationary block does not wait at the
// first of them: it arrives, loads dH1, updates its tile of W1, and publishes step s's partial sums of X·W1.
// Here data dependence orders the loads before the reset:
//
//   partial sums  The block resets them only once it has polled step s - 1's dH1 for every row. A row's dH1
//                 is computed from all of that row's partial sums, so their readers' loads are over.
//   dH1           A row's is reset by a block whose inputs were computed from that row's partial sums of
//                 step s. Each weight-stationary block published those after it loaded step s - 1's dH1.
#pragma once

#include "../../../device/ptx/mma.cuh"
#include "context.cuh"

namespace mlp::persistent::generic {

// A NaN, as a float or as two halves, that no arithmetic makes. No word is greater.
constexpr uint32_t kSentinel = 0xffffffff;

using Packet = Packed<uint32_t, kPacketBytes / 4>;

// Neighbouring values as Elements, in whole words.
template <class Element, int kCount>
__device__ __forceinline__ auto toWords(const Packed<float, kCount>& values) {
  if constexpr (std::is_same_v<Element, float>) {
    return exact::bitCast<Packed<uint32_t, kCount>>(values);
  } else {
    static_assert(kIsHalf<Element>);
    Packed<uint32_t, kCount / 2> words;
    MLP_UNROLL
    for (int i = 0; i < kCount / 2; ++i) words[i] = packHalves(values[2 * i], values[2 * i + 1]);
    return words;
  }
}

// A thread's view of a matrix in the exchange buffer, from one place in the chunk on.
class Publisher {
 public:
  template <class T>
  __device__ __forceinline__ Publisher(const BlockContext<T>& ctx, Place matrix, int row, int byte)
      : pitch_(matrix.pitch),
        exists_(matrix.exists()),
        resets_(exists_ && ctx.all.regions.exchangeVersionBytes != 0) {
    const unsigned at = matrix.offset(ctx.top + row, byte);
    current_ = ctx.exchange + at;
    other_ = ctx.otherExchange + at;
  }

  template <int kCount>
  __device__ __forceinline__ void publish(int rowsOn, int bytesOn, Packed<uint32_t, kCount> words) const {
    const auto at = [&](char* first) MLP_INLINE_LAMBDA {
      return reinterpret_cast<uint32_t*>(first + unsigned(rowsOn * pitch_ + bytesOn));
    };
    if (exists_) storeRelaxed(at(current_), words);
    MLP_UNROLL
    for (uint32_t& word : words.at) word = kSentinel;
    if (resets_) storeRelaxed(at(other_), words);
  }

 private:
  char *current_, *other_;
  int pitch_;
  bool exists_, resets_;
};

}  // namespace mlp::persistent::generic
