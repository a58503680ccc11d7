// Settles a table's recipe by short trials, each scored on rows that it did not train on.
//
// No fixed recipe suits both a noisy table, which overfits within three epochs, and a clean one, which still
// gains after a hundred. Each trial goes on from the networks of the one before, with the rate warmed up
// again, so together they cost as much as the longest. They find:
//
//   epochs      the best of a ladder of lengths: see ladder.h
//   gains       how much each column matters: see gains.h
//   shrinkage   how far to move the outputs towards the base rate, which cures overconfidence
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gains.h"
#include "hooks.h"
#include "ladder.h"
#include "plan.h"
#include "trial_journal.h"

namespace mlp {

class Trials {
 public:
  Trials(TrainingSetup& setup, const Plan& plan, const Callbacks& callbacks, TrialJournal journal)
      : device_(setup.device()),
        sample_(sampleOf(setup.data())),
        data_(sample_ ? *sample_ : setup.data()),
        ladder_(setup.data().groups),
        plan_(plan),
        callbacks_(callbacks),
        journal_(std::move(journal)),
        scorer_(data_.train, plan.network, plan.recipe.loss) {}

  std::pair<Recipe, Adjustments> run() {
    if (plan_.init || !mayTry(0)) return {untried(), {}};
    const std::vector<Gains> wide = gainsForWideTable(data_);
    const int scouted = wide.empty() ? 1 : 2;
    Trial first = climb({}, 0, scouted);
    bool isLatest = true;
    for (const Gains& gains : wide) {
      Trial other = climb(gains, 0, scouted);
      isLatest = other.loss < first.loss;
      if (isLatest) first = std::move(other);
    }
    if (first.shrinkage == 1 && lengthIsNamed() &&
        *plan_.said.epochs > ladder_.epochsAt(Ladder::kLastTried)) {
      // The caller may know of a pattern that takes this long to find.
      holdOut({});
      latest_.clear();
      const Trial found = attempt(*plan_.said.epochs, 0);
      if (found.shrinkage < 1) return {settled(found), {{}, plan_.network.bias ? found.shrinkage : 0}};
    }
    if (first.shrinkage == 1) return giveUp(first);

    Trial best = climbWithGains(first, isLatest);
    const Gains gains = *best.gains;
    // Gains that come from a faint signal are partly luck, which then flatters every score on the same rows.
    const double leastShrinkage = first.faint && !gains.empty() ? first.shrinkage : 0;
    if (isEnsemble()) {  // whose members find their own shrinkage: see SettledPlan
      best.epochs = std::max(best.epochs, first.epochs);
      return {settled(best), {gains, plan_.network.bias ? leastShrinkage : 0}};
    }
    callbacks_.note(
        format("trials on held-out rows did best at %d epochs; their loss was %.3g times the base rate's",
               best.epochs, best.loss / best.baseLoss));
    return {settled(best), {gains, plan_.network.bias ? std::max(best.shrinkage, leastShrinkage) : 0}};
  }

 private:
  struct Trial : TrialResult {
    int epochs = 0;  // with those of the trials that it went on from
    int rung = 0;
    bool isPeak = false;  // a longer trial did no better
    Networks weights{};
  };

  // A few hundred thousand rows show all that trials can find. A row is taken with its copies.
  static std::optional<TrainingData> sampleOf(const TrainingData& data) {
    constexpr uint64_t kMostRows = 1 << 18;
    if (uint64_t(data.groups.count()) <= kMostRows) return std::nullopt;
    std::vector<int> rows;
    for (int row = 0; row < data.train.rows; ++row) {
      if (mix(data.groups.ofRow[row]) % data.groups.count() < kMostRows) rows.push_back(row);
    }
    TrainingData sample;
    sample.rule = data.rule.select(rows);
    sample.ownValidation = data.ownValidation;
    if (!sample.canHoldOut()) return std::nullopt;
    sample.train = data.train.select(rows);
    if (data.ownValidation) sample.validation = data.validation;
    sample.preprocessing = data.preprocessing;
    sample.groups = data.groups.select(rows);
    return sample;
  }

  bool isEnsemble() const { return plan_.recipe.members > 1; }
  bool lengthIsNamed() const { return plan_.said.epochs && !isEnsemble(); }

