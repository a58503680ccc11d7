// A warp's readings of the clock at each milestone, summed over steps. The host takes off those at
// kStepBegun.
#pragma once

#include "../../../device/ptx/primitives.cuh"
#include "task.h"

namespace mlp::persistent {

struct StepClock {
  bool on;
  uint32_t totals[kReadings] = {};

  __device__ __forceinline__ void reach(Milestone milestone) {
    if (on) totals[milestone] += cycleCount();
  }

  // Another warp may have the other milestones.
  __device__ __forceinline__ void addTo(uint32_t* cycles) const {
    MLP_UNROLL
    for (int i = 0; i < kReadings; ++i) {
      if (totals[i] != 0) cycles[i] += totals[i];
    }
  }
};

}  // namespace mlp::persistent
