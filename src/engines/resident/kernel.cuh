// The resident kernel: many steps in one launch, with the model on the chip throughout. See layout.h.

namespace residents {

using resident::Layout;
using resident::Model;
using namespace resident;

#include "site.cuh"

#include "fetcher.cuh"

#include "columns.cuh"
#include "float_tiles.cuh"
#include "half_tiles.cuh"
#include "rows.cuh"

template <class Frame>
constexpr bool kIsFloat = std::is_same_v<typename Frame::Sizes, FloatTileSizes>;

template <class Frame>
using TilesOf = std::conditional_t<kIsFloat<Frame>, FloatTiles<Frame>, HalfTiles<Frame>>;

// The workers, or in float32 the first half of them.
template <class Frame>
__device__ __forceinline__ void multiply(const Site<Frame>& site) {
  constexpr int kWithStewards = Frame::Sizes::kMultipliers + kStewards;
  TilesOf<Frame> tiles{site};
  tiles.template transfer<false>();
  crewBarrier(kBatchHere, kWithStewards);
  if (threadIdx.x == 0) site.cycles()[kMilestones] = cycleCount();
  MLP_NO_UNROLL
  for (int index = 0; index < site.arguments.steps; ++index) {
    const Step<float>& step = site.staged(index).step;
    const uint32_t tag = index + 1;
    tiles.forward(site.features(index), step.rows, tag);
    site.reach(kForwardDone);
    if constexpr (!kIsFloat<Frame>) Rows<Frame, TilesOf<Frame>>{site}.finish(index, Step<float>(step), tag);
    tiles.backward(site.features(index), step, tag);
    crewArrive(kStepOver, kWithStewards);
    crewBarrier(kBatchHere, kWithStewards);
    site.reach(kStepDone);
  }
  tiles.template transfer<true>();
  if (site.arguments.cycles != nullptr && threadIdx.x + blockIdx.x + blockIdx.y == 0) {
    for (int i = 0; i < kMilestones; ++i) site.arguments.cycles[i] += site.cycles()[i];
  }
}

// In float32, the other half of the workers. They keep the columns too, and only the mail holds them back.
template <class Frame>
__device__ __forceinline__ void finish(const Site<Frame>& site) {
  const Columns<Frame> columns{site};
  columns.template transfer<false>();
  MLP_NO_UNROLL
  for (int index = 0; index < site.arguments.steps; ++index) {
    const uint32_t tag = index + 1;
    crewBarrier(kHeadDue, kWorkers);
    const Step<float> step = site.staged(index).step;
    columns.collectHead(step.rows, tag);
    crewBarrier(kAmongFinishers, kCrew);
    Rows<Frame, TilesOf<Frame>>{site}.finish(index, step, tag);
    columns.update(step, tag);
  }
  columns.template transfer<true>();
}

// The stewards. In float16 they keep the columns, and in float32 they collect the tiles' deltas.
template <class Frame>
__device__ __forceinline__ void serve(const Site<Frame>& site) {
  constexpr int kWithMultipliers = Frame::Sizes::kMultipliers + kStewards;
  const Fetcher<Frame> fetcher{site};
  const Columns<Frame> columns{site};

  const bool fetchesAhead = site.layout.featureBuffers == 2;
  // Handing the batch over lets the multipliers start the next step, so nothing else may let them finish it
  // before the stewards have left kStepOver: they would be counted there twice. In float16 they wait for the
  // stewards' head. In float32, those with no tiles wait for nothing, so the batch must come after.
  const bool handsOverEarly = fetchesAhead && !kIsFloat<Frame>;
  if constexpr (!kIsFloat<Frame>) columns.template transfer<false>();
  fetcher.stageRows(0);
  fetcher.stage(0);
  crewBarrier(kAmongStewards, kStewards);
  fetcher.fetchFeatures(0);
  fetcher.finishFetch(0);
  crewArrive(kBatchHere, kWithMultipliers);
  MLP_NO_UNROLL
  for (int index = 0; index < site.arguments.steps; ++index) {
    const Step<float> step = site.staged(index).step;
    const uint32_t tag = index + 1;

    if constexpr (!kIsFloat<Frame>) {
      columns.collectHead(step.rows, tag);
      crewArrive(kHeadDue, kEveryone);
    }
    if (fetchesAhead) fetcher.fetchFeatures(index + 1);  // any later, and it would slow the exchanges
    fetcher.stage(index + 1);
    crewBarrier(kDeltasDue, Frame::Sizes::kFinishers + kStewards);

    if constexpr (kIsFloat<Frame>) FloatTiles<Frame>{site}.collectDeltas(crewMember(), step.rows, tag);

    if (fetchesAhead) fetcher.finishFetch(index + 1);
    if (handsOverEarly) crewArrive(kBatchHere, kWithMultipliers);
    if constexpr (!kIsFloat<Frame>) columns.update(step, tag);
    crewBarrier(kStepOver, kWithMultipliers);
    if (!fetchesAhead) {
      fetcher.fetchFeatures(index + 1);
      fetcher.finishFetch(index + 1);
    }
    if (!handsOverEarly) crewArrive(kBatchHere, kWithMultipliers);
  }
  if constexpr (!kIsFloat<Frame>) columns.template transfer<true>();
}

// x is the block within a model, and y the model. The fixed frame needs the SMs and shared memory of sm_90.
template <class Frame>
__global__ void __launch_bounds__(kEveryone, 1)
    trainResident(MLP_IN_PLACE Arguments<typename Frame::Sizes> arguments) {
  if constexpr (!Frame::kFixed || kCodeCapability >= 90) {
    const Layout& layout = Frame::layout(arguments.layout);
    const Site<Frame> site(arguments, layout);
    for (int i = 4 * threadIdx.x; i < layout.sharedFloats; i += 4 * kEveryone)
      storePacked(site.shared + i, Quad{});
    __syncthreads();
    prepareCounters(site.copyCounter(), 1, [](int) { return kStewards; });
    __syncthreads();
    if (threadIdx.x >= kWorkers) {
      serve(site);
    } else if (kIsFloat<Frame> && threadIdx.x >= Frame::Sizes::kMultipliers) {
      finish(site);
    } else {
      multiply(site);
    }
  }
}

template <class Frame>
void launchResident(const Arguments<typename Frame::Sizes>& arguments, int models) {
  launchTogether<trainResident<Frame>>("trainResident", dim3(arguments.layout.blocks, models), kEveryone,
                                       arguments.layout.sharedBytes(), arguments);
}

}  // namespace residents
