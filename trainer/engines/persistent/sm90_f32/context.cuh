// One block's view of a launch. See layout.h.
#pragma once

#include "../../common/head.cuh"
#include "../common/clock.cuh"
#include "layout.h"

namespace mlp::persistent::sm90_f32 {

// Those called Due only keep a warpgroup out of L2 while that would slow the exchange.
enum NamedBarrier : uint8_t {
  kWeightsHere = 1,
  kDeltasHere,
  kAmongEpilogue,
  kSumsDue,
  kDeltasDue,
  kRecyclingDue
};

// A thread's place in its warpgroup.
__device__ inline unsigned groupThread() { return threadIdx.x % kWarpgroup; }

struct BlockContext {
  const Arguments& task;
  const Model& model;
  Shared& shared;
  Exchange& exchange;
  int split, tile;
  int depth;     // of the K split, in whole 16-wide tiles; not above zero if the block has no tile
  int segments;  // of 32 rows in the batch: two or four

  __device__ __forceinline__ explicit BlockContext(const Arguments& given)
      : task(given),
        model(given.model),
        shared(*dynamicShared<Shared>()),
        exchange(*static_cast<Exchange*>(given.exchange)),
        split(blockIdx.x / kTiles),
        tile(blockIdx.x % kTiles),
        depth(lesser(model.splitDepth, given.features.cols - split * model.splitDepth)),
        segments(given.schedule.batch > kRows / 2 ? 4 : 2) {}

  __device__ bool hasTile() const { return depth > 0; }
  __device__ bool hasRow() const { return int(blockIdx.x) < 32 * segments; }
  __device__ bool optimizesHead() const { return blockIdx.x >= kFirstOptimizer; }
  __device__ bool adam() const { return model.optimizer == Optimizer::kAdamW; }
  __device__ HeadVersion& version(unsigned index) const { return exchange.versions[index % 4]; }
  __device__ int partition() const { return shared.partitions[blockIdx.x]; }
  __device__ const Step<float>& step(int index) const { return task.schedule.step(task.modelIndex, index); }
};

}  // namespace mlp::persistent::sm90_f32
