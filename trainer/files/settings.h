// A Network and a Recipe in words and as JSON. Flags and files use the same words.
#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "base/json.h"
#include "../model/recipe.h"

namespace mlp {

// Each in its enumeration's order.
constexpr const char* kActivationNames[] = {"relu", "tanh", "sigmoid", "gelu", "identity"};
constexpr const char* kLossNames[] = {"cross-entropy", "mse",   "brier",   "bce",
                                      "mae",           "huber", "poisson", "quantile"};
constexpr const char* kClassWeightNames[] = {"none", "balanced", "given"};
constexpr const char* kMetricNames[] = {"auto", "accuracy", "loss", "auc", "rmse", "mae", "r2"};
constexpr const char* kOptimizerNames[] = {"sgd", "adamw", "lbfgs"};
constexpr const char* kConventionNames[] = {"pytorch", "scikit-learn"};
constexpr const char* kScheduleNames[] = {"constant", "cosine", "invscaling", "adaptive"};
constexpr const char* kShuffleNames[] = {"epoch", "once", "never"};
constexpr const char* kPrecisionNames[] = {"f32", "f64", "f16"};

constexpr const char* kEndingNames[] = {"none", "converged", "evaluations", "diverged"};

constexpr int kMostLayers = 64;
constexpr int kWidestLayer = 1 << 20;
constexpr size_t kMostParameters = size_t(1) << 28;
constexpr int kMostEpochs = 1'000'000;

inline void checkSize(const Network& network) {
  const auto outOfRange = [](int width) { return width < 1 || width > kWidestLayer; };
  if (network.layerCount() < 1 || network.layerCount() > kMostLayers ||
      std::any_of(network.widths.begin(), network.widths.end(), outOfRange) ||
      network.parameterCount() > kMostParameters) {
    throw badUsage(
        format("the network %s is out of range: it may have %d layers, of 1 to %d units, and %zu parameters",
               abridged(network.shape()).c_str(), kMostLayers, kWidestLayer, kMostParameters));
  }
}

template <class Enum, size_t kCount>
Enum enumFromJson(const Json& object, const std::string& key, const char* const (&names)[kCount]) {
  const std::string& word = object.at(key).asString();
  const auto* found = std::find(names, names + kCount, word);
  if (found == names + kCount) throw badUsage("unknown " + key + " '" + abridged(word) + "'");
  return Enum(found - names);
}

inline Json networkJson(const Network& network) {
  return Json::object({{"widths", network.widths},
                       {"activation", kActivationNames[int(network.activation)]},
                       {"bias", network.bias}});
}

inline Network networkFromJson(const Json& json) {
  Network network{json.at("widths").asList<int>(),
                  enumFromJson<Activation>(json, "activation", kActivationNames), json.at("bias").asBool()};
  checkSize(network);
  return network;
}

constexpr std::pair<const char*, double Recipe::*> kOptionalNumbers[] = {{"alpha", &Recipe::alpha},
                                                                         {"beta_2", &Recipe::beta2},
                                                                         {"epsilon", &Recipe::epsilon},
                                                                         {"power", &Recipe::power},
                                                                         {"tol", &Recipe::tolerance}};

// A key is its flag's name, with _ for -. Those after `precision` are there only if they are used.
inline Json recipeJson(const Recipe& recipe) {
  Json json = Json::object({{"epochs", recipe.epochs},
                            {"batch", recipe.batch},
                            {"loss", kLossNames[int(recipe.loss)]},
                            {"label_smoothing", recipe.labelSmoothing},
                            {"dropout", recipe.dropout},
                            {"optimizer", kOptimizerNames[int(recipe.optimizer)]},
                            {"lr", recipe.learningRate},
                            {"momentum", recipe.momentum},
                            {"weight_decay", recipe.weightDecay},
                            {"clip_norm", recipe.clipNorm},
                            {"schedule", kScheduleNames[int(recipe.schedule)]},
                            {"shuffle", kShuffleNames[int(recipe.shuffle)]},
                            {"patience", recipe.patience},
                            {"seed", recipe.seed},
                            {"precision", kPrecisionNames[int(recipe.precision)]}});
  if (recipe.metric != Metric::kAuto) json.set("metric", kMetricNames[int(recipe.metric)]);
  if (recipe.classWeights != ClassWeights::kNone)
    json.set("class_weight", kClassWeightNames[int(recipe.classWeights)]);
  if (recipe.members > 1) json.set("members", recipe.members);
  const Recipe usual{};
  if (recipe.convention != usual.convention) {
    json.set("convention", kConventionNames[int(recipe.convention)]);
    if (recipe.optimizer == Optimizer::kAdamW && recipe.weightDecay == 0) json.set("optimizer", "adam");
    if (recipe.optimizer == Optimizer::kSgd) json.set("nesterov", recipe.nesterov);
  }
  if (recipe.nesterov) json.set("nesterov", true);
  for (const auto& [key, field] : kOptionalNumbers) {
    if (recipe.*field != usual.*field) json.set(key, recipe.*field);
  }
  if (recipe.earlyStopping) json.set("early_stopping", true);
  if (recipe.noChange != usual.noChange) json.set("no_change", recipe.noChange);
  if (recipe.evaluations != usual.evaluations) json.set("evaluations", recipe.evaluations);
  return json;
}

inline Recipe recipeFromJson(const Json& json) {
  const auto number = [&](const std::string& key, double below) {
    const double value = json.at(key).asNumber();
    if (!(value >= 0 && value < below)) throw badUsage(key + " is out of range");
    return value;
  };
  Recipe recipe;
  recipe.epochs = json.at("epochs").asInteger(0, kMostEpochs);
  recipe.batch = json.at("batch").asInteger(1);
  recipe.loss = enumFromJson<Loss>(json, "loss", kLossNames);
  recipe.labelSmoothing = number("label_smoothing", 1 + 0x1p-52);
  recipe.dropout = number("dropout", 1);
  recipe.optimizer = json.at("optimizer").asString() == "adam"
                         ? Optimizer::kAdamW
                         : enumFromJson<Optimizer>(json, "optimizer", kOptimizerNames);
  recipe.learningRate = number("lr", HUGE_VAL);
  recipe.momentum = number("momentum", 1);
  recipe.weightDecay = number("weight_decay", HUGE_VAL);
  recipe.clipNorm = number("clip_norm", HUGE_VAL);
  recipe.schedule = enumFromJson<Schedule>(json, "schedule", kScheduleNames);
  recipe.shuffle = enumFromJson<Shuffle>(json, "shuffle", kShuffleNames);
  recipe.patience = json.at("patience").asInteger(0, kMostEpochs);
  recipe.seed = json.at("seed").asInteger<uint64_t>();
  recipe.precision = enumFromJson<Precision>(json, "precision", kPrecisionNames);
  if (json.find("metric") != nullptr) recipe.metric = enumFromJson<Metric>(json, "metric", kMetricNames);
  if (json.find("class_weight") != nullptr)
    recipe.classWeights = enumFromJson<ClassWeights>(json, "class_weight", kClassWeightNames);
  if (const Json* members = json.find("members")) recipe.members = members->asInteger(1, 1000);
  if (json.find("convention") != nullptr)
    recipe.convention = enumFromJson<Convention>(json, "convention", kConventionNames);
  for (const auto& [key, field] : kOptionalNumbers) {
    if (json.find(key) != nullptr) recipe.*field = number(key, field == &Recipe::beta2 ? 1 : HUGE_VAL);
  }
  if (const Json* nesterov = json.find("nesterov")) recipe.nesterov = nesterov->asBool();
  if (const Json* stops = json.find("early_stopping")) recipe.earlyStopping = stops->asBool();
  if (const Json* epochs = json.find("no_change")) recipe.noChange = epochs->asInteger(0, kMostEpochs);
  if (const Json* most = json.find("evaluations")) recipe.evaluations = most->asInteger(1);
  return recipe;
}

}  // namespace mlp
