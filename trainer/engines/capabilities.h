// What each engine's kernels can do: one table, with a row for each option and a column for each variant.
// A variant is declined for any job that needs an option which its column does not claim.
//
// Sizes are not here. Each variant's planner says whether a network and a batch fit.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "engine.h"

namespace mlp {

// The table's columns. sm90_f16 has three configs: see its layout.h.
enum class Variant : uint8_t {
  kSimd,
  kTextbook,
  kGraph,
  kGeneric,
  kSm90F32,
  kSm90Sweep,
  kSm90F16,
  kSm90F16Dense,
  kSm90F16Plain,
  kCount
};

struct Capability {
  const char* name;                                      // completes "it has no ..."
  std::array<uint8_t, size_t(Variant::kCount)> columns;  // 1 if that variant serves it

  bool servedBy(Variant variant) const { return columns[size_t(variant)] != 0; }
};

namespace capability {

// clang-format off
//                               simd
//                               |  textbook
//                               |  |  graph
//                               |  |  |  generic
//                               |  |  |  |  sm90_f32
//                               |  |  |  |  |  sm90_sweep
//                               |  |  |  |  |  |  sm90_f16
//                               |  |  |  |  |  |  |  sm90_f16, dense
//                               |  |  |  |  |  |  |  |  sm90_f16, plain
constexpr Capability kPrecisions[] = {
    {"float32 mode",            {1, 1, 1, 1, 1, 1, 0, 0, 0}},
    {"float64 mode",            {1, 1, 0, 0, 0, 0, 0, 0, 0}},
    {"float16 mode",            {0, 0, 1, 1, 0, 0, 1, 1, 1}},
};
constexpr Capability kActivations[] = {
    {"ReLU",                    {1, 1, 1, 1, 1, 1, 1, 1, 1}},
    {"tanh",                    {1, 1, 1, 1, 1, 1, 0, 0, 0}},
    {"sigmoid",                 {1, 1, 1, 1, 1, 1, 0, 0, 0}},
    {"GELU",                    {1, 1, 1, 1, 1, 1, 0, 0, 0}},
    {"identity activation",     {1, 1, 1, 0, 0, 0, 0, 0, 0}},
};
constexpr Capability kLosses[] = {
    {"cross-entropy",           {1, 1, 1, 1, 1, 1, 1, 1, 1}},
    {"squared error",           {1, 1, 1, 1, 1, 1, 1, 1, 0}},
    {"Brier loss",              {1, 1, 1, 1, 1, 1, 1, 1, 0}},
    {"binary cross-entropy",    {1, 1, 1, 1, 1, 1, 1, 1, 0}},
    {"absolute error",          {1, 1, 1, 0, 0, 0, 0, 0, 0}},
    {"Huber loss",              {1, 1, 1, 0, 0, 0, 0, 0, 0}},
    {"Poisson loss",            {1, 1, 1, 0, 0, 0, 0, 0, 0}},
    {"quantile loss",           {1, 1, 1, 0, 0, 0, 0, 0, 0}},
};
constexpr Capability kOptimizers[] = {
    {"SGD",                     {1, 1, 1, 1, 1, 1, 1, 1, 1}},
    {"AdamW",                   {1, 1, 1, 1, 1, 0, 1, 0, 0}},
    {"L-BFGS",                  {1, 1, 1, 0, 0, 0, 0, 0, 0}},
};
constexpr Capability kNoBias
    {"layers without a bias",   {1, 1, 1, 1, 1, 1, 1, 1, 1}};
constexpr Capability kDropout
    {"dropout",                 {1, 1, 1, 1, 1, 1, 1, 1, 1}};
constexpr Capability kSmoothing
    {"label smoothing",         {1, 1, 1, 1, 1, 1, 1, 1, 0}};
constexpr Capability kClassWeights
    {"class weights",           {1, 1, 1, 1, 1, 1, 1, 1, 0}};
constexpr Capability kWeightDecay
    {"weight decay",            {1, 1, 1, 1, 1, 1, 1, 1, 1}};
constexpr Capability kClipping
    {"gradient clipping",       {1, 1, 1, 1, 1, 0, 0, 0, 0}};
constexpr Capability kRowWeights
    {"weights for rows",        {1, 1, 1, 0, 0, 0, 0, 0, 0}};
constexpr Capability kOneLogit
    {"single logit",            {1, 1, 1, 0, 0, 0, 0, 0, 0}};
constexpr Capability kPenalty
    {"L2 penalty",              {1, 1, 1, 0, 0, 0, 0, 0, 0}};
constexpr Capability kNesterov
    {"Nesterov momentum",       {1, 1, 1, 0, 0, 0, 0, 0, 0}};
constexpr Capability kAdamConstants
    {"other beta2 or epsilon",  {1, 1, 1, 0, 0, 0, 0, 0, 0}};
// clang-format on

// The rows of an array above are in the order of its enum.
template <class Enum, size_t kRows>
const Capability& of(Enum choice, const Capability (&rows)[kRows]) {
  static_assert(kRows == size_t(Enum::kCount),
                "each alternative needs a row that says which variants serve it");
  return rows[size_t(choice)];
}

}  // namespace capability

// The structured bindings below name every field, so a new field stops the build here. If a kernel must act
// on it, give it a row above, and decide in trainTogether whether the models of one launch may differ in it.

inline std::vector<Capability> needsOf(const Network& network) {
  using namespace capability;
  const auto& [widths, activation, bias] = network;
  std::vector<Capability> needs{of(activation, kActivations)};
  if (!bias) needs.push_back(kNoBias);
  return needs;
}

inline std::vector<Capability> needsOf(const Network& network, const Recipe& recipe) {
  using namespace capability;
  // The fields that are not tested need no row. The rows and rates of a step come to every engine from
  // common/step.h, and the rest concern only Trainer and its callers.
  const auto& [epochs, batch, loss, labelSmoothing, dropout, optimizer, learningRate, momentum, weightDecay,
               clipNorm, schedule, shuffle, patience, seed, precision, metric, classWeights, members,
               heldOutAt, heldOutRows, convention, alpha, nesterov, beta2, epsilon, power, tolerance,
               noChange, earlyStopping, evaluations, outputs, meanWeight, before] = recipe;
  std::vector<Capability> needs = needsOf(network);
  needs.insert(needs.end(), {of(precision, kPrecisions), of(loss, kLosses), of(optimizer, kOptimizers)});
  if (labelSmoothing != 0) needs.push_back(kSmoothing);
  if (dropout != 0) needs.push_back(kDropout);
  if (weightDecay != 0) needs.push_back(kWeightDecay);
  if (clipNorm != 0) needs.push_back(kClipping);
  if (classWeights != ClassWeights::kNone) needs.push_back(kClassWeights);
  if (recipe.pinsFirstLogit()) needs.push_back(kOneLogit);
  if (alpha != 0) needs.push_back(kPenalty);
  if (nesterov) needs.push_back(kNesterov);
  if (beta2 != kAdamBeta2 || epsilon != kAdamEpsilon) needs.push_back(kAdamConstants);
  return needs;
}

// The first of `needs` that the variant does not serve.
inline std::optional<Capability> lackedBy(Variant variant, const std::vector<Capability>& needs) {
  for (const Capability& need : needs) {
    if (!need.servedBy(variant)) return need;
  }
  return std::nullopt;
}

inline std::optional<Capability> lackedBy(Variant variant, const Job& job) {
  // Every engine gets its features and targets through Dataset::readRow or DeviceData.
  const auto& [rows, features, cells, offsets, divisors, labels, targets, classWeights, oneHots, categories,
               ofUnknownClass, sparse, rowWeights, meanWeight, quantiles] = job.data.host();
  if (!classWeights.empty() && !capability::kClassWeights.servedBy(variant)) return capability::kClassWeights;
  if (!rowWeights.empty() && !capability::kRowWeights.servedBy(variant)) return capability::kRowWeights;
  for (const Recipe& recipe : job.recipes) {
    if (const auto lacked = lackedBy(variant, needsOf(job.network, recipe))) return lacked;
  }
  return std::nullopt;
}

inline bool serves(Variant variant, const Job& job) { return !lackedBy(variant, job); }

// The kernels that fuse the loss with a product have only rowLoss. Any other loss takes StepOps::takeLoss.
inline bool hasFusedLoss(const Job& job) {
  return job.common().loss <= Loss::kBce && !job.common().pinsFirstLogit() &&
         job.data.host().rowWeights.empty();
}

// Those that fuse the update have only sgdUpdate and the usual adamUpdate. Any other takes GradientApplier.
inline bool hasFusedUpdate(const Recipe& recipe) {
  return recipe.optimizer != Optimizer::kLbfgs && recipe.clipNorm == 0 && recipe.alpha == 0 &&
         !recipe.nesterov && recipe.beta2 == kAdamBeta2 && recipe.epsilon == kAdamEpsilon;
}

}  // namespace mlp
