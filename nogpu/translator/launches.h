// Finds and rewrites kernel<T><<<grid, block>>>(arguments).
#pragma once

#include <string>

#include "tokens.h"

namespace mlp::translator {

// A string literal of the tokens [first, last]. In a macro they may be parameters.
inline std::string stringOf(const Tokens& tokens, int first, int last) {
  const std::string spelling = tokens.spelling(first, last);
  return tokens.isMacro ? "MLP_QUOTE(" + spelling + ")" : quoted(spelling);
}

struct LaunchSyntax {
  int kernel;    // its first token
  int chevrons;  // the <<<
  int closing;   // the first > of the three
  int last = 0;  // the bracket after the arguments; 0 if this is no launch
  bool hasArguments = false;

  LaunchSyntax(const Tokens& tokens, int t) : kernel(t - 1), chevrons(t), closing(t) {
    if (!tokens.is(t, "<<<") || tokens.is(t - 1, "operator")) return;
    findKernel(tokens);
    for (; closing < tokens.size() && !tokens.is(closing, ";"); closing = tokens.next(closing)) {
      if (tokens[closing] + tokens[closing + 1] + tokens[closing + 2] != ">>>") continue;
      // Before the preprocessor has run, a macro may be about to add the arguments.
      hasArguments = tokens.is(closing + 3, "(");
      if (!hasArguments && (tokens.preprocessed || !tokens.is(closing + 3, ")"))) continue;
      last = kernel < 0 ? 0 : hasArguments ? tokens.partner(closing + 3) : closing + 2;
      return;
    }
  }

 private:
  // It may be qualified, a member, an element of a table, or in brackets.
  void findKernel(const Tokens& tokens) {
    while (true) {
      while (tokens.is(kernel, "]") && tokens.partner(kernel) < kernel) kernel = tokens.partner(kernel) - 1;
      if (tokens.is(kernel, ")")) {
        kernel = tokens.partner(kernel);
        const bool isCall = tokens.isName(kernel - 1) && !tokens.is(kernel - 1, "else do return");
        if (!isCall || tokens.is(kernel - 2, "define")) return;
        --kernel;
      }
      if (tokens.is(kernel, ">")) kernel = tokens.anglePartner(kernel) - 1;
      if (tokens.is(kernel - 1, "template")) --kernel;
      if (!tokens.is(kernel - 1, ":: . -> ##")) return;
      const bool isGlobal = !tokens.is(kernel - 2, "> ] )") &&
                            (!tokens.isName(kernel - 2) || tokens.is(kernel - 2, "else do return"));
      kernel -= isGlobal ? 1 : 2;
      if (isGlobal) return;
    }
  }
};

// emulator/chevrons.h says what the two lambdas are for.
inline void launchOnEmulator(Tokens& tokens, const LaunchSyntax& launch, const std::string& attribute) {
  std::string kernel;
  for (int t = launch.kernel; t < launch.chevrons; ++t)
    kernel += (t > launch.kernel && !tokens.at(t).space.empty() ? " " : "") + tokens.at(t).text;
  // Where the parameters are deduced, NULL would be an integer.
  for (int t = launch.closing + 4; t < launch.last; t = tokens.next(t)) {
    if (tokens.is(t, "NULL __null") && tokens.is(t - 1, "( ,") && tokens.is(t + 1, ", )"))
      tokens.at(t).text = "nullptr";
  }
  tokens.erase(launch.kernel, launch.chevrons);
  tokens.erase(launch.closing, launch.closing + 2);
  tokens.at(launch.kernel).text = "::mlp::emulator::launcher(" +
                                  stringOf(tokens, launch.kernel, launch.chevrons - 1) +
                                  ", ::mlp::emulator::Chevrons(";
  tokens.at(launch.closing).text = "), [=](auto... mlpCopies) " + attribute + " { " + kernel +
                                   "(mlpCopies...); }, [=](auto mlpFind) -> decltype(mlpFind(" + kernel +
                                   ")) { return mlpFind(" + kernel + "); })";
}

// The launch stays, and a check follows that names the kernel: see base/device/launch.h.
inline void launchOnGpu(Tokens& tokens, const LaunchSyntax& launch) {
  if (!launch.hasArguments) return;
  tokens.at(launch.kernel).text.insert(0, "(");
  tokens.at(launch.last).text +=
      ", ::mlp::finishLaunch(" + stringOf(tokens, launch.kernel, launch.chevrons - 1) + "))";
}

}  // namespace mlp::translator
