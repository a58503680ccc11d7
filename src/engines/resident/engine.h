// The `resident` engine: weights and optimiser state stay on the chip, and a launch runs many steps.
#pragma once

#include <utility>
#include <vector>

#include "../device_engine.h"
#include "../tuned.h"
#include "plan.h"

namespace mlp::resident {

template <class Sizes>
struct Arguments {
  Layout layout;
  Model model;
  Span<float> span;
  DeviceState<float> state;
  Matrix<const typename Sizes::Feature> features;
  Targets<float> targets;
  typename Sizes::Word* mail;  // all zeros at the start
  uint64_t* cycles;            // for each Milestone, or null
  int firstModel;
  int steps;
};

}  // namespace mlp::resident

#define MLP_DEVICE_CODE "../engines/resident/kernel.cuh"
#include "../../device/compile_twice.h"

namespace mlp {

class ResidentEngine : public DeviceEngine<float> {
 public:
  ResidentEngine(const Job& job, const GpuInfo& gpu)
      : DeviceEngine(job, kLongestLaunch),
        plan_(fitting(job, gpu)),
        mail_(device(), size_t(plan_.modelsAtOnce) * plan_.layout.mailWords /
                            (job.common().precision == Precision::kF16 ? 2 : 1)) {
    launch(0, 0);  // uploads the data and loads the kernel, which is not training time
  }

  EngineKind kind() const override { return EngineKind::kResident; }

  // Runs steps with the kernel's own clock on. Returns the mean cycles from a step's start to each
  // resident::Milestone, as the first block saw them.
  std::vector<double> timeMilestones(int64_t first, int count) {
    cycles_ = Buffer<uint64_t>(device(), resident::kMilestones);
    run(first, count);
    std::vector<double> cycles = converted<double>(std::exchange(cycles_, {}).read());
    for (double& total : cycles) total /= count;
    return cycles;
  }

 private:
  // In steps. Even the largest layout takes under 100 microseconds a step, so a launch ends well before a
  // display's watchdog would end it.
  static constexpr int kLongestLaunch = 1024;

  static resident::Plan fitting(const Job& job, const GpuInfo& gpu) {
    if (const std::optional<resident::Plan> plan = resident::planFor(job, gpu)) return *plan;
    throw deviceError(resident::whyNot(job, gpu));
  }

  void runSpan(int64_t /*first*/, int count) override {
    for (int model = 0; model < job().models(); model += plan_.modelsAtOnce) launch(model, count);
  }

  void launch(int firstModel, int steps) {
    mail_.clear();
    std::visit([&](auto frame) { this->launchIn<decltype(frame)>(firstModel, steps); }, plan_.frame);
  }

  template <class Frame>
  void launchIn(int firstModel, int steps) {
    using Sizes = typename Frame::Sizes;
    DeviceData& data = job().data;
    const resident::Arguments<Sizes> arguments{plan_.layout,
                                               resident::modelOf(job()),
                                               span(),
                                               state(),
                                               data.features<typename Sizes::Feature>(),
                                               data.targets<float>(),
                                               reinterpret_cast<typename Sizes::Word*>(mail_.data()),
                                               firstModel == 0 ? cycles_.data() : nullptr,
                                               firstModel,
                                               steps};
    MLP_ON_TUNED(device(), residents::launchResident<Frame>(
                               arguments, lesser(plan_.modelsAtOnce, job().models() - firstModel)));
  }

  resident::Plan plan_;
  Buffer<uint64_t> mail_;
  Buffer<uint64_t> cycles_;
};

}  // namespace mlp
