// The sm90_f32 persistent kernel: split-K over 128 SMs, with specialised warps. layout.h says who owns what.
// X is the batch, W1 the first layer, H the hidden values and dH their gradient. One step:
//
//   GEMM warps, leading   | X·W1 (one K split), publish |       wait for dH        | Xᵀ·dH, update W1   |
//   GEMM warps, producing | start the next X, by TMA    |         poll dH          | Xᵀ·dH, update W1   |
//   row epilogue          | poll the head's weights     | sum, head, publish dH    | reset its slots    |
//   head optimiser        |                             |                          | update, publish W2 |
#pragma once

#include "gemm.cuh"
#include "head_optimizer.cuh"
#include "row_epilogue.cuh"

namespace mlp::persistent::sm90_f32 {

// The first barrier tells the epilogue warps that the block is ready, and the second is their word that all
// are.
__device__ __forceinline__ void awaitOtherBlocks() {
  namedBarrierSync(0, kThreads);
  namedBarrierSync(0, kThreads);
}

// One of the two head optimisers of a block that has no tile.
template <class Config>
__device__ __forceinline__ void runOptimizer(const BlockContext<Config>& ctx, int inBlock) {
  HeadOptimizer<Config> optimizer{ctx, inBlock};
  optimizer.open();
  awaitOtherBlocks();
  MLP_NO_UNROLL
  for (int index = 0; index < ctx.task.steps; ++index) {
    const UpdateRates<float> rates = ctx.step(index).rates;
    optimizer.takeGradient(index);
    if (ctx.clips()) optimizer.own.clip(Clipping<Config>{ctx, index}.awaitFactor());
    optimizer.update(index, rates);
    fenceAcqRel();
  }
  optimizer.close();
}

// The block's third warpgroup: the row epilogue, and perhaps a head optimiser too.
template <class Config>
struct EpilogueWarps {
  static constexpr int kPasses = Config::kPasses;

  const BlockContext<Config>& ctx;
  const Arguments& all = ctx.task;
  StepClock clock{all.cycles != nullptr};
  const RowEpilogue<Config> epilogue{ctx};
  RowBuffers<Config> buffers[kPasses]{};
  int sources[kPasses]{};  // the rows of the dataset, a step ahead

  __device__ __forceinline__ void run() {
    HeadOptimizer<Config> optimizer{ctx};
    const bool optimizes = !Config::kOptimizesApart && ctx.optimizesHead();
    const bool clips = ctx.clips() && (ctx.hasTile() || ctx.optimizesHead());
    if (optimizes) optimizer.open();
    openBuffers();
    learnPartitions();
    namedBarrierSync(0, kThreads);
    if (all.steps == 0 || (!ctx.hasRow() && !optimizes && !clips)) return;

    findSources(0);
    MLP_NO_UNROLL
    for (int index = 0; index < all.steps; ++index) {
      if (ctx.hasRow()) finishRows(index);
      UpdateRates<float> rates{};
      if (optimizes) {
        rates = ctx.step(index).rates;
        optimizer.takeGradient(index);
      }
      if (clips) {
        const Clipping<Config> clipping{ctx, index};
        recycleRows();
        clipping.sumSquares();
        optimizer.own.clip(clipping.awaitFactor());
      }
      if (optimizes) optimizer.update(index, rates);
      if (!clips) recycleRows();
      fenceAcqRel();
    }
    if (optimizes) optimizer.close();
    if (groupThread() + blockIdx.x == 0) clock.addTo(all.cycles);
  }

 private:
  // Resets the buffers that the warpgroup is to publish in, and then says in which L2 partition the block
  // lies.
  __device__ __forceinline__ void openBuffers() {
    if (groupThread() == 0)
      ctx.shared.partitions[blockIdx.x] = uint8_t(nearPartition(all.pages, 4 * blockIdx.x));
    namedBarrierSync(kAmongEpilogue, kWarpgroup);
    MLP_UNROLL
    for (int pass = 0; pass < kPasses; ++pass)
      buffers[pass].open(ctx, pass * kRows + blockIdx.x, epilogue.unit, epilogue.splits);
    namedBarrierSync(0, kThreads);
    if (groupThread() == 0) addRelease(ctx.exchange.partitions + blockIdx.x, 1 + ctx.partition());
    __syncwarp();
  }

