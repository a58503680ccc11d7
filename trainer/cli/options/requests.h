// From a command line to a typed command.
#pragma once

#include <optional>
#include <string>

#include "../../files/kinds.h"
#include "options.h"
#include "typed.h"

namespace mlp::cli {

constexpr int kMostModels = 100'000;  // of a sweep, or timed together

inline void readFiles(const Options& options, CommandFiles& files) {
  files.json = outputFile("--json", options.text("--json"));
  files.plot = outputFile("--plot", options.text("--plot"), kSvgFile);
}

inline Request requestOf(const Options& options) {
  Request request = readSettings([&](const Setting& row) {
    const std::string flag = asFlag(row.key);
    const bool given = row.isFor(1U << int(options.command())) && options.has(flag);
    return given ? std::optional(options.value(flag)) : std::nullopt;
  });
  if (request.settings.isBest() && options.command() != Command::kTrain)
    throw badUsage("--recipe best makes one ensemble, so it is for mlp_train train alone");
  return request;
}

inline TrainCommand trainCommand(const Options& options) {
  TrainCommand command;
  command.out = outputFile(
      "--out", options.has("--folds") ? options.text("--out") : options.required("--out"), kModelFile);
  readFiles(options, command);
  command.request = requestOf(options);
  command.resume = options.text("--resume");
  command.checkpoint = outputFile("--checkpoint", options.text("--checkpoint"), kCheckpointFile);
  command.verbose = options.has("--verbose");
  return command;
}

inline ModelCommand modelCommand(const Options& options) {
  ModelCommand command;
  command.model = options.required("--model");
  command.importance = options.has("--importance");
  readFiles(options, command);
  command.request = requestOf(options);
  return command;
}

inline PredictCommand predictCommand(const Options& options) {
  const std::string source = options.required("--data");
  for (const std::string flag : {"--temperature", "--seed"}) {
    if (options.has(flag) && !options.has("--sample"))
      throw badUsage(flag + " has no effect without --sample");
  }
  PredictCommand command{modelCommand(options), options.text("--json") != "-"};
  command.request.prediction.source = source;
  return command;
}

inline BenchCommand benchCommand(const Options& options) {
  BenchCommand command;
  command.models = options.integer("--models", 1, 1, kMostModels);
  readFiles(options, command);
  command.request = requestOf(options);
  if (options.has("--engine")) command.engine = command.request.engine;
  return command;
}

}  // namespace mlp::cli
