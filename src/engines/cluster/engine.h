// The resident engine's form for a large float16 model on sm_90a: see layout.h.
#pragma once

#include <algorithm>
#include <vector>

#include "../resident/on_chip_engine.h"
#include "plan.h"

namespace mlp {

template <class Frame>
class ClusterEngine final : public OnChipEngine {
 public:
  ClusterEngine(const Job& job, int modelsAtOnce)
      : ClusterEngine(job, modelsAtOnce, Store(job, modelsAtOnce)) {}

 private:
  using Batch = cluster::Batch<Frame>;

  // How many batches are laid out for each model. Unless the order changes, one epoch's serve a launch of any
  // length.
  struct Store {
    int batches;
    bool repeats;

    Store(const Job& job, int modelsAtOnce) {
      const size_t bytes = std::min<size_t>(job.data.device().freeBytes() / 4, size_t(1) << 30);
      const int room = int(std::clamp<size_t>(bytes / modelsAtOnce / sizeof(Batch), 1, kLongestLaunch));
      repeats = job.stepsPerEpoch() <= room &&
                std::none_of(job.recipes.begin(), job.recipes.end(),
                             [](const Recipe& recipe) { return recipe.shuffle == Shuffle::kEpoch; });
      batches =
          int(repeats ? job.stepsPerEpoch()
                      : std::clamp<int64_t>(int64_t(job.common().epochs) * job.stepsPerEpoch(), 1, room));
    }
  };

  ClusterEngine(const Job& job, int modelsAtOnce, Store store)
      : OnChipEngine(job, store.repeats ? kLongestLaunch : store.batches, 0),
        modelsAtOnce_(modelsAtOnce),
        batchesEach_(store.batches),
        batches_(device(), size_t(modelsAtOnce) * batchesEach_),
        pages_(device(), modelsAtOnce * Frame::kMailPages) {
    launch({{0, 0, 0}});  // uploads the data and loads the kernel, which is not training time
  }

  void runSpan(int64_t /*first*/, int count) override {
    for (const auto& turns : cluster::scheduleTurns(job().models(), modelsAtOnce_, count)) launch(turns);
  }

  void launch(const std::vector<cluster::Turn>& turns) {
    int longest = 0;
    for (const cluster::Turn& turn : turns) longest = greater(longest, turn.steps);
    cluster::Arguments<Frame> arguments{this->template beginTask<Half>(turns[0].model),
                                        batches_.matrix(int(turns.size()), lesser(batchesEach_, longest)),
                                        {},
                                        pages_.pages()};
    pages_.clear();
    std::copy(turns.begin(), turns.end(), arguments.turns);
    MLP_ON_TUNED(device(), clusters::launchClusters(arguments));
  }

  int modelsAtOnce_;
  int batchesEach_;
  Buffer<Batch> batches_;
  resident::NearPages pages_;
};

}  // namespace mlp
