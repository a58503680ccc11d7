// Finds a program's functions and variables, and where each runs or lives. It goes by brackets and keywords
// alone, and knows no types, so what is built on it must hold back wherever a name has two meanings.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tokens.h"

namespace mlp::translator {

// Words before a bracket that is no parameter list.
constexpr const char* kAttributes =
    "__attribute__ __declspec alignas __align__ __launch_bounds__ __maxnreg__ __cluster_dims__ decltype "
    "typeof "
    "__typeof__ noexcept throw asm __asm__ requires static_assert";
// Words that an expression may follow.
constexpr const char* kBeforeExpression = "return else do case throw new delete sizeof and or not";

// The tokens [first, last] declare the name at `name`.
struct Declaration {
  int first = 0;
  int name = 0;
  int last = 0;
  bool isMember = false;
  bool isTemplate = false;
};

struct Function : Declaration {
  int parameters = 0;  // the opening bracket
  int body = -1;       // the opening brace; -1 where it is only declared
  int outer = -1;      // the function that it is inside
  bool isLambda = false;
  bool isKernel = false;
  bool onDevice = false;  // a kernel too
  bool onHost = true;
  bool isConstexpr = false;
};

// One outside any function.
struct Variable : Declaration {
  bool onDevice = false;
  bool isConstant = false;  // __constant__
  bool isManaged = false;
  bool isShared = false;
  bool isConst = false;
  bool isDefined = true;  // not only declared extern
};

// The names in a declaration such as `Pair<int, int> a[4], *b = nullptr`.
inline std::vector<int> declaredNames(const Tokens& tokens, int first, int last) {
  std::vector<int> names;
  int name = -1;
  bool inInitializer = false;
  for (int t = first; t <= last + 1; t = tokens.next(t)) {
    if (t > last || tokens.is(t, ", ;")) {
      if (name >= 0) names.push_back(name);
      name = -1;
      inInitializer = false;
    } else if (tokens.is(t, "<")) {
      t = tokens.anglePartner(t);
    } else if ((inInitializer |= tokens.is(t, "="))) {
    } else if (tokens.is(t, kAttributes)) {
      ++t;
    } else if (tokens.is(t, "(") && tokens.is(t + 1, "* &")) {  // a pointer to a function or an array
      for (const int inner : declaredNames(tokens, t + 1, tokens.partner(t) - 1)) name = inner;
    } else if (tokens.isName(t) && !tokens.is(t - 1, "struct class union enum") &&
               !tokens.is(t - 2, "enum") && !tokens.is(t, "struct class union enum") &&
               !tokens.is(t + 1, "::")) {
      name = t;
    } else if (tokens.is(t, "{") && tokens.find(first, t, "struct class union enum") >= 0 &&
               !tokens.is(t - 1, "]")) {
      name = tokens.is(tokens.next(t), ";") ? -1 : name;  // the word before was a base class
    }
  }
  return names;
}

class Outline {
 public:
  std::vector<Function> functions;  // each before those inside it
  std::vector<Variable> variables;
  std::set<std::string> typeNames;

  explicit Outline(const Tokens& tokens) : tokens_(tokens), owners_(tokens.size(), -1) {
    readScope(0, tokens.size(), false, -1);
    for (int t = 0; t < tokens.size(); ++t) {
      if (tokens.is(t, "struct class union enum typename using") && tokens.isName(t + 1))
        typeNames.insert(tokens[t + 1]);
    }
    inheritFromPrototypes();
  }

  // The innermost function whose body holds the token, or null.
  const Function* around(int t) const { return owners_[t] < 0 ? nullptr : &functions[owners_[t]]; }

  const Function& outermost(const Function& function) const {
    return function.outer < 0 ? function : outermost(functions[function.outer]);
  }

 private:
  void readScope(int t, int end, bool inClass, int outer) {
    while (t < end) {
      const bool isLabel = tokens_.is(t, "public private protected");
      t = isLabel ? t + 2 : tokens_.isDirective(t) ? t + 1 : readDeclaration(t, end, inClass, outer);
    }
  }

