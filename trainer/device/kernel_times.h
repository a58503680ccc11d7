// Times each launch with CUDA events, which need none of the permissions that a profiler's counters do.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace mlp {

struct KernelTime {
  std::string kernel;
  double microseconds;  // since the launch before it ended, so with the gap between the two
};

// The GPU launches that `work` makes, in order. It must record no graph.
std::vector<KernelTime> timeKernels(const std::function<void()>& work);

}  // namespace mlp
