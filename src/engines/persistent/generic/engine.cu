// Launches the generic persistent kernel, which serves any GPU and both precisions.

#include "../common/persistent_engine.h"
#include "kernel.cuh"
#include "plan.h"

namespace mlp::persistent::generic {

class GenericEngine final : public PersistentEngine {
 public:
  GenericEngine(const Job& job, const Plan& plan)
      : PersistentEngine(job, kLongestLaunch, plan.modelsAtOnce * plan.exchangeBytes), plan_(plan) {
    launch(0, 0);  // uploads the data and loads the kernel, which is not training time
  }

  const char* variant() const override { return "generic"; }

 private:
  void runSchedule(int64_t /*first*/, int count) override {
    for (int model = 0; model < job().models(); model += plan_.modelsAtOnce) launch(model, count);
  }

  void launch(int firstModel, int steps) {
    std::visit([&](auto config) { this->launchIn<decltype(config)>(firstModel, steps); }, plan_.config);
  }

  template <class Config>
  void launchIn(int firstModel, int steps) {
    using Sizes = typename Config::Sizes;
    const Arguments<Sizes> arguments{beginTask<typename Sizes::Feature>(firstModel), plan_.layout, firstModel,
                                     steps};
    launchKernel<Config>(arguments, lesser(plan_.modelsAtOnce, job().models() - firstModel));
  }

  Plan plan_;
};

}  // namespace mlp::persistent::generic

mlp::PersistentPlan mlp::planGeneric(const Job& job, const GpuInfo& gpu) {
  using namespace persistent::generic;
  const auto plan = fitModels(job, gpu);
  if (!plan) return {};
  return {plan->modelsAtOnce,
          [plan](const Job& given) { return std::make_unique<GenericEngine>(given, *plan); }};
}
