// The `resident` engine runs a persistent kernel: one launch makes many steps. This is the host code that the
// four kernels share:
//
//   generic      any network, any GPU, both precisions, several models side by side
//   sm90_f32     one float32 model up to 896-512-16, on sm_90 and later
//   sm90_sweep   many float32 models of up to 256 hidden units, on sm_90 and later
//   sm90_f16     float16 models up to 896-512-128-16, on thread block clusters of sm_90a
#pragma once

#include <utility>
#include <vector>

#include "../../common/device_engine.h"
#include "../../engines.h"
#include "task.h"

namespace mlp::persistent {

class PersistentEngine : public DeviceEngine<float> {
 public:
  EngineKind kind() const override { return EngineKind::kResident; }

  int briefSteps() const override { return greater(schedule().capacity / job().models(), 1); }

  // As the first block saw them.
  Milestones timeMilestones(int64_t first, int count) override {
    constexpr const char* kNames[kMilestones] = {"forward_done",     "gathered",  "outputs_posted",
                                                 "outputs_gathered", "rows_done", "first_deltas",
                                                 "last_deltas",      "step_done"};
    cycles_ = Buffer<uint32_t>(device(), kReadings);
    run(first, count);
    const std::vector<uint32_t> sums = std::exchange(cycles_, {}).read();
    Milestones reached;
    for (int i = 0; i < kMilestones; ++i) {
      const double cycles = double(int32_t(sums[i] - sums[kStepBegun])) / count;
      if (sums[i] != 0 && cycles > 0) reached.emplace_back(kNames[i], cycles);
    }
    return reached;
  }

  // In steps, of up to 100 microseconds each. A launch then ends well before a display's watchdog would end
  // it.
  static constexpr int kLongestLaunch = 1024;

  // The same for steps that may take longer.
  static int longestLaunch(double microseconds) {
    return int(kLongestLaunch / greater(1.0, microseconds / 100));
  }

 protected:
  PersistentEngine(const Job& job, int longestLaunch, size_t exchangeBytes)
      : DeviceEngine(job, longestLaunch), exchange_(device(), exchangeBytes / sizeof(uint64_t)) {}

  // For one launch, whose first model is `firstModel`.
  template <class Feature>
  Launch<Feature> beginLaunch(int firstModel) {
    device().select();
    exchange_.clear();
    return {schedule(),
            state(),
            job().data.features<Feature>(),
            job().data.targets<float>(),
            exchange_.data(),
            firstModel == 0 ? cycles_.data() : nullptr};
  }

  template <class Feature>
  Task<Feature> beginTask(int firstModel) {
    return {beginLaunch<Feature>(firstModel), Model(job().network, job().common(), job().batch())};
  }

 private:
  Buffer<uint64_t> exchange_;
  Buffer<uint32_t> cycles_;
};

}  // namespace mlp::persistent
