// How the groups of a spread config pass each other their shares of a layer's outputs, through L2.
//
// A lane's four outputs travel as one indivisible packet, whose last word gives its two lowest bits to the
// step's tag, so no barrier or fence is needed: readers poll for the tag. A packet goes to its readers' L2
// partitions (l2_pages.cuh). Odd and even steps have a place each, since one group may be a step ahead of
// another; a place is overwritten two steps on, which no group can reach until the readers have answered.
// A deep config's steps need only one place, since each of its two exchanges answers the other.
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

// Adds one share from each block along a side of the square.
template <class Config, class Share>
__device__ __forceinline__ Quad addInOrder(Share share) {
  Quad total;
  MLP_UNROLL
  for (int pair = 0; pair < kAllChains / 2; ++pair) {
    const Quad a = share(2 * pair / Config::kChains);
    const Quad b = Config::kChains == 1 ? share(2 * pair + 1) : Quad{};
    MLP_UNROLL
    for (int e = 0; e < 4; ++e) {
      const float both = Config::kChains == 1 ? a[e] + b[e] : a[e];
      total[e] = pair == 0 ? both : total[e] + both;
    }
  }
  return total;
}

// A mailbox takes a packet from each lane of each group. It is two pages, each [four groups][the step's
// parity][lane][4]. Shares that are read together then lie a kilobyte apart, and so in different parts of L2.
// Eight rows have a mailbox that all groups read, and in a deep config also one that each reads alone.
enum Mailbox : uint8_t { kCommon, kOwn };

template <class Config>
struct GroupExchange {
  static constexpr int kShareWords = 4 * 32;

  int groups = 0;             // the places of any others stay zeros
  uint32_t* words = nullptr;  // the lane's place in a share; each of these is added to it
  unsigned to[2] = {};        // the common mailbox, far and near
  unsigned toGroup = 0;       // in lane j, group j's own
  unsigned from[2][2] = {};   // the first share in each page of each Mailbox

  __device__ __forceinline__ void open(const BlockContext<Config>& ctx) {
    const PagesByPartition& all = ctx.task.pages;
    groups = ctx.task.groups;
    const int first = blockIdx.y * Config::kExchangePages + 2 * Config::kMailboxes * ctx.eight();
    const int near = __shfl_sync(~0U, lane() == 0 ? nearPartition(all, first) : 0, 0);
    // A lane that has no outputs reads those of lane t = 0, which costs no traffic, and no test.
    words = readyNow(all.first + 4 * ((ctx.hasOutputs() ? 8 * t() : 0) + g()));
    const auto place = [&](int side, int mailbox, int group) MLP_INLINE_LAMBDA {
      return all.numbers(side, first + 2 * mailbox + group / 4) * kPageWords + group % 4 * 2 * kShareWords;
    };
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) {
      to[i] = place(i == 0 ? 1 - near : near, 0, ctx.group);
      from[kCommon][i] = place(near, 0, 4 * i);
    }
    if constexpr (Config::kDeep) {
      // The groups tell each other their partitions, in the odd steps' place.
      Quad sides[Config::kSide];
      advance();
      publish({{float(near)}}, 1);
      gather(kCommon, 1, sides);
      advance();
      MLP_UNROLL
      for (int j = 0; j < Config::kSide; ++j) {
        if (lane() == j) toGroup = place(int(sides[j][0]), 1 + j, ctx.group);
      }
      MLP_UNROLL
      for (int i = 0; i < 2; ++i) from[kOwn][i] = place(near, 1 + ctx.group, 4 * i);
    }
  }

  __device__ __forceinline__ void advance() {
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) {
      to[i] ^= kShareWords;
      from[kCommon][i] ^= kShareWords;
    }
  }

  // To one group, or else to all.
  __device__ __forceinline__ void publish(const Quad& outputs, uint32_t tag, int group = -1) const {
    auto packet = exact::bitCast<Fragment>(outputs);
    packet[3] = (packet[3] & ~3U) | (tag & 3U);
    if (group < 0) storeRelaxed128(words + to[0], packet);
    storeRelaxed128(words + (group < 0 ? to[1] : __shfl_sync(~0U, toGroup, group)), packet);
  }

  // Waits for the groups' shares. Returns their sum, which it works out while it looks at their tags.
  __device__ __forceinline__ Quad gather(Mailbox mailbox, uint32_t tag, Quad (&shares)[Config::kSide]) const {
    MLP_NO_UNROLL
    for (int polls = 0;; keepWaiting(++polls)) {
      uint32_t wrong = 0;
      MLP_UNROLL
      for (int i = 0; i < Config::kSide; ++i) {
        const Fragment packet = loadRelaxed128(words + from[mailbox][i / 4] + i % 4 * 2 * kShareWords);
        wrong |= packet[3] ^ (i < groups ? tag : 0);
        shares[i] = asExchanged(exact::bitCast<Quad>(packet));
      }
      Quad total = addInOrder<Config>([&](int i) { return shares[i]; });
      MLP_UNROLL
      for (int e = 0; e < 4 && (mailbox == kOwn || !Config::kDeep); ++e) total[e] = readyNow(total[e]);
      if (__all_sync(~0U, wrong % 4 == 0)) return total;
    }
  }
};

}  // namespace mlp::persistent::sm90_f16
