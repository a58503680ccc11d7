// Models that train together on one set of rows, while each holds out a block of its own.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "../model/streams.h"
#include "../data/target_encoding.h"
#include "../engines/engine.h"

namespace mlp {

// A shuffle in which each class is spread evenly, so that any block of it is a stratified sample. It depends
// on the data alone, so runs that differ in their seed are judged on the same rows.
inline std::vector<int> stratifiedOrder(const Dataset& data, uint64_t purpose) {
  std::vector<int> order =
      shuffledIndices(data.rows, streamFor(kCapstoneSeed, Purpose::kValidation, purpose));
  if (data.labels.empty()) return order;
  std::vector<double> counts(1 + *std::max_element(data.labels.begin(), data.labels.end()));
  for (const int label : data.labels) ++counts[label];
  std::vector<double> seen(counts.size());
  std::vector<std::pair<double, int>> places;
  for (const int row : order) {
    const int label = data.labels[row];
    // Each class starts at an offset of its own, or all those with one row would meet in the middle.
    places.emplace_back((seen[label]++ + randomFraction(purpose, label)) / counts[label], row);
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
  HeldOutBlocks(Device& device, const Dataset& train, int blocks, int rowsInBlock,
                const std::vector<double>& gains)
      : rows_(train.select(stratifiedOrder(train, 1))), all_(device, rows_), rowsInBlock_(rowsInBlock) {
    applyGains(gains, rows_.divisors);
    for (int block = 0; block < blocks; ++block) {
      std::vector<int> chosen = firstRows(rowsInBlock);
      for (int& row : chosen) row += block * rowsInBlock;
      onDevice_.emplace_back(device, blocks_.emplace_back(rows_.select(chosen)));
    }
  }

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
  Dataset rows_;
  DeviceData all_;
  int rowsInBlock_;
  std::deque<Dataset> blocks_;
  std::deque<DeviceData> onDevice_;
};

}  // namespace mlp
