// Fits a job's models onto the GPU at hand.
#pragma once

#include <optional>
#include <type_traits>
#include <variant>

#include "layout.h"

namespace mlp::persistent::generic {

struct Plan {
  std::variant<RuntimeConfig<FloatTileSizes>, RuntimeConfig<HalfTileSizes>, FixedConfig> config;
  Layout layout;
  int modelsAtOnce;
  size_t exchangeBytes;  // for each of them
};

// A plan for `models` models side by side. A block has a multiprocessor to itself.
template <class Sizes>
std::optional<Plan> planSideBySide(const Capacity& needed, int models, const GpuInfo& gpu) {
  const int blockLimit = gpu.multiprocessors / models;
  const auto fits = [&](const Layout& layout) {
    return layout.blocks <= blockLimit && layout.tilesPerBlock <= Sizes::kMostTiles &&
           layout.sharedBytes() <= gpu.sharedBytesPerBlock;
  };
  const auto planOf = [&](auto config, const Layout& layout) {
    return Plan{config, layout, models, layout.exchangeWords * sizeof(typename Sizes::Word)};
  };
  if (std::is_same_v<Sizes, FixedConfig::Sizes> && gpu.codeCapability >= 90 &&
      FixedConfig::capacity().holds(needed) && fits(FixedConfig::layout()))
    return planOf(FixedConfig(), FixedConfig::layout());
  if (needed.splits > blockLimit ||
      needed.batch > lesser(int(Sizes::kMostRows), blockLimit * Staged::kMostRowsPerBlock))
    return {};
  for (const int featureBuffers : {2, 1}) {
    const Layout layout = layOut<Sizes>(needed, blockLimit, featureBuffers);
    if (fits(layout)) return planOf(RuntimeConfig<Sizes>(), layout);
  }
  return {};
}

// More models at once spend less of their time on exchanges, so this takes the fewest launches, and
// shares the models evenly among them.
inline std::optional<Plan> fitModels(const Job& job, const GpuInfo& gpu) {
  const Network& network = job.network;
  // The head must fit in one block. This also keeps the layout's arithmetic far from overflow.
  if (int64_t(network.widths[1]) * (network.outputs() + 1) > int64_t(gpu.sharedBytesPerBlock / sizeof(float)))
    return {};
  const Capacity needed{Model(job).splits, network.widths[1], network.outputs(), job.batch(),
                        job.common().optimizer == Optimizer::kAdamW ? 2 : 1};

  for (int launches = ceilDiv(job.models(), gpu.multiprocessors); launches <= job.models(); ++launches) {
    const int models = ceilDiv(job.models(), launches);
    const std::optional<Plan> plan = job.common().precision == Precision::kF16
                                         ? planSideBySide<HalfTileSizes>(needed, models, gpu)
                                         : planSideBySide<FloatTileSizes>(needed, models, gpu);
    if (plan) return plan;
  }
  return {};
}

}  // namespace mlp::persistent::generic
