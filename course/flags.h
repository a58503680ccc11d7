// Reads the command line of a program that has only a few flags.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/console.h"
#include "base/flags.h"

namespace mlp::course {

// `known` has each flag, with the name of its value if it takes one. Gives nothing once it has answered
// --help.
inline std::optional<Flags> readFlags(const std::vector<std::string>& words,
                                      const std::map<std::string, std::string>& known) {
  std::string usage = "Options:";
  for (const auto& [flag, value] : known) usage += "\n  " + flag + " " + value;
  Flags flags;
  for (size_t at = 0; at < words.size();) {
    const std::string flag = Flags::flagAt(words, at);
    if (flag == "--help") return printResult(usage), std::nullopt;
    if (known.count(flag) == 0) throw badUsage("unknown option " + abridged(flag) + ". " + usage);
    at = flags.read(words, at, known.at(flag));
  }
  return flags;
}

}  // namespace mlp::course
