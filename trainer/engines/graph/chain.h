// Launches that follow each other, and may overlap: see overlap.cuh.
#pragma once

#include <utility>

#include "base/device/backend.h"

namespace mlp::graph {

struct Chain {
  GpuInfo gpu;
  bool overlaps = false;  // needs code for sm_90
  bool begun = false;     // the first launch does not overlap whatever went before

  // Whether the next launch may start before the last has ended.
  bool nextIsEarly() { return std::exchange(begun, true) && overlaps; }
};

}  // namespace mlp::graph
