// Decides in what turns a job's models go onto the clusters.
#pragma once

#include <vector>

#include "layout.h"

namespace mlp::persistent::sm90_f16 {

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
