// Fits a job's models onto the GPU at hand, or says why they do not fit.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <variant>

#include "../engine.h"
#include "layout.h"

namespace mlp::resident {

using FloatFrame = FixedFrame<FloatTileSizes, 128, 2>;
using HalfFrame = FixedFrame<HalfTileSizes, 128, 2>;
using HalfSweepFrame = FixedFrame<HalfTileSizes, 16, 1>;

struct Plan {
  std::variant<AnyFrame<FloatTileSizes>, AnyFrame<HalfTileSizes>, FloatFrame, HalfFrame, HalfSweepFrame>
      frame;
  Layout layout;
  int modelsAtOnce;
};

inline Model modelOf(const Job& job) {
  const int depth = sumBlock(job.network.inputs());
  return {LayerPlace(job.network, 0),
          LayerPlace(job.network, 1),
          depth,
          ceilDiv(job.network.inputs(), depth),
          job.common().loss,
          job.common().optimizer,
          lossScaleFor(job.batch()),
          1 / lossScaleFor(job.batch())};
}

// The GPU as this engine may use it. MLP_TRAIN_SMS holds it to fewer multiprocessors.
inline GpuInfo shareOf(GpuInfo gpu) {
  const char* limit = std::getenv("MLP_TRAIN_SMS");
  const long wanted = limit != nullptr ? std::strtol(limit, nullptr, 10) : 0;
  if (wanted > 0 && wanted < gpu.multiprocessors) gpu.multiprocessors = int(wanted);
  return gpu;
}

// A plan for `models` models side by side. A block has a multiprocessor to itself.
template <class Sizes, class... Fixed>
std::optional<Plan> planSideBySide(const Capacity& needed, int models, const GpuInfo& gpu) {
  const int blockLimit = gpu.multiprocessors / models;
  std::optional<Plan> plan;
  const auto tryFixed = [&](auto frame) {
    const Layout layout = frame.layout();
    const bool suits =
        layout.blocks <= blockLimit && blockLimit < 2 * layout.blocks && gpu.codeCapability >= 90;
    if (suits && frame.capacity().holds(needed) && layout.sharedBytes() <= gpu.sharedBytesPerBlock)
      plan = {frame, layout, models};
  };
  (tryFixed(Fixed()), ...);
  if (plan || needed.slices > blockLimit ||
      needed.batch > lesser(int(Sizes::kMostRows), blockLimit * Staged::kMostRowsPerBlock))
    return plan;
  for (const int featureBuffers : {2, 1}) {
    const Layout layout = layOut<Sizes>(needed, blockLimit, featureBuffers);
    if (layout.tilesPerBlock <= Sizes::kMostTiles && layout.sharedBytes() <= gpu.sharedBytesPerBlock)
      return Plan{AnyFrame<Sizes>(), layout, models};
  }
  return {};
}

// More models at once spend less of their time on exchanges, so this takes the fewest launches, and
// shares the models evenly among them.
inline std::optional<Plan> planFor(const Job& job, const GpuInfo& gpu) {
  const Network& network = job.network;
  // The head must fit in one block. This also keeps the layout's arithmetic far from overflow.
  if (int64_t(network.widths[1]) * (network.outputs() + 1) > int64_t(gpu.sharedBytesPerBlock / sizeof(float)))
    return {};
  const Capacity needed{modelOf(job).slices, network.widths[1], network.outputs(), job.batch(),
                        job.common().optimizer == Optimizer::kAdamW ? 2 : 1};
  for (int launches = ceilDiv(job.models(), gpu.multiprocessors); launches <= job.models(); ++launches) {
    const int models = ceilDiv(job.models(), launches);
    const std::optional<Plan> plan =
        job.common().precision == Precision::kF16
            ? planSideBySide<HalfTileSizes, HalfFrame, HalfSweepFrame>(needed, models, gpu)
            : planSideBySide<FloatTileSizes, FloatFrame>(needed, models, gpu);
    if (plan) return plan;
  }
  return {};
}

// Empty if the job fits.
inline std::string whyNot(const Job& job, const GpuInfo& gpu) {
  if (job.network.layerCount() != 2 || job.network.activation != Activation::kRelu) {
    return "it serves networks with one hidden layer of ReLU";
  }
  if (job.common().clipNorm > 0) return "it cannot clip gradients";
  if (!gpu.cooperative) return "this GPU does not offer cooperative launches";
  if (planFor(job, gpu)) return "";
  return format("%s at batch %d does not fit on %d SMs with %zu KB of shared memory each",
                job.network.shape().c_str(), job.batch(), gpu.multiprocessors,
                gpu.sharedBytesPerBlock / 1024);
}

}  // namespace mlp::resident
