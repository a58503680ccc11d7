// One block's view of a launch: its place in the square, and the other blocks' memory. See layout.h.
#pragma once

#include "../common/clock.cuh"
#include "layout.h"

namespace mlp::persistent::sm90_f16 {

__device__ inline unsigned warp() { return threadIdx.x / 32; }
__device__ inline int lane() { return threadIdx.x % 32; }
__device__ inline int g() { return threadIdx.x % 32 / 4; }  // as in mma.cuh
__device__ inline int t() { return threadIdx.x % 4; }

template <bool kTransposed, class Words>
__device__ __forceinline__ Fragment loadMatrices(const Words& row) {
  return ldmatrix<kTransposed>(reinterpret_cast<const Half*>(&row));
}

// Barriers within a block. The last two are between epilogue warps and head optimisers.
enum NamedBarrier : uint8_t { kAmongGemm = 1, kOutputsSent, kHeadReady, kHistoryLeft };

template <class Config>
constexpr int kHeadThreads = 2 * 32 * Config::kEpilogueWarps;

// The number of a warp among those that share its role.
template <class Config>
__device__ unsigned roleWarp() {
  return threadIdx.x / 32 % Config::kEpilogueWarps;
}

template <class Config>
struct BlockContext {
  const Arguments<Config>& task;
  const Model& model;
  Shared<Config>& shared;
  const Turn& turn;
  int group, split;
  int splits;  // that have any inputs

  __device__ __forceinline__ explicit BlockContext(const Arguments<Config>& given)
      : task(given),
        model(given.model),
        shared(*dynamicShared<Shared<Config>>()),
        turn(given.turns[blockIdx.y]),
        group(blockIdx.x / Config::kSide),
        split(blockIdx.x % Config::kSide),
        splits(ceilDiv(unsigned(given.features.cols), Config::kDepth)) {}

  __device__ bool adam() const {
    return Config::kSpecialized && !Config::kPlain && model.optimizer == Optimizer::kAdamW;
  }
  __device__ Staged& staged(unsigned index) const { return shared.staged[index % 4]; }
  __device__ Mbarrier* barrier(int name) const { return shared.barriers + name; }

  // Where another block has what is `place` in this one.
  __device__ __forceinline__ DsmemAddress remote(int inGroup, int inSplit, const void* place) const {
    return dsmemAddress(place, (Config::kOneCluster ? inGroup * Config::kSide : 0) + inSplit);
  }

  // The `step`th block after this one along a side. If each block sends in this order, no two pick the same.
  __device__ static int after(int own, int step) { return unsigned(own + step) % Config::kSide; }

  // A block's share for itself is an ordinary store, which is far quicker. Each warp that makes one then
  // announces its part of what the other blocks send.
  __device__ __forceinline__ void arrive(MbarrierName name, unsigned bytes) const {
    __syncwarp();
    if (lane() == 0) mbarrierExpectBytes(barrier(name), bytes);
  }

  // The rows of a warp that finishes or keeps, and a lane's part of them.
  __device__ unsigned eight() const { return split * Config::kEpilogueWarps + roleWarp<Config>(); }
  __device__ int row() const { return 8 * eight() + g(); }
  __device__ bool hasOutputs() const { return Config::kDeep || 4 * t() < task.last.outputs; }  // to exchange
  __device__ Fragment* partOf(SwizzledTile (&column)[kRows / 8]) const {
    return &column[eight()].at(g(), t());
  }

  // Every group has the row's loss, and the first one passes it on.
  __device__ __forceinline__ void report(int index, int ofRow, const LossTerms<float>& loss) const {
    if (group == 0 && ofRow < task.schedule.batch)
      task.schedule.rowLosses(turn.model, turn.first + index)[ofRow] = loss.value();
  }

  template <bool kSave>
  __device__ __forceinline__ void transfer(int index, float& weight, float& first, float& second) const {
    task.template transfer<kSave>(turn.model, adam(), index, weight, first, second);
  }
};

// The way to one place in each of the other blocks along a side of the square.
template <class Config>
struct Routes {
  DsmemAddress places[Config::kSide - 1], barriers[Config::kSide - 1];

  __device__ __forceinline__ Routes(const BlockContext<Config>& ctx, bool withinGroup, const void* place,
                                    MbarrierName name) {
    MLP_UNROLL
    for (int i = 0; i < Config::kSide - 1; ++i) {
      const int group = withinGroup ? ctx.group : ctx.after(ctx.group, i + 1);
      const int split = withinGroup ? ctx.after(ctx.split, i + 1) : ctx.split;
      places[i] = readyNow(ctx.remote(group, split, place));
      barriers[i] = readyNow(ctx.remote(group, split, ctx.barrier(name)));
    }
  }

  template <class Value>
  __device__ __forceinline__ void sendToAll(const Value& value, int offset = 0) const {
    MLP_UNROLL
    for (int i = 0; i < Config::kSide - 1; ++i)
      storeAsync(places[i] + offset, exact::bitCast<Fragment>(value), barriers[i]);
  }
};

}  // namespace mlp::persistent::sm90_f16
