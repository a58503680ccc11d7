// mlp_train sweep: a model for each combination of settings, many to a launch, on one process or several.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../../api/training.h"
#include "../commands/saved_model.h"
#include "../report/messages.h"
#include "../interrupt.h"
#include "folder.h"
#include "identity.h"
#include "launcher.h"
#include "report.h"

namespace mlp::cli {

class Sweep {
 public:
  explicit Sweep(SweepCommand command)
      : command_(std::move(command)),
        rank_(launcherRank()),
        setup_(localRequest()),
        plans_(planAll()),
        folder_(command_.folder, sweepIdentity(command_.grid, plans_, setup_)) {}

  void run() {
    prepareOutputs({command_.json, command_.plot});
    for (const NamedFile& output : {command_.json, command_.plot}) {
      if (output.given() && folder_.owns(output.path))
        throw badFile(output.path, "belongs to the sweep; give " + output.flag + " another file");
    }
    SweepCallbacks callbacks;
    messages_.listenTo(callbacks);
    if (rank_.index == 0) setup_.describe(callbacks);
    const DeferredInterrupt interrupt;  // so that the files being written are finished
    callbacks.shouldStop = DeferredInterrupt::arrived;
    trainMissing(rank_, callbacks);
    if (rank_.mayBeAlone) trainMissing({}, callbacks);
    report();
  }

 private:
  void trainMissing(const Rank& share, SweepCallbacks callbacks) {
    const std::vector<int> missing = missingModels(share);
    say(format("%zu models, %zu to train%s", plans_.size(), missing.size(),
               rank_.count > 1 ? (" on " + setup_.device().name()).c_str() : ""));
    const size_t total = trained_ + missing.size();
    std::vector<Plan> wanted;
    wanted.reserve(missing.size());
    for (const int model : missing) wanted.push_back(plans_[model]);
    callbacks.onModel = [&](int index, Model model, const Outcome& outcome) {
      folder_.store(missing[index], outcome, std::move(model));
    };
    callbacks.onWave = [&](const WaveResult& wave) {
      if (DeferredInterrupt::arrived())
        throw Error(Fault::kInterrupted, "interrupted; the same command goes on");
      tally(wave, total);
    };
    try {
      trainModels(setup_, wanted, command_.request.engine, callbacks);
    } catch (const Error&) {
      folder_.finishWrites();
      throw;
    }
    folder_.finishWrites();
    messages_.clear();
  }

  void say(const std::string& line) {
    messages_.say(rank_.count > 1 ? format("rank %d of %d: ", rank_.index, rank_.count) + line : line);
  }

  // Reads each file of --init once. The models share their data, and so its preprocessing.
  void readInits() {
    std::map<std::string, std::shared_ptr<const SavedModel>> saved;
    for (size_t model = 0; model < command_.inits.size(); ++model) {
      std::shared_ptr<const SavedModel>& init = saved[command_.inits[model]];
      if (!init) init = readSaved(command_.inits[model]);
      command_.settings[model].init = init;
    }
    for (const auto& [path, init] : saved) {
      const SavedModel& first = *saved.begin()->second;
      if (fittedText(init->file.model.preprocessing) != fittedText(first.file.model.preprocessing))
        throw badFile(
            path, "prepares its data differently from " + first.name + ", so the two cannot share a sweep");
    }
  }

  // A launcher that gives each rank one GPU has already hidden the others.
  Request localRequest() {
    readInits();
    Request request = command_.request;
    if (const auto earlier = SweepFolder::earlierModel(command_.folder)) {
      request.preprocessing = earlier->model.preprocessing;
      request.data.compared.emplace();  // its splits took no notice of copies
    }
    request.settings = command_.settings.front();
    const auto needsGpu = [](const Settings& each) { return each.precision == Precision::kF16; };
    const bool anyNeedsGpu = std::any_of(command_.settings.begin(), command_.settings.end(), needsGpu);
    request.alike = anyNeedsGpu ? 0 : command_.grid.size;
    if (rank_.local > 0 && request.device.kind != DeviceRequest::kCpu && !command_.namesGpu)
      request.device.ordinal = rank_.local % std::max(gpuCount(), 1);
    return request;
  }

