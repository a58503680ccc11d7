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

// Resets the buffers that the warpgroup is to publish in, and then says in which L2 partition the block lies.
__device__ __forceinline__ void openBuffers(const BlockContext& ctx, RowEpilogue& epilogue,
                                            const HeadOptimizer& optimizer) {
  if (groupThread() == 0)
    ctx.shared.partitions[blockIdx.x] = uint8_t(nearPartition(ctx.task.pages, 4 * blockIdx.x));
  namedBarrierSync(kAmongEpilogue, kWarpgroup);
  epilogue.openBuffers();
  for (int index = 0; index < 4 && ctx.optimizesHead(); ++index) optimizer.resetVersion(index);
  namedBarrierSync(kAmongEpilogue, kWarpgroup);
  if (groupThread() == 0) addRelease(ctx.exchange.partitions + blockIdx.x, 1 + ctx.partition());
  __syncwarp();
}

// Waits until every block has done that.
__device__ __forceinline__ void learnPartitions(const BlockContext& ctx) {
  const uint32_t partition = pollAcquire(ctx.exchange.partitions + groupThread(), 1) - 1;
  if (groupThread() != blockIdx.x) ctx.shared.partitions[groupThread()] = uint8_t(partition);
  __syncwarp();
}

template <bool kSmooth>
__device__ __forceinline__ void runEpilogue(const BlockContext& ctx) {
  const Arguments& all = ctx.task;
  StepClock clock{all.cycles != nullptr};
  RowEpilogue epilogue{ctx, clock};
  HeadOptimizer optimizer{ctx};
  openBuffers(ctx, epilogue, optimizer);
  learnPartitions(ctx);
  namedBarrierSync(0, kThreads);
  if (all.steps == 0 || (!ctx.hasRow() && !ctx.optimizesHead())) return;
  if (ctx.optimizesHead()) {
    optimizer.transfer<false>();
    optimizer.publishHead(0);
  }

  const auto datasetRow = [&](int index) MLP_INLINE_LAMBDA {
    return all.schedule.rows(all.modelIndex,
                             lesser(index, all.steps - 1))[lesser(epilogue.row, all.schedule.batch - 1)];
  };
  int row = datasetRow(0);
  MLP_NO_UNROLL
  for (int index = 0; index < all.steps; ++index) {
    if (ctx.hasRow()) {
      const Step<float> step = ctx.step(index);
      const RowTarget<float> target = all.targets.row(row, ctx.model.last.outputs);
      row = datasetRow(index + 1);
      const HeadWeights head(ctx, index);
      if (ctx.model.loss == Loss::kCrossEntropy && step.smoothing == 0 && all.targets.values == nullptr) {
        epilogue.finish<true, kSmooth>(index, step, target, head);
      } else {
        epilogue.finish<false, kSmooth>(index, step, target, head);
      }
    }
    if (ctx.optimizesHead()) {
      optimizer.update(index);
      optimizer.publishHead(index + 1);
    }
    if (ctx.hasRow()) {
      if (ctx.hasTile()) namedBarrierSync(kRecyclingDue, 2 * kWarpgroup);
      epilogue.recycleSlots();
    }
    fenceAcqRel();
  }
  if (ctx.optimizesHead()) optimizer.transfer<true>();
  if (groupThread() + blockIdx.x == 0) clock.addTo(all.cycles);
}

// It needs the SMs, the shared memory and TMA of sm_90. Activations other than ReLU have a kernel of their
// own, since their mere presence slows ReLU's step.
template <class Given, bool kSmooth>
__global__ void __launch_bounds__(kThreads, 1) trainSm90F32(MLP_GRID_CONSTANT Given arguments) {
  if constexpr (kHasTma) {
    const BlockContext ctx(arguments);
    for (unsigned i = threadIdx.x; i < sizeof(Shared) / sizeof(Quad); i += kThreads)
      dynamicShared<Quad>()[i] = Quad{};
    __syncthreads();
    initMbarriers(ctx.shared.barriers, kBatches, [](int) { return kWarpgroup / 32; });
    __syncthreads();
    const int warpgroup =
        __shfl_sync(~0U, threadIdx.x / kWarpgroup, 0);  // so the compiler knows that a warp stays together
    if (warpgroup == 0) return runEpilogue<kSmooth>(ctx);
    namedBarrierSync(0, kThreads);
    if (!ctx.hasTile() || arguments.steps == 0) return;
    if (ctx.segments == 2) {
      GemmWarps<2>{ctx, warpgroup == 2}.run();
    } else {
      GemmWarps<4>{ctx, warpgroup == 2}.run();
    }
  }
}

template <bool kSmooth, class Given>
void launchKernel(const Given& arguments) {
  launchCooperative<trainSm90F32<Given, kSmooth>>("trainSm90F32", kBlocks, kThreads, sizeof(Shared),
                                                  arguments, arguments.multicast ? 2 : 1);
}

}  // namespace mlp::persistent::sm90_f32
