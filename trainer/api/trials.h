// Settles a table's recipe by short trials, each scored on rows that it did not train on.
//
// No fixed recipe suits both a noisy table, which overfits within three epochs, and a clean one, which still
// gains after a hundred. Trials cost about as much as the run itself, and find:
//
//   epochs      the best of a ladder of lengths, under a gentle and a bold optimiser
//   gains       how much each column matters: see gains.h
//   shrinkage   how far to move the outputs towards the base rate, which cures overconfidence
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gains.h"
#include "hooks.h"
#include "plan.h"
#include "trial_journal.h"

namespace mlp {

class Trials {
 public:
  Trials(TrainingSetup& setup, const Plan& plan, const Callbacks& callbacks, TrialJournal journal)
      : device_(setup.device()),
        data_(setup.data()),
        plan_(plan),
        callbacks_(callbacks),
        journal_(std::move(journal)),
        scorer_(data_.train, plan.network, plan.recipe.loss) {}

  std::pair<Recipe, Adjustments> run() {
    if (plan_.init || !mayTry(0)) return {untried(), {}};
    Trial first = climb({}, {gentle()}, 2, 0);
    for (const Gains& gains : gainsForWideTable(data_)) {
      Trial other = climb(gains, {gentle()}, 2, 0);
      if (other.loss < first.loss) first = std::move(other);
    }
    if (first.shrinkage == 1 && lengthIsNamed() && *plan_.said.epochs > epochsAt(kRungs - 2)) {
      // The caller may know of a pattern that takes this long to find.
      Recipe whole = gentle();
      whole.epochs = *plan_.said.epochs;
      holdOut({});
      const Trial found = round({whole}, 0).front();
      if (found.shrinkage < 1) return {settled(found), {{}, plan_.network.bias ? found.shrinkage : 0}};
    }
    if (first.shrinkage == 1) return giveUp(first);

    // Useless columns drown weak ones in the first trial, so the gains are taken again from the second.
    const int from = std::max(first.rung - 1, 0);
    Trial best = isEnsemble() ? climb(*first.gains, {gentle()}, 2, from)
                              : climb(*first.gains, {gentle(), bold()}, kRungs - 1, from);
    const Gains gains = *best.gains;
    // Gains that come from a faint signal are partly luck, which then flatters every score on the same rows.
    const double leastShrinkage = first.faint && !gains.empty() ? first.shrinkage : 0;
    if (isEnsemble()) {  // whose members find their own shrinkage: see SettledPlan
      best.recipe.epochs = std::max(best.recipe.epochs, first.recipe.epochs);
      return {settled(best), {gains, plan_.network.bias ? leastShrinkage : 0}};
    }
    callbacks_.note(
        format("trials on held-out rows did best at %d epochs; their loss was %.3g times the base rate's",
               best.recipe.epochs, best.loss / best.baseLoss));
    return {settled(best), {gains, plan_.network.bias ? std::max(best.shrinkage, leastShrinkage) : 0}};
  }

 private:
  static constexpr int kRungs = 5;
  static constexpr int kLadder[kRungs] = {3, 8, 20, 50, 120};  // epochs, of a table with no copies
  static constexpr int kMostSteps = 60'000;                    // of any rung above the second

  struct Trial : TrialResult {
    Recipe recipe;
    int rung = 0;
    bool isPeak = false;                         // a longer trial did no better
    std::vector<std::vector<double>> weights{};  // one for each block
  };

  bool isEnsemble() const { return plan_.recipe.members > 1; }
  bool lengthIsNamed() const { return plan_.said.epochs && !isEnsemble(); }
  int epochsAt(int rung) const { return data_.groups.epochsFor(kLadder[rung]); }

  // No trial is longer than a run whose length the caller chose.
  bool mayTry(int rung) const {
    if (lengthIsNamed() && epochsAt(rung) > *plan_.said.epochs) return false;
    return rung < 2 || int64_t(epochsAt(rung)) * plan_.recipe.stepsPerEpoch(data_.train.rows) <= kMostSteps;
  }

