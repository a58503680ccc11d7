// The `graph` engine: a few fused kernels a step, and many steps in one CUDA graph. It serves any network,
// on any GPU from sm_75.

#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "../common/device_engine.h"
#include "../engines.h"
#include "pass.h"

namespace mlp {

class GraphEngine : public DeviceEngine<float> {
 public:
  GraphEngine(const Job& job, const GpuInfo& gpu)
      : DeviceEngine(job, kStepsPerGraph), pass_(this->job(), state(), gpu) {
    pass_.planSplits();
  }

  EngineKind kind() const override { return EngineKind::kGraph; }
  const char* variant() const override {
    return job().common().precision == Precision::kF16 ? "tiled_f16" : "tiled_f32";
  }

  void load(int model, const TrainingState& state) override {
    DeviceEngine::load(model, state);
    pass_.weightsChanged();
  }

 private:
  static constexpr int kStepsPerGraph = 64;

  // Kernels read all that changes from the schedule, so one graph serves every whole schedule. The steps left
  // over at the end of a call are launched one by one.
  void runSchedule(int64_t /*first*/, int count) override {
    pass_.prepare({schedule(), 0, 0, job().models()});
    count == schedule().capacity ? replayWholeSchedule_() : launchSteps(count);
  }

  void launchSteps(int count) {
    for (int index = 0; index < count; ++index) pass_.step({schedule(), index, 0, job().models()}, index > 0);
  }

  graph::Pass pass_;
  std::function<void()> replayWholeSchedule_ =
      graph::asCudaGraph([this] { launchSteps(schedule().capacity); });
};

std::unique_ptr<Engine> makeGraphEngine(const Job& job, const GpuInfo& gpu) {
  return std::make_unique<GraphEngine>(job, gpu);
}

// The same kernels, forward only: an epoch passes every row in order, and keeps the outputs.
class GraphInference : private DeviceEngine<float> {
 public:
  GraphInference(DeviceData& data, const Network& network, const GpuInfo& gpu)
      : DeviceEngine({data, network, {recipeFor(network)}}, 1), pass_(job(), state(), gpu) {}

  // rows x outputs.
  std::vector<double> outputs(const std::vector<double>& weights) {
    load(0, {weights, {}, {}});
    run(0, job().stepsPerEpoch());
    return std::exchange(outputs_, {});
  }

 private:
  static Recipe recipeFor(const Network& network) {
    constexpr int64_t kMostValues = 1 << 23;
    Recipe recipe;
    recipe.batch =
        int(ceilDiv(kMostValues, std::accumulate(network.widths.begin(), network.widths.end(), int64_t(0))));
    recipe.shuffle = Shuffle::kNever;
    return recipe;
  }

  EngineKind kind() const override { return EngineKind::kGraph; }
  const char* variant() const override { return "tiled_f32"; }

  void runSchedule(int64_t first, int /*count*/) override {
    const Matrix<float> batch = pass_.infer({schedule(), 0, 0, 1});
    std::vector<float> values(batch.size());
    device().copy(values.data(), batch.data, values.size() * sizeof(float));
    const int rows = placeOf(job().common(), job().rows(), first).rows;
    for (int row = 0; row < rows; ++row) {
      const float* from = values.data() + size_t(row) * batch.cols;
      outputs_.insert(outputs_.end(), from, from + job().network.outputs());
    }
  }

  graph::Pass pass_;
  std::vector<double> outputs_;
};

std::vector<double> graphOutputs(DeviceData& data, const Network& network, const std::vector<double>& weights,
                                 const GpuInfo& gpu) {
  return GraphInference(data, network, gpu).outputs(weights);
}

}  // namespace mlp
