// The graph engine's kernels, behind launchers.h.

#include "launchers.h"

#include <memory>
#include <utility>

#include "../../device/launch_graph.h"
#include "head_kernel.cuh"
#include "narrow_kernel.cuh"
#include "rounding_kernel.cuh"
#include "sliced_kernel.cuh"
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

void launchHead(const HeadLaunch& head, HeadKind kind, const GpuInfo& gpu, bool overlap) {
  if (kind.fixed)
    return kind.plain ? launchHead<true, true>(head, gpu, overlap)
                      : launchHead<false, true>(head, gpu, overlap);
  kind.plain ? launchHead<true, false>(head, gpu, overlap) : launchHead<false, false>(head, gpu, overlap);
}

static_assert(areAll(Optimizer::kAdamW, Optimizer::kSgd, Optimizer::kLbfgs));  // the last is never fused

void launchThin(const Update& update, Optimizer optimizer, bool overlap) {
  optimizer == Optimizer::kAdamW ? launchThin<true>(update, overlap) : launchThin<false>(update, overlap);
}

void launchStrips(const Strips& strips, Optimizer optimizer, bool overlap) {
  optimizer == Optimizer::kAdamW ? launchStrips<true>(strips, overlap) : launchStrips<false>(strips, overlap);
}

void launchAddSplits(LargeProducts<Role::kGradient> products, const GpuInfo& gpu, bool overlap) {
  const dim3 grid(numberTiles<SplitTiles>(products), products.step.models);
  launchEvenly<addSplits<SplitTiles>>("addSplits", overlap, grid, SplitTiles::kThreads, 0, gpu, products, 2);
}

template <Role kRole>
void launchTiles(const LargeProducts<kRole>& products, const TileChoice& choice, const GpuInfo& gpu,
                 bool overlap) {
  const Tiling tiling = choice.tiling;
  if (tiling == Tiling::kSliced) return launchSlicedTiles<kRole>({products, choice.slicing}, gpu, overlap);
  if (tiling == Tiling::kTensor) return launchTensorTiles(products, gpu, overlap);
  if (tiling == Tiling::kNarrowHalves) return launchNarrowTiles<Narrow, true>(products, gpu, overlap);
  if (tiling == Tiling::kWide) return launchWideTiles<Wide>(products, gpu, overlap);
  if (tiling == Tiling::kMedium) return launchWideTiles<Medium>(products, gpu, overlap);
  if constexpr (kRole != Role::kGradient) {
    if (tiling == Tiling::kSmall) return launchNarrowTiles<Small, false>(products, gpu, overlap);
    if (tiling == Tiling::kSmallDeep) return launchNarrowTiles<SmallDeep, false>(products, gpu, overlap);
  }
  launchNarrowTiles<Narrow, false>(products, gpu, overlap);
}

template void launchTiles(const LargeProducts<Role::kForward>&, const TileChoice&, const GpuInfo&, bool);
template void launchTiles(const LargeProducts<Role::kDelta>&, const TileChoice&, const GpuInfo&, bool);
template void launchTiles(const LargeProducts<Role::kGradient>&, const TileChoice&, const GpuInfo&, bool);

std::function<void()> asCudaGraph(std::function<void()> launches) {
  return [graph = std::make_shared<LaunchGraph>(), launches = std::move(launches)] { graph->run(launches); };
}

}  // namespace mlp::graph
