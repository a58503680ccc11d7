// The resident kernel for clusters: see layout.h.

namespace clusters {

using cluster::Arguments;
using resident::Milestone;
using resident::Model;
using namespace cluster;

#include "site.cuh"

#include "batches.cuh"

#include "../resident/clock.cuh"
#include "mailbox.cuh"
#include "row_team.cuh"
#include "tile.cuh"

#include "finisher.cuh"
#include "keeper.cuh"

enum Duty : uint8_t { kMultiplies = 1, kFinishes = 2, kKeeps = 4 };

// Each kind of warp runs its own copy of the loop, and so spends no registers on another's state.
template <class F, int kDuties, unsigned kCrew = 0>
struct Worker {
  static constexpr bool kMultiplier = (kDuties & kMultiplies) != 0;
  static constexpr bool kFinisher = (kDuties & kFinishes) != 0, kKeeper = (kDuties & kKeeps) != 0;

  const Site<F>& site;
  Tile<F, kCrew> tile{site};
  Keeper<F> keeper{site};
  Fetcher<F> fetcher{site};
  Mailbox<F> mailbox{};
  StepClock clock{!kKeeper && kCrew == 0 && site.task.cycles != nullptr};

  __device__ __forceinline__ void run() {
    MLP_NO_UNROLL
    for (int index = 0; index < Fetcher<F>::kAhead; ++index) fetch(index);
    if constexpr (kFinisher && !F::kOneCluster) mailbox.open(site, 4 * t() < site.model.last.outputs);
    if (kMultiplier) tile.template transfer<false>();
    if (kKeeper) keeper.template transfer<false>();
    Fetcher<F>::await(site, 0);
    if (kMultiplier && F::kRoomy) tile.holdRows(0);
    handOverToEngines();
    crewBarrier(0, F::kThreads);

    MLP_NO_UNROLL
    for (int index = 0; index < site.turn.steps; ++index) step(index);

    if (site.turn.steps == 0) return;
    if (kMultiplier) tile.template transfer<true>();
    if (kKeeper) {
      keeper.update(site.turn.steps - 1);
      keeper.template transfer<true>();
    }
    if (threadIdx.x % kMultipliers + blockIdx.x + blockIdx.y == 0) clock.addTo(site.task.cycles);
  }

 private:
  __device__ __forceinline__ void fetch(int index) {
    if (!kMultiplier || kCrew != 0) return;
    if (threadIdx.x == 127) fetcher.fetch(index);
    __syncwarp();
  }

  // Keeps the tensor cores awake from the cycle at which the outputs were sent until the deltas are near.
  __device__ __forceinline__ static void stirAfter(uint32_t sent) {
    constexpr uint32_t kGap = 550;
    MLP_NO_UNROLL
    for (int i = 1; i <= 3; ++i) {
      pauseSince(sent, i * kGap);
      stirTensorCores();
    }
  }

  __device__ __forceinline__ void step(int index) {
    if (kMultiplier) clock.reach(resident::kStepBegun);
    // A keeper that multiplies so starts its product late, and the finishers' sums travel meanwhile.
    if (kKeeper) {
      if (index > 0) keeper.update(index - 1);
      keeper.publish();
    }
    // Once the whole cluster has come by here, the last step's history and deltas may be overwritten.
    if (kMultiplier) {
      tile.forward(index, [&]() MLP_INLINE_LAMBDA {
        clusterArrive<false>();
        if (!F::kRoomy) fetch(index + Fetcher<F>::kAhead);
      });
      clock.reach(resident::kForwardDone);
      if (F::kRoomy) fetch(index + Fetcher<F>::kAhead);
      tile.coast(site.staged(index).step.rates);
      if (F::kRoomy && kCrew == 1) stirTensorCores();
    } else {
      clusterArrive<false>();
    }

    if (kFinisher) {
      if (!kMultiplier) Fetcher<F>::await(site, index);
      Finisher<F> finisher{site, clock, mailbox, index};
      finisher.forward();
      finisher.backward();
      if (!F::kOneCluster) mailbox.advance();
    } else {
      clusterWait();
    }

    if (kKeeper) keeper.relay(index);

    if (kMultiplier) {
      const UpdateRates<float> rates = site.staged(index).step.rates;
      if (F::kRoomy) {
        Fetcher<F>::await(site, index + 1);
        // Shared memory has nothing else to do while the outputs cross the chip.
        crewBarrier(kOutputsSent, kMultipliers + 32 * F::kFinishers);
        const uint32_t sent = cycleCount();
        if (kCrew == 1) stirTensorCores();
        tile.holdColumns(index);
        tile.holdRows(index + 1);
        if (kCrew == 1) stirAfter(sent);
      }
      awaitBytes(site.counter(kDeltas), index);
      handOverToEngines();
      clock.reach(resident::kLastDeltas);
      tile.backward(index, rates);
      if (!F::kRoomy) Fetcher<F>::await(site, index + 1);
      handOverToEngines();
      crewBarrier(kAmongMultipliers, kMultipliers);
      clock.reach(resident::kStepDone);
    }
  }
};

// x is the block within a model, and y the turn.
template <class F>
__global__ void __launch_bounds__(F::kThreads, 1) trainInClusters(MLP_IN_PLACE Arguments<F> arguments) {
  if constexpr (kHasGroupProducts) {
    const Site<F> site(arguments);
    for (unsigned i = threadIdx.x; i < sizeof(Shared<F>) / sizeof(Quad); i += F::kThreads)
      dynamicShared<Quad>()[i] = Quad{};
    __syncthreads();
    prepareCounters(site.shared.counters, kFeatures + F::kBatches, [](int name) {
      return name >= kHistory ? 1 : name == kSums ? F::kChains : F::kFinishers;
    });
    clusterArrive<true>();
    clusterWait();
    const int role = __shfl_sync(~0U, warp(), 0);  // so the compiler knows that a warp stays together
    if (role < 4) {
      Worker<F, kMultiplies | (F::kRoomy ? 0 : kFinishes)>{site}.run();
    } else if (!F::kRoomy || role < 8) {
      Worker<F, kMultiplies | (F::kRoomy ? 0 : kKeeps), 1>{site}.run();
    } else if (role < 8 + F::kFinishers) {
      Worker<F, kFinishes>{site}.run();
    } else {
      Worker<F, kKeeps>{site}.run();
    }
    __syncwarp();
    clusterArrive<false>();  // no block may end while another still sends to it
    clusterWait();
  }
}

template <class F>
void launchClusters(const Arguments<F>& all) {
  const int turns = all.batches.rows;
  if (all.batches.cols > 0) {
    const dim3 grid(ceilDiv(all.features.cols, F::kDepth) * F::kColumns, all.batches.cols, turns);
    LAUNCH(layOutBatches, grid, 4 * kRows, all);
  }
  launchTogether<trainInClusters<F>>("trainInClusters", dim3(F::kBlocks, turns), F::kThreads,
                                     sizeof(Shared<F>), all, F::kClusterBlocks);
}

}  // namespace clusters
