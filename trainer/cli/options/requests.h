// From flags to typed requests. Only this file and sweep_flags.h know what a flag's value means.
#pragma once

#include <climits>
#include <optional>
#include <string>
#include <vector>

#include "device_options.h"
#include "options.h"
#include "typed.h"

namespace mlp::cli {

constexpr int kMostModels = 100'000;  // of a sweep, or timed together

constexpr Bounds kZeroOrMore{0, 1e38, "a number, 0 or more"};
constexpr Bounds kBelowOne{0, 1 - 0x1p-53, "a number from 0 up to, but not including, 1"};
constexpr Bounds kZeroToOne{0, 1, "a number from 0 to 1"};

inline NamedFile namedFile(const Options& options, const std::string& flag) {
  return outputFile(flag, options.text(flag));
}

inline void readFiles(const Options& options, CommandFiles& files) {
  files.json = namedFile(options, "--json");
  files.plot = namedFile(options, "--plot");
}

// These three give nothing for a flag that is not there.
inline std::optional<int> integerIn(const Options& options, const char* flag, int least, int most) {
  return options.has(flag) ? std::optional(options.integer(flag, least, least, most)) : std::nullopt;
}

inline std::optional<double> numberIn(const Options& options, const char* flag, const Bounds& bounds) {
  return options.has(flag) ? std::optional(options.number(flag, 0, bounds)) : std::nullopt;
}

template <class Enum, size_t kCount>
std::optional<Enum> choiceIn(const Options& options, const char* flag, const char* const (&names)[kCount]) {
  return options.has(flag) ? std::optional(options.choice(flag, Enum(), names)) : std::nullopt;
}

inline std::vector<int> hiddenWidths(const Options& options) {
  std::vector<int> widths;
  if (options.text("--hidden") == "none") return widths;
  for (const std::string& part : splitAt(options.text("--hidden"), '-')) {
    widths.push_back(wholeNumber<int>(part).value_or(0));
    if (widths.back() < 1) throw options.badValue("--hidden", "widths such as 256 or 256-128, or none");
  }
  return widths;
}

inline Settings settingsOf(const Options& options) {
  Settings settings;
  if (options.has("--hidden")) settings.hidden = hiddenWidths(options);
  settings.activation = choiceIn<Activation>(options, "--activation", kActivationNames);
  settings.bias = !options.has("--no-bias");
  settings.epochs = integerIn(options, "--epochs", 0, kMostEpochs);
  settings.batch = options.text("--batch") == "full" ? INT_MAX : integerIn(options, "--batch", 1, INT_MAX);
  settings.loss = choiceIn<Loss>(options, "--loss", kLossNames);
  settings.labelSmoothing = numberIn(options, "--label-smoothing", kZeroToOne);
  settings.dropout = numberIn(options, "--dropout", kBelowOne);
  settings.optimizer = choiceIn<Optimizer>(options, "--optimizer", kOptimizerNames);
  settings.learningRate = numberIn(options, "--lr", kZeroOrMore);
  settings.momentum = numberIn(options, "--momentum", kBelowOne);
  settings.weightDecay = numberIn(options, "--weight-decay", kZeroOrMore);
  settings.clipNorm = numberIn(options, "--clip-norm", kZeroOrMore);
  settings.schedule = choiceIn<Schedule>(options, "--schedule", kScheduleNames);
  settings.shuffle = choiceIn<Shuffle>(options, "--shuffle", kShuffleNames);
  settings.patience = integerIn(options, "--patience", 0, kMostEpochs);
  if (options.has("--seed")) settings.seed = options.seed(0);
  settings.precision = choiceIn<Precision>(options, "--precision", kPrecisionNames);
  settings.preset = choiceIn<Preset>(options, "--recipe", kPresetNames);
  if (settings.isBest() && options.command() != Command::kTrain)
    throw badUsage("--recipe best makes one ensemble, so it is for mlp_train train alone");
  settings.metric = choiceIn<Metric>(options, "--metric", kMetricNames);
  if (settings.metric == Metric::kAuto) settings.metric.reset();
  constexpr const char* kClassWeights[] = {"none", "balanced"};
  settings.classWeights = choiceIn<ClassWeights>(options, "--class-weight", kClassWeights);
  return settings;
}

inline std::optional<bool> yesOrNoIn(const Options& options, const char* flag) {
  constexpr const char* kAnswers[] = {"no", "yes"};
  return choiceIn<bool>(options, flag, kAnswers);
}

inline Dialect dialectOf(const Options& options) {
  constexpr const char* kMarks[] = {".", ","};
  Dialect dialect{yesOrNoIn(options, "--header"), {}, {}, options.text("--encoding")};
  if (const auto comma = choiceIn<bool>(options, "--decimal", kMarks))
    dialect.decimalMark = *comma ? ',' : '.';
  if (!options.has("--delimiter")) return dialect;
  const std::string word = options.text("--delimiter");
  const std::string text = word == "tab" || word == "\\t" ? "\t" : word == "space" ? " " : word;
  if (text.size() != 1 || !canDelimit(text[0]))
    throw options.badValue("--delimiter",
                           "tab, space, or one character that is no quote, letter or part of a number");
  dialect.delimiter = text[0];
  return dialect;
}

inline DataRequest dataRequest(const Options& options) {
  DataRequest request;
  request.data = options.text("--data");
  request.labels = options.text("--labels");
  request.test = options.text("--test");
  request.testLabels = options.text("--test-labels");
  request.target = options.text("--target");
  request.ignore = options.text("--ignore");
  request.categorical = options.text("--categorical");
  request.numeric = options.text("--numeric");
  request.keep = options.text("--keep");
  request.dialect = dialectOf(options);
  request.dayFirst = yesOrNoIn(options, "--day-first");
  request.scale = options.choice("--scale", Scale::kAuto, stored::kScales);
  request.transpose = options.has("--transpose");
  request.threads = options.threads();
  return request;
}

// What all the models of a sweep have in common.
inline TrainRequest sharedRequest(const Options& options) {
  TrainRequest request;
  request.engine = engineRequest(options);
  request.device = deviceRequest(options);
  request.data = dataRequest(options);
  request.validation = numberIn(options, "--validation", kBelowOne);
  return request;
}

inline TrainCommand trainCommand(const Options& options) {
  TrainCommand command;
  command.out = outputFile("--out", options.required("--out"));
  readFiles(options, command);
  command.request = sharedRequest(options);
  command.request.settings = settingsOf(options);
  command.init = options.text("--init");
  command.request.folds = options.integer("--folds", 0, 2, 100);
  command.resume = options.text("--resume");
  command.checkpoint = namedFile(options, "--checkpoint");
  command.verbose = options.has("--verbose");
  return command;
}

inline ModelCommand modelCommand(const Options& options) {
  ModelCommand command;
  command.model = options.required("--model");
  readFiles(options, command);
  command.device = deviceRequest(options);
  command.data = dataRequest(options);
  return command;
}

inline PredictCommand predictCommand(const Options& options) {
  PredictRequest request;
  request.source = options.required("--data");
  for (const std::string flag : {"--temperature", "--seed"}) {
    if (options.has(flag) && !options.has("--sample"))
      throw badUsage(flag + " has no effect without --sample");
  }
  request.probabilities = options.has("--probabilities");
  request.sample = options.has("--sample");
  request.temperature = options.number("--temperature", request.temperature, kAboveZero);
  request.seed = options.seed(request.seed);
  return {modelCommand(options), request, options.text("--json") != "-"};
}

inline BenchCommand benchCommand(const Options& options) {
  BenchCommand command;
  command.models = options.integer("--models", 1, 1, kMostModels);
  readFiles(options, command);
  command.request = sharedRequest(options);
  command.request.settings = settingsOf(options);
  command.init = options.text("--init");
  if (options.has("--engine")) command.engine = command.request.engine;
  return command;
}

}  // namespace mlp::cli
