// Tells the runtime what only the source shows: a kernel's type behind a cast, a result that the program
// drops, and that a `new` is a kernel's.
#pragma once

#include <algorithm>

#include "launches.h"
#include "outline.h"

namespace mlp::translator {

// Such code may spin on a flag, or count on a warp's lockstep. It runs right only if the emulator hears of
// each volatile access.
inline bool hasVolatileInKernels(const Tokens& tokens) {
  const Outline outline(tokens);
  const auto onDevice = [](const Function& function) { return function.onDevice && function.body >= 0; };
  if (std::none_of(outline.functions.begin(), outline.functions.end(), onDevice)) return false;
  for (int t = 0; t < tokens.size(); ++t) {
    if (tokens[t] != "volatile" || tokens.is(t - 1, "asm __asm__")) continue;
    if (outline.around(t) == nullptr || outline.around(t)->onDevice) return true;
  }
  return false;
}

class RuntimeCalls {
 public:
  RuntimeCalls(Tokens& tokens, const Outline& outline) : tokens_(tokens), outline_(outline) {}

  void rewrite() {
    for (int t = 0; t < tokens_.size(); ++t) {
      if (tokens_[t] == "void" && tokens_.is(t + 1, "*")) rememberCastKernel(t + 2);
      if (tokens_.is(t, "cudaLaunchKernel cudaLaunchCooperativeKernel")) rememberKernel(t + 2, false);
      const bool isOfRuntime = startsWith(tokens_[t], "cuda");
      const Function* caller = isOfRuntime || tokens_.is(t, "new delete") ? outline_.around(t) : nullptr;
      if (caller == nullptr) continue;
      if (isOfRuntime && !caller->onDevice) markIfDropped(t);
      if (!isOfRuntime && caller->onDevice && !tokens_.is(t - 1, "operator ::") && !tokens_.is(t + 1, ";"))
        useKernelsHeap(t);
    }
  }

 private:
  // `close` may be the last bracket of (void*) or of reinterpret_cast<void*>.
  void rememberCastKernel(int close) {
    if (!tokens_.is(close, ") >")) return;
    const int open = tokens_.is(close, ")") ? tokens_.partner(close) : tokens_.anglePartner(close) - 1;
    rememberKernel(close + 1 + int(tokens_.is(close + 1, "(")),
                   tokens_.is(open - 2, "cudaLaunchKernel cudaLaunchCooperativeKernel"));
  }

  // If a kernel's name begins at `first`, or any name where the result is surely launched.
  void rememberKernel(int first, bool isLaunched) {
    int name = first + int(tokens_.is(first, "&"));
    while (tokens_.is(name + 1, "::")) name += 2;
    const int last = tokens_.is(name + 1, "<") ? tokens_.anglePartner(name + 1) : name;
    if (!tokens_.isName(name) || !tokens_.is(last + 1, ", ) ; } :")) return;
    bool isKernel = isLaunched;
    for (const Function& function : outline_.functions)
      isKernel |= function.isKernel && tokens_[function.name] == tokens_[name];
    const Function* caller = outline_.around(first);
    if (!isKernel || (caller != nullptr && caller->onDevice)) return;
    tokens_.at(first).text.insert(0, "::mlp::emulator::remembered(");
    tokens_.at(last).text += ", " + stringOf(tokens_, name, last) + ")";
  }

  // A call that is a whole statement.
  void markIfDropped(int name) {
    if (tokens_.is(name, "cudaGetLastError")) return;  // which clears the error on purpose
    if (!tokens_.is(name + 1, "(") || !tokens_.is(tokens_.next(name + 1), ";") ||
        tokens_[name].find('_') != std::string::npos)
      return;
    const int first = name - int(tokens_.is(name - 1, "::"));
    const bool endsCondition =
        tokens_.is(first - 1, ")") && tokens_.is(tokens_.partner(first - 1) - 1, "if for while");
    if (endsCondition || tokens_.is(first - 1, "; { } else do"))
      tokens_.at(first).text.insert(0, "::mlp::emulator::Dropped(), ");
  }

  void useKernelsHeap(int keyword) {
    if (tokens_.is(keyword, "new")) {
      if (!tokens_.is(keyword + 1, "(")) tokens_.at(keyword).text = "::new (::mlp::emulator::KernelsHeap())";
      return;
    }
    const bool isArray = tokens_.is(keyword + 1, "[");
    int end = keyword + 1;
    while (end < tokens_.size() && !tokens_.is(end, "; , )")) end = tokens_.next(end);
    tokens_.erase(keyword, keyword + 2 * int(isArray));
    tokens_.at(keyword).text = isArray ? "::mlp::emulator::deleteArray(" : "::mlp::emulator::deleteObject(";
    tokens_.at(end - 1).text += ")";
  }

  Tokens& tokens_;
  const Outline& outline_;
};

}  // namespace mlp::translator
