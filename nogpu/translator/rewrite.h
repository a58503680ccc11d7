// Turns CUDA into C++ that calls the emulator. Every line stays where it was, so that errors name the
// author's own.
#pragma once

#include <string>

#include "hints.h"
#include "launches.h"
#include "lexer.h"
#include "runtime_calls.h"
#include "variables.h"

namespace mlp::translator {

// CUDA's functions, to which programs add overloads of their own.
constexpr const char* kOftenOverloaded =
    "atomicAdd atomicSub atomicMin atomicMax atomicExch atomicCAS min max rsqrt rsqrtf __ldg __shfl_sync "
    "__shfl_up_sync __shfl_down_sync __shfl_xor_sync make_float2 make_float3 make_float4 make_int2 make_int3 "
    "make_int4 make_uint2 make_uint3 make_uint4";

// See emulator/c_library.h.
constexpr const char* kOfTheCLibrary =
    "printf memcpy memset __expf __exp10f __logf __log2f __log10f __powf __sinf __cosf __sincosf __tanf "
    "__tanhf malloc free clock";

struct Target {
  bool isClang = false;
  bool isWatched = false;  // by `check` or `analyze`
  bool isAnalyzed = false;
  bool usesCuda = true;  // else the file has none of the emulator's headers
};

class Rewriter {
 public:
  Rewriter(Tokens& tokens, Target target) : tokens_(tokens), outline_(tokens), target_(target) {}

  void rewrite() {
    for (int t = 0; t < tokens_.size(); ++t) {
      if (tokens_.isDirective(t)) rewritePragma(t);
      if (tokens_.isName(t)) rewriteKeyword(t);
      if (tokens_.isName(t)) rewriteName(t);
    }
    for (const Function& function : outline_.functions) {
      if (function.body >= 0) guardStart(function);
    }
    if (target_.isAnalyzed) Hints(tokens_, outline_).add();
    if (tokens_.preprocessed && target_.usesCuda) RuntimeCalls(tokens_, outline_).rewrite();
    Variables(tokens_, outline_).rewrite();
    for (int t = 0; t < tokens_.size(); ++t) {
      if (const LaunchSyntax launch(tokens_, t); launch.last != 0)
        launchOnEmulator(tokens_, launch, inlined());
    }
    for (const Function& function : outline_.functions) {
      if (function.body >= 0 && function.outer < 0 && !tokens_.isMacro) guardEnd(function);
      // Or the program's own atomicMax would hide CUDA's from a call of ::atomicMax.
      if (tokens_.preprocessed && function.onDevice && tokens_.is(function.name, kOftenOverloaded))
        tokens_.at(0).text.insert(0, "using ::emulated::" + tokens_[function.name] + "; ");
    }
  }

 private:
  // A kernel must be inlined into its launch to get hardware fma. g++ does so by `flatten` (base/isa.h),
  // which clang applies to one level of calls only.
  std::string inlined() const {
    return !tokens_.preprocessed ? "MLP_KERNEL_LAMBDA"
           : target_.isClang     ? "__attribute__((always_inline))"
                                 : "";
  }

  // clang takes no attribute there.
  bool isBeforeLambdasParameters(int t) const {
    return tokens_.is(t - 1, "]") || (tokens_.is(t - 1, "__host__") && tokens_.is(t - 2, "]"));
  }

  void rewriteKeyword(int t) {
    std::string& text = tokens_.at(t).text;
    if (tokens_.is(t, "__global__ __device__")) text = isBeforeLambdasParameters(t) ? "" : inlined();
    // A CPU compiler would take __restrict__ to mean that no other thread writes there across a barrier.
    if (tokens_.is(t, "__host__ __constant__ __managed__ __grid_constant__ __restrict__ __restrict"))
      text = "";
    if (tokens_.is(t, "__noinline__") && !tokens_.is(t - 1, "(")) text = "";
    if (tokens_.is(t, "__forceinline__"))
      text = tokens_.is(t - 1, "inline") || tokens_.is(t + 1, "inline") ? "" : "inline";
    if (!tokens_.is(t + 1, "(")) return;
    if (tokens_.is(t, "__launch_bounds__ __maxnreg__")) tokens_.erase(t, tokens_.partner(t + 1));
    if (!tokens_.is(t, "__align__ __builtin_align__")) return;
    text = "__attribute__((aligned";
    tokens_.at(tokens_.partner(t + 1)).text += "))";
  }

