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

using Networks = std::vector<std::vector<double>>;  // the weights of one for each held-out block

// Trials are deterministic, so a resumed run asks for the same ones in the same order.
class TrialJournal {
 public:
  using Save = std::function<void(const Json& trials, const Networks& latest)>;

  TrialJournal() = default;

  // `save` takes what a Checkpoint holds of the trials after each round, and may be empty.
  TrialJournal(const Settings& said, const Checkpoint& earlier, Save save)
      : named_(Json::object({{"epochs", said.epochs ? Json(*said.epochs) : Json()},
                             {"dropout", said.dropout.has_value()},
                             {"weight_decay", said.weightDecay.has_value()},
                             {"patience", said.patience.has_value()}})),
        save_(std::move(save)) {
    // With other epochs the trials would take another way, so they start again.
    if (earlier.trials.isNull() || earlier.trials.at("named").dump() != named_.dump()) return;
    rounds_ = earlier.trials.at("rounds").items();
    latest_ = earlier.trialWeights;
  }

  // Which of the checkpoint's recipe its caller chose, and the trials must therefore leave alone.
  static Settings saidBefore(const Json& earlier, const Recipe& recipe) {
    const auto named = [&](const char* key) { return earlier.at("named").at(key).asBool(); };
    Settings said;
    if (!earlier.at("named").at("epochs").isNull()) said.epochs = recipe.epochs;
    if (named("dropout")) said.dropout = recipe.dropout;
    if (named("weight_decay")) said.weightDecay = recipe.weightDecay;
    if (named("patience")) said.patience = recipe.patience;
    return said;
  }

  bool isKept() const { return bool(save_); }

  // The next trial's result, if it was done before.
  std::optional<TrialResult> recall() {
    if (next_ == rounds_.size()) return std::nullopt;
    const Json& trial = rounds_[next_++];
    const Json& loss = trial.at("loss");
    return TrialResult{trial.at("shrinkage").asNumber(), loss.isNull() ? HUGE_VAL : loss.asNumber(),
                       trial.at("base_loss").asNumberOrNan(), trial.at("faint").asBool(),
                       trial.at("gains").asList<double>()};
  }

  // The networks of the last trial that was done before. No later one goes on from any other.
  const Networks& latest() const { return latest_; }

  void record(const TrialResult& result, const Networks& networks) {
    rounds_.push_back(Json::object({{"shrinkage", result.shrinkage},
                                    {"loss", result.loss},
                                    {"base_loss", result.baseLoss},
                                    {"faint", result.faint},
                                    {"gains", result.gains.value_or(std::vector<double>())}}));
    next_ = rounds_.size();
    save_(Json::object({{"named", named_}, {"rounds", rounds_}, {"networks", int(networks.size())}}),
          networks);
  }

 private:
  Json named_;
  Json::Array rounds_;
  size_t next_ = 0;
  Networks latest_;
  Save save_;
};

}  // namespace mlp
