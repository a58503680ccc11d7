// Permutation importance: how much a model's loss rises when one column is shuffled among the rows.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "../engines/inference.h"
#include "scoring.h"

namespace mlp {

struct Importance {
  int rows = 0;  // that were shuffled: all, or a sample
  std::vector<std::vector<double>>
      rises;  // for each of the model's columns, and each shuffle; none if it is unused
};

class ImportanceMeter {
 public:
  ImportanceMeter(const Model& model, DeviceData& data) : model_(model), device_(data.device()) {
    const Preprocessing& fitted = model.preprocessing;
    for (size_t column = 0, feature = 0; column < fitted.columns.size(); ++column) {
      const size_t count = fitted.columns[column].features();
      if (count > 1 && fitted.transposeRows > 0)
        throw badUsage("the importance of a transposed image's columns needs one feature for each");
      const auto first = int(count > 0 ? fitted.slotOf(feature, fitted.features()) : 0);
      if (count > 0) bands_.push_back({column, first, first + int(count)});
      feature += count;
    }
    sample_ = data.host().select(sampleOf(data.host()));
  }

  Importance measure() {
    Importance result{sample_.rows, std::vector<std::vector<double>>(model_.preprocessing.columns.size())};
    before_ = lossesOf(sample_);
    double weight = 0;
    for (int row = 0; row < sample_.rows; ++row) weight += sample_.weightOf(row);
    const std::vector<std::vector<int>> holders = holdersOfEntries();
    for (int shuffle = 0; shuffle < kShuffles; ++shuffle) {
      sums_.assign(bands_.size(), 0);
      shuffleEachColumn(shuffledIndices(sample_.rows, mix(shuffle + 1)), holders);
      for (size_t band = 0; band < bands_.size(); ++band)
        result.rises[bands_[band].column].push_back(sums_[band] / weight);
    }
    return result;
  }

 private:
  static constexpr int kShuffles = 5;

  struct Band {
    size_t column;
    int first;  // of its features
    int end;
  };

  // As many rows as a budget of arithmetic allows, of those whose class the model has.
  std::vector<int> sampleOf(const Dataset& data) const {
    constexpr double kBudget = 2e11;  // multiply-adds
    const Layer first = model_.network.layer(0);
    const double entries = double(data.sparse.columns.size()) / data.rows + 1;
    const double perRow =
        data.sparse.isUsed()
            ? 2 * entries * (entries * first.outputs + double(model_.weights.size() - first.end))
            : double(bands_.size()) * double(model_.weights.size());
    std::vector<int> rows = shuffledIndices(data.rows, 0);
    const auto isUnknown = [&](int row) {
      return std::binary_search(data.ofUnknownClass.begin(), data.ofUnknownClass.end(), row);
    };
    rows.erase(std::remove_if(rows.begin(), rows.end(), isUnknown), rows.end());
    rows.resize(std::min(rows.size(), size_t(std::clamp(kBudget / (kShuffles * perRow), 200.0, 20'000.0))));
    return rows;
  }

  // Of sparse rows: those that have an entry in each band.
  std::vector<std::vector<int>> holdersOfEntries() const {
    if (!sample_.sparse.isUsed()) return {};
    std::vector<size_t> bandOf(sample_.features);
    for (size_t band = 0; band < bands_.size(); ++band)
      std::fill(bandOf.begin() + bands_[band].first, bandOf.begin() + bands_[band].end, band);
    std::vector<std::vector<int>> holders(bands_.size());
    for (int row = 0; row < sample_.rows; ++row) {
      for (int64_t at = sample_.sparse.starts[row]; at < sample_.sparse.starts[row + 1]; ++at) {
        std::vector<int>& rows = holders[bandOf[sample_.sparse.columns[at]]];
        if (rows.empty() || rows.back() != row) rows.push_back(row);
      }
    }
    return holders;
  }

  // Each row takes its donor's value. A sparse row changes only if one of the two has an entry there.
  void shuffleEachColumn(const std::vector<int>& donors, const std::vector<std::vector<int>>& holders) {
    constexpr size_t kMostCells = 1 << 22;
    const size_t stored =
        sample_.sparse.isUsed() ? sample_.sparse.columns.size() / sample_.rows : sample_.features;
    std::vector<int> takers(donors.size());
    for (int row = 0; row < sample_.rows; ++row) takers[donors[row]] = row;
    for (size_t band = 0; band < bands_.size(); ++band) {
      std::vector<int> changed = holders.empty() ? takers : holders[band];
      for (size_t i = 0; !holders.empty() && i < holders[band].size(); ++i)
        changed.push_back(takers[holders[band][i]]);
      std::sort(changed.begin(), changed.end());
      changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
      for (const int row : changed) {
        waiting_.push_back({row, donors[row], bands_[band].first, bands_[band].end});
        waitingBands_.push_back(band);
        if (waiting_.size() * (stored + model_.network.outputs()) >= kMostCells) scoreWaiting();
      }
    }
    if (!waiting_.empty()) scoreWaiting();
  }

  void scoreWaiting() {
    const std::vector<double> after = lossesOf(sample_.spliced(waiting_));
    for (size_t i = 0; i < after.size(); ++i) sums_[waitingBands_[i]] += after[i] - before_[waiting_[i].row];
    waiting_.clear();
    waitingBands_.clear();
  }

  std::vector<double> lossesOf(const Dataset& rows) const {
    DeviceData onDevice(device_, rows);
    return rowLosses(device_.threads(), model_.recipe.loss, rows,
                     networkOutputs(onDevice, model_.network, model_.weights, model_.recipe.precision));
  }

  const Model& model_;
  Device& device_;
  std::vector<Band> bands_;
  Dataset sample_;
  std::vector<double> before_;  // each row's loss as it is
  std::vector<double> sums_;    // of the rises, for each band
  std::vector<Splice> waiting_;
  std::vector<size_t> waitingBands_;
};

}  // namespace mlp
