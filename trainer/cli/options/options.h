// A command line, checked against the table of commands and flags.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/exit.h"
#include "base/flags.h"
#include "base/nearest.h"
#include "table.h"

namespace mlp {

// A flag's name in JSON and CSV: --weight-decay is weight_decay.
inline std::string keyOfFlag(std::string flag) {
  std::replace(flag.begin(), flag.end(), '-', '_');
  return flag.substr(2);
}

inline std::string flagOfKey(std::string key) {
  std::replace(key.begin(), key.end(), '_', '-');
  return "--" + key;
}

// Of a repeated flag the last value counts, except that lists of columns add up.
class Options : public Flags {
 public:
  Options(int argc, const char* const* argv) : Options(std::vector<std::string>(argv + 1, argv + argc)) {}

  explicit Options(std::vector<std::string> words) {
    if (!words.empty() && words.front() == "help") {
      words.erase(words.begin());
      words.emplace_back("--help");
    }
    size_t at = 0;
    if (!words.empty() && words.front().rfind('-', 0) != 0) command_ = commandNamed(words[at++]);
    while (at < words.size()) at = readFlag(words, at);
  }

  Command command() const { return command_; }
  std::string required(const std::string& flag) const {
    if (has(flag)) return text(flag);
    const CommandInfo& info = commandInfo(command_);
    throw badUsage(flag + " is required, as in: " + info.name() + " " + info.example);
  }

 private:
  std::string hintFor(const std::string& flag) const override {
    const bool isList = command_ == Command::kTrain && text(flag).find(',') != std::string::npos &&
                        findOption(command_, flag)->sweepable();
    return isList ? ". To try several values, use mlp_train sweep" : "";
  }

  static Command commandNamed(const std::string& word) {
    std::vector<std::string> words;
    for (const CommandInfo& info : kCommands) {
      if (info.command == Command::kCases) continue;
      if (word == info.word) return info.command;
      words.emplace_back(info.word);
    }
    if (word.find_first_of("./") != std::string::npos)
      throw badUsage("a command comes first, as in: mlp_train train --data " + abridged(word, 200) +
                     " --out model.safetensors");
    throw badUsage("unknown command '" + abridged(word) + "'. Did you mean " + nearest(word, words) +
                   "? See mlp_train --help");
  }

  // Reads the flag at `at` with its value, and returns the place of the next.
  size_t readFlag(const std::vector<std::string>& words, size_t at) {
    const std::string flag = flagAt(words, at);
    const OptionInfo* option = findOption(command_, flag);
    if (option == nullptr) throw unknown(flag);
    const std::string earlier = text(flag);
    const size_t next = read(words, at, option->value);
    const bool addsUp = option->value == "COLUMNS" || option->value == "LIST";
    if (addsUp && !earlier.empty()) set(flag, earlier + "," + text(flag));
    return next;
  }

  Error unknown(const std::string& flag) const {
    const std::string seeHelp = " See " + commandInfo(command_).name() + " --help";
    if (flag.rfind('-', 0) != 0) {
      return badUsage("unexpected '" + abridged(flag) +
                      "': the command comes first, and each value follows its flag." + seeHelp);
    }
    for (const CommandInfo& other : kCommands) {
      if (findOption(other.command, flag) == nullptr) continue;
      return badUsage(flag + " is an option of '" + other.name() + "', not of '" +
                      commandInfo(command_).name() + "'." + seeHelp);
    }
    std::vector<std::string> flags;
    for (const OptionInfo& option : allOptions()) {
      if (option.belongsTo(command_)) flags.emplace_back(option.flag);
    }
    const std::string meant = flag.rfind("--learning", 0) == 0 ? "--lr" : flag;
    return badUsage("unknown option " + abridged(flag) + ". Did you mean " + nearest(meant, flags) + "?" +
                    seeHelp);
  }

  Command command_ = Command::kCases;
};

}  // namespace mlp
