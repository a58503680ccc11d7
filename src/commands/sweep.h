// mlp_train sweep: a model for each combination of settings, many to a launch, on one process or several.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "../engines/choose.h"
#include "../engines/trainer.h"
#include "launcher.h"
#include "outputs.h"
#include "setup.h"
#include "sweep_report.h"

namespace mlp {

class Sweep {
 public:
  explicit Sweep(const Options& options)
      : options_(options),
        wanted_(engineRequest(options)),
        grid_(options),
        rank_(launcherRank()),
        setup_(sharedOptions(), localDevice(), readStarts()),
        folder_(options.text("--out"), planAll()) {}

  Exit run() {
    checkOutputs(options_, {"--json", "--plot"});
    refuseOutputsOverOwnFiles();
    if (rank_.index == 0) setup_.describe();
    const std::vector<int> missing = missingModels();
    say(format("%d models, %zu to train%s", grid_.size(), missing.size(),
               rank_.count > 1 ? (" on " + setup_.device().name()).c_str() : ""));
    toTrain_ = missing.size();
    for (const std::vector<int>& group : groupsOf(missing)) {
      const size_t wave = std::max(modelsPerWave(jobOf(group)), 1);
      for (size_t first = 0; first < group.size(); first += wave) {
        trainWave({group.data() + first, group.data() + std::min(first + wave, group.size())});
      }
    }
    return report();
  }

 private:
  void say(const std::string& line) const {
    printMessage(rank_.count > 1 ? format("rank %d of %d: ", rank_.index, rank_.count) + line : line);
  }

  // The flags that load the data, which every model must be able to share.
  Options sharedOptions() const {
    Options first = grid_.options(0);
    if (first.number("--validation", kDefaultValidation, kBelowOne) == 0)
      throw badUsage("a sweep ranks its models on held-out rows, so --validation must be above 0");
    first.set("--validation", first.text("--validation", exactDecimal(kDefaultValidation)));
    for (int model = 0; model < grid_.size(); ++model) {
      const Options single = grid_.options(model);
      checkTrainingFlags(single);
      if (taskOfLoss(single) != taskOfLoss(first))
        throw badUsage(
            "--loss mse predicts numbers and the other losses classes, so one sweep cannot rank both");
    }
    return first;
  }

  // A launcher that gives each rank one GPU has already hidden the others.
  DeviceRequest localDevice() const {
    DeviceRequest request = deviceRequest(options_);
    const bool named = options_.text("--device").find(':') != std::string::npos;
    if (rank_.local > 0 && request.kind != DeviceRequest::kCpu && !named)
      request.ordinal = rank_.local % std::max(gpuCount(), 1);
    return request;
  }

  StartingModels readStarts() const {
    StartingModels starts;
    for (int model = 0; model < grid_.size() && options_.has("--init"); ++model) {
      const std::string path = grid_.options(model).text("--init");
      if (starts.count(path) == 0) starts.emplace(path, readModelFile(path));
    }
    for (const auto& [path, file] : starts) {
      if (file.model.preprocessing.toJson().dump() ==
          starts.begin()->second.model.preprocessing.toJson().dump())
        continue;
      throw badFile(path, "prepares its data differently from " + starts.begin()->first +
                              ", so the two cannot share a sweep");
    }
    return starts;
  }

  // Plans every model, and returns all that decides their results: no path, device, engine or rank.
  Json planAll() {
    Json axes = Json::object();
    for (const SweepGrid::Axis& axis : grid_.axes()) axes.set(keyOfFlag(axis.flag), axis.values);
    uint64_t settings = 0;
    uint64_t weights = 0;
    for (int index = 0; index < grid_.size(); ++index) {
      const Model model = setup_.plan(grid_.options(index));
      networks_.push_back(model.network);
      recipes_.push_back(model.recipe);
      for (const char c : networkJson(model.network).dump() + recipeJson(model.recipe).dump())
        settings = mix(settings + uint8_t(c));
      for (const double weight : model.weights) weights = mix(weights + exact::bitCast<uint64_t>(weight));
    }
    uint64_t preprocessing = 0;
    for (const char c : setup_.data().preprocessing.toJson().dump())
      preprocessing = mix(preprocessing + uint8_t(c));
    return Json::object({{"swept", axes},
                         {"network", networkJson(networks_.front())},
                         {"recipe", recipeJson(recipes_.front())},
                         {"settings", hexDigits(settings)},
                         {"init", hexDigits(weights)},
                         {"data", setup_.fingerprint()},
                         {"test_data", hexDigits(fingerprint(setup_.data().test))},
                         {"preprocessing", hexDigits(preprocessing)}});
  }

  void refuseOutputsOverOwnFiles() const {
    for (const char* flag : {"--json", "--plot"}) {
      if (options_.has(flag) && folder_.owns(options_.text(flag)))
        throw badFile(options_.text(flag), format("belongs to the sweep; give %s another file", flag));
    }
  }

  // A rank's share is fixed by the models' numbers, since ranks start at different moments and cannot agree
  // on what is missing.
  std::vector<int> missingModels() {
    const std::vector<std::optional<SweepRecord>> records = folder_.records(grid_.size());
    std::vector<int> missing;
    for (int model = 0; model < grid_.size(); ++model) {
      if (rank_.owns(model) && !records[model]) missing.push_back(model);
    }
    return missing;
  }

