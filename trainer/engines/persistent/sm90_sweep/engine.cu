// Launches the sm90_sweep persistent kernel.

#include "../../capabilities.h"
#include "../common/persistent_engine.h"
#include "kernel.cuh"

namespace mlp::persistent::sm90_sweep {

// Of one model, however many run beside it. Fitted to an H200.
inline double stepMicroseconds(const Job& job) {
  const int inputs = job.network.inputs(), last = inputs % kRoundInputs;
  const int segments = greater(ceilDiv(job.batch(), kSegment), 2);
  return 7 + 0.11 * inputs + 0.018 * (inputs - last) * segments + 0.2 * last + 0.6 * job.network.outputs() +
         (job.hasDropout() ? 6 : 0) + (job.network.activation == Activation::kRelu ? 0 : 16);
}

class Sm90SweepEngine final : public PersistentEngine {
 public:
  Sm90SweepEngine(const Job& job, int modelsAtOnce)
      : PersistentEngine(job, longestLaunch(stepMicroseconds(job)), 0), modelsAtOnce_(modelsAtOnce) {
    launch(0, 0);  // uploads the data and loads the kernel, which is not training time
  }

  const char* variant() const override { return "sm90_sweep"; }

 private:
  void runSchedule(int64_t /*first*/, int count) override {
    for (int model = 0; model < job().models(); model += modelsAtOnce_) launch(model, count);
  }

  // The kernel counts its models from 0, so its schedule and its weights begin at the first.
  void launch(int firstModel, int steps) {
    Arguments all{beginTask<float>(firstModel), {}, steps};
    all.schedule = all.schedule.from(firstModel);
    Matrix<float>& weights = all.state.weights;
    all.strips.momentsAt[0] = graph::bytesBetween(weights.data, all.state.first.data);
    weights = weights.slice(firstModel, lesser(modelsAtOnce_, job().models() - firstModel));

    const LayerPlace& first = all.model.first;
    all.strips.product.a = {const_cast<float*>(all.features.data), 0, all.features.cols, first.inputs};
    all.strips.product.out = {weights.data + first.at, size_t(weights.cols), first.outputs, first.outputs};
    const int strips = ceilDiv(first.outputs, kSide);
    launchCooperative<trainSm90Sweep<Arguments>>("trainSm90Sweep", dim3(strips, weights.rows), kThreads,
                                                 sizeof(Shared), all, strips);
  }

  int modelsAtOnce_;
};

}  // namespace mlp::persistent::sm90_sweep

mlp::PersistentPlan mlp::planSm90Sweep(const Job& job, const GpuInfo& gpu) {
  using namespace persistent;
  using namespace sm90_sweep;
  const Network& network = job.network;
  const int units = network.widths[1];
  if (!serves(Variant::kSm90Sweep, job) || job.models() == 1 || units <= kSide / 2 ||
      network.layerCount() != 2 || units > kFixedUnits || units % 4 != 0 ||
      network.outputs() > kFixedOutputs || job.batch() > kSide || gpu.codeCapability < 90 ||
      gpu.sharedBytesPerBlock < sizeof(Shared))
    return {};
  const int modelsAtOnce = lesser(gpu.multiprocessors / ceilDiv(units, kSide), job.models());
  if (modelsAtOnce == 0) return {};
  return {modelsAtOnce, ceilDiv(job.models(), modelsAtOnce) * stepMicroseconds(job),
          [=](const Job& given) { return std::make_unique<Sm90SweepEngine>(given, modelsAtOnce); }};
}
