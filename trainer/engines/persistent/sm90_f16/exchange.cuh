// How the groups of a spread config pass each other their shares of the outputs, through L2.
//
// A lane's four outputs travel as one indivisible packet, whose last word gives its two lowest bits to the
// step's tag, so no barrier or fence is needed: readers poll for the tag. Every packet goes to both L2
// partitions (l2_pages.cuh). Odd and even steps have a place each, since one group may be a step ahead of
// another; a place is overwritten two steps on, which no group can reach until the readers have answered.
#pragma once

#include "context.cuh"

namespace mlp::persistent::sm90_f16 {

// A poll that comes too soon costs a second trip.
[[maybe_unused]] constexpr uint32_t kCyclesToOutputs = 400;

// What is left of the outputs on arrival. A config that needs no exchange buffer loses the same bits.
__device__ __forceinline__ Quad asExchanged(Quad outputs) {
  outputs[3] = exact::bitCast<float>(exact::bitCast<uint32_t>(outputs[3]) & ~3U);
  return outputs;
}

// Eight rows have two pages, each [four groups][the step's parity][lane][4]. Shares that are read together
// then lie a kilobyte apart, and so in different parts of L2.
template <class Config>
struct OutputExchange {
  static constexpr int kShareWords = 4 * 32;

  uint32_t *near = nullptr, *remote = nullptr;  // where the lane's packet goes
  const uint32_t* pages[2] = {};                // where it finds each page's first

  __device__ __forceinline__ void open(const BlockContext<Config>& ctx, bool hasOutputs) {
    const PagesByPartition& all = ctx.task.pages;
    const int first = blockIdx.y * Config::kExchangePages + 2 * ctx.eight();
    const int side = __shfl_sync(~0U, lane() == 0 ? nearPartition(all, first) : 0, 0);
    const int own = ctx.group % 4 * 2 * kShareWords + 4 * (8 * t() + g());
    near = all.page(side, first + ctx.group / 4) + own;
    remote = all.page(1 - side, first + ctx.group / 4) + own;
    // A lane that has no outputs reads those of lane t = 0, which costs no traffic, and no test.
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) pages[i] = all.page(side, first + i) + 4 * ((hasOutputs ? 8 * t() : 0) + g());
  }

  __device__ __forceinline__ void advance() {
    const auto flip = [](auto*& place) MLP_INLINE_LAMBDA {
      place =
          reinterpret_cast<uint32_t*>(reinterpret_cast<uintptr_t>(place) ^ kShareWords * sizeof(uint32_t));
    };
    flip(near);
    flip(remote);
    flip(pages[0]);
    flip(pages[1]);
  }

  __device__ __forceinline__ void publish(const Quad& outputs, uint32_t tag) const {
    auto words = exact::bitCast<Fragment>(outputs);
    words[3] = (words[3] & ~3U) | (tag & 3U);
    storeRelaxed128(remote, words);
    storeRelaxed128(near, words);
  }

  // Returns add(the groups' shares), which it works out while it looks at their tags.
  template <class Add>
  __device__ __forceinline__ Quad gather(uint32_t tag, Add add) const {
    MLP_NO_UNROLL
    for (int polls = 0;; keepWaiting(++polls)) {
      Fragment words[Config::kSide];
      uint32_t wrong = 0;
      MLP_UNROLL
      for (int i = 0; i < Config::kSide; ++i) {
        words[i] = loadRelaxed128(pages[i / 4] + i % 4 * 2 * kShareWords);
        wrong |= words[i][3] ^ tag;
      }
      Quad total = add([&](int i) { return asExchanged(exact::bitCast<Quad>(words[i])); });
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) total[e] = readyNow(total[e]);
      if (__all_sync(~0U, wrong % 4 == 0)) return total;
    }
  }
};

}  // namespace mlp::persistent::sm90_f16
