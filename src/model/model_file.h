// Models and checkpoints as safetensors files. docs/formats.md describes both.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../base/files.h"
#include "../data/preprocessing.h"
#include "run.h"
#include "state_dict.h"

namespace mlp {

constexpr int kModelFormat = 1;

struct Model {
  Network network;
  Recipe recipe;
  Preprocessing preprocessing;
  std::vector<double> weights;
};

// What a checkpoint holds besides its model.
struct Checkpoint {
  Run run;
  double validation = 0;    // the share of the rows that was held out
  std::string fingerprint;  // of the training and validation rows
};

struct ModelFile {
  Model model;
  bool foreign = false;  // weights alone, as PyTorch saves them: the rest of `model` is a guess
  std::optional<Checkpoint> checkpoint;
};

namespace model_file {

constexpr const char* kProducer = "mlp_train";
constexpr const char* kFirstMoment = "first_moment.";
constexpr const char* kSecondMoment = "second_moment.";
constexpr const char* kBest = "best.";

inline Json positionJson(const Checkpoint& checkpoint) {
  const Run& run = checkpoint.run;
  Json epochs = Json::array();
  for (const EpochRecord& epoch : run.epochs) {
    epochs.push(epoch.validation
                    ? Json::array({epoch.trainLoss, epoch.validation->loss, epoch.validation->metric})
                    : Json::array({epoch.trainLoss}));
  }
  return Json::object({{"step", run.step},
                       {"epoch_loss_sum", run.epochLossSum},
                       {"best_epoch", run.bestEpoch},
                       {"loss_scale", run.watch.lossScale},
                       {"weight_scale", run.watch.weightScale},
                       {"high_steps", run.watch.highSteps},
                       {"validation", checkpoint.validation},
                       {"data", checkpoint.fingerprint},
                       {"epochs", std::move(epochs)}});
}

inline Checkpoint readCheckpoint(const Safetensors& file, const Model& model, const Json& position) {
  Checkpoint checkpoint{{}, position.at("validation").asNumber(), position.at("data").asString()};
  if (!(checkpoint.validation >= 0 && checkpoint.validation < 1))
    throw badUsage("its validation share is out of range");
  Run& run = checkpoint.run;
  for (const Json& epoch : position.at("epochs").items()) {
    const Json::Array& numbers = epoch.items();
    if (numbers.size() != 1 && numbers.size() != 3) throw badUsage("the record of an epoch is damaged");
    run.epochs.push_back({numbers[0].asNumberOrNan(), std::nullopt});
    if (numbers.size() == 3)
      run.epochs.back().validation = Score{numbers[1].asNumberOrNan(), numbers[2].asNumberOrNan()};
  }
  run.step = position.at("step").asInteger<int64_t>(0);
  run.epochLossSum = position.at("epoch_loss_sum").asNumberOrNan();
  run.bestEpoch = position.at("best_epoch").asInteger(0, int(run.epochs.size()));
  run.watch = {position.at("loss_scale").asNumber(), position.at("weight_scale").asNumber(),
               position.at("high_steps").asInteger(0, 1000)};
  const auto load = [&](const char* prefix) {
    return loadParameters(file, model.network, sequentialNames(model.network, prefix));
  };
  run.state = {model.weights, load(kFirstMoment), {}};
  if (model.recipe.optimizer == Optimizer::kAdamW) run.state.secondMoment = load(kSecondMoment);
  if (run.bestEpoch > 0) run.bestWeights = load(kBest);
  return checkpoint;
}

inline ModelFile readForeign(const Safetensors& file) {
  StateDict found = readStateDict(file);
  const Preprocessing bare = Preprocessing::bare(found.network.inputs(), found.network.outputs());
  Recipe recipe;
  recipe.loss = bare.classifies() ? Loss::kCrossEntropy : Loss::kMse;
  return {{found.network, recipe, bare, std::move(found.weights)}, true, std::nullopt};
}

// Stops after the first block of what is plainly something else, such as a large data file.
inline std::string readBytes(const std::string& path) {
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

// A model file, or with a checkpoint a checkpoint file. Nothing in it tells when or where it was made.
inline std::string modelBytes(const Model& model, const Checkpoint* checkpoint = nullptr) {
  using namespace model_file;
  Safetensors file;
  file.metadata = Json::object({{"producer", kProducer},
                                {"format_version", std::to_string(kModelFormat)},
                                {"network", networkJson(model.network).dump()},
                                {"recipe", recipeJson(model.recipe).dump()},
                                {"preprocessing", model.preprocessing.toJson().dump()}});
  const auto store = [&](const char* prefix, std::vector<double> values) {
    values.resize(model.network.parameterCount());  // an empty moment stands for zeros
    storeParameters(file, model.network, sequentialNames(model.network, prefix), values);
  };
  store("", model.weights);
  if (checkpoint != nullptr) {
    const Run& run = checkpoint->run;
    file.metadata.set("checkpoint", positionJson(*checkpoint).dump());
    store(kFirstMoment, run.state.firstMoment);
    if (model.recipe.optimizer == Optimizer::kAdamW) store(kSecondMoment, run.state.secondMoment);
    if (run.bestEpoch > 0) store(kBest, run.bestWeights);
  }
  return safetensorsBytes(file, model.recipe.precision == Precision::kF64);
}

// Errors give the cause; the caller adds the file's name.
inline ModelFile parseModelFile(std::string_view bytes) {
  const Safetensors file = parseSafetensors(bytes);
  const Json* producer = file.metadata.find("producer");
  if (producer == nullptr || !producer->isString() || producer->asString() != model_file::kProducer) {
    return model_file::readForeign(file);
  }
  const std::string& version = file.metadata.at("format_version").asString();
  if (version != std::to_string(kModelFormat)) {
    throw badUsage(format("has format version %s, and this program reads version %d; use a newer mlp_train",
                          abridged(version).c_str(), kModelFormat));
  }
  const auto section = [&](const char* key) { return Json::parse(file.metadata.at(key).asString()); };
  ModelFile read;
  Model& model = read.model;
  model = {networkFromJson(section("network")),
           recipeFromJson(section("recipe")),
           Preprocessing::fromJson(section("preprocessing")),
           {}};
  if (model.preprocessing.features() != model.network.inputs() ||
      model.preprocessing.outputs() != model.network.outputs() ||
      model.preprocessing.classifies() == (model.recipe.loss == Loss::kMse)) {
    throw badUsage("its preprocessing does not fit its network and loss");
  }
  model.weights = loadParameters(file, model.network, sequentialNames(model.network));
  if (file.metadata.find("checkpoint") != nullptr)
    read.checkpoint = model_file::readCheckpoint(file, model, section("checkpoint"));
  return read;
}

inline ModelFile readModelFile(const std::string& path) {
  const std::string bytes = model_file::readBytes(path);
  try {
    return parseModelFile(bytes);
  } catch (const Error& error) {
    throw badFile(path, error.what());
  }
}

}  // namespace mlp
