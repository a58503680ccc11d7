// Settles a table's recipe by short trials, each scored on rows that it did not train on.
//
// No fixed recipe suits both a noisy table, which overfits within three epochs, and a clean one, which still
// gains after a hundred. Trials cost about as much as the run itself, and find:
//
//   epochs      the best of a ladder of lengths, under a gentle and a bold optimiser
//   gains       how much each column matters. A tree ignores a useless column, and a network must be told to
//   shrinkage   how far to move the outputs towards the base rate, which cures overconfidence
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "../engines/inference.h"
#include "held_out.h"
#include "hooks.h"
#include "plan.h"
#include "scoring.h"

namespace mlp {

class Trials {
 public:
  Trials(Device& device, const Dataset& train, const Preprocessing& preprocessing, const Plan& plan,
         const Callbacks& callbacks)
      : device_(device),
        train_(train),
        preprocessing_(preprocessing),
        plan_(plan),
        callbacks_(callbacks),
        baseRate_(baseRateOutputs(train, plan.recipe.loss, plan.network.outputs())) {}

  std::pair<Recipe, Adjustments> run() {
    holdOut({});
    Trial best = climb({gentle()}, 2, nullptr);
    if (best.shrinkage == 1) {
      callbacks_.note(
          "warning: on held-out rows no trial was clearly better than the base rate, so the model answers "
          "that. The features may say nothing of the target, or the rows are too few");
      return {settled(best), {{}, plan_.network.bias ? 1.0 : 0.0}};
    }
    const std::vector<double> gains = gainsOf(best);
    if (plan_.recipe.members > 1)
      return {settled(best), {gains, plan_.network.bias && best.shrinkage >= 0.5 ? best.shrinkage : 0}};

    const Trial first = best;
    holdOut(gains);
    best = climb({gentle(), bold()}, kRungs - 1, &first);
    callbacks_.note(
        format("trials on held-out rows chose %d epochs; their loss was %.3g times the base rate's",
               best.recipe.epochs, best.loss / best.baseLoss));
    return {settled(best), {gains, plan_.network.bias ? best.shrinkage : 0}};
  }

 private:
  static constexpr int kRungs = 5;
  static constexpr int kLadder[kRungs] = {3, 8, 20, 50, 120};  // epochs
  static constexpr int kMostSteps = 60'000;                    // of any rung above the second

  struct Trial {
    Recipe recipe;
    std::vector<std::vector<double>> weights{};  // one for each block
    double shrinkage = 1;
    double loss = HUGE_VAL;  // on the held-out rows, after shrinkage
    double baseLoss = 0;
  };

  // A fifth of the rows. A small table takes several fifths in turn, so that the scores are steady.
  void holdOut(const std::vector<double>& gains) {
    constexpr int kEnoughRows = 2000;
    const int most = std::clamp((1 << 21) / plan_.network.outputs(), 200, 2 * kEnoughRows);
    const int rows = std::min(train_.rows / 5, most);
    held_.reset();
    held_ = std::make_unique<HeldOutBlocks>(
        device_, train_, std::min(ceilDiv(std::min(kEnoughRows, most), rows), 5), rows, gains);
  }

  // A trial ignores the seed and the precision, so that runs which differ only in those share their trials.
  Recipe trialRecipe(double learningRate, double weightDecay) const {
    Recipe recipe = plan_.recipe;
    recipe.optimizer = Optimizer::kAdamW;
    recipe.learningRate = learningRate;
    recipe.weightDecay = plan_.said.weightDecay.value_or(weightDecay);
    recipe.dropout = plan_.said.dropout.value_or(0);
    recipe.patience = 0;
    recipe.seed = kCapstoneSeed;
    recipe.precision = Precision::kF32;
    return recipe;
  }
  Recipe gentle() const { return trialRecipe(0.01, 0.01); }
  Recipe bold() const { return trialRecipe(0.025, 0.1); }

