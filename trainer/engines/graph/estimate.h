// An estimate of a step of the graph engine, for `auto` to choose by: the sum of its launches (pass.h), for
// all the job's models, in microseconds. It is fitted to an H200's times: see docs/performance.md.
#pragma once

#include <numeric>
#include <optional>
#include <vector>

#include "choice.h"

namespace mlp::graph {

// The products of a step, with no data. A head leaves only the last layer's gradient.
struct StepProducts {
  std::vector<Product> forward, deltas, gradients;

  StepProducts(const Job& job, bool headed) {
    const std::vector<int>& widths = job.network.widths;
    const int last = job.network.layerCount() - 1;
    for (int layer = last; layer >= 0; --layer) {
      gradients.push_back(ofSize(widths[layer], widths[layer + 1], job.batch()));
      gradients.back().rows += int(job.network.bias);
      if (headed && layer == last) continue;
      forward.push_back(ofSize(job.batch(), widths[layer + 1], widths[layer]));
      if (layer > 0) deltas.push_back(ofSize(job.batch(), widths[layer], widths[layer + 1]));
    }
  }

  static Product ofSize(int rows, int cols, int depth) {
    const View across(nullptr, 0, cols, cols);
    return {View(nullptr, 0, rows, rows), across, across, {}, rows, depth, 0, false, false};
  }
};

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

inline double gradientMicroseconds(const std::vector<Product>& gradients, const Job& job,
                                   const GpuInfo& gpu) {
  const GradientKernels kernels(gradients, {{{}, 0, 0, job.models()}, {}, {}}, job, gpu);
  double time =
      gradientCycles(kernels.tiled, job.models(), splitsFor(gradients, job, gpu), gpu) / kCyclesInMicrosecond;
  for (const Update& thin : kernels.thin)
    time += 2.6 + 0.01 * thin.product.a.cols * job.models() / gpu.multiprocessors;
  for (const Strips& strips : kernels.strips) {
    const int blocks = strips.product.out.cols / Strips::kCols * strips.sections * job.models();
    const int tilesInTurn =
        ceilDiv(blocks, gpu.multiprocessors) * ceilDiv(strips.sectionRows, 4 * Strips::kTileRows);
    time += tilesInTurn * (2 + 0.036 * greater(roundUp(job.batch(), 32), 64));
  }
  return time;
}

inline double float32Microseconds(const Job& job, const GpuInfo& gpu) {
  const std::vector<int>& widths = job.network.widths;
  const int last = job.network.layerCount() - 1, outputs = roundUp(job.network.outputs(), 4);
  const std::optional<HeadLayout> head = hasFusedLoss(job) ? headFor(job, gpu) : std::nullopt;
  const StepProducts products(job, head.has_value());
  const Share share(job, gpu);
  double cycles = 0;
  for (const Product& product : products.forward)
    cycles += quickestTiles<Role::kForward>({product}, job.models(), 1, gpu).cycles;
  for (const Product& product : products.deltas)
    cycles += quickestTiles<Role::kDelta>({product}, job.models(), 1, gpu).cycles;
  for (int layer = 0; layer < last; ++layer) {
    const bool unaligned = widths[layer + 1] % 4 != 0;
    if (unaligned) cycles += 7.6 * widths[layer] * widths[layer + 1] * share.models;
  }
  double time = 2.4 + cycles / kCyclesInMicrosecond + gradientMicroseconds(products.gradients, job, gpu);

  // The head or the loss, and then what the costs of tiles leave out.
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
  const auto waves = [&](int64_t tiles) {
    return double(ceilDiv(tiles * job.models(), gpu.multiprocessors));
  };
  const auto timeOf = [&](const Product& product) {
    return waves(tileCount<TensorTiles>(product)) * (3.2 + 3.9e-3 * product.depth);
  };
  const StepProducts products(job, false);
  const Share share(job, gpu);
  double time =
      11.8 + 7e-4 * share.parameters + 4.9e-4 * share.units + 4.1e-4 * share.rows * job.network.inputs();
  for (const Product& product : products.forward) time += timeOf(product);
  for (const Product& product : products.deltas) time += timeOf(product) + (job.isPlainRelu() ? 0 : 13.7);
  int64_t gradientTiles = 0;
  for (const Product& product : products.gradients) gradientTiles += tileCount<TensorTiles>(product);
  // With split-K, the update is spread over the chip.
  if (job.common().optimizer == Optimizer::kAdamW && splitsFor(products.gradients, job, gpu) == 1)
    time += 11 * waves(gradientTiles);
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