  std::vector<Plan> planAll() {
    std::vector<Plan> plans;
    for (const Settings& settings : command_.settings) plans.push_back(setup_.plan(settings));
    const auto earlier = SweepFolder::earlierModel(command_.folder);
    for (Plan& plan : plans) {  // a model has trials only if those already in the folder had them
      const bool hadTrials =
          earlier && earlier->version == 2 && !plan.said.epochs && !plan.said.patience && !plan.init;
      if (earlier && !hadTrials) plan.byTrials = false;
    }
    return plans;
  }

  // A rank's share is fixed by the models' numbers, since ranks start at different moments and cannot agree
  // on what is missing.
  std::vector<int> missingModels(const Rank& share) {
    folder_.clearLeftovers([&](int model) { return share.owns(model); });
    for (int model = share.index; model < command_.grid.size; model += share.count) {
      if (const auto damage = folder_.forgetIfDamaged(model)) say(*damage + "; that model is trained again");
    }
    const std::vector<std::optional<Outcome>> records = folder_.records(command_.grid.size);
    std::vector<int> missing;
    for (int model = 0; model < command_.grid.size; ++model) {
      if (share.owns(model) && !records[model]) missing.push_back(model);
    }
    return missing;
  }

  void tally(const WaveResult& wave, size_t toTrain) {
    trained_ += wave.models;
    seconds_ += wave.seconds;
    modelSteps_ += wave.steps * wave.models;
    const bool newEngine = engines_.emplace(engineText(wave.engine), wave.engine).second;
    if (!newEngine && sinceLastLine_.seconds() < 1) return;
    sinceLastLine_ = {};
    say(format("%zu of %zu trained, %d at a time on ", trained_, toTrain, wave.models) +
        engineText(wave.engine));
  }

  // This process's own work.
  Json workJson() {
    std::vector<std::string> names;
    Json variants = Json::array();
    for (const auto& [text, engine] : engines_) {
      if (names.empty() || names.back() != engineName(engine.kind))
        names.emplace_back(engineName(engine.kind));
      variants.push(Json::object({{"engine", engineName(engine.kind)}, {"variant", engine.variant}}));
    }
    return Json::object({{"device", setup_.device().name()},
                         {"engines", names},
                         {"variants", std::move(variants)},
                         {"train_rows", setup_.data().train.rows},
                         {"validation_rows", setup_.data().validation.rows},
                         {"features", setup_.data().train.features},
                         {"models_trained", trained_},
                         {"us_per_model_step", modelSteps_ > 0 ? 1e6 * seconds_ / double(modelSteps_) : 0}});
  }

  // Whichever rank finds every model done writes the results. The last to finish always does.
  void report() {
    std::vector<Outcome> records;
    for (const std::optional<Outcome>& record : folder_.records(command_.grid.size)) {
      if (record) records.push_back(*record);
    }
    if (records.size() < plans_.size()) {
      return say(format("done; other ranks have %zu left. If a rank was lost, run this again",
                        plans_.size() - records.size()));
    }
    const SweepReport report(command_.grid, std::move(records), setup_.data(), plans_.front().recipe.metric);
    if (report.anyFinished()) folder_.keepAsBest(report.best());
    writeFile(folder_.file("results.csv"), report.csv());
    Json json = workJson();
    report.addTo(json);
    writeJson(command_.json, json);
    if (command_.plot.given()) writeFile(command_.plot.path, report.plot());
    printResult(report.summary());
    if (!report.anyFinished()) throw Error(Fault::kFailed, "every model diverged; try a smaller --lr");
    say("saved " + folder_.file("results.csv") + " and " + folder_.file("best.safetensors"));
  }

  SweepCommand command_;
  Messages messages_;
  Rank rank_;
  TrainingSetup setup_;
  std::vector<Plan> plans_;  // one for each model
  SweepFolder folder_;

  size_t trained_ = 0;
  int64_t modelSteps_ = 0;
  double seconds_ = 0;
  std::map<std::string, EngineUsed> engines_;
  Stopwatch sinceLastLine_;
};

inline void runSweep(SweepCommand command) {
  // An output in a folder that is yet to be made is checked once that is there.
  for (const NamedFile& output : {command.json, command.plot}) {
    if (isFolder(command.folder) || absolutePath(folderOf(output.path)) != absolutePath(command.folder))
      claimOutputs({output});
  }
  Sweep(std::move(command)).run();
}

}  // namespace mlp::cli
