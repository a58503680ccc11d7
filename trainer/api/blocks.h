// Which training rows each of several models holds out, when they train together.
//
// An engine skips one window of consecutive rows for each model, and all the windows are equally long. So the
// rows are put in an order in which such windows are honest splits.
#pragma once

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "../data/load.h"
#include "../model/recipe.h"
#include "../model/streams.h"

namespace mlp {

// A shuffle of some groups of the training rows in which each class is spread evenly, so that any block of it
// is a stratified sample. It depends on the data alone, so runs that differ in their seed are judged on the
// same rows.
inline std::vector<int> stratifiedOrder(const TrainingData& data, const RowGroups& groups, uint64_t purpose) {
  std::vector<int> order =
      shuffledIndices(groups.count(), streamFor(kCapstoneSeed, Purpose::kValidation, purpose));
  return groups.stratified(std::move(order), data.train.labels, purpose);
}

struct BlockPlan {
  struct Block {
    int window;               // where it starts in `order`
    std::vector<int> scored;  // the places in `order` that its models are scored on, all within the window
  };

  std::vector<int> order;  // of the training rows
  int windowRows = 0;
  std::vector<Block> blocks;  // there may be fewer than were asked for, and then models share them
};

namespace block_plans {

inline std::vector<int> range(int first, int end) {
  std::vector<int> places = firstRows(end - first);
  for (int& place : places) place += first;
  return places;
}

// Copies lie side by side, and a window's edge may part them. Its model has then seen those rows, and is not
// scored on them, unless the window has no others.
inline BlockPlan atRandom(const TrainingData& data, int blocks, int rows) {
  BlockPlan plan{data.groups.rowsInOrder(stratifiedOrder(data, data.groups, 1)), rows, {}};
  const auto groupAt = [&](int place) {
    return place >= 0 && place < data.train.rows ? data.groups.ofRow[plan.order[place]] : -1;
  };
  for (int first = 0; first < blocks * rows; first += rows) {
    std::vector<int> whole;
    for (int place = first; place < first + rows; ++place) {
      if (groupAt(place) != groupAt(first - 1) && groupAt(place) != groupAt(first + rows))
        whole.push_back(place);
    }
    plan.blocks.push_back({first, whole.empty() ? range(first, first + rows) : whole});
  }
  return plan;
}

// A block is whole groups, and the windows are as long as the longest block. So a group that is far larger
// than a block is never held out, unless all are.
inline BlockPlan byGroup(const TrainingData& data, int blocks, int rows) {
  const RowGroups groups = data.rule.groups();
  const std::vector<int> sizes = groups.sizes();
  const int largest =
      std::max(std::min(2 * std::max(rows, groups.rows() / groups.count()), groups.rows() / 2),
               *std::min_element(sizes.begin(), sizes.end()));
  std::vector<int> order = stratifiedOrder(data, groups, 1);
  const auto fitting = int(
      std::stable_partition(order.begin(), order.end(), [&](int group) { return sizes[group] <= largest; }) -
      order.begin());
  const RowSequence sequence = RowSequence::of(groups, order);
  BlockPlan plan{sequence.rows, 0, {}};
  for (int cut = 0; cut < fitting && int(plan.blocks.size()) < blocks;) {
    const int first = sequence.cuts[cut];
    cut = sequence.cutNear(first + rows, cut + 1, std::min(fitting, cut + sequence.runs() - 1));
    plan.blocks.push_back({first, range(first, sequence.cuts[cut])});
    plan.windowRows = std::max(plan.windowRows, sequence.cuts[cut] - first);
  }
  for (BlockPlan::Block& block : plan.blocks)
    block.window = std::min(block.window, groups.rows() - plan.windowRows);
  return plan;
}

// One block, of the latest rows.
inline BlockPlan byTime(const TrainingData& data, int rows) {
  const std::vector<int> held = data.rule.chronological().tail(rows);
  const std::vector<bool> trainable = data.rule.trainableWithout(held, data.train.rows);
  const std::vector<bool> notHeld = SplitRule().trainableWithout(held, data.train.rows);
  std::vector<int> order = firstRows(data.train.rows);
  const auto scored =
      std::stable_partition(order.begin(), order.end(), [&](int row) { return notHeld[row]; });
  const auto window = int(
      std::stable_partition(order.begin(), scored, [&](int row) { return trainable[row]; }) - order.begin());
  return {order,
          data.train.rows - window,
          {{window, range(data.train.rows - int(held.size()), data.train.rows)}}};
}

// Nothing is held out, and the one block's places are those of the validation rows whose class the model has.
inline BlockPlan ownRows(const TrainingData& data) {
  const std::vector<int> all = firstRows(data.validation.rows);
  const std::vector<int>& unknown = data.validation.ofUnknownClass;
  std::vector<int> known;
  std::set_difference(all.begin(), all.end(), unknown.begin(), unknown.end(), std::back_inserter(known));
  return {firstRows(data.train.rows), 0, {{0, known}}};
}

}  // namespace block_plans

// For that many blocks of about that many rows.
inline BlockPlan planBlocks(const TrainingData& data, int blocks, int rows) {
  if (data.ownValidation) return block_plans::ownRows(data);
  checkDivisible(data.rule, 2, setting("recipe", "best"));
  if (data.rule.isTimed()) return block_plans::byTime(data, rows);
  return (data.rule.isGrouped() ? block_plans::byGroup : block_plans::atRandom)(data, blocks, rows);
}

}  // namespace mlp
