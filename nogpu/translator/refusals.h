// What nvcc refuses and a C++ compiler would take: host code on the device, and device code on the host.
//
// A rule speaks only when every meaning of a name breaks it. nvcc, where it is installed, is asked about the
// rest.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lexer.h"
#include "outline.h"

namespace mlp::translator {

// The program's own function of such a name, with or without a last f, only adds an overload to CUDA's.
constexpr const char* kOnBothSides =
    "abs labs llabs fabs min max umin umax fmin fmax fma fmod sqrt rsqrt cbrt pow exp exp2 exp10 expm1 log "
    "log2 "
    "log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh sincos erf erfc floor ceil round rint trunc "
    "hypot norm isnan isinf isfinite copysign printf malloc free memcpy memset clock assert";
constexpr const char* kOfTheHostsLibrary =
    "rand srand random drand48 exit abort puts putchar fprintf sprintf snprintf scanf fopen fflush time "
    "calloc "
    "realloc strlen strcmp strcpy memcmp memmove qsort atoi cudaMemcpy cudaMemset cudaDeviceSynchronize";
constexpr const char* kOfStd =
    "cout cerr endl vector string map set sort fill copy accumulate reverse mt19937 function to_string swap";
constexpr const char* kConstexprOfStd = "min max clamp minmax min_element max_element";
constexpr const char* kOfTheDevice =
    "__syncthreads __syncwarp __threadfence __shfl_sync __shfl_down_sync __shfl_up_sync __shfl_xor_sync "
    "__ballot_sync __any_sync __all_sync __ldg __expf __logf __popc atomicAdd atomicSub atomicMin atomicMax "
    "atomicCAS atomicExch atomicInc atomicOr atomicAnd";
constexpr const char* kBasicTypes =
    "void bool char short int long unsigned signed float double auto const volatile __restrict__ size_t";

constexpr const char* kIsOfTheHost =
    ", which is a host function; declare it __device__, or __host__ __device__";

class Refusals {
 public:
  // `relaxedConstexpr` is nvcc's --expt-relaxed-constexpr.
  Refusals(const Tokens& tokens, const Outline& outline, bool relaxedConstexpr)
      : tokens_(tokens), outline_(outline), relaxedConstexpr_(relaxedConstexpr) {
    for (const Function& function : outline.functions) functions_[tokens[function.name]].push_back(&function);
    for (const Variable& variable : outline.variables) variables_[tokens[variable.name]].push_back(&variable);
    for (int t = 0; t < tokens.size(); ++t) ++mentions_[tokens[t]];
  }

  // Throws the first.
  void check() const {
    for (const Function& function : outline_.functions) checkKernel(function);
    for (int t = 0; t < tokens_.size(); ++t) {
      const Function* function = outline_.around(t);
      if (function == nullptr || isUnused(*function)) continue;
      if (tokens_.is(t, "<<<")) checkLaunch(t, *function);
      if (tokens_.isDirective(t) && function->onDevice) checkUnroll(t);
      if (!tokens_.isName(t)) continue;
      if (isCall(t) && means(t, *function, [](const Function& f) { return f.isKernel; })) {
        throw tokens_.refusal(
            t, format("%s is a kernel, and is called with no <<<>>>; launch it as %s<<<blocks, "
                      "threads>>>(...)",
                      tokens_[t].c_str(), tokens_[t].c_str()));
      }
      if (!function->onHost) checkOnDevice(t, *function);
      if (!function->onDevice && !function->isConstexpr) checkOnHost(t, *function);
    }
  }

 private:
  void checkKernel(const Function& function) const {
    if (!function.isKernel ||
        tokens_.find(function.first, function.body < 0 ? function.last : function.body, "void") >= 0)
      return;
    if (tokens_.is(function.name - 1, kBasicTypes) && !tokens_.is(function.name - 1, "auto"))
      throw tokens_.refusal(function.name,
                            "a __global__ function must return void; write its result through a pointer");
  }

  void checkLaunch(int t, const Function& caller) const {
    const int name = (tokens_.is(t - 1, ">") ? tokens_.anglePartner(t - 1) : t) - 1;
    if (!caller.onHost)
      throw tokens_.refusal(t, "nogpu does not emulate dynamic parallelism, a launch from a kernel");
    if (means(name, caller, [](const Function& f) { return !f.isKernel; }))
      throw tokens_.refusal(t, tokens_[name] + " is launched with <<<>>>, but is not declared __global__");
  }

  void checkUnroll(int t) const {
    const std::string pragma = directiveBody(tokens_[t], "pragma");
    const Tokens turns = Lexer(pragma, "").read();
    for (int at = 1; at < turns.size() && turns.is(0, "unroll"); ++at) {
      if (turns.isName(at) && mentions_.count(turns[at]) == 0)
        throw tokens_.refusal(
            t, "#pragma unroll expands no macro; declare " + turns[at] + " as a constexpr int");
    }
  }

