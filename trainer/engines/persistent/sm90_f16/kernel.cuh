// The sm90_f16 persistent kernel: wgmma and split-K within thread block clusters, with specialised warps.
// layout.h says who owns what. X is the batch, W1 the first layer, H the hidden values and dH their gradient.
// One step:
//
//   GEMM warps     | X·W1 (wgmma), send the sums |  start the next X, wait for dH  | Xᵀ·dH, update W1 |
//   row epilogue   |   wait for partial sums     | H, exchange outputs, send dH    |                  |
//   head optimiser | update W2 for the last step |                                 | send H to group  |
//
// In the dense config one GEMM warpgroup is also the row epilogue, and the other the head optimiser.
#pragma once

#include "gemm.cuh"
#include "head_optimizer.cuh"
#include "producer.cuh"
#include "row_epilogue.cuh"

namespace mlp::persistent::sm90_f16 {

enum Role : uint8_t { kGemmRole = 1, kEpilogueRole = 2, kOptimizerRole = 4 };

// Each kind of warp runs its own copy of the loop, and so spends no registers on another's state.
template <class Config, int kRoles>
struct WarpRole {
  static constexpr bool kIsGemm = (kRoles & kGemmRole) != 0;
  static constexpr bool kIsEpilogue = (kRoles & kEpilogueRole) != 0,
                        kIsOptimizer = (kRoles & kOptimizerRole) != 0;
  static constexpr bool kOnlyKeeps = kRoles == kOptimizerRole;  // its last update is made within the loop

  const BlockContext<Config>& ctx;
  unsigned warpgroup = 0;  // among those that multiply
  GemmWarps<Config> tile{ctx, warpgroup};
  HeadOptimizer<Config> optimizer{ctx};
  Producer<Config> producer{ctx};
  GroupExchange<Config> exchange{};
  StepClock clock{!kIsOptimizer && warpgroup == 0 && ctx.task.cycles != nullptr};

  __device__ __forceinline__ void run() {
    MLP_NO_UNROLL
    for (int index = 0; index < Producer<Config>::kAhead; ++index) fetch(index);
    if constexpr (kIsEpilogue && !Config::kOneCluster) exchange.open(ctx);
    if (kIsGemm) tile.template transfer<false>();
    if (kIsOptimizer) optimizer.template transfer<false>();
    Producer<Config>::await(ctx, 0);
    if (kIsGemm && Config::kHoldsFeatures) tile.holdRows(0);
    asyncProxyFence();
    namedBarrierSync(0, Config::kThreads);

    MLP_NO_UNROLL
    for (int index = 0; index < ctx.turn.steps + kOnlyKeeps; ++index) step(index);

    if (ctx.turn.steps == 0) return;
    if (kIsGemm) tile.template transfer<true>();
    if (kIsOptimizer && !kOnlyKeeps) optimizer.prepare(ctx.turn.steps);
    if (kIsOptimizer) optimizer.template transfer<true>();
    if (threadIdx.x % kGemmThreads + blockIdx.x + blockIdx.y == 0) clock.addTo(ctx.task.cycles);
  }

 private:
  __device__ __forceinline__ void fetch(int index) {
    if (!kIsGemm || warpgroup != 0) return;
    if (threadIdx.x == 127) producer.fetch(index);
    __syncwarp();
  }

  // Keeps the tensor cores awake from the cycle at which the outputs were sent until the deltas are near.
  __device__ __forceinline__ static void keepWarmAfter(uint32_t sent) {
    constexpr uint32_t kGap = 550;
    MLP_NO_UNROLL
    for (int i = 1; i <= (Config::kDeep ? 6 : 3); ++i) {
      pauseSince(sent, i * kGap);
      keepTensorCoresWarm();
    }
  }

