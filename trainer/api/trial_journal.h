// The finished trials of a run. A checkpoint keeps them, so that a resumed run need not repeat any.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "requests.h"

namespace mlp {

struct TrialResult {
  double shrinkage = 1;
  double loss = HUGE_VAL;  // on the held-out rows, after shrinkage
  double baseLoss = 0;
  bool faint = true;                         // its lead over the base rate is under three standard errors
  std::optional<std::vector<double>> gains;  // that its networks advise, once they have been asked
};

// Trials are deterministic, so a resumed run asks for the same ones in the same order.
class TrialJournal {
 public:
  TrialJournal() = default;

  // `earlier` is Checkpoint::trials, or null. `save` takes the same after each round, and may be empty.
  TrialJournal(const Settings& said, const Json& earlier, std::function<void(const Json&)> save)
      : named_(Json::object({{"epochs", said.epochs.has_value()},
                             {"dropout", said.dropout.has_value()},
                             {"weight_decay", said.weightDecay.has_value()},
                             {"patience", said.patience.has_value()}})),
        rounds_(earlier.isNull() ? Json::Array() : earlier.at("rounds").items()),
        save_(std::move(save)) {}

  // Which of the checkpoint's recipe its caller chose, and the trials must therefore leave alone.
  static Settings saidBefore(const Json& earlier, const Recipe& recipe) {
    const auto named = [&](const char* key) { return earlier.at("named").at(key).asBool(); };
    Settings said;
    if (named("epochs")) said.epochs = recipe.epochs;
    if (named("dropout")) said.dropout = recipe.dropout;
    if (named("weight_decay")) said.weightDecay = recipe.weightDecay;
    if (named("patience")) said.patience = recipe.patience;
    return said;
  }

  bool isKept() const { return bool(save_); }

  // The next round's results, if it was done before. A round is the trials of one length in one climb.
  std::vector<TrialResult> recall(int climb, int epochs, size_t trials) {
    if (next_ < rounds_.size() && (rounds_[next_].at("climb").asInteger() != climb ||
                                   rounds_[next_].at("epochs").asInteger() != epochs ||
                                   rounds_[next_].at("trials").items().size() != trials))
      rounds_.resize(next_);  // the run's epochs have changed, and it takes another way from here
    std::vector<TrialResult> results;
    if (next_ == rounds_.size()) return results;
    for (const Json& trial : rounds_[next_++].at("trials").items()) {
      const Json& loss = trial.at("loss");
      results.push_back({trial.at("shrinkage").asNumber(), loss.isNull() ? HUGE_VAL : loss.asNumber(),
                         trial.at("base_loss").asNumberOrNan(), trial.at("faint").asBool(),
                         trial.at("gains").asList<double>()});
    }
    return results;
  }

  void record(int climb, int epochs, const std::vector<TrialResult>& results) {
    Json trials = Json::array();
    for (const TrialResult& result : results) {
      trials.push(Json::object({{"shrinkage", result.shrinkage},
                                {"loss", result.loss},
                                {"base_loss", result.baseLoss},
                                {"faint", result.faint},
                                {"gains", result.gains.value_or(std::vector<double>())}}));
    }
    rounds_.push_back(Json::object({{"climb", climb}, {"epochs", epochs}, {"trials", std::move(trials)}}));
    next_ = rounds_.size();
    save_(Json::object({{"named", named_}, {"rounds", rounds_}}));
  }

 private:
  Json named_;
  Json::Array rounds_;
  size_t next_ = 0;
  std::function<void(const Json&)> save_;
};

}  // namespace mlp
