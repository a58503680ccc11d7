// Tells the analysis two things that decide how nvcc lays out a kernel, and that machine code does not show.
#pragma once

#include "outline.h"

namespace mlp::translator {

class Hints {
 public:
  Hints(Tokens& tokens, const Outline& outline) : tokens_(tokens), outline_(outline) {}

  void add() {
    for (const Function& function : outline_.functions) {
      if (function.body < 0 || !function.onDevice || function.isConstexpr) continue;
      // A load may then begin before an earlier store.
      if (tokens_.find(function.first, function.last, "__restrict__ __restrict") >= 0)
        tokens_.at(function.body).text += " ::mlp::emulator::announceRestricted();";
      for (int t = function.body; t < function.last; ++t) {
        if (tokens_.is(t, "for") && outline_.around(t) == &function && hasUnsignedStep(function, t))
          tokens_.at(t).text.insert(0, "switch (::mlp::emulator::announceUnsignedStep(), 0) default: ");
      }
    }
  }

 private:
  // As in `i += blockDim.x`. Such a sum may wrap around, so nvcc cannot count the turns beforehand.
  bool hasUnsignedStep(const Function& function, int loop) const {
    const int end = tokens_.partner(loop + 1);
    int step = end;
    while (step > loop && !tokens_.is(step, ";")) --step;
    if (step == loop || tokens_.find(step, end, "int") >= 0) return false;
    for (int t = step; t < end; ++t) {
      if (tokens_.is(t, "blockDim gridDim") || (tokens_.isName(t) && isUnsigned(function, t))) return true;
    }
    return false;
  }

  // Goes by the nearest earlier declaration of the name.
  bool isUnsigned(const Function& function, int name) const {
    for (int t = name - 1; t > function.first; --t) {
      if (tokens_[t] != tokens_[name] || !tokens_.isName(t - 1) || tokens_.is(t - 1, kBeforeExpression))
        continue;
      return tokens_.is(t - 1, "unsigned size_t uint uint32_t uint64_t") || tokens_.is(t - 2, "unsigned") ||
             (tokens_.is(t - 1, "auto") && tokens_.is(t + 2, "threadIdx blockIdx blockDim gridDim"));
    }
    return false;
  }

  Tokens& tokens_;
  const Outline& outline_;
};

}  // namespace mlp::translator
