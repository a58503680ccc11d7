// Models that train together on one set of rows, while each holds out a block of its own.
#pragma once

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "../engines/engine.h"
#include "blocks.h"

namespace mlp {

// Multiplying by a power of two is exact, so the gains can later move into the weights and change no output.
inline void applyGains(const std::vector<double>& gains, std::vector<double>& divisors) {
  for (size_t i = 0; i < gains.size(); ++i) divisors[i] /= gains[i];
}

class HeldOutBlocks {
 public:
  HeldOutBlocks(Device& device, const TrainingData& data, int blocks, int rowsInBlock,
                const std::vector<double>& gains)
      : plan_(planBlocks(data, blocks, rowsInBlock)),
        rows_(data.train.select(plan_.order)),
        all_(device, rows_),
        count_(blocks) {
    for (const BlockPlan::Block& block : plan_.blocks)
      blocks_.push_back((data.ownValidation ? data.validation : rows_).select(block.scored));
    applyGains(gains, rows_.divisors);
    for (Dataset& block : blocks_) {
      applyGains(gains, block.divisors);
      onDevice_.emplace_back(device, block);
    }
    findObservations(data);
  }

  // The independent observations among the rows of all the blocks, one block after another.
  const RowGroups& scoredGroups() const { return scoredGroups_; }

  // How many of those rows are different.
  int scoredRows() const { return scoredRows_; }

  int count() const { return count_; }
  DeviceData& block(int index) { return onDevice_[index % onDevice_.size()]; }

  // A model for each block, with a seed of its own.
  Job job(const Network& network, const Recipe& recipe) {
    Job job{all_, network, {}};
    for (int block = 0; block < count(); ++block) {
      Recipe& own = job.recipes.emplace_back(recipe);
      own.seed = randomBits(recipe.seed, block);
      own.heldOutAt = plan_.blocks[block % plan_.blocks.size()].window;
      own.heldOutRows = plan_.windowRows;
    }
    return job;
  }

 private:
  // A row and its copies are one. So is a group, if there are enough groups to show how they vary.
  void findObservations(const TrainingData& data) {
    constexpr int kFewestGroups = 10;
    std::vector<int> scored;
    for (int block = 0; block < count_; ++block) {
      for (const int place : plan_.blocks[block % plan_.blocks.size()].scored)
        scored.push_back(data.ownValidation ? place : plan_.order[place]);
    }
    scoredGroups_ =
        data.ownValidation ? RowGroups::byLabel(scored, data.validation.rows) : data.groups.select(scored);
    scoredRows_ = scoredGroups_.count();
    if (data.ownValidation) return;
    if (RowGroups groups = data.rule.select(scored).groups(); groups.count() >= kFewestGroups)
      scoredGroups_ = std::move(groups);
  }

  BlockPlan plan_;
  Dataset rows_;
  DeviceData all_;
  int count_;
  std::deque<Dataset> blocks_;
  std::deque<DeviceData> onDevice_;
  RowGroups scoredGroups_;
  int scoredRows_ = 0;
};

}  // namespace mlp