  __device__ __forceinline__ void step(int index) {
    if (kIsGemm) clock.reach(kStepBegun);
    // A head optimiser that multiplies so starts its product late, and the epilogue warps' sums travel
    // meanwhile.
    if (kIsOptimizer) optimizer.prepare(index);
    if (kOnlyKeeps && index == ctx.turn.steps) return;
    // Once the whole cluster has come by here, the last step's history and deltas may be overwritten.
    if (kIsGemm) {
      tile.forward(index, [&]() MLP_INLINE_LAMBDA {
        clusterArrive<false>();
        if (!Config::kSpecialized) fetch(index + Producer<Config>::kAhead);
      });
      clock.reach(kForwardDone);
      if (Config::kSpecialized) fetch(index + Producer<Config>::kAhead);
      tile.applyMomentum(ctx.staged(index).step.rates);
      if (Config::kSpecialized && warpgroup == 1) keepTensorCoresWarm();
    } else {
      clusterArrive<false>();
    }

    if (kIsEpilogue) {
      if (!kIsGemm) Producer<Config>::await(ctx, index);
      RowEpilogue<Config> epilogue{ctx, clock, exchange, index};
      epilogue.forward();
      epilogue.backward();
      if (!Config::kOneCluster && !Config::kDeep) exchange.advance();
    } else {
      clusterWait();
    }

    if (kIsOptimizer) optimizer.shareHistory(index);

    if (kIsGemm) {
      const UpdateRates<float> rates = ctx.staged(index).step.rates;
      if (Config::kSpecialized) {
        Producer<Config>::await(ctx, index + 1);
        // Shared memory has nothing else to do while the outputs cross the chip.
        namedBarrierSync(kOutputsSent, kGemmThreads + 32 * Config::kEpilogueWarps);
        const uint32_t sent = cycleCount();
        if (warpgroup == 1) keepTensorCoresWarm();
        if (Config::kHoldsFeatures) tile.holdColumns(index);
        if (Config::kHoldsFeatures) tile.holdRows(index + 1);
        if (warpgroup == 1) keepWarmAfter(sent);
      }
      mbarrierWait(ctx.barrier(kDeltas), index);
      asyncProxyFence();
      clock.reach(kLastDeltas);
      tile.backward(index, rates);
      if (!Config::kSpecialized) Producer<Config>::await(ctx, index + 1);
      asyncProxyFence();
      namedBarrierSync(kAmongGemm, kGemmThreads);
      clock.reach(kStepDone);
    }
  }
};

// x is the block within a model, and y the turn.
template <class Config>
#ifdef MLP_EMULATED
__attribute__((noinline))  // or the emulator compiles a second copy for AVX2, which gains little
#endif
__global__ void
__launch_bounds__(Config::kThreads, 1) trainSm90F16(MLP_GRID_CONSTANT Arguments<Config> arguments) {
  static_assert(sizeof(Shared<Config>) <= 227 << 10, "what sm_90 grants");
  if constexpr (kIsSm90a) {
    const BlockContext<Config> ctx(arguments);
    for (unsigned i = threadIdx.x; i < sizeof(Shared<Config>) / sizeof(Quad); i += Config::kThreads)
      dynamicShared<Quad>()[i] = Quad{};
    __syncthreads();
    initMbarriers(ctx.shared.barriers, kFeatures + Config::kBatches, [](int name) {
      if (name == kW2Ready) return Config::kUnitTiles;
      return name >= kW3Ready ? 1 : name == kSums ? Config::kChains : Config::kEpilogueWarps;
    });
    clusterArrive<true>();
    clusterWait();
    const int role = __shfl_sync(~0U, warp(), 0);  // so the compiler knows that a warp stays together
    // A copy of the loop for each GEMM warpgroup makes the shortest step 2% shorter, but is slow to compile.
    constexpr bool kApart = Config::kPlain || !Config::kSpecialized;
    if (kApart && role < 4) {
      WarpRole<Config, kGemmRole | (Config::kSpecialized ? 0 : kEpilogueRole)>{ctx, 0}.run();
    } else if (!Config::kSpecialized || role < 8) {
      WarpRole<Config, kGemmRole | (Config::kSpecialized ? 0 : kOptimizerRole)>{
          ctx, kApart ? 1 : unsigned(role) / 4}
          .run();
    } else if (role < 8 + Config::kEpilogueWarps) {
      WarpRole<Config, kEpilogueRole>{ctx}.run();
    } else {
      WarpRole<Config, kOptimizerRole>{ctx}.run();
    }
    __syncwarp();
    clusterArrive<false>();  // no block may end while another still sends to it
    clusterWait();
  }
}

template <class Config>
void launchKernel(const Arguments<Config>& all) {
  const int turns = all.batches.rows;
  if (all.batches.cols > 0) {
    const dim3 grid(ceilDiv(all.features.cols, Config::kDepth) * Config::kColumns, all.batches.cols, turns);
    LAUNCH(layOutBatches, grid, 4 * kRows, all);
  }
  launchCooperative<trainSm90F16<Config>>("trainSm90F16", dim3(all.groups * Config::kSide, turns),
                                          Config::kThreads, sizeof(Shared<Config>), all,
                                          Config::kClusterBlocks);
}

}  // namespace mlp::persistent::sm90_f16
