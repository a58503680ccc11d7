// Picks a config of the sm90_f16 persistent kernel, and launches it.

#include <algorithm>
#include <vector>

#include "../../capabilities.h"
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
                                {job().network, 1},
                                {job().network, job().network.layerCount() - 1},
                                Config::groupsFor(job().network),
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
PersistentPlan planIn(int blocks, const Job& job) {
  constexpr double kMicrosecondsAlone = Config::kDeep || Config::kUnitChains > 1 ? 4.6 : 2.7;
  if (!Config::fits(job.network)) return {};
  const int room = blocks / (Config::groupsFor(job.network) * Config::kSide);
  const int modelsAtOnce = std::min({room, job.models(), kMostTurns});
  if (modelsAtOnce == 0) return {};
  return {modelsAtOnce, kMicrosecondsAlone * job.models() / modelsAtOnce,
          [=](const Job& given) { return std::make_unique<Sm90F16Engine<Config>>(given, modelsAtOnce); }};
}

}  // namespace mlp::persistent::sm90_f16

// A step takes the same time whatever the network, so clusters are for one that fills a fair part of them.
// The number of models has no say in that, since a model must have the same bits alone and in a sweep.
mlp::PersistentPlan mlp::planSm90F16(const Job& job, const GpuInfo& gpu) {
  using namespace persistent::sm90_f16;
  constexpr int64_t kFewestWeights = 896 * 256 / 8;  // of the hidden layers
  const std::vector<int>& widths = job.network.widths;
  const bool deep = job.network.layerCount() > 2;
  if (!serves(Variant::kSm90F16, job) || job.batch() > kRows ||
      int64_t(widths[1]) * (widths[0] + (deep ? widths[2] : 0)) < kFewestWeights)
    return {};
  // A wide or deep model has no dense config, so a sweep of them with few weights to a unit would lose much.
  constexpr int kFewestToAUnit = 320;
  if (!SpreadConfig::fits(job.network) && widths[0] + (deep ? widths[2] : 0) < kFewestToAUnit) return {};
  // The blocks that can run at once, in clusters of each size.
  const int spread = 8 * lesser(gpu.clustersOf8, gpu.multiprocessors / 8);
  const int dense = 16 * lesser(gpu.clustersOf16, gpu.multiprocessors / 16);
  if (DeepConfig::fits(job.network)) return planIn<DeepConfig>(spread, job);
  if (deep) return planIn<WideDeepConfig>(spread, job);
  if (!SpreadConfig::fits(job.network)) return planIn<WideConfig>(spread, job);
  if (dense > 0 && job.models() > spread / 64 && serves(Variant::kSm90F16Dense, job))
    return planIn<DenseConfig>(dense, job);
  return serves(Variant::kSm90F16Plain, job) ? planIn<PlainConfig>(spread, job)
                                             : planIn<SpreadConfig>(spread, job);
}