  void checkOnDevice(int t, const Function& function) const {
    const std::string& name = tokens_[t];
    const auto hostOnly = [&](const Function& f) {
      return !f.onDevice && !(f.isConstexpr && relaxedConstexpr_);
    };
    if (tokens_.is(t, "throw try")) throw tokens_.refusal(t, "device code cannot use exceptions");
    if (isCall(t) && !isOnBothSides(name) && means(t, function, hostOnly))
      throw tokens_.refusal(t, "device code calls " + name + kIsOfTheHost);
    if (tokens_.is(t - 1, ". ->") && tokens_.is(t + 1, "(") && isHostMember(t, function))
      throw tokens_.refusal(t, "device code calls " + name + kIsOfTheHost);
    if (isHostCodeOfStd(t)) {
      throw tokens_.refusal(
          t, "device code cannot use std::" + name + ", which is host code" +
                 (tokens_.is(t, "min max") ? "; leave out std::, since CUDA has its own" : ""));
    }
    if (isCall(t) && tokens_.is(t, kOfTheHostsLibrary) && isUndeclared(t, function))
      throw tokens_.refusal(t, "device code cannot call " + name + ", which is a host function");
    // A constant's value is known to the device, but a constant array is not there to be indexed.
    const auto ofHost = [&](const Variable& v) {
      const bool isArray = tokens_.is(v.name + 1, "[") && tokens_.find(v.first, v.name, "constexpr") < 0;
      return !v.onDevice && (!v.isConst || isArray);
    };
    if (meansVariable(t, function, ofHost))
      throw tokens_.refusal(
          t,
          "device code uses " + name +
              ", which is a host variable; pass it as an argument, or declare it __constant__ or __device__");
    int after = t + 1;
    while (tokens_.is(after, "[")) after = tokens_.next(after);
    const auto isConstant = [&](const Variable& v) {
      return v.isConstant && tokens_.find(v.first, v.name, "*") < 0;
    };
    if (tokens_.is(after, "= += -= *= /= ++ --") && meansVariable(t, function, isConstant))
      throw tokens_.refusal(t, "device code writes to " + name +
                                   ", which is __constant__; only the host can, with cudaMemcpyToSymbol");
  }

  void checkOnHost(int t, const Function& function) const {
    const std::string who = function.isLambda ? "this lambda" : tokens_[function.name];
    const bool builtIn = tokens_.is(t, "__shared__") ||
                         (isCall(t) && tokens_.is(t, kOfTheDevice) && isUndeclared(t, function));
    if (builtIn || (isCall(t) && !isOnBothSides(tokens_[t]) &&
                    means(t, function, [](const Function& f) { return !f.onHost; }))) {
      throw tokens_.refusal(
          t, format("%s is a host function, and uses %s, which only device code can; if %s should run "
                    "on the GPU, declare it __global__ or __device__",
                    who.c_str(), tokens_[t].c_str(), who.c_str()));
    }
  }

  bool isHostCodeOfStd(int t) const {
    const bool isQualified = tokens_.is(t - 2, "std") && tokens_.is(t - 1, "::");
    if (tokens_.is(t - 4, "cuda") || !(isQualified || tokens_.is(t, "numeric_limits")) || isUnevaluated(t))
      return false;
    if (tokens_.is(t, "numeric_limits")) {
      const bool isOwn = outline_.typeNames.count(tokens_[t]) != 0;
      return !relaxedConstexpr_ && !isOwn && tokens_.is(tokens_.anglePartner(t + 1) + 3, "(");
    }
    return tokens_.is(t, kOfStd) || (tokens_.is(t, kConstexprOfStd) && !relaxedConstexpr_);
  }

  // Whether the object is declared as of a class that has this member only for the host.
  bool isHostMember(int t, const Function& function) const {
    const auto found = functions_.find(tokens_[t]);
    if (found == functions_.end() || variables_.count(tokens_[t]) != 0 || isUnevaluated(t)) return false;
    const auto ofHost = [](const Function* f) { return f->isMember && !f->onDevice && !f->isConstexpr; };
    const int object = declarationIn(function, t - 2);
    int type = object - 1;
    while (tokens_.is(type, "* & const __restrict__")) --type;
    return object >= 0 && !outline_.outermost(function).isTemplate &&
           std::all_of(found->second.begin(), found->second.end(), ofHost) &&
           std::any_of(found->second.begin(), found->second.end(),
                       [&](const Function* f) { return classOf(*f) == tokens_[type]; });
  }

  // The name after the `struct` or `class` whose braces hold the member.
  std::string classOf(const Function& member) const {
    int t = member.first - 1;
    while (t >= 0 && !tokens_.is(t, "{")) t = std::min(t, tokens_.partner(t)) - 1;
    while (t >= 0 && !tokens_.is(t, "struct class ;")) --t;
    return tokens_[t + 1];
  }

  static bool isOnBothSides(const std::string& name) {
    return isOneOf(name, kOnBothSides) ||
           (name.back() == 'f' && isOneOf(name.substr(0, name.size() - 1), kOnBothSides)) ||
           startsWith(name, "make_") || startsWith(name, "atomic") || startsWith(name, "__");
  }

