// What stands for cuda/ in a build without nvcc.

#include "../base/error.h"
#include "backend.h"
#include "cuda/kernel_times.h"
#include "cuda/nvtx.h"

namespace mlp {

int gpuCount() { return 0; }

std::unique_ptr<Backend> openGpu(int /*ordinal*/, GpuInfo& /*gpu*/) {
  throw deviceError("this build was made without CUDA");
}

std::vector<KernelTime> timeKernels(const std::function<void()>& /*work*/) { return {}; }

bool hasNvtx() { return false; }
RangeName::RangeName(const char* /*text*/) {}
ScopedRange::ScopedRange(const RangeName& /*name*/) {}
ScopedRange::~ScopedRange() = default;

}  // namespace mlp
