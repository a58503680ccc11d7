// What a command says on stderr while it runs: notes, a progress bar, and the plan.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../../api/training.h"
#include "base/console.h"
#include "../options/options.h"

namespace mlp::cli {

// Lines and one progress bar, which gives way to them.
class Messages {
 public:
  // The callbacks must not outlive this.
  void listenTo(Callbacks& callbacks) {
    callbacks.note = [this](const std::string& line) { say(line); };
    callbacks.progress = [this](const std::string& task, double fraction, const std::string& detail) {
      if (!bar_ || task != task_ || fraction < fraction_) bar_.emplace(task);
      task_ = task;
      fraction_ = fraction;
      bar_->update(fraction, detail);
    };
  }

  void say(const std::string& line) {
    clear();
    printMessage(line);
  }

  // Takes the bar off the screen.
  void clear() {
    if (bar_) bar_->clear();
  }

 private:
  std::optional<Progress> bar_;
  std::string task_;
  double fraction_ = 0;
};

// Such as "resident, variant sm90_f32".
inline std::string engineText(const EngineUsed& engine) {
  return std::string(engineName(engine.kind)) + ", variant " + engine.variant;
}

// The flags that give this recipe, without those that are off.
inline std::string recipeFlags(const Recipe& recipe) {
  std::vector<std::string> words;
  const Json json = recipeJson(recipe);
  for (const auto& [key, value] : json.members()) {
    if (value.isNumber() && value.asNumber() == 0 && key != "epochs" && key != "lr" && key != "momentum" &&
        key != "seed" && key != "tol" && key != "beta_2" && key != "power" && key != "no_change")
      continue;
    if (key == "members") continue;  // no flag sets it
    if (recipe.optimizer == Optimizer::kLbfgs &&
        isOneOf(key, {"batch", "lr", "momentum", "schedule", "shuffle"}))
      continue;
    std::string text = value.isString() ? value.asString() : value.dump();
    if (key == "nesterov") text = value.asBool() ? "yes" : "no";
    words.push_back(flagOfKey(key) + (key == "early_stopping" ? "" : " " + text));
  }
  return joined(words, " ");
}

}  // namespace mlp::cli
