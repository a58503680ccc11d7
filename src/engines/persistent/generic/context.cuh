// One block's view of a launch: its roles, and where things lie. See layout.h.
#pragma once

#include "../../../device/ptx/mma.cuh"
#include "../../../device/ptx/tma.cuh"
#include "../../common/head.cuh"
#include "../common/clock.cuh"
#include "../common/tagged_words.cuh"
#include "layout.h"

namespace mlp::persistent::generic {

// The barriers by which a block's warpgroups hand work to each other. Those called Due only keep a warpgroup
// from polling long before there can be anything to find, which would slow every other access to L2.
enum NamedBarrier : uint8_t {
  kAmongEpilogue = 1,
  kAmongFew,  // the first four warps of them
  kAmongProducers,
  kAmongOptimizer,  // the head optimiser
  kHeadDue,         // float32: the step has begun, so the head should be published. Float16: it is here
  kSumsDue,         // float32: the chunk with the block's own rows is published
  kDeltasDue,       // the block's rows are gathered
  kStepOver,        // the GEMM warps are done with the batch
  kBatchHere,       // the producers have brought the next one
  kChunkDeltas,     // and a chunk's deltas; one barrier for each chunk
};

constexpr int kBlockThreads = kConsumers + kProducers;

// The producers are a warpgroup, and so is each half of the consumers. This is a thread's place in its own.
constexpr int kWarpgroup = kProducers;
__device__ inline int groupThread() { return threadIdx.x % kWarpgroup; }

template <class Config>
struct BlockContext {
  using Sizes = typename Config::Sizes;
  using Word = typename Sizes::Word;
  using Feature = typename Sizes::Feature;

  const Arguments<Sizes>& arguments;
  const Layout& layout;
  const Model& model;
  float* shared;
  Word* exchange;
  int modelIndex;
  int split, firstTile, tiles;  // the last blocks may have no tiles
  int depth;                    // of the K split, in whole 16-wide tiles
  mutable StepClock clock{arguments.cycles != nullptr};

  __device__ __forceinline__ BlockContext(const Arguments<Sizes>& all, const Layout& configLayout)
      : arguments(all),
        layout(configLayout),
        model(all.model),
        shared(dynamicShared<float>()),
        exchange(static_cast<Word*>(all.exchange) + size_t(blockIdx.y) * layout.exchangeWords),
        modelIndex(all.firstModel + blockIdx.y),
        split(blockIdx.x / layout.blocksPerSplit),
        firstTile(blockIdx.x % layout.blocksPerSplit * layout.tilesPerBlock),
        tiles(split < model.splits ? lesser(layout.tilesPerBlock, layout.tiles() - firstTile) : 0),
        depth(lesser(model.splitDepth, all.features.cols - split * model.splitDepth)) {}

  __device__ int firstRow() const { return blockIdx.x * layout.head.rows; }
  __device__ int rowsOf(int batchRows) const { return lesser(layout.head.rows, batchRows - firstRow()); }
  __device__ bool adam() const { return layout.moments == 2 && model.optimizer == Optimizer::kAdamW; }

  __device__ Feature* features(unsigned step) const {
    return reinterpret_cast<Feature*>(shared + (step & (layout.featureBuffers - 1)) * layout.featureFloats);
  }
  __device__ Staged& staged(unsigned step) const {
    return reinterpret_cast<Staged*>(shared + layout.stagedAt)[step % Staged::kSlots];
  }
  __device__ Head head() const { return {layout.head, shared + layout.headAt, model.last.outputs}; }

  __device__ int sumsPitch() const { return layout.splits * layout.head.units; }
  __device__ Word* partialSums(int row, int ofSplit) const {
    return exchange + (row * sumsPitch() + ofSplit * layout.head.units);
  }
  __device__ Word* tileDeltas(int row, int unit) const {
    return exchange + layout.deltasAt + (row * layout.head.units + unit);
  }
  __device__ Word* hiddenDeltas(int row, int unit) const { return quads(row, unit); }
  __device__ Word* hiddenValues(int row, int unit) const {
    return quads(row, unit) + layout.head.units * layout.rowPitch;
  }
  __device__ Word* outputDeltas(int row, int output) const {
    return quads(row, output) + 2 * layout.head.units * layout.rowPitch;
  }
  __device__ Word* published() const { return exchange + layout.publishedAt; }

  template <bool kSave>
  __device__ __forceinline__ void transfer(int index, float& weight, float& first, float& second) const {
    arguments.template transfer<kSave>(modelIndex, adam(), index, weight, first, second);
  }

  __device__ int tileWeight(int tile, int input, int unit) const {
    return input < depth
               ? model.first.weight(split * model.splitDepth + input, (firstTile + tile) * kTileUnits + unit)
               : -1;
  }

  __device__ Mbarrier* tmaBarrier() const { return reinterpret_cast<Mbarrier*>(&staged(0) + Staged::kSlots); }

  // The first thread of a role in the first block passes on its readings.
  __device__ __forceinline__ void reportClock(int firstThread) const {
    if (clock.on && int(threadIdx.x) == firstThread && blockIdx.x + blockIdx.y == 0)
      clock.addTo(arguments.cycles);
  }

 private:
  __device__ Word* quads(int row, unsigned column) const {
    return exchange + layout.quadsAt + ((column / 4 * layout.rowPitch + row) * 4 + column % 4);
  }
};

// Updates four parameters. The weights are in registers, and the moments in shared memory.
template <bool kAdam>
__device__ __forceinline__ void updateQuad(const UpdateRates<float>& rates, const Quad& gradient,
                                           Quad& weights, float* firstAt, float* secondAt) {
  Quad first = loadQuad(firstAt);
  if constexpr (kAdam) {
    Quad second = loadQuad(secondAt);
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) adamUpdate(rates, gradient[i], weights[i], first[i], second[i]);
    storePacked(secondAt, second);
  } else {
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) sgdUpdate(rates, gradient[i], weights[i], first[i]);
  }
  storePacked(firstAt, first);
}

}  // namespace mlp::persistent::generic
