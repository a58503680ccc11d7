// The resident kernel: many steps in one launch, with the model on the chip throughout. See layout.h.

namespace residents {

using resident::Layout;
using resident::Model;
using namespace resident;

#include "mail.cuh"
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

template <class Frame>
__device__ __forceinline__ void endStep(const Site<Frame>& site) {
  crewBarrier(kEndOfStep, kEveryone);
  if (site.layout.featureBuffers == 1) crewBarrier(kEndOfStep, kEveryone);  // the stewards fetch in between
}

template <class Frame>
__device__ __forceinline__ void multiply(const Site<Frame>& site) {
  TilesOf<Frame> tiles{site};
  tiles.template transfer<false>();
  if (threadIdx.x == 0) site.cycles()[kMilestones] = cycleCount();
  crewBarrier(kEndOfStep, kEveryone);
  MLP_NO_UNROLL
  for (int index = 0; index < site.arguments.steps; ++index) {
    const Step<float>& step = site.staged(index).step;
    const uint32_t tag = index + 1;
    tiles.forward(site.features(index), step.rows, tag);
    site.reach(kForwardDone);
    if constexpr (!kIsFloat<Frame>) Rows<Frame, TilesOf<Frame>>{site}.finish(index, tag);
    tiles.backward(site.features(index), step, tag);
    endStep(site);
    site.reach(kStepDone);
  }
  tiles.template transfer<true>();
  if (site.arguments.cycles != nullptr && threadIdx.x + blockIdx.y == 0 &&
      int(blockIdx.x) == site.arguments.variant / 16) {
    for (int i = 0; i < kMilestones; ++i) site.arguments.cycles[i] += site.cycles()[i];
  }
}

template <class Frame>
__device__ __forceinline__ void finish(const Site<Frame>& site) {
  crewBarrier(kEndOfStep, kEveryone);
  MLP_NO_UNROLL
  for (int index = 0; index < site.arguments.steps; ++index) {
    Rows<Frame, TilesOf<Frame>>{site}.finish(index, index + 1);
    endStep(site);
  }
}

template <class Frame>
__device__ __forceinline__ void serve(const Site<Frame>& site) {
  const Fetcher<Frame> fetcher{site};
  const Columns<Frame> columns{site};
  const int batch = site.layout.rowPitch;
  columns.template transfer<false>();
  fetcher.stageRows(0);
  fetcher.stage(0);
  crewBarrier(kAmongStewards, kStewards);
  fetcher.fetchFeatures(0, 0, batch);
  finishCopies();
  crewBarrier(kEndOfStep, kEveryone);
  MLP_NO_UNROLL
  for (int index = 0; index < site.arguments.steps; ++index) {
    const Step<float>& step = site.staged(index).step;
    const uint32_t tag = index + 1;
    const int v = site.arguments.variant;
    const int split = v % 4 * 64;
    const bool ahead = site.layout.featureBuffers == 2;
    if (ahead && (v & 4)) fetcher.fetchFeatures(index + 1, 0, split);
    fetcher.collectHead(step.rows, tag);
    crewArrive(kMayGather, kEveryone);
    if (ahead && !(v & 4)) fetcher.fetchFeatures(index + 1, 0, split);
    fetcher.stage(index + 1);
    crewBarrier(kMayCollect, Frame::Sizes::kFinishers + kStewards);
    if (ahead && (v & 8)) fetcher.fetchFeatures(index + 1, split, batch);
    if constexpr (kIsFloat<Frame>) FloatTiles<Frame>{site}.collectDeltas(steward(), step.rows, tag);
    if (ahead && !(v & 8)) fetcher.fetchFeatures(index + 1, split, batch);
    columns.update(step, tag);
    if (!ahead) {
      crewBarrier(kEndOfStep, kEveryone);
      fetcher.fetchFeatures(index + 1, 0, batch);
    }
    finishCopies();
    crewBarrier(kEndOfStep, kEveryone);
  }
  columns.template transfer<true>();
}

// x is the block within a model, and y the model. Fixed frames need the SMs and shared memory of sm_90.
template <class Frame>
__global__ void __launch_bounds__(kEveryone, 1)
    trainResident(MLP_IN_PLACE Arguments<typename Frame::Sizes> arguments) {
  if constexpr (!Frame::kFixed || kCodeCapability >= 90) {
    const Layout& layout = Frame::layout(arguments.layout);
    const Site<Frame> site(arguments, layout);
    for (int i = 4 * threadIdx.x; i < layout.sharedFloats; i += 4 * kEveryone)
      storePacked(site.shared + i, Quad{});
    __syncthreads();
    if (threadIdx.x >= kWorkers) {
      serve(site);
    } else if (kIsFloat<Frame> && threadIdx.x >= FloatTiles<Frame>::kThreads) {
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
