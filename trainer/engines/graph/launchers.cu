// The graph engine's kernels, behind launchers.h.

#include "launchers.h"

#include <memory>
#include <utility>

#include "../../device/launch_graph.h"
#include "head_kernel.cuh"
#include "narrow_kernel.cuh"
#include "rounding_kernel.cuh"
#include "split_kernel.cuh"
#include "strip_kernel.cuh"
#include "tensor_kernel.cuh"
#include "thin_kernel.cuh"
#include "wide_kernel.cuh"

namespace mlp::graph {

void launchRounding(const Rounding& work, bool overlap) {
  const int blocks = ceilDiv(work.to.rows, Rounding::kRows) * ceilDiv(work.to.cols, Panels::kCols);
  launchDependent<roundToHalves<Rounding>>("roundToHalves", overlap, dim3(blocks, work.step.models),
                                           Rounding::kThreads, 0, work);
}

void launchHead(const HeadLaunch& head, bool fixedShape, bool overlap) {
  fixedShape ? launchHead<true>(head, overlap) : launchHead<false>(head, overlap);
}

static_assert(areAll(Optimizer::kAdamW, Optimizer::kSgd, Optimizer::kLbfgs));  // the last is never fused

void launchThin(const Update& update, Optimizer optimizer, bool overlap) {
  optimizer == Optimizer::kAdamW ? launchThin<true>(update, overlap) : launchThin<false>(update, overlap);
}

void launchStrips(const Strips& strips, Optimizer optimizer, bool overlap) {
  optimizer == Optimizer::kAdamW ? launchStrips<true>(strips, overlap) : launchStrips<false>(strips, overlap);
}

void launchAddSplits(LargeProducts<Role::kGradient> products, bool overlap) {
  const dim3 grid(numberTiles<SplitTiles>(products), products.step.models);
  launchDependent<addSplits<SplitTiles>>("addSplits", overlap, grid, SplitTiles::kThreads, 0, products);
}

template <Role kRole>
void launchTiles(const LargeProducts<kRole>& products, Tiling tiling, const GpuInfo& gpu, bool overlap) {
  if (tiling == Tiling::kTensor) return launchTensorTiles(products, gpu, overlap);
  if (tiling == Tiling::kNarrowHalves) return launchNarrowTiles<Narrow, true>(products, overlap);
  if (tiling == Tiling::kWide) return launchWideTiles<Wide>(products, gpu, overlap);
  if (tiling == Tiling::kMedium) return launchWideTiles<Medium>(products, gpu, overlap);
  if constexpr (kRole != Role::kGradient) {
    if (tiling == Tiling::kSmall) return launchNarrowTiles<Small, false>(products, overlap);
    if (tiling == Tiling::kSmallDeep) return launchNarrowTiles<SmallDeep, false>(products, overlap);
  }
  launchNarrowTiles<Narrow, false>(products, overlap);
}

template void launchTiles(const LargeProducts<Role::kForward>&, Tiling, const GpuInfo&, bool);
template void launchTiles(const LargeProducts<Role::kDelta>&, Tiling, const GpuInfo&, bool);
template void launchTiles(const LargeProducts<Role::kGradient>&, Tiling, const GpuInfo&, bool);

std::function<void()> asCudaGraph(std::function<void()> launches) {
  return [graph = std::make_shared<LaunchGraph>(), launches = std::move(launches)] { graph->run(launches); };
}

}  // namespace mlp::graph
