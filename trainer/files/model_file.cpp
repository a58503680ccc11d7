// Writes and reads models and checkpoints.
#include "model_file.h"

#include <climits>
#include <utility>

#include "base/files.h"
#include "checksum.h"
#include "preprocessing_json.h"
#include "state_dict.h"

namespace mlp {
namespace model_file {

constexpr int kModelFormat = 3;
constexpr const char* kProducer = "mlp_train";
constexpr const char* kFirstMoment = "first_moment.";
constexpr const char* kSecondMoment = "second_moment.";
constexpr const char* kBest = "best.";

std::string memberPrefix(size_t member) { return member == 0 ? "" : format("member%zu.", member + 1); }

std::string trialPrefix(size_t block) { return format("trial%zu.", block + 1); }

Json positionJson(const Run& run) {
  Json epochs = Json::array();
  for (const EpochRecord& epoch : run.epochs) {
    const Score score = epoch.validation.value_or(Score());
    epochs.push(epoch.validation ? Json::array({epoch.trainLoss, score.loss, score.metric, score.auc,
                                                score.averagePrecision, score.mae, score.r2})
                                 : Json::array({epoch.trainLoss}));
  }
  return Json::object({{"step", run.step},
                       {"epoch_loss_sum", run.epochLossSum},
                       {"best_epoch", run.bestEpoch},
                       {"loss_scale", run.watch.lossScale},
                       {"weight_scale", run.watch.weightScale},
                       {"high_steps", run.watch.highSteps},
                       {"plateau", Json::array({run.plateau.best, run.plateau.stalls, run.plateau.rateCuts})},
                       {"ending", kEndingNames[int(run.ending)]},
                       {"squared_weights", run.squaredWeights},
                       {"epochs", std::move(epochs)}});
}

Json checkpointJson(const Checkpoint& checkpoint) {
  Json json = positionJson(checkpoint.runs.front());
  json.set("validation", checkpoint.validation).set("data", checkpoint.fingerprint);
  json.set("gains", checkpoint.adjustments.gains).set("shrinkage", checkpoint.adjustments.shrinkage);
  json.set("compared", checkpoint.compared);
  if (!checkpoint.trials.isNull()) json.set("trials", checkpoint.trials);
  if (!checkpoint.adjustments.shifts.empty()) json.set("shifts", checkpoint.adjustments.shifts);
  if (const Elapsed& elapsed = checkpoint.elapsed; elapsed.epochs > 0)
    json.set("elapsed",
             Json::object({{"steps", elapsed.steps}, {"rows", elapsed.rows}, {"epochs", elapsed.epochs}}));
  Json others = Json::array();
  for (size_t member = 1; member < checkpoint.runs.size(); ++member)
    others.push(positionJson(checkpoint.runs[member]));
  return json.set("other_members", std::move(others));
}

Run readRun(const Safetensors& file, const Model& model, const Json& position, const std::string& member) {
  Run run;
  for (const Json& epoch : position.at("epochs").items()) {
    std::vector<double> numbers;
    for (const Json& number : epoch.items()) numbers.push_back(number.asNumberOrNan());
    if (numbers.size() != 1 && numbers.size() != 3 && numbers.size() != 6 && numbers.size() != 7)
      throw badUsage("the record of an epoch is damaged");
    run.epochs.push_back({numbers[0], std::nullopt});
    if (numbers.size() == 1) continue;
    numbers.resize(7, NAN);
    run.epochs.back().validation =
        Score{numbers[1], numbers[2], numbers[3], numbers[4], numbers[5], numbers[6]};
  }
  run.step = position.at("step").asInteger<int64_t>(0);
  run.epochLossSum = position.at("epoch_loss_sum").asNumberOrNan();
  run.bestEpoch = position.at("best_epoch").asInteger(0, int(run.epochs.size()));
  run.watch = {position.at("loss_scale").asNumber(), position.at("weight_scale").asNumber(),
               position.at("high_steps").asInteger(0, 1000)};
  if (const Json* plateau = position.find("plateau")) {
    const Json::Array& parts = plateau->items();
    if (parts.size() != 3) throw badUsage("the record of its progress is damaged");
    run.plateau = {parts[0].isNull() ? HUGE_VAL : parts[0].asNumber(), parts[1].asInteger(0, INT_MAX - 1),
                   parts[2].asInteger(0, 1000)};
    run.ending = enumFromJson<Ending>(position, "ending", kEndingNames);
    run.squaredWeights = position.at("squared_weights").asNumberOrNan();
  }
  const auto load = [&](const char* prefix) {
    return loadParameters(file, model.network, sequentialNames(model.network, member + prefix));
  };
  run.state = {load(""), load(kFirstMoment), {}};
  if (model.recipe.optimizer == Optimizer::kAdamW) run.state.secondMoment = load(kSecondMoment);
  if (run.bestEpoch > 0) run.bestWeights = load(kBest);
  return run;
}

Checkpoint readCheckpoint(const Safetensors& file, const Model& model, const Json& json) {
  Checkpoint checkpoint{
      {readRun(file, model, json, "")}, {}, json.at("validation").asNumber(), json.at("data").asString()};
  if (const Json* others = json.find("other_members")) {
    for (const Json& position : others->items())
      checkpoint.runs.push_back(readRun(file, model, position, memberPrefix(checkpoint.runs.size())));
    checkpoint.adjustments = {json.at("gains").asList<double>(), json.at("shrinkage").asNumber()};
  }
  if (const Json* trials = json.find("trials")) {
    checkpoint.trials = *trials;
    for (int block = 0; block < trials->at("networks").asInteger(0, 1000); ++block)
      checkpoint.trialWeights.push_back(
          loadParameters(file, model.network, sequentialNames(model.network, trialPrefix(block))));
  }
  if (const Json* compared = json.find("compared")) checkpoint.compared = compared->asList<int>();
  if (const Json* shifts = json.find("shifts")) {
    checkpoint.adjustments.shifts = shifts->asList<double>();
    if (int(shifts->items().size()) != model.network.outputs()) throw badUsage("it miscounts its shifts");
  }
  if (const Json* elapsed = json.find("elapsed")) {
    constexpr int64_t kMost = int64_t(1) << 53;
    checkpoint.elapsed = {elapsed->at("steps").asInteger<int64_t>(0, kMost),
                          elapsed->at("rows").asInteger<int64_t>(0, kMost),
                          elapsed->at("epochs").asInteger(0, 1 << 30)};
  }
  const std::vector<ColumnRule>& rules = model.preprocessing.columns;
  for (const int column : checkpoint.compared) {
    if (size_t(column) >= rules.size()) throw badUsage("it compares a column that it does not have");
  }
  const std::vector<double>& gains = checkpoint.adjustments.gains;
  if (!(checkpoint.validation >= 0 && checkpoint.validation < 1))
    throw badUsage("its validation share is out of range");
  if (int(checkpoint.runs.size()) != model.recipe.members ||
      (!gains.empty() && int(gains.size()) != model.network.inputs()))
    throw badUsage("its members or gains do not fit its recipe and network");
  return checkpoint;
}

ModelFile readForeign(const Safetensors& file) {
  StateDict found = readStateDict(file);
  const Preprocessing bare = Preprocessing::bare(found.network.inputs(), found.network.outputs());
  Recipe recipe;
  recipe.loss = bare.classifies() ? Loss::kCrossEntropy : Loss::kMse;
  return {{found.network, recipe, bare, std::move(found.weights)}, true, std::nullopt};
}

// Stops after the first block of what is plainly something else, such as a large data file.
std::string readBytes(const std::string& path) {
  constexpr size_t kLargest =
      4 * sizeof(double) * kMostParameters + safetensors::kLongestHeader;  // a checkpoint
  const File file(path);
  std::string bytes;
  std::vector<char> block(size_t(1) << 16);
  while (const size_t got = file.read(block.data(), block.size())) {
    bytes.append(block.data(), got);
    if (bytes.size() > safetensors::kLengthBytes && bytes[safetensors::kLengthBytes] != '{') break;
    if (std::max(bytes.size(), file.size()) > kLargest)
      throw badFile(path, "is larger than any model can be");
  }
  return bytes;
}

}  // namespace model_file

std::string modelBytes(const Model& model, const Checkpoint* checkpoint) {
  using namespace model_file;
  Safetensors file;
  file.metadata = Json::object({{"producer", kProducer},
                                {"format_version", std::to_string(kModelFormat)},
                                {"network", networkJson(model.network).dump()},
                                {"recipe", recipeJson(model.recipe).dump()},
                                {"preprocessing", preprocessingJson(model.preprocessing).dump()}});
  const bool wide = model.recipe.precision == Precision::kF64;
  const auto store = [&](const std::string& prefix, std::vector<double> values) {
    for (double& value : values) value = wide ? value : float(value);  // as the file will have it
    values.resize(model.network.parameterCount());                     // an empty moment stands for zeros
    storeParameters(file, model.network, sequentialNames(model.network, prefix), values);
  };
  store("", model.weights);
  if (checkpoint != nullptr) file.metadata.set("checkpoint", checkpointJson(*checkpoint).dump());
  for (size_t member = 0; checkpoint != nullptr && member < checkpoint->runs.size(); ++member) {
    const Run& run = checkpoint->runs[member];
    const std::string prefix = memberPrefix(member);
    store(prefix, run.state.weights);
    store(prefix + kFirstMoment, run.state.firstMoment);
    if (model.recipe.optimizer == Optimizer::kAdamW) store(prefix + kSecondMoment, run.state.secondMoment);
    if (run.bestEpoch > 0) store(prefix + kBest, run.bestWeights);
  }
  for (size_t block = 0; checkpoint != nullptr && block < checkpoint->trialWeights.size(); ++block)
    store(trialPrefix(block), checkpoint->trialWeights[block]);
  for (const auto& [key, value] : file.metadata.members())
    safetensors::checkedMetadata(value);  // or it could not be read
  file.metadata.set("checksum", checksumOf(file));
  return safetensorsBytes(file, wide);
}

ModelFile parseModelFile(std::string_view bytes) {
  using model_file::kModelFormat;
  const Safetensors file = parseSafetensors(bytes);
  const auto text = [&](const char* key) {
    const Json* value = file.metadata.find(key);
    return value != nullptr && value->isString() ? value->asString() : "";
  };
  int version = kModelFormat;
  while (version > 0 && text("format_version") != std::to_string(version)) --version;
  const bool ours = text("producer") == model_file::kProducer;
  if (ours && version == 0) {
    throw badUsage(format("has format version %s, and this program reads up to %d; use a newer mlp_train",
                          abridged(text("format_version")).c_str(), kModelFormat));
  }
  const bool onceOurs = ours || !text("preprocessing").empty();  // the damage may be in the producer's name
  if (onceOurs && !text("checksum").empty() && text("checksum") != checksumOf(file)) {
    throw badUsage(
        "is damaged: its checksum is wrong; copy or train it again. If you changed it on purpose, remove the "
        "metadata key \"checksum\"");
  }
  if (!ours) return model_file::readForeign(file);
  const auto section = [&](const char* key) {
    return Json::parse(safetensors::checkedMetadata(file.metadata.at(key)));
  };
  ModelFile read;
  read.version = version;
  Model& model = read.model;
  model = {networkFromJson(section("network")),
           recipeFromJson(section("recipe")),
           preprocessingFromJson(section("preprocessing")),
           {}};
  if (model.preprocessing.features() != model.network.inputs() ||
      model.preprocessing.outputs() != model.network.outputs() ||
      model.preprocessing.task != taskOf(model.recipe.loss) ||
      model.preprocessing.quantiles.empty() == (model.recipe.loss == Loss::kQuantile)) {
    throw badUsage("its preprocessing does not fit its network and loss");
  }
  model.recipe.outputs = model.network.outputs();
  model.weights = loadParameters(file, model.network, sequentialNames(model.network));
  if (file.metadata.find("checkpoint") != nullptr)
    read.checkpoint = model_file::readCheckpoint(file, model, section("checkpoint"));
  return read;
}

ModelFile readModelFile(const std::string& path) {
  const std::string bytes = model_file::readBytes(path);
  try {
    return parseModelFile(bytes);
  } catch (const Error& error) {
    throw badFile(path, error.what());
  }
}

}  // namespace mlp