  // No trial is longer than a run whose length the caller chose.
  bool mayTry(int rung) const {
    return ladder_.has(rung) && !(lengthIsNamed() && ladder_.epochsAt(rung) > *plan_.said.epochs);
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

  // Log-loss rewards ever larger logits, so classes and labels need more decay than numbers do.
  bool regresses() const { return data_.preprocessing.regresses(); }

  // A trial ignores the seed and the precision, so that runs which differ only in those share their trials.
  Recipe trialRecipe() const {
    Recipe recipe = plan_.recipe;
    recipe.optimizer = Optimizer::kAdamW;
    recipe.learningRate = regresses() ? 0.01 : 0.02;
    recipe.weightDecay = plan_.said.weightDecay.value_or(regresses() ? 0.05 : 0.1);
    recipe.dropout = plan_.said.dropout.value_or(0);
    recipe.patience = 0;
    recipe.seed = kCapstoneSeed;
    recipe.precision = Precision::kF32;
    return recipe;
  }

  // For a run that is shorter than any trial, or that starts from saved weights, which keep a lower rate.
  Recipe untried() const {
    Recipe recipe = plan_.recipe;
    if (!plan_.init) recipe.learningRate = 0.01;
    recipe.weightDecay = plan_.said.weightDecay.value_or(0.01);
    recipe.dropout = plan_.said.dropout.value_or(0);
    return withPatience(recipe);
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
      const Recipe tried = trialRecipe();
      const int advised = ladder_.runAfter(best.epochs, best.isPeak);
      recipe.epochs = plan_.said.epochs.value_or(advised);
      recipe.learningRate = tried.learningRate;
      // A run that is longer than is good for the table covers the same ground, in smaller steps.
      if (best.isPeak && recipe.epochs > advised) recipe.learningRate *= double(advised) / recipe.epochs;
      recipe.weightDecay = tried.weightDecay;
      recipe.dropout = tried.dropout;
    } else {
      // Members keep their best epochs and are averaged, so they bear longer runs than one network. The more
      // that a trial overfitted, the more dropout.
      const int advised = int(best.epochs * (regresses() ? 5 : 2.5)) + data_.groups.epochsFor(5);
      if (!plan_.said.epochs) recipe.epochs = std::min(recipe.epochs, advised);
      if (!plan_.said.dropout)
        recipe.dropout = std::min((regresses() ? 0 : 1) + std::round(10 * best.shrinkage), 6.0) / 20;
    }
    return withPatience(recipe);
  }

  Recipe withPatience(Recipe recipe) const {
    if (recipe.patience > 0 && !plan_.said.patience) recipe.patience = std::max(recipe.epochs, 1);
    return recipe;
  }

  // Useless columns drown weak ones in the first climb, so the gains are taken again from a second. That goes
  // on from the first's networks, unless they have begun to memorise their rows.
  Trial climbWithGains(Trial first, bool isLatest) {
    const int top = isEnsemble() ? 2 : Ladder::kLastTried + int(lengthIsNamed());
    const int next = first.rung + 1;
    if (!isLatest || first.isPeak || next > top || !mayTry(next))
      return climb(*first.gains, std::max(first.rung - 1, 0), top);
    Trial best = climb(*first.gains, next, top, true);
    if (best.rung > next || best.loss <= first.loss) return best;
    if (best.shrinkage < 1) first.gains = best.gains;
    first.isPeak = true;
    return first;
  }

  // Goes up the ladder from rung `from` while the loss falls, to rung `top`. Until something beats the base
  // rate it goes further, since some patterns take long to find. The result has the gains to go on with.
  Trial climb(const Gains& gains, int from, int top, bool goesOn = false) {
    holdOut(gains);
    if (!goesOn) latest_.clear();
    Trial best{{}, ladder_.epochsAt(from), from};
    for (int rung = from; mayTry(rung); ++rung) {
      const bool hopeless = best.shrinkage == 1 && !(goesOn && rung > from);
      if (rung > std::max(top, hopeless ? Ladder::kLastTried : 0)) break;
      const double before = best.loss;
      const int done = latest_.empty() || rung == 0 ? 0 : ladder_.epochsAt(rung - 1);
      Trial trial = attempt(std::max(ladder_.epochsAt(rung) - done, 1), before);
      trial.epochs = ladder_.epochsAt(rung);
      trial.rung = rung;
      if (trial.loss < before) best = std::move(trial);
      best.isPeak = best.loss > 0.998 * before;
      if (best.isPeak && !hopeless) break;
    }
    measureGains(best);
    if (best.gains->empty()) best.gains = gains;
    return best;
  }

  // The journal keeps only the last trial's weights, so one that may be the best goes into it with its gains.
  Trial attempt(int epochs, double lossToBeat) {
    if (const std::optional<TrialResult> result = journal_.recall()) {
      latest_ = journal_.latest();
      return {*result, epochs};
    }
    Trial trial{{}, epochs};
    trial.weights = latest_ = trainOn(epochs);
    if (!latest_.empty()) score(trial);
    if (!journal_.isKept()) return trial;
    if (trial.loss < lossToBeat) measureGains(trial);
    journal_.record(trial, latest_);
    return trial;
  }

  static Error interrupted() { return {Fault::kInterrupted, "interrupted during the trials"}; }

  // Trains the latest networks further, or new ones if there are none. Returns none if any diverges.
  Networks trainOn(int epochs) {
    Recipe recipe = trialRecipe();
    recipe.epochs = epochs;
    const Job job = held_->job(plan_.network, recipe);
    const std::unique_ptr<Engine> engine = makeEngine(EngineKind::kAuto, job, callbacks_.note);
    std::vector<Run> starts;
    for (size_t block = 0; block < latest_.size() && int(block) < job.models(); ++block)
      starts.emplace_back(TrainingState{std::move(latest_[block]), {}, {}});
    Training done =
        train(*engine, job, std::move(starts), hooksFor(callbacks_, format("trying %d epochs", epochs)));
    if (done.stopped) throw interrupted();
    Networks trained;
    for (Run& run : done.runs) {
      if (run.divergence) return {};
      trained.push_back(std::move(run.state.weights));
    }
    return trained;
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
  std::optional<TrainingData> sample_;
  const TrainingData& data_;  // the sample, if there is one
  Ladder ladder_;
  const Plan& plan_;
  const Callbacks& callbacks_;
  TrialJournal journal_;
  ShrunkScorer scorer_;
  std::unique_ptr<HeldOutBlocks> held_;
  Networks latest_;  // of the last trial
};

}  // namespace mlp
