// Gains: the scale at which each column is trained, a power of two from 1 down to 1/32. A tree ignores a
// useless column, and a network must be told to.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "../data/load.h"
#include "../model/nonzeros.h"
#include "shrinkage.h"

namespace mlp {

using Gains = std::vector<double>;  // one for each feature; empty for ones

constexpr double kLeastGain = 1.0 / 32;

// Each feature's squared correlation with the output that it follows best, times the rows. For a useless
// feature and one output that is about 1.
inline std::vector<double> squaredZScores(const TrainingData& data) {
  const Dataset& train = data.train;
  const size_t outputs = data.preprocessing.outputs();
  const size_t features = train.features;
  const auto rows = double(data.groups.count());
  struct Moments {
    double sum = 0;
    double squares = 0;
  };
  const auto add = [](Moments& to, double value) {
    to = {to.sum + value, exact::fma(value, value, to.squares)};
  };
  const auto spread = [&](const Moments& of) { return exact::fma(-of.sum, of.sum / rows, of.squares); };
  std::vector<Moments> ofFeature(features);
  std::vector<Moments> ofOutput(outputs);
  std::vector<double> products(outputs * features);
  const NonzeroReader reader(train);
  std::vector<std::pair<int, double>> values;
  for (const int row : data.groups.leaders) {
    values.clear();
    reader.read<double>(row, [&](int feature, double value) { values.emplace_back(feature, value); });
    for (const auto& [feature, value] : values) add(ofFeature[feature], value);
    for (size_t output = 0; output < outputs; ++output) {
      const double target =
          train.labels.empty() ? train.targets[row * outputs + output] : size_t(train.labels[row]) == output;
      add(ofOutput[output], target);
      if (target == 0) continue;
      double* own = &products[output * features];
      for (const auto& [feature, value] : values) own[feature] = exact::fma(target, value, own[feature]);
    }
  }
  std::vector<double> scores(features);
  for (size_t at = 0; at < products.size(); ++at) {
    const Moments& feature = ofFeature[at % features];
    const Moments& output = ofOutput[at / features];
    const double covariance = exact::fma(-feature.sum, output.sum / rows, products[at]);
    const double spreads = spread(feature) * spread(output);
    if (spreads > 0)
      scores[at % features] = std::max(scores[at % features], rows * covariance * covariance / spreads);
  }
  return scores;
}

// Gains to try at the start, besides ones. A table with many columns for its rows drowns a network before it
// has learnt which of them matter, so it gets two more tries. With all gains small the network is nearly a
// ridge regression, which finds a signal that is spread over many columns. And any features whose correlation
// with the target is beyond luck may stand alone.
inline std::vector<Gains> gainsForWideTable(const TrainingData& data) {
  const std::vector<ColumnRule>& rules = data.preprocessing.columns;
  const auto columns =
      std::count_if(rules.begin(), rules.end(), [](auto& rule) { return rule.features() > 0; });
  if (columns < 32 || 8 * columns <= data.groups.count()) return {};
  std::vector<Gains> tries{Gains(data.train.features, kLeastGain)};

  // Luck passes this in about one table of a hundred, so it hardly matters that held-out rows have a say.
  const double beyondLuck =
      exact::fma(2.0, exact::log(double(data.train.features) * data.preprocessing.outputs()), 5.0);
  Gains screened = squaredZScores(data);
  for (double& gain : screened) gain = gain > beyondLuck ? 1 : kLeastGain;
  if (screened != tries.back()) tries.push_back(screened);
  return tries;
}

// Measures how much each column matters to networks that held out some rows.
class ColumnImportance {
 public:
  // `poll` is called between measurements, and may throw.
  ColumnImportance(const Preprocessing& preprocessing, const ShrunkScorer& scorer, HeldOutBlocks& held,
                   std::function<void(double fraction)> poll)
      : columns_(preprocessing.columns), scorer_(scorer), held_(held), poll_(std::move(poll)) {}

  // A column's gain is the root of its importance against that of a typical important one. `weights` has a
  // network for each block. Empty if the rows are too few to tell.
  Gains gains(const std::vector<std::vector<double>>& weights, double shrinkage) {
    constexpr double kBudget = 3e10;  // multiply-adds
    constexpr double kMostCells = 1 << 24;
    const Network& network = scorer_.network();
    const Layer first = network.layer(0);
    const double perColumn = double(network.parameterCount() - first.end) + 16.0 * first.outputs;
    const double perRow =
        (double(first.end) + exact::mul(perColumn, double(columns_.size()))) * held_.count();
    const int most = int(std::min({2000.0, kBudget / perRow, kMostCells / first.inputs}));
    if (std::min(most * held_.count(), held_.scoredRows()) < 300) return {};
    std::vector<double> rises(columns_.size());
    for (int block = 0; block < held_.count(); ++block)
      addRises(block, most, weights[block], shrinkage, rises);
    double sum = 0;
    double squares = 0;
    for (double& rise : rises) {
      rise = rise > 0 ? rise : 0;
      sum += rise;
      squares = exact::fma(rise, rise, squares);
    }
    if (!(sum > 0 && std::isfinite(squares))) return {};
    Gains gains;
    for (size_t column = 0; column < rises.size(); ++column) {
      double gain = 1;
      while (gain > kLeastGain && rises[column] < gain * gain / 2 * (squares / sum)) gain /= 2;
      gains.insert(gains.end(), columns_[column].features(), gain);
    }
    return gains;
  }

 private:
  // How much the block's loss rises when each row takes another row's value of one column.
  void addRises(int block, int mostRows, const std::vector<double>& weights, double shrinkage,
                std::vector<double>& rises) {
    poll_(double(block) / held_.count());
    DeviceData& all = held_.block(block);
    const Dataset rows = all.host().select(shuffledIndices(std::min(all.host().rows, mostRows), block));
    DeviceData scored(all.device(), rows);
    const ShuffledOutputs outputs = simdColumnShuffler(rows, scorer_.network(), weights);
    const auto lossWithout = [&](int first, int end) {
      return meanLoss(scorer_.losses(scored, outputs(first, end), shrinkage));
    };
    const double untouched = lossWithout(0, 0);
    std::vector<int> starts{0};
    for (const ColumnRule& rule : columns_) starts.push_back(starts.back() + int(rule.features()));
    all.device().threads().forEach(int(rises.size()), [&](int column) {
      if (starts[column] < starts[column + 1])
        rises[column] += lossWithout(starts[column], starts[column + 1]) - untouched;
    });
  }

  const std::vector<ColumnRule>& columns_;
  const ShrunkScorer& scorer_;
  HeldOutBlocks& held_;
  std::function<void(double)> poll_;
};

}  // namespace mlp