  // The sets of models that can share launches and end together.
  std::vector<std::vector<int>> groupsOf(const std::vector<int>& models) const {
    std::vector<std::vector<int>> groups;
    std::map<std::string, std::vector<size_t>> candidates;
    for (const int model : models) {
      const Recipe& recipe = recipes_[model];
      std::vector<size_t>& alike =
          candidates[networkJson(networks_[model]).dump() + format(" %d %d", recipe.epochs, recipe.batch)];
      auto group = std::find_if(alike.begin(), alike.end(), [&](size_t at) {
        return trainTogether(recipes_[groups[at].front()], recipe);
      });
      if (group == alike.end()) {
        group = alike.insert(group, groups.size());
        groups.emplace_back();
      }
      groups[*group].push_back(model);
    }
    return groups;
  }

  Job jobOf(const std::vector<int>& models) {
    Job job{setup_.train(), networks_[models.front()], {}};
    for (const int model : models) job.recipes.push_back(recipes_[model]);
    return job;
  }

  void trainWave(const std::vector<int>& models) {
    const Job job = jobOf(models);
    std::vector<Run> starts(models.size());
    setup_.device().threads().forEach(
        job.models(), [&](int i) { starts[i] = startOf(setup_.plan(grid_.options(models[i]))); });
    const auto modelWith = [&](int i, const std::vector<double>& weights) {
      return Model{job.network, job.recipes[i], setup_.data().preprocessing, weights};
    };
    TrainingHooks hooks;
    hooks.label = format("models %zu to %zu of %zu", trained_ + 1, trained_ + models.size(), toTrain_);
    hooks.validateOnlyForPatience = true;
    hooks.validate = [&](int i, const std::vector<double>& weights) {
      return evaluate(setup_.validation(), modelWith(i, weights)).score;
    };
    hooks.onFinish = [&](int i, const Run& run) { record(models[i], modelWith(i, run.keptWeights()), run); };
    const std::unique_ptr<Engine> engine = makeEngine(wanted_, job);
    const Training done = train(*engine, job, std::move(starts), hooks);

    trained_ += models.size();
    seconds_ += done.seconds;
    modelSteps_ += done.steps * job.models();
    const bool newEngine = engines_.insert(engineName(engine->kind())).second;
    if (!newEngine && sinceLastLine_.seconds() < 1) return;
    sinceLastLine_ = {};
    say(format("%zu of %zu trained, %d at a time on %s", trained_, toTrain_, job.models(),
               engineName(engine->kind())));
  }

  void record(int index, Model model, const Run& run) {
    SweepRecord record;
    record.epochs = int(run.epochs.size());
    if (run.divergence) {
      record.divergedAt = std::max<int64_t>(run.divergence->step, 1);
    } else if (const Score validation = evaluate(setup_.validation(), model).score;
               std::isfinite(validation.loss)) {
      record.validation = validation;
      if (setup_.data().test.rows > 0) record.test = evaluate(setup_.test(), model).score;
      record.trainLoss = run.keptTrainLoss();
    } else {
      record.divergedAt = std::max<int64_t>(run.step, 1);
    }
    folder_.store(index, record, std::move(model));
  }

  // Whichever rank finds every model done writes the results. The last to finish always does.
  Exit report() {
    std::vector<SweepRecord> records;
    for (const std::optional<SweepRecord>& record : folder_.records(grid_.size())) {
      if (record) records.push_back(*record);
    }
    if (int(records.size()) < grid_.size()) {
      say(format("done; other ranks have %zu left. If a rank was lost, run this again",
                 grid_.size() - records.size()));
      return Exit::kDone;
    }
    const SweepReport report(grid_, std::move(records), setup_.data());
    if (report.anyFinished()) folder_.keepAsBest(report.best());
    writeFile(folder_.file("results.csv"), report.csv());
    printResult(report.summary());
    Json json =
        Json::object({{"device", setup_.device().name()},
                      {"engines", std::vector<std::string>(engines_.begin(), engines_.end())},
                      {"train_rows", setup_.data().train.rows},
                      {"validation_rows", setup_.data().validation.rows},
                      {"features", setup_.data().train.features},
                      {"models_trained", trained_},
                      {"us_per_model_step", modelSteps_ > 0 ? 1e6 * seconds_ / double(modelSteps_) : 0}});
    report.addTo(json);
    writeJsonIfAsked(options_, json);
    if (options_.has("--plot")) writeFile(options_.text("--plot"), report.plot());
    if (!report.anyFinished()) throw Error(Exit::kFailed, "every model diverged; try a smaller --lr");
    say("saved " + folder_.file("results.csv") + " and " + folder_.file("best.safetensors"));
    return Exit::kDone;
  }

  const Options& options_;
  EngineKind wanted_;
  SweepGrid grid_;
  Rank rank_;
  TrainingSetup setup_;
  std::vector<Network> networks_;  // one for each model
  std::vector<Recipe> recipes_;
  SweepFolder folder_;

  // This process's own work.
  size_t toTrain_ = 0;
  size_t trained_ = 0;
  int64_t modelSteps_ = 0;
  double seconds_ = 0;
  std::set<std::string> engines_;
  Stopwatch sinceLastLine_;
};

inline Exit runSweep(const Options& options) {
  const std::string out = options.required("--out");
  // An output in a folder that is yet to be made is checked once that is there.
  for (const std::string flag : {"--json", "--plot"}) {
    if (absolutePath(folderOf(options.text(flag))) != absolutePath(out)) checkOutputs(options, {flag});
  }
  return Sweep(options).run();
}

}  // namespace mlp