  // Waits until every block has done that.
  __device__ __forceinline__ void learnPartitions() const {
    const uint32_t partition = pollAcquire(ctx.exchange.partitions + groupThread(), 1) - 1;
    if (groupThread() != blockIdx.x) ctx.shared.partitions[groupThread()] = uint8_t(partition);
    __syncwarp();
  }

  __device__ __forceinline__ void findSources(int index) {
    const int* rows = all.schedule.rows(all.modelIndex, lesser(index, all.steps - 1));
    MLP_UNROLL
    for (int pass = 0; pass < kPasses; ++pass)
      sources[pass] = rows[lesser<int>(pass * kRows + blockIdx.x, all.schedule.batch - 1)];
  }

  // The passes take turns in the first one's registers, so they share their code.
  __device__ __forceinline__ void finishRows(int index) {
    const Step<float> step = ctx.step(index);
    RowTarget<float> targets[kPasses];
    MLP_UNROLL
    for (int pass = 0; pass < kPasses; ++pass)
      targets[pass] = all.targets.row(sources[pass], ctx.model.last.outputs);
    findSources(index + 1);
    const HeadWeights<Config> head(ctx, index);
    MLP_NO_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) {
      if (ctx.model.loss == Loss::kCrossEntropy && step.smoothing == 0 && all.targets.values == nullptr) {
        epilogue.template finish<true>(index, pass, step, targets[0], buffers[0], head, clock);
      } else {
        epilogue.template finish<false>(index, pass, step, targets[0], buffers[0], head, clock);
      }
      const RowBuffers<Config> done = buffers[0];
      buffers[0] = buffers[kPasses - 1];
      buffers[kPasses - 1] = done;
      targets[0] = targets[kPasses - 1];
    }
    if (Config::kOptimizesApart && ctx.optimizesHead()) namedBarrierArrive(kHistoryDue, kThreads);
  }

  __device__ __forceinline__ void recycleRows() {
    if (!ctx.hasRow()) return;
    if (ctx.hasTile()) namedBarrierSync(kRecyclingDue, 2 * kWarpgroup);
    MLP_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) buffers[pass].recycle(epilogue.splits);
  }
};

// It needs the SMs, the shared memory and TMA of sm_90.
template <class Config>
__global__ void __launch_bounds__(kThreads, 1) trainSm90F32(MLP_GRID_CONSTANT Arguments arguments) {
  if constexpr (kHasTma) {
    const BlockContext<Config> ctx{arguments};
    for (unsigned i = threadIdx.x; i < sizeof(Shared<Config>) / sizeof(Quad); i += kThreads)
      dynamicShared<Quad>()[i] = Quad{};
    __syncthreads();
    initMbarriers(ctx.shared.barriers, Config::kPieces, [](int) { return kWarpgroup / 32; });
    __syncthreads();
    const int warpgroup =
        __shfl_sync(~0U, threadIdx.x / kWarpgroup, 0);  // so the compiler knows that a warp stays together
    if (warpgroup == 0) return EpilogueWarps<Config>{ctx}.run();
    if (Config::kOptimizesApart && ctx.optimizesHead()) return runOptimizer(ctx, warpgroup - 1);
    awaitOtherBlocks();
    if (!ctx.hasTile() || arguments.steps == 0) return;
    if constexpr (Config::kPasses == 1) {
      if (ctx.segments == 2) return GemmWarps<Config, 2>{ctx, warpgroup == 2}.run();
    }
    GemmWarps<Config, 4>{ctx, warpgroup == 2}.run();
  }
}

}  // namespace mlp::persistent::sm90_f32
