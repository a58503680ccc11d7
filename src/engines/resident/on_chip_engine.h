// The `resident` engine: weights and optimiser state stay on the chip, and a launch runs many steps. This is
// what its forms share: engine.h has the general one, ../relay/engine.h the one for float32 on sm_90, and
// ../cluster/engine.h the one for float16 on sm_90a.
#pragma once

#include <utility>
#include <vector>

#include "../tuned.h"
#include "task.h"

namespace mlp {

class OnChipEngine : public DeviceEngine<float> {
 public:
  EngineKind kind() const override { return EngineKind::kResident; }

  int briefSteps() const override { return greater(kLongestLaunch / job().models(), 1); }

  // Runs steps with the kernel's own clock on. Returns the mean cycles from a step's start to each
  // resident::Milestone, as the first block saw them.
  std::vector<double> timeMilestones(int64_t first, int count) {
    cycles_ = Buffer<uint32_t>(device(), resident::kReadings);
    run(first, count);
    const std::vector<uint32_t> sums = std::exchange(cycles_, {}).read();
    std::vector<double> cycles(resident::kMilestones);
    for (int i = 0; i < resident::kMilestones; ++i)
      cycles[i] = sums[i] == 0 ? 0 : double(int32_t(sums[i] - sums[resident::kStepBegun])) / count;
    return cycles;
  }

  // In steps. Even the largest layout takes under 100 microseconds a step, so a launch ends well before a
  // display's watchdog would end it.
  static constexpr int kLongestLaunch = 1024;

 protected:
  OnChipEngine(const Job& job, int longestLaunch, size_t mailBytes)
      : DeviceEngine(job, longestLaunch), mail_(device(), mailBytes / sizeof(uint64_t)) {}

  // For one launch, whose first model is `firstModel`.
  template <class Feature>
  resident::Task<Feature> beginTask(int firstModel) {
    mail_.clear();
    return {resident::Model(job()),
            span(),
            state(),
            job().data.features<Feature>(),
            job().data.targets<float>(),
            mail_.data(),
            firstModel == 0 ? cycles_.data() : nullptr};
  }

 private:
  Buffer<uint64_t> mail_;
  Buffer<uint32_t> cycles_;
};

}  // namespace mlp