  Recipe settled(const Trial& best) const {
    Recipe recipe = plan_.recipe;
    if (recipe.members == 1) {
      recipe.epochs = best.recipe.epochs;
      recipe.learningRate = best.recipe.learningRate;
      recipe.weightDecay = best.recipe.weightDecay;
      recipe.dropout = best.recipe.dropout;
    } else if (!plan_.said.epochs) {  // dropout and decay let the members run longer than a trial
      recipe.epochs = std::min(recipe.epochs, 5 * best.recipe.epochs + 5);
    }
    if (recipe.patience > 0 && !plan_.said.patience) recipe.patience = std::max(recipe.epochs, 1);
    return recipe;
  }

  // Goes up the ladder while the loss falls, to rung `top`. Until something beats the base rate it goes
  // further, since some patterns take long to find. After an `earlier` climb it starts just under the best
  // rung of that.
  Trial climb(std::vector<Recipe> recipes, int top, const Trial* earlier) {
    Trial best{recipes.front()};
    int rung =
        earlier == nullptr
            ? 0
            : std::max(int(std::find(kLadder, kLadder + kRungs, earlier->recipe.epochs) - kLadder) - 1, 0);
    for (best.recipe.epochs = kLadder[rung]; rung < kRungs; ++rung) {
      const int epochs = kLadder[rung];
      const bool hopeless = best.shrinkage == 1;
      if (rung > (hopeless ? kRungs - 2 : top)) break;
      if (rung > 1 && int64_t(epochs) * plan_.recipe.stepsPerEpoch(train_.rows) > kMostSteps) break;
      for (Recipe& recipe : recipes) recipe.epochs = epochs;
      const double before = best.loss;
      for (Trial& trial : tryAll(recipes)) {
        if (trial.loss < best.loss) best = std::move(trial);
      }
      if (!hopeless && best.loss > 0.998 * before) break;
    }
    return best;
  }

  std::vector<Trial> tryAll(const std::vector<Recipe>& recipes) {
    const Job job = held_->job(plan_.network, recipes);
    const std::unique_ptr<Engine> engine = makeEngine(EngineKind::kAuto, job, callbacks_.note);
    Training done =
        train(*engine, job, {}, hooksFor(callbacks_, format("trying %d epochs", recipes.front().epochs)));
    if (done.stopped) throw Error(Fault::kInterrupted, "interrupted during the trials");
    std::vector<Trial> trials;
    for (auto run = done.runs.begin(); run != done.runs.end(); run += held_->count()) {
      Trial& trial = trials.emplace_back(Trial{recipes[trials.size()]});
      if (std::any_of(run, run + held_->count(), [](const Run& each) { return each.divergence.has_value(); }))
        continue;
      for (int block = 0; block < held_->count(); ++block)
        trial.weights.push_back(std::move(run[block].state.weights));
      score(trial);
    }
    return trials;
  }

  std::vector<double> outputsOn(DeviceData& rows, const std::vector<double>& weights) const {
    return networkOutputs(rows, plan_.network, weights, Precision::kF32);
  }

  std::vector<double> lossesOf(const Dataset& rows, std::vector<double> outputs, double shrinkage) const {
    for (size_t at = 0; at < outputs.size(); ++at)
      outputs[at] =
          exact::fma(1 - shrinkage, outputs[at], exact::mul(shrinkage, baseRate_[at % baseRate_.size()]));
    return rowLosses(device_.threads(), plan_.recipe.loss, rows, outputs);
  }

  static double mean(const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
  }

