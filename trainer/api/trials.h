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
#include <string>
#include <utility>
#include <vector>

#include "hooks.h"
#include "plan.h"
#include "shrinkage.h"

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
        scorer_(train, plan.network, plan.recipe.loss) {}

  std::pair<Recipe, Adjustments> run() {
    holdOut({});
    const Trial first = climb({gentle()}, 2, nullptr);
    if (first.shrinkage == 1) {
      callbacks_.note(
          "warning: on held-out rows no trial was clearly better than the base rate, so the model answers "
          "that. The features may say nothing of the target, or the rows are too few");
      return {settled(first), {{}, plan_.network.bias ? 1.0 : 0.0}};
    }

    // Useless columns drown weak ones in the first trial, so the gains are taken again from the second.
    const std::vector<double> firstGains = gainsOf(first);
    holdOut(firstGains);
    const bool ensemble = plan_.recipe.members > 1;
    Trial best = ensemble ? climb({gentle()}, 2, &first) : climb({gentle(), bold()}, kRungs - 1, &first);
    const std::vector<double> gains = best.shrinkage == 1 ? firstGains : gainsOf(best);
    // Gains that come from a faint signal are partly luck, which then flatters every score on the same rows.
    const double leastShrinkage = first.faint && !gains.empty() ? first.shrinkage : 0;
    if (ensemble) {  // whose members find their own shrinkage: see SettledPlan
      best.recipe.epochs = std::max(best.recipe.epochs, first.recipe.epochs);
      return {settled(best), {gains, plan_.network.bias ? leastShrinkage : 0}};
    }
    callbacks_.note(
        format("trials on held-out rows chose %d epochs; their loss was %.3g times the base rate's",
               best.recipe.epochs, best.loss / best.baseLoss));
    return {settled(best), {gains, plan_.network.bias ? std::max(best.shrinkage, leastShrinkage) : 0}};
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
    bool faint = true;  // its lead over the base rate is under three standard errors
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
    } else {
      // Dropout and decay let the members run longer than a trial. The more that overfitted, the more
      // dropout.
      if (!plan_.said.epochs) recipe.epochs = std::min(recipe.epochs, 5 * best.recipe.epochs + 5);
      if (!plan_.said.dropout) recipe.dropout = std::min(2 + std::round(10 * best.shrinkage), 6.0) / 20;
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

  // Finds the best shrinkage. That is 1 unless the trial beats the base rate by 1.5 standard errors.
  void score(Trial& trial) {
    const auto [shrinkage, best, base] = scorer_.best(*held_, trial.weights);
    trial.shrinkage = shrinkage;
    trial.loss = meanLoss(best);
    trial.baseLoss = meanLoss(base);
    const double lead = trial.baseLoss - trial.loss;
    double squares = 0;
    for (size_t row = 0; row < base.size(); ++row)
      squares = exact::fma(base[row] - best[row] - lead, base[row] - best[row] - lead, squares);
    const double standardError = exact::sqrt(squares) / double(base.size());
    // One huge target can swamp that test, but no luck takes a tenth off the loss of many rows.
    const bool large = lead > trial.baseLoss / 10 && base.size() >= 200;
    trial.faint = !large && !(lead > 3 * standardError);
    if (large || lead > 1.5 * standardError) return;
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
        return meanLoss(
            scorer_.losses(onDevice, scorer_.outputs(onDevice, trial.weights[block]), trial.shrinkage));
      };
      const double untouched = lossNow();
      for (size_t column = 0, first = 0; column < rises.size();
           first += preprocessing_.columns[column++].features()) {
        const size_t width = preprocessing_.columns[column].features();
        if (width == 0) continue;
        rows.reverseRowsIn(int(first), int(first + width));
        rises[column] += lossNow() - untouched;
        rows.reverseRowsIn(int(first), int(first + width));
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
  ShrunkScorer scorer_;
  std::unique_ptr<HeldOutBlocks> held_;
};

}  // namespace mlp
