// An estimate of a float32 step of the graph engine, for `auto` to choose by: the sum of its launches
// (pass.h), for all the job's models. It is fitted to an H200's times.
#pragma once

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

inline double stepMicroseconds(const Job& job, const GpuInfo& gpu) {
  const std::vector<int>& widths = job.network.widths;
  const int last = job.network.layerCount() - 1;
  const bool headed = hasFusedLoss(job) && headFor(job, gpu);
  const double share = double(job.models()) / gpu.multiprocessors;  // of a model, for each multiprocessor
  double products = 0, units = 0;
  std::vector<Product> gradients;
  for (int layer = last; layer >= 0; --layer) {
    gradients.push_back(productOfSize(widths[layer], widths[layer + 1], job.batch()));
    if (layer == last && headed) continue;
    units += widths[layer + 1];
    products += productCycles<Role::kForward>(job, widths[layer + 1], widths[layer], gpu);
    if (layer > 0) products += productCycles<Role::kDelta>(job, widths[layer], widths[layer + 1], gpu);
  }
  const double ofGradients = gradientCycles(gradients, job.models(), splitsFor(gradients, job, gpu), gpu);
  constexpr double kCyclesInMicrosecond = 1980;
  double time = (1.13 * products + 0.85 * ofGradients) / kCyclesInMicrosecond + 3;
  if (gpu.codeCapability < 90) time += 2 * last + 1;  // its launches do not overlap

  // The head by its weights and rows, and then what the costs of tiles leave out.
  const double rows = share * job.batch();
  time += 0.06 * rows + (headed ? widths[last] * roundUp(widths[last + 1], 4) * (1.3e-4 + 3.1e-5 * rows) : 2);
  if (job.common().optimizer == Optimizer::kAdamW)
    time += 3.7e-4 * share * double(job.network.parameterCount());
  if (!isPlainRelu(job)) time += 0.8;
  if (job.network.activation != Activation::kRelu) time += 1.8e-3 * rows * units;
  if (hasDropout(job)) time += 0.9e-3 * rows * units;
  return hasFusedUpdate(job.common()) ? time : time + 7.6;
}

}  // namespace mlp::graph