  // Finds the best shrinkage. That is 1 unless the trial beats the base rate by 1.5 standard errors.
  void score(Trial& trial) {
    std::vector<std::vector<double>> outputs;
    outputs.reserve(held_->count());
    for (int block = 0; block < held_->count(); ++block)
      outputs.push_back(outputsOn(held_->block(block), trial.weights[block]));
    const auto lossesAt = [&](double shrinkage) {
      std::vector<double> all;
      for (int block = 0; block < held_->count(); ++block) {
        const std::vector<double> losses = lossesOf(held_->block(block).host(), outputs[block], shrinkage);
        all.insert(all.end(), losses.begin(), losses.end());
      }
      return all;
    };
    std::vector<double> best = lossesAt(0);
    trial.shrinkage = 0;
    for (const double shrinkage :
         {0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9}) {  // the loss is convex in it
      std::vector<double> losses = lossesAt(shrinkage);
      if (!(mean(losses) < mean(best))) break;
      best = std::move(losses);
      trial.shrinkage = shrinkage;
    }
    const std::vector<double> base = lossesAt(1);
    trial.loss = mean(best);
    trial.baseLoss = mean(base);
    const double lead = trial.baseLoss - trial.loss;
    double squares = 0;
    for (size_t row = 0; row < base.size(); ++row)
      squares = exact::fma(base[row] - best[row] - lead, base[row] - best[row] - lead, squares);
    // One huge target can swamp that test, but no luck takes a tenth off the loss of many rows.
    if (lead > 1.5 * exact::sqrt(squares) / double(base.size()) ||
        (lead > trial.baseLoss / 10 && base.size() >= 200))
      return;
    trial.shrinkage = 1;
    trial.loss = trial.baseLoss;
  }

  // How much the held-out loss rises when each row takes another row's value of one column.
  std::vector<double> importances(const Trial& trial, int rowsInBlock) {
    std::vector<double> rises(preprocessing_.columns.size());
    for (int block = 0; block < held_->count(); ++block) {
      Dataset rows = held_->block(block).host().select(shuffledIndices(rowsInBlock, block));
      const auto lossNow = [&] {
        DeviceData onDevice(device_, rows);
        return mean(lossesOf(rows, outputsOn(onDevice, trial.weights[block]), trial.shrinkage));
      };
      const double untouched = lossNow();
      for (size_t column = 0, first = 0; column < rises.size();
           first += preprocessing_.columns[column++].features()) {
        const size_t width = preprocessing_.columns[column].features();
        const auto swapWithMirror = [&](auto& cells) {
          for (size_t row = 0; row < size_t(rows.rows) / 2; ++row) {
            auto* own = &cells[row * rows.features + first];
            std::swap_ranges(own, own + width, &cells[(rows.rows - 1 - row) * rows.features + first]);
          }
        };
        if (width == 0) continue;
        std::visit(swapWithMirror, rows.cells);
        rises[column] += lossNow() - untouched;
        std::visit(swapWithMirror, rows.cells);
      }
    }
    return rises;
  }

  // A column's gain is the root of its importance against that of a typical important one, as a power of two.
  std::vector<double> gainsOf(const Trial& trial) {
    constexpr double kBudget = 3e10;  // multiply-adds
    constexpr double kLeastGain = 1.0 / 32;
    const double perRow =
        double(plan_.network.parameterCount()) * double(preprocessing_.columns.size()) * held_->count();
    const int inBlock = held_->block(0).host().rows;
    const int rows = int(std::min({double(inBlock), 2000.0, kBudget / perRow}));
    if (rows * held_->count() < 300) return {};  // too few to tell
    std::vector<double> rises = importances(trial, rows);
    double sum = 0;
    double squares = 0;
    for (double& rise : rises) {
      rise = rise > 0 ? rise : 0;
      sum += rise;
      squares = exact::fma(rise, rise, squares);
    }
    if (!(sum > 0 && std::isfinite(squares))) return {};
    std::vector<double> gains;
    for (size_t column = 0; column < rises.size(); ++column) {
      double gain = 1;
      while (gain > kLeastGain && rises[column] < gain * gain / 2 * (squares / sum)) gain /= 2;
      gains.insert(gains.end(), preprocessing_.columns[column].features(), gain);
    }
    return gains;
  }

  Device& device_;
  const Dataset& train_;
  const Preprocessing& preprocessing_;
  const Plan& plan_;
  const Callbacks& callbacks_;
  std::vector<double> baseRate_;
  std::unique_ptr<HeldOutBlocks> held_;
};

}  // namespace mlp
