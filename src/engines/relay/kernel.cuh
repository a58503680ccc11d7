// The resident kernel for a float32 model of the usual size: see layout.h.

namespace relays {

using resident::Milestone;
using resident::Model;
using namespace relay;

#include "site.cuh"

#include "../resident/clock.cuh"
#include "boxes.cuh"
#include "fetcher.cuh"
#include "head_weights.cuh"
#include "parameters.cuh"

#include "finisher.cuh"
#include "keeper.cuh"
#include "multiplier.cuh"

// Blanks what the crew is to post in, and then says on which side of L2 the block lies.
__device__ __forceinline__ void openBoxes(const Site& site, Finisher& finisher, const Keeper& keeper) {
  if (member() == 0) site.shared.sides[blockIdx.x] = uint8_t(nearSide(site.task.pages, 4 * blockIdx.x));
  crewBarrier(kAmongFinishers, kCrew);
  finisher.openBoxes();
  for (int index = 0; index < 4 && site.keeps(); ++index) keeper.withdraw(index);
  crewBarrier(kAmongFinishers, kCrew);
  if (member() == 0) raiseCount(site.board.sides + blockIdx.x, 1 + site.side());
  __syncwarp();
}

// Waits until every block has done that.
__device__ __forceinline__ void learnSides(const Site& site) {
  const uint32_t side = awaitCount(site.board.sides + member(), 1) - 1;
  if (member() != blockIdx.x) site.shared.sides[member()] = uint8_t(side);
  __syncwarp();
}

__device__ __forceinline__ void runFinishers(const Site& site) {
  const Arguments& all = site.task;
  StepClock clock{all.cycles != nullptr};
  Finisher finisher{site, clock};
  Keeper keeper{site};
  openBoxes(site, finisher, keeper);
  learnSides(site);
  crewBarrier(0, kThreads);
  if (all.steps == 0 || (!site.hasRow() && !site.keeps())) return;
  if (site.keeps()) {
    keeper.transfer<false>();
    keeper.publish(0);
  }

  const auto datasetRow = [&](int index) MLP_INLINE_LAMBDA {
    return all.span.rows(all.modelIndex,
                         lesser(index, all.steps - 1))[lesser(finisher.row, all.span.batch - 1)];
  };
  int row = datasetRow(0);
  MLP_NO_UNROLL
  for (int index = 0; index < all.steps; ++index) {
    if (site.hasRow()) {
      const Step<float> step = site.step(index);
      const RowTarget<float> target = all.targets.row(row, site.model.last.outputs);
      row = datasetRow(index + 1);
      const HeadWeights head(site, index);
      if (site.model.loss == Loss::kCrossEntropy && step.smoothing == 0) {
        finisher.finish<true>(index, step, target, head);
      } else {
        finisher.finish<false>(index, step, target, head);
      }
    }
    if (site.keeps()) {
      keeper.update(index);
      keeper.publish(index + 1);
    }
    if (site.hasRow()) {
      if (site.hasTile()) crewBarrier(kTidyingDue, 2 * kCrew);
      finisher.tidy();
    }
    fenceMail();
  }
  if (site.keeps()) keeper.transfer<true>();
  if (member() + blockIdx.x == 0) clock.addTo(all.cycles);
}

// It needs the SMs, the shared memory and the copy engine of sm_90.
template <class Given>
__global__ void __launch_bounds__(kThreads, 1) trainInRelay(MLP_IN_PLACE Given arguments) {
  if constexpr (kHasCopyEngine) {
    const Site site(arguments);
    for (unsigned i = threadIdx.x; i < sizeof(Shared) / sizeof(Quad); i += kThreads)
      dynamicShared<Quad>()[i] = Quad{};
    __syncthreads();
    prepareCounters(site.shared.counters, kBatches, [](int) { return kCrew / 32; });
    __syncthreads();
    const int crew =
        __shfl_sync(~0U, threadIdx.x / kCrew, 0);  // so the compiler knows that a warp stays together
    if (crew == 0) return runFinishers(site);
    crewBarrier(0, kThreads);
    if (!site.hasTile() || arguments.steps == 0) return;
    if (site.sumBlocks == 2) {
      Multiplier<2>{site, crew == 2}.run();
    } else {
      Multiplier<4>{site, crew == 2}.run();
    }
  }
}

template <class Given>
void launchRelay(const Given& arguments) {
  launchTogether<trainInRelay<Given>>("trainInRelay", kBlocks, kThreads, sizeof(Shared), arguments,
                                      arguments.paired ? 2 : 1);
}

}  // namespace relays
