// What stands for the tuned engines in a build without nvcc. It opens no GPU, so none of this is reached.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "../device/kernel_times.cu"
#include "common/launchers.cu"
// NOLINTEND(bugprone-suspicious-include)
#include "engines.h"
#include "inference_stream.h"

namespace mlp {

std::unique_ptr<Engine> makeGraphEngine(const Job& /*job*/, const GpuInfo& /*gpu*/) {
  throw deviceError("this build was made without CUDA");
}

std::vector<double> graphOutputs(DeviceData& /*data*/, const Network& /*network*/,
                                 const std::vector<double>& /*weights*/, const GpuInfo& /*gpu*/) {
  throw deviceError("this build was made without CUDA");
}

std::unique_ptr<InferenceStream> makeInferenceStream(Device& /*device*/, Dataset&& /*form*/,
                                                     const ColumnBounds& /*bounds*/,
                                                     const Network& /*network*/,
                                                     const std::vector<double>& /*weights*/, Link /*link*/) {
  throw deviceError("this build was made without CUDA");
}

PersistentPlan planGeneric(const Job& /*job*/, const GpuInfo& /*gpu*/) { return {}; }

}  // namespace mlp
