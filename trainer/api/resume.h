// Going on from a checkpoint. It gives the settings, and the request and the data must not contradict it.
#pragma once

#include <string>
#include <vector>

#include "plan.h"
#include "trial_journal.h"

namespace mlp::resuming {

inline Error contradiction(const SavedModel& saved, const std::string& key, const Json& value) {
  return badFile(saved.name, "was trained with " + key + " " + value.dump() + ", and only " +
                                 setting("epochs") + " may change; leave the flag out, or use " +
                                 setting("init") + " to start a new run from its weights");
}

inline void requireSame(const SavedModel& saved, const Json& held, const Json& asked) {
  for (const Json* either : {&held, &asked}) {
    for (const Json::Member& member : either->members()) {
      const auto in = [&](const Json& json) {
        return json.find(member.key) != nullptr ? json.at(member.key) : Json("none");
      };
      if (in(held).dump() != in(asked).dump()) throw contradiction(saved, member.key, in(held));
    }
  }
}

// The share of the rows that the checkpoint's run held out.
inline double validationShare(const SavedModel& saved, std::optional<double> asked) {
  if (!saved.file.checkpoint)
    throw badFile(saved.name,
                  "is a model, not a checkpoint; use " + setting("init") + " to start from its weights");
  const double share = saved.file.checkpoint->validation;
  if (asked.value_or(share) != share) throw contradiction(saved, "validation", share);
  return share;
}

inline void requireSameData(const SavedModel& saved, const TrainingSetup& setup) {
  const Checkpoint& checkpoint = *saved.file.checkpoint;
  if (setup.fingerprint() != checkpoint.fingerprint) {
    throw badFile(saved.name, "was trained on other rows than these; give the same " + setting("data") +
                                  " and any " + setting("group") + ", " + setting("time") + " or " +
                                  setting("validation-data") + ", or use " + setting("init") +
                                  " to start from its weights");
  }
}

inline Plan plan(const SavedModel& saved, const TrainingSetup& setup, const Settings& settings) {
  requireSameData(saved, setup);
  const Model& model = saved.file.model;

  const Network network = withSettings(model.network, settings);
  const Recipe recipe = forData(withSettings(model.recipe, settings), setup.data());
  requireSame(saved, networkJson(model.network), networkJson(network));
  requireSame(saved, recipeJson(model.recipe).set("epochs", recipe.epochs), recipeJson(recipe));
  if (settings.preset && settings.isBest() != (recipe.members > 1))
    throw contradiction(saved, "members", recipe.members);
  if (settings.preset == Preset::kCapstone)
    requireSame(saved, recipeJson(recipe),
                recipeJson(setup.plan(settings).recipe)
                    .set("epochs", recipe.epochs)
                    .set("patience", recipe.patience));
  const Json& trials = saved.file.checkpoint->trials;
  if (trials.isNull()) return {network, recipe, nullptr, false, settings};
  Settings said = TrialJournal::saidBefore(trials, recipe);
  if (settings.epochs) said.epochs = settings.epochs;
  return {network, recipe, nullptr, true, said};
}

// Where each of the job's models goes on. Only the job knows an epoch's length, since an ensemble's members
// hold rows out.
inline std::vector<Run> runs(const SavedModel& saved, const Job& job, const Callbacks& callbacks) {
  const Recipe& recipe = job.common();
  const std::vector<Run>& held = saved.file.checkpoint->runs;
  for (const Run& run : held) {
    if (run.step / job.stepsPerEpoch() != int64_t(run.epochs.size()))
      throw badFile(saved.name, "is damaged: its step and its epochs disagree");
    if (run.step > recipe.totalSteps(job.rows()))
      throw badFile(saved.name, "is already past " + setting("epochs", std::to_string(recipe.epochs)));
  }
  callbacks.note("resuming after step " + std::to_string(held.front().step));
  if (recipe.epochs != saved.file.model.recipe.epochs && recipe.schedule == Schedule::kCosine)
    callbacks.note(warning(setting("epochs")) + " has changed, so the rate jumps to the new run's cosine");
  return held;
}

}  // namespace mlp::resuming
