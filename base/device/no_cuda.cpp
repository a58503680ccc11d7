// What stands for cuda/ in a build without nvcc.

#include "../error.h"
#include "backend.h"
#include "src/nvtx.h"

namespace mlp {

int gpuCount() { return 0; }

std::unique_ptr<Backend> openGpu(int /*ordinal*/, GpuInfo& /*gpu*/) {
  throw deviceError("this build was made without CUDA");
}

bool hasNvtx() { return false; }
RangeName::RangeName(const char* /*text*/) {}
ScopedRange::ScopedRange(const RangeName& /*name*/) {}
ScopedRange::~ScopedRange() = default;

}  // namespace mlp