  // nvcc does not look inside a template or an inline function that nothing uses.
  bool isUnused(const Function& inner) const {
    const Function& function = outline_.outermost(inner);
    const bool isInline =
        function.isTemplate || function.isMember ||
        tokens_.find(function.first, function.name, "inline static __forceinline__ __inline__") >= 0;
    return isInline && !function.isKernel && mentions_.at(tokens_[function.name]) == 1;
  }

  // A call of a function by its plain name, which really happens.
  bool isCall(int t) const {
    const int open = tokens_.is(t + 1, "<") ? tokens_.anglePartner(t + 1) + 1 : t + 1;
    return tokens_.is(open, "(") && !tokens_.is(t - 1, ". ->") && !isUnevaluated(t);
  }

  bool isUnevaluated(int t) const {
    for (int at = t - 1; at >= 0 && !tokens_.is(at, "; { }"); at = std::min(at, tokens_.partner(at)) - 1) {
      if (tokens_.is(at, "(") && tokens_.is(at - 1, "sizeof decltype alignof typeof noexcept static_assert"))
        return true;
    }
    return tokens_.is(t - 1, "sizeof");
  }

  // Where the function, or one around it, may declare the name at t as a parameter or a variable; else -1.
  int declarationIn(const Function& function, int t) const {
    const Function& outer = outline_.outermost(function);
    for (int at = outer.first; at <= t; ++at) {
      if (tokens_[at] != tokens_[t] || at == outer.name) continue;
      if (at < outer.body || declares(at)) return at;
    }
    return -1;
  }

  bool declares(int t) const {
    int type = t - 1;
    while (tokens_.is(type, "* & &&") || (tokens_.is(type, "(") && tokens_.is(type + 1, "*"))) --type;
    if (tokens_.is(type, ", [") &&
        !tokens_.is(t + 1, "(")) {  // `int a, b;` and `auto [a, b]`, but not `f(a, b)`
      while (type >= 0 && !tokens_.is(type, "( [ { ;")) type = std::min(type, tokens_.partner(type)) - 1;
      return tokens_.is(type, "{ ;") || tokens_.is(type - 1, "for auto & enum");
    }
    if (tokens_.is(type, ">")) return tokens_.anglePartner(type) < type && tokens_.is(t + 1, "= ; , [ { ( )");
    if (!tokens_.isName(type) || tokens_.is(type, kBeforeExpression))
      return tokens_.is(type, "{") && tokens_.find(type - 3, type, "enum") >= 0;
    return type == t - 1 || tokens_.is(type, kBasicTypes) || outline_.typeNames.count(tokens_[type]) != 0 ||
           tokens_.is(type - 1, "; { } const");
  }

  // Whether the name at t may be something that the outline does not list.
  bool mayMeanElse(int t, const Function& function) const {
    const bool inLibrary =
        tokens_.is(t - 1, "::") && tokens_.isName(t - 2) && !tokens_.is(t - 2, kBeforeExpression);
    return inLibrary || tokens_.is(t - 1, ". ->") || outline_.typeNames.count(tokens_[t]) != 0 ||
           declarationIn(function, t) >= 0;
  }

  bool isUndeclared(int t, const Function& function) const {
    return functions_.count(tokens_[t]) + variables_.count(tokens_[t]) == 0 &&
           (tokens_.is(t - 2, "std") || !mayMeanElse(t, function));
  }

  // Whether the name at t is a function's, and all of that name pass the test.
  template <class Test>
  bool means(int t, const Function& function, Test test) const {
    const auto found = functions_.find(tokens_[t]);
    if (found == functions_.end() || variables_.count(tokens_[t]) != 0) return false;
    // A member may be reached by a plain name only from its class. Groups' and the library's functions are
    // found by their arguments.
    const auto passes = [&](const Function* f) {
      return test(*f) && (!f->isMember || outline_.outermost(function).isMember);
    };
    return std::all_of(found->second.begin(), found->second.end(), passes) &&
           !tokens_.is(t, "sync reduce wait invoke inclusive_scan exclusive_scan get move forward") &&
           !mayMeanElse(t, function);
  }

  template <class Test>
  bool meansVariable(int t, const Function& function, Test test) const {
    const auto found = variables_.find(tokens_[t]);
    if (found == variables_.end() || functions_.count(tokens_[t]) != 0) return false;
    const auto passes = [&](const Variable* v) { return test(*v) && !v->isMember && v->name < t; };
    return std::all_of(found->second.begin(), found->second.end(), passes) && !tokens_.is(t + 1, ":: :") &&
           !isUnevaluated(t) && !mayMeanElse(t, function);
  }

  const Tokens& tokens_;
  const Outline& outline_;
  bool relaxedConstexpr_;
  std::map<std::string, std::vector<const Function*>> functions_;
  std::map<std::string, std::vector<const Variable*>> variables_;
  std::map<std::string, int> mentions_;
};

}  // namespace mlp::translator
