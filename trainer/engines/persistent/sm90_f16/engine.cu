// Launches the sm90_f16 persistent kernel.

#include <algorithm>
#include <vector>

#include "../common/persistent_engine.h"
#include "kernel.cuh"
#include "plan.h"

namespace mlp::persistent::sm90_f16 {

template <class Config>
class Sm90F16Engine final : public PersistentEngine {
 public:
  Sm90F16Engine(const Job& job, int modelsAtOnce)
      : Sm90F16Engine(job, modelsAtOnce, Store(job, modelsAtOnce)) {}

  const char* variant() const override { return "sm90_f16"; }

 private:
  // How many batches are laid out for each model. Unless the order changes, one epoch's serve a launch of any
  // length.
  struct Store {
    int batches;
    bool repeats;

    Store(const Job& job, int modelsAtOnce) {
      const size_t bytes = std::min<size_t>(job.data.device().freeBytes() / 4, size_t(1) << 30);
      const int room =
          int(std::clamp<size_t>(bytes / modelsAtOnce / sizeof(Batch<Config>), 1, kLongestLaunch));
      repeats = job.stepsPerEpoch() <= room &&
                std::all_of(job.recipes.begin(), job.recipes.end(), [](const Recipe& recipe) {
                  return recipe.shuffle == Shuffle::kOnce || recipe.shuffle == Shuffle::kNever;
                });
      batches =
          int(repeats ? job.stepsPerEpoch()
                      : std::clamp<int64_t>(int64_t(job.common().epochs) * job.stepsPerEpoch(), 1, room));
    }
  };

  Sm90F16Engine(const Job& job, int modelsAtOnce, Store store)
      : PersistentEngine(job, store.repeats ? kLongestLaunch : store.batches, 0),
        modelsAtOnce_(modelsAtOnce),
        batchesEach_(store.batches),
        batches_(device(), size_t(modelsAtOnce) * batchesEach_),
        pages_(device(), modelsAtOnce * Config::kExchangePages) {
    launch({{0, 0, 0}});  // uploads the data and loads the kernel, which is not training time
  }

  void runSchedule(int64_t /*first*/, int count) override {
    for (const auto& turns : scheduleTurns(job().models(), modelsAtOnce_, count)) launch(turns);
  }

  void launch(const std::vector<Turn>& turns) {
    int longest = 0;
    for (const Turn& turn : turns) longest = greater(longest, turn.steps);
    Arguments<Config> arguments{this->template beginTask<Half>(turns[0].model),
                                batches_.matrix(int(turns.size()), lesser(batchesEach_, longest)),
                                {},
                                pages_.pages()};
    pages_.clear();
    std::copy(turns.begin(), turns.end(), arguments.turns);
    launchKernel(arguments);
  }

  int modelsAtOnce_;
  int batchesEach_;
  Buffer<Batch<Config>> batches_;
  L2Pages pages_;
};

template <class Config>
PersistentPlan planIn(int modelsAtOnce) {
  constexpr double kMicrosecondsAlone = 3;
  return {modelsAtOnce, kMicrosecondsAlone,
          [=](const Job& job) { return std::make_unique<Sm90F16Engine<Config>>(job, modelsAtOnce); }};
}

}  // namespace mlp::persistent::sm90_f16

mlp::PersistentPlan mlp::planSm90F16(const Job& job, const GpuInfo& gpu) {
  namespace kernel = persistent::sm90_f16;
  const auto plan = kernel::fitModels(job, gpu);
  if (!plan) return {};
  if (plan->config == kernel::Plan::kDense) return kernel::planIn<kernel::DenseConfig>(plan->modelsAtOnce);
  if (plan->config == kernel::Plan::kPlain) return kernel::planIn<kernel::PlainConfig>(plan->modelsAtOnce);
  return kernel::planIn<kernel::SpreadConfig>(plan->modelsAtOnce);
}
