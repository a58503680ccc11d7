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
  kFactorHere,
  kAmongEpilogue,
  kAmongOptimizer,  // and the next
  kSumsDue = kAmongOptimizer + 2,
  kHistoryDue,
  kDeltasDue,
  kRecyclingDue,
  kSquaresDue
};

// A thread's place in its warpgroup.
__device__ inline unsigned groupThread() { return threadIdx.x % kWarpgroup; }

template <class Config>
struct BlockContext {
  static_assert(sizeof(Shared<Config>) <= 227 << 10, "what sm_90 grants");

  const Arguments& task;
  const Model& model = task.model;
  Shared<Config>& shared = *dynamicShared<Shared<Config>>();
  Exchange<Config>& exchange = *static_cast<Exchange<Config>*>(task.exchange);

  // Neighbouring blocks share a K split. If it has an odd number of tiles, its last comes after all the
  // pairs.
  const int tiles = Config::kChunks == 1 ? kFixedUnits / kStripUnits : task.tiles, paired = tiles & ~1;
  const bool isPaired = Config::kChunks == 1 || int(blockIdx.x) < model.splits * paired;
  const int split = isPaired ? int(blockIdx.x / paired) : int(blockIdx.x) - model.splits * paired;
  const int firstUnit = (isPaired ? int(blockIdx.x % paired) : paired) * Config::kStrips * kStripUnits;
  // Of the K split, in whole 16-wide tiles; not above zero if the block has no tile.
  const int depth = int(blockIdx.x) < tileBlocks()
                        ? lesser(model.splitDepth, task.features.cols - split * model.splitDepth)
                        : 0;
  const int segments =
      Config::kPasses > 1 || task.schedule.batch > kRows / 2 ? 4 : 2;  // of 32 rows in a pass

  __device__ int tileBlocks() const { return model.splits * tiles; }
  __device__ int paddedUnits() const { return tiles * Config::kStrips * kStripUnits; }
  __device__ bool hasTile() const { return depth > 0; }
  __device__ bool hasRow() const { return int(blockIdx.x) < 32 * segments; }
  __device__ int fromLast() const { return kBlocks - 1 - int(blockIdx.x); }
  __device__ bool optimizesHead() const {
    return fromLast() * (Config::kOptimizesApart ? 2 : 1) * kStripUnits < paddedUnits();
  }
  __device__ bool adam() const { return model.optimizer == Optimizer::kAdamW; }
  __device__ bool clips() const { return !Config::kPlain && task.clipping.parameters > 0; }
  __device__ HeadVersion<Config>& version(unsigned index) const { return exchange.versions[index % 4]; }
  __device__ int partition() const { return shared.partitions[blockIdx.x]; }
  __device__ const Step<float>& step(int index) const { return task.schedule.step(task.modelIndex, index); }

  // Between the hidden units and their positions in the head: see HeadVersion. A wide head's segments have 48
  // units or 64, and units that the model lacks take the positions that are left.
  __device__ bool hasGaps() const { return Config::kChunks > 1 && segmentLength(model.last.inputs) == 48; }
  __device__ int positionOf(int unit) const {
    return !hasGaps() ? unit : unit < 384 ? unit + unit / 48 * 16 : (unit - 384) / 16 * 64 + 48 + unit % 16;
  }
  __device__ int unitAt(int position) const {
    const int segment = position / 64, within = position % 64;
    return !hasGaps() ? position : within < 48 ? 48 * segment + within : 384 + 16 * segment + within - 48;
  }
};

}  // namespace mlp::persistent::sm90_f32
