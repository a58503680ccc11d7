// Models that train together on one set of rows, while each holds out a block of its own.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "../model/streams.h"
#include "../data/load.h"
#include "../engines/engine.h"

namespace mlp {

// A shuffle of the training rows' groups in which each class is spread evenly, so that any block of it is a
// stratified sample. It depends on the data alone, so runs that differ in their seed are judged on the same
// rows.
inline std::vector<int> stratifiedOrder(const TrainingData& data, uint64_t purpose) {
  const std::vector<int>& leaders = data.groups.leaders;
  const std::vector<int>& labels = data.train.labels;
  std::vector<int> order =
      shuffledIndices(data.groups.count(), streamFor(kCapstoneSeed, Purpose::kValidation, purpose));
  if (labels.empty()) return order;
  std::vector<double> counts(data.preprocessing.outputs());
  for (const int row : leaders) ++counts[labels[row]];
  std::vector<double> seen(counts.size());
  std::vector<std::pair<double, int>> places;
  for (const int group : order) {
    const int label = labels[leaders[group]];
    // Each class starts at an offset of its own, or all those with one row would meet in the middle.
    places.emplace_back((seen[label]++ + randomFraction(purpose, label)) / counts[label], group);
  }
  std::sort(places.begin(), places.end());
  for (size_t i = 0; i < order.size(); ++i) order[i] = places[i].second;
  return order;
}

// Multiplying by a power of two is exact, so the gains can later move into the weights and change no output.
inline void applyGains(const std::vector<double>& gains, std::vector<double>& divisors) {
  for (size_t i = 0; i < gains.size(); ++i) divisors[i] /= gains[i];
}

class HeldOutBlocks {
 public:
  HeldOutBlocks(Device& device, const TrainingData& data, int blocks, int rowsInBlock,
                const std::vector<double>& gains)
      : order_(data.groups.rowsInOrder(stratifiedOrder(data, 1))),
        rows_(data.train.select(order_)),
        all_(device, rows_),
        rowsInBlock_(rowsInBlock) {
    applyGains(gains, rows_.divisors);
    const RowGroups groups = data.groups.select(order_);
    std::vector<int> scored;
    for (int block = 0; block < blocks; ++block) {
      const std::vector<int> chosen = wholeGroups(groups, block * rowsInBlock, (block + 1) * rowsInBlock);
      onDevice_.emplace_back(device, blocks_.emplace_back(rows_.select(chosen)));
      scored.insert(scored.end(), chosen.begin(), chosen.end());
    }
    scoredGroups_ = groups.select(scored);
  }

  // Of the rows of all the blocks, one block after another.
  const RowGroups& scoredGroups() const { return scoredGroups_; }

  int count() const { return int(blocks_.size()); }
  DeviceData& block(int index) { return onDevice_[index]; }

  // A model for each recipe and block, in that order. Each has a seed of its own.
  Job job(const Network& network, const std::vector<Recipe>& recipes) {
    Job job{all_, network, {}};
    for (const Recipe& recipe : recipes) {
      for (int block = 0; block < count(); ++block) {
        Recipe& own = job.recipes.emplace_back(recipe);
        own.seed = randomBits(recipe.seed, block);
        own.heldOutAt = block * rowsInBlock_;
        own.heldOutRows = rowsInBlock_;
      }
    }
    return job;
  }

 private:
  // Models that train together hold out equally many rows, so a block's edge may cut a group. Its model has
  // then seen those rows, and is not scored on them, unless the block has no others.
  static std::vector<int> wholeGroups(const RowGroups& groups, int first, int end) {
    const int cutAtStart = first > 0 ? groups.ofRow[first - 1] : -1;
    const int cutAtEnd = end < groups.rows() ? groups.ofRow[end] : -1;
    std::vector<int> all;
    std::vector<int> whole;
    for (int row = first; row < end; ++row) {
      all.push_back(row);
      if (groups.ofRow[row] != cutAtStart && groups.ofRow[row] != cutAtEnd) whole.push_back(row);
    }
    return whole.empty() ? all : whole;
  }

  std::vector<int> order_;  // of the training rows: copies lie side by side
  Dataset rows_;
  DeviceData all_;
  int rowsInBlock_;
  std::deque<Dataset> blocks_;
  std::deque<DeviceData> onDevice_;
  RowGroups scoredGroups_;
};

}  // namespace mlp
