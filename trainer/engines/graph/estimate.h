// An estimate of a step of the graph engine, for `auto` to choose by: the sum of its launches (pass.h), for
// all the job's models, in microseconds. It is fitted to an H200's times: see docs/performance.md.
#pragma once

#include <numeric>
#include <optional>
#include <vector>

#include "../capabilities.h"
#include "choice.h"

namespace mlp::graph {

// A product of these sizes, with no data.
inline Product productOfSize(int rows, int cols, int depth) {
  const View across(nullptr, 0, cols, cols);
  return {View(nullptr, 0, rows, rows), across, across, {}, rows, depth, 0, false, false};
}

template <Role kRole>
double productCycles(const Job& job, int cols, int depth, const GpuInfo& gpu) {
  LargeProducts<kRole> launch{};
  launch.step.models = job.models();
  launch.count = 1;
  launch.list[0] = productOfSize(job.batch(), cols, depth);
  return quickestTiles(launch, gpu).cycles;
}

constexpr double kCyclesInMicrosecond = 1980;

// A multiprocessor's share of one model, and what that comes to in a step.
struct Share {
  double models, rows, parameters;
  double units;  // hidden ones, for all the rows

  Share(const Job& job, const GpuInfo& gpu)
      : models(double(job.models()) / gpu.multiprocessors),
        rows(models * job.batch()),
        parameters(models * double(job.network.parameterCount())),
        units(rows * std::accumulate(job.network.widths.begin() + 1, job.network.widths.end() - 1, 0.0)) {}
};

inline double gradientMicroseconds(const Job& job, const GpuInfo& gpu) {
  const std::vector<int>& widths = job.network.widths;
  const bool mayGoAlone = hasFusedUpdate(job.common()) && job.batch() <= Update::kMostTerms;
  std::vector<Product> tiled;
  double time = 0;
  for (int layer = job.network.layerCount() - 1; layer >= 0; --layer) {
    const Update update{
        {{}, 0, 0, job.models()}, productOfSize(widths[layer], widths[layer + 1], job.batch()), {}};
    if (mayGoAlone && suitsThin(update, gpu)) {
      time += 2.6 + 0.01 * widths[layer] * Share(job, gpu).models;
    } else if (const auto strips = mayGoAlone ? inStrips(update, gpu) : std::nullopt) {
      const int blocks = widths[layer + 1] / Strips::kCols * strips->sections * job.models();
      const int tilesInTurn =
          ceilDiv(blocks, gpu.multiprocessors) * ceilDiv(strips->sectionRows, 4 * Strips::kTileRows);
      time += tilesInTurn * (2 + 0.036 * greater(roundUp(job.batch(), 32), 64));
      tiled.push_back(restOf(update.product, strips->rows));
    } else {
      tiled.push_back(update.product);
    }
  }
  if (tiled.empty()) return time;
  return time + gradientCycles(tiled, job.models(), splitsFor(tiled, job, gpu), gpu) / kCyclesInMicrosecond;
}

inline double float32Microseconds(const Job& job, const GpuInfo& gpu) {
  const std::vector<int>& widths = job.network.widths;
  const int last = job.network.layerCount() - 1, outputs = roundUp(job.network.outputs(), 4);
  const std::optional<HeadLayout> head = hasFusedLoss(job) ? headFor(job, gpu) : std::nullopt;
  double cycles = 0;
  for (int layer = 0; layer <= last - int(head.has_value()); ++layer) {
    cycles += productCycles<Role::kForward>(job, widths[layer + 1], widths[layer], gpu);
    if (layer > 0) cycles += productCycles<Role::kDelta>(job, widths[layer], widths[layer + 1], gpu);
    const bool unaligned = layer < last && widths[layer + 1] % 4 != 0;
    if (unaligned) cycles += 7.6 * widths[layer] * widths[layer + 1] * Share(job, gpu).models;
  }
  double time = 2.4 + cycles / kCyclesInMicrosecond + gradientMicroseconds(job, gpu);

  // The head or the loss, and then what the costs of tiles leave out.
  const Share share(job, gpu);
  if (head) {
    const int waves = ceilDiv(ceilDiv(job.batch(), head->rows) * job.models(), gpu.multiprocessors);
    time += 8e-4 * widths[last] + waves * (1.3e-4 * widths[last] * outputs + (hasPlainHead(job) ? 0 : 1));
  } else {
    time += 3.1;
  }
  time += 2.1e-3 * share.rows * outputs +
          (job.network.activation == Activation::kRelu ? 3.5e-4 : 1.6e-3) * share.units;
  if (job.common().optimizer == Optimizer::kAdamW) time += 0.44 + 4.3e-4 * share.parameters;
  return hasFusedUpdate(job.common()) ? time : time + 8.3;
}

// For a float16 step that keeps halves in memory.
inline double tensorMicroseconds(const Job& job, const GpuInfo& gpu) {
  const std::vector<int>& widths = job.network.widths;
  const auto waves = [&](int64_t tiles) {
    return double(ceilDiv(tiles * job.models(), gpu.multiprocessors));
  };
  const auto product = [&](int cols, int depth) {
    return waves(tileCount<TensorTiles>(productOfSize(job.batch(), cols, depth))) * (3.2 + 3.9e-3 * depth);
  };
  const Share share(job, gpu);
  double time = 11.8 + 7e-4 * share.parameters + 4.9e-4 * share.units + 4.1e-4 * share.rows * widths[0];
  int64_t gradientTiles = 0;
  for (int layer = 0; layer < job.network.layerCount(); ++layer) {
    time += product(widths[layer + 1], widths[layer]);
    if (layer > 0) time += product(widths[layer], widths[layer + 1]) + (job.isPlainRelu() ? 0 : 13.7);
    gradientTiles += tileCount<TensorTiles>(productOfSize(widths[layer] + 1, widths[layer + 1], job.batch()));
  }
  // With split-K, the update is spread over the chip.
  const bool splits = job.batch() >= 1024 && waves(gradientTiles) == 1;
  if (job.common().optimizer == Optimizer::kAdamW && !splits) time += 11 * waves(gradientTiles);
  return hasFusedUpdate(job.common()) ? time : time + 13;
}

inline double stepMicroseconds(const Job& job, const GpuInfo& gpu) {
  const int launches = 2 * job.network.layerCount() - 1;
  const double gaps = gpu.codeCapability < 90 ? launches : 0;  // where they do not overlap
  if (job.common().precision != Precision::kF16) return float32Microseconds(job, gpu) + gaps;
  if (suitsHalfCopies(job, gpu)) return tensorMicroseconds(job, gpu) + gaps;

  // Small float16 tiles multiply faster than float32's, but split a long sum among fewer warps.
  Job single = job;
  for (Recipe& recipe : single.recipes) recipe.precision = Precision::kF32;
  const int terms = std::accumulate(job.network.widths.begin(), job.network.widths.end() - 1, job.batch());
  return 0.87 * float32Microseconds(single, gpu) + 1.5e-3 * terms + gaps;
}

}  // namespace mlp::graph
