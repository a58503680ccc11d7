// The generic persistent kernel: split-K over the SMs, with specialised warps. layout.h says who owns what.
// X is the batch, W1 the first layer, H the hidden values and dH their gradient. One step in float32:
//
//   GEMM warps     | X·W1 (one K split), publish |        wait for dH         | Xᵀ·dH, update W1  |
//   row epilogue   | poll the head's weights | sum splits, head, publish dH | update the head   |
//   producer warps | start the next X, by TMA or cp.async      | poll dH     | wait for that X   |
//
// In float16 the products are short. The GEMM warps run the row epilogue too, and the producer warps poll and
// update the head.
#pragma once

#include "gemm_f16.cuh"
#include "gemm_f32.cuh"
#include "head_optimizer.cuh"
#include "producer.cuh"
#include "row_epilogue.cuh"

namespace mlp::persistent::generic {

template <class Config>
constexpr bool kIsFloat = std::is_same_v<typename Config::Sizes, FloatTileSizes>;

template <class Config>
using GemmOf = std::conditional_t<kIsFloat<Config>, FloatGemm<Config>, HalfGemm<Config>>;

// The consumers, or in float32 the first half of them.
template <class Config>
__device__ __forceinline__ void runGemm(const BlockContext<Config>& ctx) {
  constexpr int kWithProducers = Config::Sizes::kGemmThreads + kProducers;
  GemmOf<Config> tiles{ctx};
  tiles.template transfer<false>();
  namedBarrierSync(kBatchHere, kWithProducers);
  MLP_NO_UNROLL
  for (int index = 0; index < ctx.arguments.steps; ++index) {
    const Step<float>& step = ctx.staged(index).step;
    const uint32_t tag = index + 1;
    ctx.clock.reach(kStepBegun);
    tiles.forward(ctx.features(index), step.rows, tag);
    ctx.clock.reach(kForwardDone);
    // nvcc 12.0 cannot parse a branch of `if constexpr` that starts with a temporary in braces.
    if constexpr (!kIsFloat<Config>) {
      RowEpilogue<Config, GemmOf<Config>> epilogue{ctx};
      epilogue.finish(index, Step<float>(step), tag);
    }
    tiles.backward(ctx.features(index), step, tag);
    namedBarrierArrive(kStepOver, kWithProducers);
    namedBarrierSync(kBatchHere, kWithProducers);
    ctx.clock.reach(kStepDone);
  }
  tiles.template transfer<true>();
  ctx.reportClock(0);
}

// In float32, the other half of the consumers. They keep the columns too, and only the exchange holds them
// back.
template <class Config>
__device__ __forceinline__ void runEpilogue(const BlockContext<Config>& ctx) {
  const HeadOptimizer<Config> columns{ctx};
  columns.template transfer<false>();
  MLP_NO_UNROLL
  for (int index = 0; index < ctx.arguments.steps; ++index) {
    const uint32_t tag = index + 1;
    namedBarrierSync(kHeadDue, kConsumers);
    const Step<float> step = ctx.staged(index).step;
    columns.pollHead(step.rows, tag);
    namedBarrierSync(kAmongEpilogue, kWarpgroup);
    RowEpilogue<Config, GemmOf<Config>>{ctx}.finish(index, step, tag);
    columns.update(step, tag);
  }
  columns.template transfer<true>();
  ctx.reportClock(Config::Sizes::kGemmThreads);
}

// The producers. In float16 they keep the columns, and in float32 they poll for the tiles' deltas.
template <class Config>
__device__ __forceinline__ void runProducer(const BlockContext<Config>& ctx) {
  constexpr int kWithGemm = Config::Sizes::kGemmThreads + kProducers;
  const Producer<Config> producer{ctx};
  const HeadOptimizer<Config> columns{ctx};

  const bool fetchesAhead = ctx.layout.featureBuffers == 2;
  // Handing the batch over lets the GEMM warps start the next step, so nothing else may let them finish it
  // before the producers have left kStepOver: they would be counted there twice. In float16 they wait for the
  // producers' head. In float32, those with no tiles wait for nothing, so the batch must come after.
  const bool handsOverEarly = fetchesAhead && !kIsFloat<Config>;
  if constexpr (!kIsFloat<Config>) columns.template transfer<false>();
  producer.stageRows(0);
  producer.stage(0);
  namedBarrierSync(kAmongProducers, kProducers);
  producer.fetchFeatures(0);
  producer.finishFetch(0);
  namedBarrierArrive(kBatchHere, kWithGemm);
  MLP_NO_UNROLL
  for (int index = 0; index < ctx.arguments.steps; ++index) {
    const Step<float> step = ctx.staged(index).step;
    const uint32_t tag = index + 1;

    if constexpr (!kIsFloat<Config>) {
      columns.pollHead(step.rows, tag);
      namedBarrierArrive(kHeadDue, kBlockThreads);
    }
    if (fetchesAhead) producer.fetchFeatures(index + 1);  // any later, and it would slow the exchanges
    producer.stage(index + 1);
    namedBarrierSync(kDeltasDue, Config::Sizes::kEpilogueThreads + kProducers);

    if constexpr (kIsFloat<Config>) {
      FloatGemm<Config> gemm{ctx};
      gemm.pollDeltas(groupThread(), step.rows, tag);
    }

    if (fetchesAhead) producer.finishFetch(index + 1);
    if (handsOverEarly) namedBarrierArrive(kBatchHere, kWithGemm);
    if constexpr (!kIsFloat<Config>) columns.update(step, tag);
    namedBarrierSync(kStepOver, kWithGemm);
    if (!fetchesAhead) {
      producer.fetchFeatures(index + 1);
      producer.finishFetch(index + 1);
    }
    if (!handsOverEarly) namedBarrierArrive(kBatchHere, kWithGemm);
  }
  if constexpr (!kIsFloat<Config>) columns.template transfer<true>();
}

// x is the block within a model, and y the model. The fixed config needs the SMs and shared memory of sm_90.
template <class Config>
__global__ void __launch_bounds__(kBlockThreads, 1)
    trainGeneric(MLP_GRID_CONSTANT Arguments<typename Config::Sizes> arguments) {
  if constexpr (!Config::kFixed || kCodeCapability >= 90) {
    const Layout& layout = Config::layout(arguments.layout);
    const BlockContext<Config> ctx(arguments, layout);
    for (int i = 4 * threadIdx.x; i < layout.sharedFloats; i += 4 * kBlockThreads)
      storePacked(ctx.shared + i, Quad{});
    __syncthreads();
    initMbarriers(ctx.tmaBarrier(), 1, [](int) { return kProducers; });
    __syncthreads();
    if (threadIdx.x >= kConsumers) {
      runProducer(ctx);
    } else if (kIsFloat<Config> && threadIdx.x >= Config::Sizes::kGemmThreads) {
      runEpilogue(ctx);
    } else {
      runGemm(ctx);
    }
  }
}

template <class Config>
void launchKernel(const Arguments<typename Config::Sizes>& arguments, int models) {
  launchCooperative<trainGeneric<Config>>("trainGeneric", dim3(arguments.layout.blocks, models),
                                          kBlockThreads, arguments.layout.sharedBytes(), arguments);
}

}  // namespace mlp::persistent::generic
