// Decides whether a job's models go onto clusters, in which config, and in what turns.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "../../capabilities.h"
#include "layout.h"

namespace mlp::persistent::sm90_f16 {

struct Plan {
  enum Kind : uint8_t { kPlain, kSpread, kDense } config;
  int modelsAtOnce;
};

// A step takes the same time whatever the network, so clusters are for one that fills a fair part of them.
// The number of models has no say in that, since a model must have the same bits alone and in a sweep.
inline std::optional<Plan> fitModels(const Job& job, const GpuInfo& gpu) {
  constexpr int kMostInputs = kAllChains * kChainInputs;
  const int inputs = job.network.inputs(), units = job.network.widths[1];
  if (!serves(Variant::kSm90F16, job) || job.network.layerCount() != 2 || inputs > kMostInputs ||
      units > kFixedUnits || job.network.outputs() > kFixedOutputs || job.batch() > kRows ||
      8 * inputs * units < kMostInputs * kFixedUnits)
    return {};
  const int spread = lesser(gpu.clustersOf8, gpu.multiprocessors / 8) / SpreadConfig::kSide;
  const int dense =
      serves(Variant::kSm90F16Dense, job) ? lesser(gpu.clustersOf16, gpu.multiprocessors / 16) : 0;
  if (dense > 0 && job.models() > spread)
    return Plan{Plan::kDense, std::min({dense, job.models(), kMostTurns})};
  if (spread == 0) return {};
  const bool plain = serves(Variant::kSm90F16Plain, job);
  return Plan{plain ? Plan::kPlain : Plan::kSpread, lesser(spread, job.models())};
}

// The launches that take every model through `steps` steps. A last launch of few models would leave most
// clusters idle, so those and the ones before them may instead go round in shorter turns, which fill every
// launch.
inline std::vector<std::vector<Turn>> scheduleTurns(int models, int atOnce, int steps) {
  constexpr int kStepsToStart = 15;  // what a launch costs
  std::vector<std::vector<Turn>> launches;
  for (int first = 0; first < models;) {
    const int left = models - first;
    const bool goRound =
        left > atOnce && left * (steps / atOnce + kStepsToStart) < 2 * (steps + kStepsToStart);
    const int count = goRound ? left : lesser(left, atOnce);
    const int parts = goRound ? atOnce : 1;
    for (int i = 0; i < count * parts; ++i) {
      if (i % atOnce == 0) launches.emplace_back();
      const int start = i / count * steps / parts;
      launches.back().push_back({first + i % count, start, (i / count + 1) * steps / parts - start});
    }
    first += count;
  }
  return launches;
}

}  // namespace mlp::persistent::sm90_f16