  void rewriteName(int t) {
    // A program's own `mlp` would clash with the namespace.
    if (tokens_.preprocessed && tokens_.is(t, "mlp emulated emulator") && !tokens_.is(t + 1, "::") &&
        !tokens_.is(t - 1, "namespace"))
      tokens_.at(t).text += "_";
    if (target_.isWatched && tokens_[t].find("no_sanitize") != std::string::npos)
      throw tokens_.refusal(t, tokens_[t] + " would hide this code from the checks");
    if (tokens_.is(t, kOfTheCLibrary) && tokens_.is(t + 1, "(") && !tokens_.is(t - 1, ". ->"))
      callKernelsVersion(t);
  }

  // Before the preprocessor has run, a macro may hide that a function is for the device.
  void callKernelsVersion(int t) {
    const Function* caller = outline_.around(t);
    // The checks hear of these on the host too.
    const bool isChecked = target_.usesCuda && target_.isWatched && !target_.isAnalyzed &&
                           tokens_.is(t, "memcpy memset malloc free");
    if (caller == nullptr ? !tokens_.isMacro : tokens_.preprocessed && !caller->onDevice && !isChecked)
      return;
    const bool qualified =
        tokens_.is(t - 1, "::") && tokens_.isName(t - 2) && !tokens_.is(t - 2, kBeforeExpression);
    if (qualified && !tokens_.is(t - 2, "std")) return;
    for (const Function& own : outline_.functions) {
      const bool isHidden = own.isMember && (tokens_.is(t - 1, "::") || caller == nullptr ||
                                             !outline_.outermost(*caller).isMember);
      if (tokens_[own.name] == tokens_[t] && !isHidden) return;
    }
    if (tokens_.is(t - 1, "::")) tokens_.erase(t - 1 - int(qualified), t - 1);
    tokens_.at(t).text = "::mlp::emulator::in_kernel::" + tokens_[t] + (tokens_.is(t, "printf") ? "()" : "");
  }

  void rewritePragma(int t) {
    const std::string pragma = directiveBody(tokens_[t], "pragma");
    if (!startsWith(pragma, "unroll") && !startsWith(pragma, "nv_") && !startsWith(pragma, "hd_warning"))
      return;
    tokens_.at(t).text = std::string(std::count(pragma.begin(), pragma.end(), '\n'), '\n');
    const Function* function = outline_.around(t);
    if (!target_.isAnalyzed || !startsWith(pragma, "unroll") || function == nullptr || function->isConstexpr)
      return;
    if (tokens_.is(t + 1, "for while do"))
      tokens_.at(t).text +=
          " switch (::mlp::emulator::announceUnrolled(" + pragma.substr(6) + "), 0) default:";
  }

  // The kernel begins by holding its block to its __launch_bounds__.
  void guardStart(const Function& function) {
    const int bounds = tokens_.find(function.first, function.body, "__launch_bounds__");
    if (bounds >= 0)
      tokens_.at(function.body).text += " ::mlp::emulator::requireLaunchBounds" +
                                        tokens_.spelling(bounds + 1, tokens_.partner(bounds + 1)) + ";";
  }

  void guardEnd(const Function& function) {
    std::string& end = tokens_.at(function.last).text;
    // A function that forgets to return works under nvcc, which does not optimise host code unless it is
    // asked.
    if (tokens_.is(function.name - 1, "int bool float double long unsigned cudaError_t") &&
        !function.isConstexpr && tokens_.is(function.last, "}"))
      end.insert(end.size() - 1, "return {}; ");
    // g++ takes an array of variable length, and nvcc does so only on the host.
    if (function.onHost || !tokens_.preprocessed) return;
    tokens_.at(function.body).text +=
        "\n#pragma GCC diagnostic push\n#pragma GCC diagnostic error \"-Wvla\"" +
        tokens_.lineMarker(function.body);
    end.insert(end.size() - 1, "\n#pragma GCC diagnostic pop" + tokens_.lineMarker(function.last));
  }

  Tokens& tokens_;
  const Outline outline_;
  Target target_;
};

}  // namespace mlp::translator
