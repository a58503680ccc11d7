// The commands, and their flags: the settings of api/settings/table.h, and those that only a command has.
// Parsing, --help and the man page all read these.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "../../api/settings/table.h"
#include "../../api/version.h"

namespace mlp {

enum class Command : uint8_t { kCases, kTrain, kEval, kPredict, kSweep, kBench };

struct CommandInfo {
  Command command;
  const char* word;  // what follows the program's name
  const char* arguments;
  const char* summary;
  const char* example;

  std::string name() const {
    return command == Command::kCases ? "mlp_train" : std::string("mlp_train ") + word;
  }
};

constexpr CommandInfo kCommands[] = {
    {Command::kCases, "", "[options]",
     "Check the kernels with eight cases that end in training on Fashion-MNIST.",
     "--case 3,grad-check --keep-going"},
    {Command::kTrain, "train", "[--data PATH] --out MODEL [options]",
     "Train a network on a table or on images, and save it.",
     "--data iris.csv --target species --out iris.safetensors"},
    {Command::kEval, "eval", "--model MODEL [--data PATH] [options]", "Score a saved model on labelled data.",
     "--model iris.safetensors --data held_out.csv --plot confusion.svg"},
    {Command::kPredict, "predict", "--model MODEL --data PATH [options]",
     "Print a saved model's prediction for each row, as CSV.",
     "--model iris.safetensors --data new.csv --probabilities"},
    {Command::kSweep, "sweep", "[--data PATH] --out DIR [options]",
     "Train a model for each combination of settings, and keep the best. In the network, loss and recipe "
     "flags, commas list alternatives and a..b is a range of whole numbers.",
     "--lr 0.01,0.03,0.1 --hidden 128,256 --seed 1..8 --out runs"},
    {Command::kBench, "bench", "[options]", "Time every engine that can run here.",
     "--hidden 512-256 --batch 256"},
};

constexpr const CommandInfo& commandInfo(Command command) { return kCommands[int(command)]; }

struct OptionInfo {
  std::string_view group;
  std::string flag;
  std::string value;  // empty for a switch
  unsigned commands;  // one bit for each command that takes it
  const char* help;

  bool belongsTo(Command command) const { return (commands >> int(command) & 1) != 0; }
  bool sweepable() const {
    return (group == "Network" || group == "Loss" || group == "Recipe") && !value.empty();
  }
};

// The flags that are no setting of the trainer's. One has a row for each of its meanings.
inline std::vector<OptionInfo> commandOptions() {
  return {
      {"Cases", "--data", "DIR", in::kCases,
       "a folder with the four Fashion-MNIST files (default: the bundled ones)"},
      {"Cases", "--case", "LIST", in::kCases, "run only these cases, by number or name"},
      {"Cases", "--keep-going", "", in::kCases, "go on after a case fails"},
      {"Cases", "--tensor-cores", "", in::kCases,
       "judge a gemm that uses WMMA at the precision of its operands"},
      {"Cases", "--verbose", "", in::kCases, "print the measurements on stdout, among the verdicts"},
      {"Cases", "--seed", "N", in::kCases, "the seed of the weights and the row order (default 20260829)"},
      {"Cases", "--timeout", "SECONDS", in::kCases, "the time allowed for each case (default 120)"},
      {"Cases", "--gradescope", "FILE", in::kCases, "write Gradescope's results.json"},
      {"Profiling", "--profile", "", in::kCases,
       "run no case; warm up, then train one epoch inside the NVTX range profile-epoch"},
      {"Profiling", "--engine", "NAME", in::kCases, "the engine to profile (default fused)"},

      {"Model", "--model", "MODEL", in::kEval | in::kPredict, "a file that train or sweep saved"},

      {"Output", "--importance", "", in::kEval,
       "also say how much the loss rises when each column is shuffled"},

      {"Timing", "--models", "N", in::kBench,
       "train N models with consecutive seeds, as a sweep does, and give the time for each (default 1)"},

      {"Output", "--out", "MODEL", in::kTrain, "where to save the model, a safetensors file"},
      {"Output", "--out", "DIR", in::kSweep,
       "the folder for results.csv and best.safetensors; the same command finishes an interrupted sweep"},
      {"Output", "--checkpoint", "FILE", in::kTrain, "save the run's state here as it goes, and on Ctrl-C"},
      {"Output", "--resume", "FILE", in::kTrain, "go on from this checkpoint, with its settings"},
      {"Output", "--plot", "FILE.svg", in::kTrain, "draw the learning curves"},
      {"Output", "--plot", "FILE.svg", in::kEval,
       "draw the confusion matrix, or predicted against true values; with --importance, that"},
      {"Output", "--plot", "FILE.svg", in::kSweep, "draw the comparison of the settings"},
      {"Output", "--verbose", "", in::kTrain, "print every epoch, however many there are"},
  };
}

// In the order of --help.
inline const std::vector<OptionInfo>& allOptions() {
  static const std::vector<OptionInfo> kAll = [] {
    std::vector<OptionInfo> all = commandOptions();
    for (const Setting& row : kSettings) {
      for (const Setting::Use& use : {row.use, row.otherUses[0], row.otherUses[1]})
        if (use.commands != 0)
          all.push_back({row.group, asFlag(row.key), row.type.valueName(), use.commands, use.help});
    }
    all.push_back({"General", "--json", "FILE", in::kAll, "write the results as JSON too"});
    all.push_back({"General", "--help", "", in::kAll, "print this command's options"});
    all.push_back({"General", "--version", "", in::kAll, "print the version"});
    all.push_back({"General", "--man", "", in::kCases, "print the manual page, in roff"});
    return all;
  }();
  return kAll;
}

inline const OptionInfo* findOption(Command command, std::string_view flag) {
  for (const OptionInfo& option : allOptions()) {
    if (option.flag == flag && option.belongsTo(command)) return &option;
  }
  return nullptr;
}

}  // namespace mlp
