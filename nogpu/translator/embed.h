// Translates a file without preprocessing it, to be included inside a namespace of a larger program. That is
// how one program holds a copy of a CUDA file for the GPU and another for the emulator, on any system.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "out_of_scope.h"
#include "rewrite.h"

namespace mlp::translator {

class Embedding {
 public:
  // `isOurs` tells whether nogpu/include has a header of that name.
  Embedding(const std::string& source, const std::string& path,
            std::function<bool(const std::string&)> isOurs)
      : original_(Lexer(source, path).read()),
        isOurs_(std::move(isOurs)),
        start_("#line 1 " + quoted(path) + "\n") {}

  // The headers that the file includes, which must be read before the namespace opens.
  std::string includes() const {
    std::string lines;
    for (int t = 0; t < original_.size(); ++t) {
      const std::string header = headerAt(t);
      if (header.empty() || lines.find(header) != std::string::npos) continue;
      const std::string name = header.substr(1, header.size() - 2);
      lines += isCudas(name) ? "#ifdef __CUDACC__\n" : "";
      lines += "#if __has_include(" + header + ")\n#include " + header + "\n#endif\n";
      lines += isCudas(name) ? "#endif\n" : "";
      if (isOurs_(name)) lines += "#include <nogpu/include/" + name + ">\n";
    }
    return lines;
  }

  std::string text(bool forGpu) const {
    Tokens tokens = original_;
    std::set<std::string> macros{"__CUDA_ARCH__"};
    std::string before = "inline namespace mlp_overloaded {" + fitIntoNamespace(tokens, forGpu) + " }\n";
    rewrite(tokens, forGpu);
    for (int t = 0; t < tokens.size(); ++t) {
      if (const std::string header = headerAt(t); !header.empty())
        tokens.at(t).text = requireHeader(t, header);
      if (const std::string definition = directiveBody(tokens[t], "define"); !definition.empty())
        macros.insert(rewriteMacro(tokens.at(t), definition, forGpu));
    }
    // The file's macros end with it, since it is read twice.
    std::string after = "\n";
    for (const std::string& name : macros) {
      before += "#pragma push_macro(\"" + name + "\")\n";
      after += "#pragma pop_macro(\"" + name + "\")\n";
    }
    // The emulator plays an H100, unless code for that card may be in PTX.
    if (!forGpu && original_.find(0, original_.size(), "asm __asm__") < 0)
      before += "#ifndef __CUDA_ARCH__\n#define __CUDA_ARCH__ 900\n#endif\n";
    return before + start_ + tokens.print() + after;
  }

 private:
  bool isCudas(const std::string& name) const {
    return isRuntimeHeader(name) || isLibraryHeader(name) || isOurs_(name);
  }

  // With its quotes or angle brackets.
  std::string headerAt(int t) const { return directiveBody(original_[t], "include"); }

  // Once g++ has been asked whether a missing header is there, it says nothing at the #include.
  std::string requireHeader(int t, const std::string& header) const {
    if (isCudas(header.substr(1, header.size() - 2))) return "";
    const std::string marker = original_.lineMarker(t);
    return "#if !__has_include(" + header + ")" + marker + "#error there is no header " + header +
           "\n#endif" + marker;
  }

  static void rewrite(Tokens& tokens, bool forGpu) {
    if (!forGpu) return Rewriter(tokens, {}).rewrite();
    for (int t = 0; t < tokens.size(); ++t) {
      if (const LaunchSyntax launch(tokens, t); launch.last != 0) launchOnGpu(tokens, launch);
    }
  }

  // Returns its name.
  std::string rewriteMacro(Token& directive, const std::string& definition, bool forGpu) const {
    const size_t nameEnds =
        std::find_if_not(definition.begin(), definition.end(), isNameLetter) - definition.begin();
    const size_t start = definition[nameEnds] == '(' ? definition.find(')') + 1 : nameEnds;
    const std::string body = definition.substr(start);
    Tokens tokens = Lexer(body, "").read();
    tokens.isMacro = true;
    tokens.files = {original_.files[directive.file]};
    for (Token& token : tokens.all) token.line += directive.line - 1;
    fitIntoNamespace(tokens, forGpu);
    rewrite(tokens, forGpu);
    directive.text = "#define " + definition.substr(0, start) + tokens.print();
    return definition.substr(0, nameEnds);
  }

  // In a namespace, ::atomicCAS would miss the emulator's, and the file's own atomicMax would hide CUDA's
  // rather than overload it. Returns the using-declarations that mend the latter.
  static std::string fitIntoNamespace(Tokens& tokens, bool forGpu) {
    for (int t = 0; t < tokens.size(); ++t) {
      const bool isGlobal = tokens.is(t - 1, "::") &&
                            (tokens.is(t - 2, "return") || !(tokens.isName(t - 2) || tokens.is(t - 2, ">")));
      if (isGlobal &&
          (tokens.is(t, kOftenOverloaded) || (startsWith(tokens[t], "__") && !tokens.is(t, kOfTheCLibrary)) ||
           startsWith(tokens[t], "cuda")))
        tokens.erase(t - 1, t - 1);
      if (tokens[t] == "\"C\"" && tokens.is(t - 1, "extern"))
        tokens.at(t).text = "\"C++\"";  // there are two of each function
    }
    std::string overloaded;
    for (const Function& function : Outline(tokens).functions) {
      const std::string& name = tokens[function.name];
      if (isOneOf(name,
                  "abs fabs fabsf fmin fminf fmax fmaxf fma fmaf exp expf log logf sqrt sqrtf floor floorf "
                  "tanh tanhf"))
        overloaded += " using ::" + name + ";";
      if (isOneOf(name, kOftenOverloaded))
        overloaded += (forGpu ? " using ::" : " using ::emulated::") + name + ";";
    }
    return overloaded;
  }

  Tokens original_;
  std::function<bool(const std::string&)> isOurs_;
  std::string start_;
};

}  // namespace mlp::translator
