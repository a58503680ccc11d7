// Rewrites __shared__, __device__ and __constant__ variables so that the emulator knows each by name.
// emulator/variables.h has the other half.
#pragma once

#include <string>

#include "launches.h"
#include "outline.h"

namespace mlp::translator {

class Variables {
 public:
  Variables(Tokens& tokens, const Outline& outline) : tokens_(tokens), outline_(outline) {}

  void rewrite() {
    for (int t = 0; t < tokens_.size(); ++t) {
      if (tokens_.is(t, "__shared__")) rewriteShared(t);
    }
    for (const Variable& variable : outline_.variables) {
      if (!variable.onDevice || variable.isShared || !variable.isDefined || variable.isTemplate ||
          variable.isMember)
        continue;
      if (!tokens_.is(variable.last, ";") || tokens_.isMacro) continue;
      const char* name = tokens_[variable.name].c_str();
      const char* kind = variable.isManaged ? "kManaged" : variable.isConstant ? "kConstant" : "kDevice";
      tokens_.at(variable.last).text += format(
          " [[maybe_unused]] static const bool mlp_known_%s = ::mlp::emulator::registerVariable(%s, \"%s\", "
          "::mlp::emulator::Space::%s);",
          name, name, name, kind);
    }
  }

 private:
  std::string derivedName(const char* start, int name) const {
    return start + std::string(tokens_.isMacro ? "##" : "") + tokens_[name];
  }

  int startOfDeclaration(int t) const {
    while (t > 0 && !tokens_.isDirective(t - 1)) {
      const int before = tokens_.is(t - 1, ")") ? tokens_.partner(t - 1) - 1 : t - 1;
      if (before < t - 1 ? !tokens_.is(before, kAttributes) : tokens_.is(before, "; { } : else")) break;
      t = before;
    }
    return t;
  }

  // `__shared__ float a[8];` becomes a name for that type, and a reference to the emulator's memory for it.
  void rewriteShared(int keyword) {
    const int first = startOfDeclaration(keyword);
    int end = first;
    while (end < tokens_.size() && !tokens_.is(end, ";")) end = tokens_.next(end);
    const std::vector<int> names = declaredNames(tokens_, first, end - 1);
    if (names.empty() || names[0] <= keyword) {  // a macro holds only part of the declaration
      tokens_.at(keyword).text = "thread_local";
      return;
    }
    const bool isDynamic = tokens_.find(first, names[0], "extern") >= 0;
    for (int t = first; t < end; t = tokens_.next(t)) {
      if (tokens_.is(t, "="))
        throw tokens_.refusal(t,
                              "a __shared__ variable cannot have an initializer; let one thread store its "
                              "value, and then call __syncthreads()");
      if (tokens_.is(t, "__shared__ static extern")) tokens_.erase(t, t);
      if (tokens_.is(t, "alignas __align__ __attribute__")) tokens_.erase(t, tokens_.partner(t + 1));
    }
    tokens_.at(first).text.insert(0, "/* NOLINT(modernize-use-using) */ typedef ");
    const bool inFunction = tokens_.isMacro || outline_.around(keyword) != nullptr;
    std::string after;
    for (const int name : names) {
      const std::string type = tokens_.at(name).text = derivedName("mlp_type_", name);
      const std::string label = derivedName("mlp_label_", name);
      const std::string reference =
          "[[maybe_unused]] auto& " + tokens_[name] + " = ::mlp::emulator::" +
          (isDynamic ? "dynamicShared<" + type : "staticShared<" + type + ", " + label) + ">()";
      if (!isDynamic)
        after += "; struct " + label + " { static const char* name() { return " +
                 stringOf(tokens_, name, name) + "; } }";
      after += "; " + (inFunction ? reference : "extern " + type + " " + tokens_[name]);
      if (!tokens_.isMacro) shareWithFunctions(name, reference);
    }
    tokens_.at(end - 1).text += after;
  }

  // A real __shared__ variable is static, so a lambda reaches it without capturing it, and every function
  // reaches one that stands outside them. Each of those gets a reference of its own.
  void shareWithFunctions(int name, const std::string& reference) {
    int end = name;
    while (end < tokens_.size() && !(outline_.around(name) != nullptr && tokens_.is(end, "}")))
      end = tokens_.next(end);
    for (const Function& function : outline_.functions) {
      if (function.body < name || function.body > end) continue;
      const char* word = tokens_[name].c_str();
      const int listed = tokens_.find(function.first, function.body, word);
      const bool isCaptured = function.isLambda && listed >= 0 && listed < tokens_.partner(function.first);
      const bool mayUse =
          tokens_.find(function.body, function.last, word) >= 0 ||
          (!tokens_.preprocessed && !function.isMember && !function.isConstexpr && function.onDevice);
      if ((listed >= 0 && !isCaptured) || !mayUse || (tokens_.preprocessed && !function.onDevice)) continue;
      tokens_.at(function.body).text += " " + reference + "; {";
      tokens_.at(function.last).text.insert(0, "} ");
    }
  }

  Tokens& tokens_;
  const Outline& outline_;
};

}  // namespace mlp::translator