  // A fifth of the rows. A small table takes several fifths in turn, so that the scores are steady.
  void holdOut(const Gains& gains) {
    const double enough = 2000 * data_.groups.repeats();
    const double most = std::clamp(double((1 << 21) / plan_.network.outputs()), 200.0, 2 * enough);
    const int rows = std::min(data_.train.rows / 5, int(most));
    held_.reset();
    held_ = std::make_unique<HeldOutBlocks>(
        device_, data_, std::min(ceilDiv(int(std::min(enough, most)), rows), 5), rows, gains);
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

  // For a run that is shorter than any trial, or that starts from saved weights, which keep a lower rate.
  Recipe untried() const {
    Recipe recipe = gentle();
    if (plan_.init) recipe.learningRate = plan_.recipe.learningRate;
    return settled({{}, recipe});
  }

  // A caller who chose the run's length gets a network that has trained that long.
  std::pair<Recipe, Adjustments> giveUp(const Trial& first) const {
    callbacks_.note(warning("on held-out rows no trial was clearly better than the base rate") +
                    (lengthIsNamed() ? "" : ", so the model answers that") +
                    ". The features may say nothing of the target, or the rows are too few");
    return {settled(first), {{}, plan_.network.bias && !lengthIsNamed() ? 1.0 : 0.0}};
  }

  Recipe settled(const Trial& best) const {
    Recipe recipe = plan_.recipe;
    if (!isEnsemble()) {
      recipe.epochs = plan_.said.epochs.value_or(best.recipe.epochs);
      recipe.learningRate = best.recipe.learningRate;
      // A run that is longer than is good for the table covers the same ground, in smaller steps.
      if (best.isPeak && recipe.epochs > best.recipe.epochs)
        recipe.learningRate *= double(best.recipe.epochs) / recipe.epochs;
      recipe.weightDecay = best.recipe.weightDecay;
      recipe.dropout = best.recipe.dropout;
    } else {
      // Dropout and decay let the members run longer than a trial. The more that overfitted, the more
      // dropout.
      if (!plan_.said.epochs)
        recipe.epochs = std::min(recipe.epochs, 5 * best.recipe.epochs + data_.groups.epochsFor(5));
      if (!plan_.said.dropout) recipe.dropout = std::min(2 + std::round(10 * best.shrinkage), 6.0) / 20;
    }
    if (recipe.patience > 0 && !plan_.said.patience) recipe.patience = std::max(recipe.epochs, 1);
    return recipe;
  }

  // Goes up the ladder from rung `from` while the loss falls, to rung `top`. Until something beats the base
  // rate it goes further, since some patterns take long to find. The result has the gains to go on with.
  Trial climb(const Gains& gains, std::vector<Recipe> recipes, int top, int from) {
    holdOut(gains);
    ++climbs_;
    Trial best{{}, recipes.front(), from};
    best.recipe.epochs = epochsAt(from);
    for (int rung = from; rung < kRungs && mayTry(rung); ++rung) {
      const bool hopeless = best.shrinkage == 1;
      if (rung > (hopeless ? kRungs - 2 : top)) break;
      if (rung > from && epochsAt(rung) == epochsAt(rung - 1)) continue;
      for (Recipe& recipe : recipes) recipe.epochs = epochsAt(rung);
      const double before = best.loss;
      for (Trial& trial : round(recipes, before)) {
        trial.rung = rung;
        if (trial.loss < best.loss) best = std::move(trial);
      }
      best.isPeak = best.rung < rung;
      if (!hopeless && best.loss > 0.998 * before) break;
    }
    measureGains(best);
    if (best.gains->empty()) best.gains = gains;
    return best;
  }

  // The journal keeps no weights, so a trial that may be the best goes into it with its gains.
  std::vector<Trial> round(const std::vector<Recipe>& recipes, double lossToBeat) {
    const int epochs = recipes.front().epochs;
    std::vector<Trial> trials;
    for (const TrialResult& result : journal_.recall(climbs_, epochs, recipes.size()))
      trials.push_back({result, recipes[trials.size()]});
    if (!trials.empty()) return trials;
    trials = tryAll(recipes);
    if (!journal_.isKept()) return trials;
    Trial& best = *std::min_element(trials.begin(), trials.end(),
                                    [](const Trial& a, const Trial& b) { return a.loss < b.loss; });
    if (best.loss < lossToBeat) measureGains(best);
    journal_.record(climbs_, epochs, {trials.begin(), trials.end()});
    return trials;
  }

  static Error interrupted() { return {Fault::kInterrupted, "interrupted during the trials"}; }

  std::vector<Trial> tryAll(const std::vector<Recipe>& recipes) {
    const Job job = held_->job(plan_.network, recipes);
    const std::unique_ptr<Engine> engine = makeEngine(EngineKind::kAuto, job, callbacks_.note);
    Training done =
        train(*engine, job, {}, hooksFor(callbacks_, format("trying %d epochs", recipes.front().epochs)));
    if (done.stopped) throw interrupted();
    std::vector<Trial> trials;
    for (auto run = done.runs.begin(); run != done.runs.end(); run += held_->count()) {
      Trial& trial = trials.emplace_back(Trial{{}, recipes[trials.size()]});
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
    // A row and its copies are one observation.
    const RowGroups& groups = held_->scoredGroups();
    std::vector<double> deviations(groups.count());
    for (size_t row = 0; row < base.size(); ++row)
      deviations[groups.ofRow[row]] += base[row] - best[row] - lead;
    double squares = 0;
    for (const double deviation : deviations) squares = exact::fma(deviation, deviation, squares);
    const double standardError = exact::sqrt(squares) / double(base.size());
    // One huge target can swamp that test, but no luck takes a tenth off the loss of many rows.
    const bool large = lead > trial.baseLoss / 10 && groups.count() >= 200;
    trial.faint = !large && !(lead > 3 * standardError);
    if (large || lead > 1.5 * standardError) return;
    trial.shrinkage = 1;
    trial.loss = trial.baseLoss;
  }

  void measureGains(Trial& trial) {
    const auto poll = [this](double fraction) {
      callbacks_.progress("weighing the columns", fraction, "");
      if (callbacks_.shouldStop()) throw interrupted();
    };
    if (trial.gains) return;
    trial.gains = trial.shrinkage == 1 ? Gains()
                                       : ColumnImportance(data_.preprocessing, scorer_, *held_, poll)
                                             .gains(trial.weights, trial.shrinkage);
  }

  Device& device_;
  const TrainingData& data_;
  const Plan& plan_;
  const Callbacks& callbacks_;
  TrialJournal journal_;
  ShrunkScorer scorer_;
  std::unique_ptr<HeldOutBlocks> held_;
  int climbs_ = 0;  // so far
};

}  // namespace mlp
