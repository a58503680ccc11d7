// Shrinkage: moving a model's outputs some way towards the base rate, which cures overconfidence.
#pragma once

#include <numeric>
#include <utility>
#include <vector>

#include "../engines/inference.h"
#include "held_out.h"
#include "scoring.h"

namespace mlp {

inline double meanLoss(const std::vector<double>& losses) {
  return std::accumulate(losses.begin(), losses.end(), 0.0) / double(losses.size());
}

// Scores a network's weights at any shrinkage, from 0 to 1.
class ShrunkScorer {
 public:
  ShrunkScorer(const Dataset& train, const Network& network, Loss loss)
      : network_(network), loss_(loss), baseRate_(baseRateOutputs(train, loss, network.outputs())) {}

  const Network& network() const { return network_; }
  const std::vector<double>& baseRate() const { return baseRate_; }

  std::vector<double> outputs(DeviceData& rows, const std::vector<double>& weights) const {
    return networkOutputs(rows, network_, weights, Precision::kF32);
  }

  std::vector<double> shrunk(std::vector<double> outputs, double shrinkage) const {
    for (size_t at = 0; at < outputs.size(); ++at)
      outputs[at] =
          exact::fma(1 - shrinkage, outputs[at], exact::mul(shrinkage, baseRate_[at % baseRate_.size()]));
    return outputs;
  }

  std::vector<double> losses(DeviceData& rows, std::vector<double> outputs, double shrinkage) const {
    return rowLosses(rows.device().threads(), loss_, rows.host(), shrunk(std::move(outputs), shrinkage));
  }

  // The shrinkage with the least loss, and each held-out row's loss with that and with the base rate.
  struct Best {
    double shrinkage;
    std::vector<double> losses, baseLosses;
  };

  // Each block is scored by the weights that held it out.
  Best best(HeldOutBlocks& held, const std::vector<std::vector<double>>& weights) const {
    std::vector<std::vector<double>> answers(held.count());
    for (int block = 0; block < held.count(); ++block)
      answers[block] = outputs(held.block(block), weights[block]);
    const auto lossesAt = [&](double shrinkage) {
      std::vector<double> all;
      for (int block = 0; block < held.count(); ++block) {
        const std::vector<double> own = losses(held.block(block), answers[block], shrinkage);
        all.insert(all.end(), own.begin(), own.end());
      }
      return all;
    };
    Best found{0, lossesAt(0), lossesAt(1)};
    for (const double shrinkage : {0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9}) {
      std::vector<double> tried = lossesAt(shrinkage);
      if (!(meanLoss(tried) < meanLoss(found.losses))) break;  // the loss is convex in it
      found.shrinkage = shrinkage;
      found.losses.swap(tried);
    }
    return found;
  }

 private:
  Network network_;
  Loss loss_;
  std::vector<double> baseRate_;
};

}  // namespace mlp
