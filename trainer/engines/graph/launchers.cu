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

void launchRounding(const Rounding& work, Chain& chain) {
  const int blocks = ceilDiv(work.to.rows, Rounding::kRows) * ceilDiv(work.to.cols, Panels::kCols);
  launchDependent<roundToHalves<Rounding>>("roundToHalves", chain.nextIsEarly(),
                                           dim3(blocks, work.step.models), Rounding::kThreads, 0, work);
}

void launchHead(const HeadLaunch& head, Chain& chain) {
  head.plain ? launchHead<true>(head, chain) : launchHead<false>(head, chain);
}

static_assert(areAll(Optimizer::kAdamW, Optimizer::kSgd, Optimizer::kLbfgs));  // the last is never fused

void launchThin(const Update& update, Optimizer optimizer, Chain& chain) {
  optimizer == Optimizer::kAdamW ? launchThin<true>(update, chain) : launchThin<false>(update, chain);
}

void launchStrips(const Strips& strips, Optimizer optimizer, Chain& chain) {
  optimizer == Optimizer::kAdamW ? launchStrips<true>(strips, chain) : launchStrips<false>(strips, chain);
}

void launchAddSplits(LargeProducts<Role::kGradient> products, Chain& chain) {
  const dim3 grid(numberTiles<SplitTiles>(products), products.step.models);
  launchEvenly<addSplits<SplitTiles>>("addSplits", chain, grid, SplitTiles::kThreads, 0, products, 2);
}

template <Role kRole>
void launchTiles(const LargeProducts<kRole>& products, const TileChoice& choice, Chain& chain) {
  const Tiling tiling = choice.tiling;
  if (tiling == Tiling::kSliced) return launchSlicedTiles<kRole>({products, choice.slicing}, chain);
  if (tiling == Tiling::kTensor) return launchTensorTiles(products, chain);
  if (tiling == Tiling::kNarrowHalves) return launchNarrowTiles<Narrow, true>(products, chain);
  if (tiling == Tiling::kWide) return launchWideTiles<Wide>(products, chain);
  if (tiling == Tiling::kMedium) return launchWideTiles<Medium>(products, chain);
  if constexpr (kRole != Role::kGradient) {
    if (tiling == Tiling::kSmall) return launchNarrowTiles<Small, false>(products, chain);
    if (tiling == Tiling::kSmallDeep) return launchNarrowTiles<SmallDeep, false>(products, chain);
  }
  launchNarrowTiles<Narrow, false>(products, chain);
}

template void launchTiles(const LargeProducts<Role::kForward>&, const TileChoice&, Chain&);
template void launchTiles(const LargeProducts<Role::kDelta>&, const TileChoice&, Chain&);
template void launchTiles(const LargeProducts<Role::kGradient>&, const TileChoice&, Chain&);

std::function<void()> asCudaGraph(std::function<void()> launches) {
  return [graph = std::make_shared<LaunchGraph>(), launches = std::move(launches)] { graph->run(launches); };
}

}  // namespace mlp::graph
