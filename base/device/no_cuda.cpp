// What stands for the CUDA runtime in a build without nvcc.

#include "../error.h"
#include "backend.h"

namespace mlp {

int gpuCount() { return 0; }

std::unique_ptr<Backend> openGpu(int /*ordinal*/, GpuInfo& /*gpu*/) {
  throw deviceError("this build was made without CUDA");
}

}  // namespace mlp
