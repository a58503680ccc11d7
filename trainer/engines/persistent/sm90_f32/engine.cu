// Launches the sm90_f32 persistent kernel.

#include "../../capabilities.h"
#include "../common/persistent_engine.h"
#include "kernel.cuh"

namespace mlp::persistent::sm90_f32 {

class Sm90F32Engine final : public PersistentEngine {
 public:
  static bool fits(const Job& job, const GpuInfo& gpu) {
    return serves(Variant::kSm90F32, job) && job.network.layerCount() == 2 && gpu.codeCapability >= 90 &&
           gpu.multiprocessors >= kBlocks && gpu.sharedBytesPerBlock >= sizeof(Shared) &&
           job.network.inputs() <= kSplits * kSplitInputs && job.network.widths[1] <= kFixedUnits &&
           job.network.outputs() <= kFixedOutputs && job.batch() <= kRows;
  }

  // `multicast` needs code for sm_90a: see producer.cuh.
  Sm90F32Engine(const Job& job, bool multicast)
      : PersistentEngine(job, kLongestLaunch, sizeof(Exchange)),
        pages_(device(), kPagesPerPartition),
        multicast_(multicast) {
    launch(0, 0);  // uploads the data and loads the kernel, which is not training time
  }

  const char* variant() const override { return "sm90_f32"; }

 private:
  void runSchedule(int64_t /*first*/, int count) override {
    for (int model = 0; model < job().models(); ++model) launch(model, count);
  }

  void launch(int model, int steps) {
    const Arguments arguments{beginTask<float>(model), pages_.pages(), model, steps, multicast_};
    job().network.activation == Activation::kRelu ? launchKernel<false>(arguments)
                                                  : launchKernel<true>(arguments);
  }

  L2Pages pages_;
  bool multicast_;
};

}  // namespace mlp::persistent::sm90_f32

mlp::PersistentPlan mlp::planSm90F32(const Job& job, const GpuInfo& gpu) {
  using persistent::sm90_f32::Sm90F32Engine;
  if (!Sm90F32Engine::fits(job, gpu)) return {};
  const bool multicast = gpu.clustersOf8 > 0;
  const double microseconds = 3.3 + 2.0 * job.network.inputs() * job.batch() / (784 * 128);
  return {1, job.models() * microseconds,
          [multicast](const Job& given) { return std::make_unique<Sm90F32Engine>(given, multicast); }};
}
