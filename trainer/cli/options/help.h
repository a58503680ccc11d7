// --help, --version and the manual page, all made from the option table.
#pragma once

#include <string>
#include <utility>

#include "base/console.h"
#include "options.h"

namespace mlp {

constexpr std::pair<Exit, const char*> kExitCodes[] = {
    {Exit::kDone, "Done; a sweep, if any model finished."},
    {Exit::kFailed, "A case failed, or training diverged."},
    {Exit::kBadInput, "Bad usage, bad input, or a file that cannot be written."},
    {Exit::kDevice, "The device cannot do it: no GPU, an engine that does not fit, or too little memory."},
    {Exit::kInterrupted, "Ctrl-C."},
};

// `lead`, then the text in a column that starts at `indent` and ends by 80.
inline std::string hanging(const std::string& lead, size_t indent, const std::string& text) {
  constexpr size_t kPageWidth = 80;
  const bool ownLine = !lead.empty() && lead.size() + 2 > indent;
  std::string out = ownLine ? lead + '\n' : "";
  std::string line = ownLine ? "" : lead;
  line.resize(indent, ' ');
  for (const std::string& word : splitAt(text, ' ')) {
    if (line.size() + 1 + word.size() > kPageWidth)
      out += std::exchange(line, std::string(indent, ' ')) + '\n';
    line += (line.size() > indent ? " " : "") + word;
  }
  return out + line + '\n';
}

inline std::string helpText(Command command) {
  const CommandInfo& info = commandInfo(command);
  std::string out = "Usage: " + info.name() + " " + info.arguments + "\n";
  if (command == Command::kCases) out += "       mlp_train COMMAND [options]\n";
  out += "\n" + hanging("", 0, info.summary);
  if (command == Command::kCases) {
    out += "\nCommands, each with its own --help:\n";
    for (const CommandInfo& other : kCommands) {
      if (other.command != command) out += hanging(std::string("  ") + other.word, 12, other.summary);
    }
  }
  std::string_view group;
  for (const OptionInfo& option : allOptions()) {
    if (!option.belongsTo(command)) continue;
    if (std::exchange(group, option.group) != option.group) out += "\n" + std::string(group) + ":\n";
    out += hanging("  " + option.flag + " " + option.value, 25, option.help);
  }
  return out + "\nExample:\n  " + info.name() + " " + info.example;
}

// One line of text that roff prints as it is.
inline std::string roffLine(std::string_view text) {
  std::string out = "\\&";
  for (const char c : text)
    out += c == '-' ? "\\-" : c == '\'' ? "\\(aq" : c == '\\' ? "\\e" : std::string(1, c);
  return out + '\n';
}

inline std::string roffOption(const OptionInfo& option) {
  return ".TP\n.B " + roffLine(option.flag + (option.value.empty() ? "" : " ") + option.value) +
         roffLine(option.help);
}

inline std::string manPage() {
  std::string out = format(".TH MLP_TRAIN 1 \"\" \"mlp_train %s\" \"User Commands\"\n", kVersion);
  out += ".SH NAME\nmlp_train \\- train small neural networks on a GPU or a CPU\n.SH SYNOPSIS\n.nf\n";
  for (const CommandInfo& info : kCommands) out += roffLine(info.name() + " " + info.arguments);
  out += ".fi\n.SH DESCRIPTION\n";
  out += roffLine(
      "Results go to stdout, and progress and messages to stderr. A value follows its flag after a space or "
      "=.");
  for (const OptionInfo& option : allOptions()) out += option.commands == in::kAll ? roffOption(option) : "";
  out += ".SH COMMANDS\n";
  for (const CommandInfo& info : kCommands) {
    out += ".SS " + roffLine(info.name()) + roffLine(info.summary);
    for (const OptionInfo& option : allOptions()) {
      if (option.belongsTo(info.command) && option.commands != in::kAll) out += roffOption(option);
    }
  }
  out += ".SH EXIT STATUS\n";
  for (const auto& [code, meaning] : kExitCodes) out += format(".TP\n.B %d\n", int(code)) + roffLine(meaning);
  out += ".SH EXAMPLES\n.nf\n";
  for (const CommandInfo& info : kCommands) out += roffLine(info.name() + " " + info.example);
  return out + ".fi";
}

// Prints what --help, --version or --man asks for. False if none was given.
inline bool printHelpIfAsked(const Options& options) {
  if (options.has("--help")) {
    printResult(helpText(options.command()));
  } else if (options.has("--version")) {
    printResult(std::string("mlp_train ") + kVersion);
  } else if (options.has("--man")) {
    printResult(manPage());
  } else {
    return false;
  }
  return true;
}

}  // namespace mlp
