// The generic persistent kernel: a network of any depth, as stages (stage.h) that plan.h fits to the GPU.
//
// The last layers are fused: their weights lie whole in shared memory, and a block takes its rows forward
// through them and backward without leaving the SM. Layers too wide for that are cut into tiles, a stage
// each. X is the batch, H the activations, dH the gradients at them, and each | an exchange between blocks
// (exchange.cuh). A step of three layers, in each layout:
//
//   wide layers    | X·W1, tiles | H1·W2, tiles | W3, loss, dH2 | dH2·W2ᵀ, tiles | Hᵀ·dH, update, tiles |
//   a wide first   | X·W1, tiles | W2, W3, loss, dH2, dH1: a few rows a block    | Hᵀ·dH, update, tiles |
//   narrow layers  | W1, W2, W3, loss, dH2, dH1, Hᵀ·dH: the block's rows         | add partials, update |
//   a block each   | W1, W2, W3, loss, dH2, dH1, Hᵀ·dH, update                                          |
//
// In float32 a wide first layer may be weight-stationary (stationary_tasks.h). With specialised blocks:
//
//   weight-stationary | X·W1 (one K split) | gather the next X              | Xᵀ·dH1, update W1         |
//   the others        | fetch W2, W3       | sum, W2, W3, loss, dH2, dH1    | Hᵀ·dH, update W2 and W3   |
#pragma once

#include "interpreter.cuh"

namespace mlp::persistent::generic {

// Moves the model's state between the engine's buffers and the workspace, a share for each block.
template <bool kSave, class T>
__device__ __forceinline__ void transferState(const BlockContext<T>& ctx) {
  const Regions& regions = ctx.all.regions;
  float* weights = ctx.template at<float>(regions.weights + ctx.version() * regions.versionBytes);
  MLP_NO_UNROLL
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < regions.parameterBytes / 4;
       i += gridDim.x * kThreads) {
    ctx.all.template transfer<kSave>(
        ctx.model(), ctx.all.optimizer == Optimizer::kAdamW, ctx.all.plainIndex[i], weights[i],
        ctx.template at<float>(regions.first)[i], ctx.template at<float>(regions.second)[i]);
    if constexpr (!kSave && kIsHalf<T>) ctx.template at<Half>(regions.halves)[i] = toHalf(weights[i]);
  }
}

// A step's program begins with an arrival at the grid barrier outstanding, and leaves one so.
template <class T>
__device__ __forceinline__ void beginLaunch(BlockContext<T>& ctx) {
  const Arguments<T>& all = ctx.all;
  const bool timed = all.cycles != nullptr && blockIdx.x + blockIdx.y == 0;
  const auto* program = reinterpret_cast<const Packet*>(all.programs.row(timed ? gridDim.x : blockIdx.x));
  MLP_NO_UNROLL
  for (int i = threadIdx.x; i < all.programs.cols * int(sizeof(Operation) / kPacketBytes); i += kThreads)
    cpAsync16(sharedAt<Packet>(all.programAt) + i, program + i);
  fetchStep(ctx, 0);
  MLP_NO_UNROLL
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < all.regions.exchangeVersionBytes / kPacketBytes;
       i += gridDim.x * kThreads)
    ctx.template at<Packet>(all.regions.exchange)[i] = {{kSentinel, kSentinel, kSentinel, kSentinel}};
  transferState<false>(ctx);
  ctx.barrier.arrive();
}

// x is the block within a model, and y the model.
template <class T>
__global__ void __launch_bounds__(kThreads, 1) trainGeneric(MLP_GRID_CONSTANT Arguments<T> all) {
  BlockContext<T> ctx{all};
  beginLaunch(ctx);
  MLP_NO_UNROLL
  for (; ctx.index < all.steps; ++ctx.index) {
    ctx.batchRows = ctx.step().rows;
    ctx.segmentRows = segmentLength(all.schedule.batch);
    ctx.order = ctx.orderOf(ctx.index);
    ctx.exchange = ctx.workspace + ctx.version() * all.regions.exchangeVersionBytes;
    ctx.otherExchange = ctx.workspace + (1 - ctx.version()) * all.regions.exchangeVersionBytes;
    runStep(ctx);
  }
  ctx.barrier.wait();
  ctx.barrier.arrive();  // weight-stationary blocks write W1 back after the last step's barrier
  ctx.barrier.wait();
  transferState<true>(ctx);
}

}  // namespace mlp::persistent::generic
