// The `graph` engine: a few fused kernels a step, and many steps in one CUDA graph. It serves any network,
// on any GPU from sm_75.

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "../common/device_engine.h"
#include "../engines.h"
#include "forward.h"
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

std::vector<double> graphOutputs(DeviceData& data, const Network& network, const std::vector<double>& weights,
                                 const GpuInfo& gpu) {
  constexpr int64_t kMostValues = 1 << 23;
  const int rows = data.host().rows;
  const int each = int(std::min<int64_t>(ceilDiv(kMostValues, network.unitCount()), rows));
  graph::Forward forward(data.device(), network, weights, each, gpu);
  const std::unique_ptr<DeviceData> window = data.windowRows(sizeof(float)) > 0 ? data.window(each) : nullptr;
  const Matrix<const float> features = (window ? *window : data).features<float>();
  std::vector<int> inTurn(window ? rows : 0);
  std::iota(inTurn.begin(), inTurn.end(), 0);
  const Buffer<int> order(data.device(), inTurn);

  std::vector<float> staging(size_t(each) * roundUp(network.outputs(), 4));
  std::vector<double> outputs(size_t(rows) * network.outputs());
  for (int first = 0; first < rows; first += each) {
    const int count = std::min(each, rows - first);
    if (window) window->show(order.data() + first, count);
    const Matrix<const float> found = forward.run(features.slice(window ? 0 : first, count));
    data.device().copy(staging.data(), found.data, found.size() * sizeof(float));
    for (size_t row = 0; row < size_t(count); ++row)
      std::copy_n(&staging[row * found.cols], network.outputs(), &outputs[(first + row) * network.outputs()]);
  }
  return outputs;
}

}  // namespace mlp
