// How blocks pass numbers to each other, with no barrier and no fence.
//
// Each word holds a number and the tag of the step that it belongs to, and is written and read whole.
// A reader polls until every word that it needs bears the tag. A word is overwritten only in a later
// step, which no block can reach until the word's readers have answered. That order comes from each answer's
// depending on what was read, and not from acquire and release.
//
// A 64-bit word carries a float32 exactly. In float16 mode a 32-bit word gives its two lowest bits to
// the tag instead, which halves the traffic; no word is ever more than two steps old.
#pragma once

#include "../../../device/ptx/global_exchange.cuh"

namespace mlp::persistent {

template <class Word>
constexpr int kPacketWords = 16 / sizeof(Word);

template <class Word>
__device__ __forceinline__ Word tagged(float value, uint32_t tag) {
  const auto bits = exact::bitCast<uint32_t>(value);
  if constexpr (sizeof(Word) == 8) {
    return Word(tag) << 32 | bits;
  } else {
    return (bits & ~3U) | (tag & 3U);
  }
}

template <class Word>
__device__ __forceinline__ float untagged(Word word) {
  return exact::bitCast<float>(sizeof(Word) == 8 ? uint32_t(word) : uint32_t(word) & ~3U);
}

template <class Word, int kCount>
__device__ __forceinline__ void publish(Word* to, const Packed<float, kCount>& values, uint32_t tag) {
  Packed<Word, kCount> words;
  MLP_UNROLL
  for (int i = 0; i < kCount; ++i) words[i] = tagged<Word>(values[i], tag);
  storeRelaxed(to, words);
}

// Zero if every word bears the tag.
template <class Word, int kCount>
__device__ __forceinline__ uint32_t wrongTags(const Packed<Word, kCount>& words, uint32_t tag) {
  uint32_t wrong = 0;
  MLP_UNROLL
  for (int i = 0; i < kCount; ++i) wrong |= uint32_t(words[i] >> (8 * sizeof(Word) - 32)) ^ tag;
  return sizeof(Word) == 8 ? wrong : wrong & 3U;
}

// Waits for the packets at address(0) .. address(kPackets - 1). One for which wanted(i) is false is not read,
// and gives zeros. The whole warp must call, and leaves together: a split warp is slow from then on.
template <class Word, int kPackets, int kCount, class Wanted, class Address>
__device__ __forceinline__ void poll(Packed<float, kCount> (&values)[kPackets], uint32_t tag, Wanted wanted,
                                     Address address) {
  Packed<Word, kCount> words[kPackets];
  MLP_UNROLL
  for (int i = 0; i < kPackets * kCount; ++i) words[i / kCount][i % kCount] = tagged<Word>(0, tag);
  MLP_UNROLL
  for (int i = 0; i < kPackets; ++i) {
    if (wanted(i)) loadRelaxed(words[i], address(i));
  }
  MLP_NO_UNROLL
  for (int polls = 0;; ++polls) {
    uint32_t wrong = 0;
    MLP_UNROLL
    for (int i = 0; i < kPackets; ++i) wrong |= wrongTags(words[i], tag);
    if (__all_sync(~0U, wrong == 0)) break;
    MLP_UNROLL
    for (int i = 0; i < kPackets; ++i) {
      if (wrongTags(words[i], tag) != 0) loadRelaxed(words[i], address(i));  // L2's bandwidth is scarce
    }
    keepWaiting(polls);
  }
  MLP_UNROLL
  for (int i = 0; i < kPackets * kCount; ++i)
    values[i / kCount][i % kCount] = untagged(words[i / kCount][i % kCount]);
}

}  // namespace mlp::persistent