  // Returns the token after it.
  int readDeclaration(int first, int end, bool inClass, int outer) {
    Function function;
    function.first = first;
    function.isMember = inClass;
    function.outer = outer;
    bool isFunction = false;
    bool inInitializer = false;
    int t = first;
    for (; t < end && !tokens_.is(t, ";"); t = tokens_.next(t)) {
      if (inInitializer) continue;
      if (tokens_.is(t, "<")) {
        function.isTemplate |= tokens_.is(t - 1, "template");
        t = tokens_.anglePartner(t);
      } else if (tokens_.is(t, "operator") && !isFunction) {
        function.name = t;
        t = function.parameters = std::max(t, tokens_.find(t + 2, end, "("));
        isFunction = true;
      } else if (tokens_.is(t, "(") && !isFunction) {
        function.name = tokens_.is(t - 1, ">") ? tokens_.anglePartner(t - 1) - 1 : t - 1;
        function.parameters = t;
        isFunction = function.name >= first && tokens_.isName(function.name) &&
                     !tokens_.is(function.name, kAttributes) && !tokens_.is(t + 1, "* &");
      } else if (tokens_.is(t, "{") && opensNamespace(t)) {
        readScope(t + 1, tokens_.partner(t), false, outer);
        return tokens_.next(t);
      } else if (tokens_.is(t, "{") && isFunction && !initializesMember(function, t)) {
        function.body = t;
        function.last = tokens_.partner(t);
        add(function);
        return tokens_.next(t);
      } else if (tokens_.is(t, "{") && !isFunction && tokens_.find(first, t, "enum") < 0 &&
                 tokens_.find(first, t, "struct class union") >= 0) {
        readScope(t + 1, tokens_.partner(t), true, outer);
      }
      inInitializer = tokens_.is(t, "=");
    }
    function.last = std::min(t, end - 1);
    if (tokens_.is(first, "using namespace static_assert") || tokens_.is(first + 1, "using")) return t + 1;
    if (tokens_.find(first, function.last, "typedef") == first) {
      for (const int name : declaredNames(tokens_, first, function.last)) typeNames.insert(tokens_[name]);
    } else if (isFunction) {
      add(function);
    } else {
      addVariables(function);
      if (inInitializer) readBody(first, function.last, outer);
    }
    return t + 1;
  }

  bool opensNamespace(int brace) const {
    if (tokens_.is(brace - 2, "extern")) return true;
    int t = brace - 1;
    while (!tokens_.is(t, "namespace") && (tokens_.isName(t) || tokens_.is(t, "::"))) --t;
    return tokens_.is(t, "namespace");
  }

  // As in `Pair() : first{0} {}`.
  bool initializesMember(const Function& function, int brace) const {
    return (tokens_.isName(brace - 1) || tokens_.is(brace - 1, ">")) &&
           tokens_.find(tokens_.partner(function.parameters), brace, ":") >= 0;
  }

  void addVariables(const Declaration& declaration) {
    for (const int name : declaredNames(tokens_, declaration.first, declaration.last)) {
      const auto says = [&](const char* words) {
        int t = declaration.first;
        while (t <= declaration.last && !tokens_.is(t, "=") && !tokens_.is(t, words)) t = tokens_.next(t);
        return tokens_.is(t, words) && t <= declaration.last;
      };
      Variable variable{declaration};
      variable.name = name;
      variable.isMember |= tokens_.is(name - 1, "::");
      variable.onDevice = says("__device__ __constant__ __managed__ __shared__");
      variable.isConstant = says("__constant__");
      variable.isManaged = says("__managed__");
      variable.isShared = says("__shared__");
      variable.isConst = says("const constexpr");
      variable.isDefined = !says("extern") || tokens_.find(name, declaration.last, "=") >= 0;
      variables.push_back(variable);
    }
  }

  void add(Function function) {
    const int head = function.isLambda ? function.body : function.parameters;
    const auto says = [&](const char* words) { return tokens_.find(function.first, head, words) >= 0; };
    function.isKernel = says("__global__");
    function.onDevice = says("__device__ __global__");
    function.onHost = !function.onDevice || says("__host__");
    function.isConstexpr = says("constexpr consteval");
    function.isMember |= tokens_.is(function.name - 1, ":: ~");
    if (function.outer >= 0 && !says("__device__ __host__")) {
      function.onDevice = functions[function.outer].onDevice;
      function.onHost = functions[function.outer].onHost;
    }
    functions.push_back(function);
    if (function.body < 0) return;
    const int number = int(functions.size()) - 1;
    std::fill(owners_.begin() + function.body, owners_.begin() + function.last + 1, number);
    readBody(function.body + 1, function.last, number);
  }

  // Looks for lambdas and local classes.
  void readBody(int t, int end, int outer) {
    for (; t < end; ++t) {
      int brace = t + 1;
      if (tokens_.is(t, "struct class")) {
        while (tokens_.isName(brace) || tokens_.is(brace, ": ::")) ++brace;
        if (tokens_.is(brace, "{")) readScope(brace + 1, t = tokens_.partner(brace), true, outer);
      } else if (beginsLambda(t)) {
        while (brace < end && !tokens_.is(brace = tokens_.next(brace == t + 1 ? t : brace), "{ ; ) ] =")) {
        }
        if (!tokens_.is(brace, "{")) continue;
        Function lambda{{t, t, tokens_.partner(brace)}, t, brace, outer, true};
        add(lambda);
        t = lambda.last;
      }
    }
  }

  bool beginsLambda(int t) const {
    if (!tokens_.is(t, "[") || tokens_.is(t + 1, "[")) return false;
    return tokens_.is(t - 1, "( , = { } ; ? : return");
  }

  // A definition need not repeat what its prototype said. It could be an overload, so it may be either.
  void inheritFromPrototypes() {
    std::set<std::string> onDevice;
    for (const Function& function : functions) {
      if (function.body < 0 && function.onDevice) onDevice.insert(tokens_[function.name]);
    }
    for (Function& function : functions) function.onDevice |= onDevice.count(tokens_[function.name]) != 0;
  }

  const Tokens& tokens_;
  std::vector<int> owners_;
};

}  // namespace mlp::translator
