// The `graph` engine: a few fused kernels a step, and many steps in one CUDA graph. It serves any network,
// on any GPU from sm_75.
#pragma once

#include <numeric>
#include <utility>
#include <vector>

#include "../../device/launch_graph.h"
#include "pass.h"

namespace mlp {

class GraphEngine : public DeviceEngine<float> {
 public:
  GraphEngine(const Job& job, const GpuInfo& gpu)
      : DeviceEngine(job, kStepsPerGraph), pass_(this->job(), state(), gpu) {}

  EngineKind kind() const override { return EngineKind::kGraph; }

 private:
  static constexpr int kStepsPerGraph = 64;

  // Kernels read all that changes from the span, so one graph serves every whole span. The steps left over
  // at the end of a call are launched one by one.
  void runSpan(int64_t /*first*/, int count) override {
    const auto launches = [&] {
      for (int index = 0; index < count; ++index) pass_.step({span(), index, 0, job().models()}, index > 0);
    };
    if (count == span().capacity) {
      graph_.run(device(), launches);
    } else {
      launches();
    }
  }

  graph::Pass pass_;
  LaunchGraph graph_;
};

// The same kernels, forward only: an epoch of it passes every row in order, and keeps the outputs.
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

  void runSpan(int64_t first, int /*count*/) override {
    const Matrix<float> batch = pass_.infer({span(), 0, 0, 1});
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

}  // namespace mlp
