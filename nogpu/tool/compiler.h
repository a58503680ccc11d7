// Builds a CUDA program with a C++ compiler: preprocesses each file, translates it, compiles that, and links.
#pragma once

#include <string>

#include "base/affixes.h"
#include "command_line.h"
#include "nogpu/translator/out_of_scope.h"
#include "nogpu/translator/refusals.h"
#include "nogpu/translator/rewrite.h"
#include "nogpu/translator/two_passes.h"

namespace mlp::tool {

inline std::string stemOf(const std::string& path) { return path.substr(0, path.rfind('.')); }

inline bool isSource(const std::string& path) {
  return isOneOf(path.substr(path.rfind('.') + 1), "cu cuh cpp cc cxx c");
}

inline bool isObjectOrLibrary(const std::string& path) {
  return isOneOf(path.substr(path.rfind('.') + 1), "o obj a so dylib");
}

// The headers and the libraries that come with the command.
struct Installation {
  std::string folder;  // ends in a slash

  std::string header(const std::string& name) const { return folder + "nogpu/include/" + name; }
  bool hasHeader(const std::string& name) const { return isFile(header(name)); }
};

class Compiler {
 public:
  Compiler(const Request& request, Installation installation, std::string work)
      : request_(request), installation_(std::move(installation)), work_(std::move(work)) {
    compiler_ = request.compiler.empty() ? "c++" : request.compiler;
    const Process version({compiler_, "--version"}, work_ + "/log");
    if (!version.succeeds())
      throw badUsage("there is no C++ compiler " + compiler_ +
                     "; install g++ or clang, or name one with -ccbin");
    target_ = {version.printed().find("clang") != std::string::npos, request.mode != Mode::kRun,
               request.mode == Mode::kAnalyze};
    if (target_.isClang && target_.isAnalyzed)
      throw badUsage("analyze needs GNU's compiler, and " + compiler_ + " is clang; name it with -ccbin");
  }

  void compile(const std::string& source, const std::string& object) const {
    if (request_.writesRule && !request_.links) writeRule(source, object);
    if (endsWith(source, ".c") && !request_.allAreCuda) {
      return require(Words{compiler_, "-x", "c", "-O2", "-c", source, "-o", object} + request_.searchPath +
                     request_.definitions + request_.compilerFlags);
    }
    const std::string text = preprocessed(source);
    translator::Tokens tokens = tokensOf(text, source);
    {
      const translator::Outline outline(tokens);
      if (const int ptx = findInlinePtx(tokens, outline); ptx >= 0)
        throw tokens.refusal(ptx, "nogpu does not emulate inline PTX (asm)");
      translator::Refusals(tokens, outline, request_.relaxedConstexpr).check();
    }
    translator::Target target = target_;
    target.usesCuda = text.find("namespace mlp::emulator") != std::string::npos;
    translator::Rewriter(tokens, target).rewrite();
    const bool forVolatiles = request_.mode == Mode::kRun && hasVolatileInKernels(tokens);
    if (forVolatiles)
      tokens.at(0).text.insert(
          0, "[[maybe_unused]] static bool mlp_unchecked = ::mlp::emulator::onlyVolatilesMatter = true; ");
    writeText(work_ + "/translated.ii", tokens.print());
    require(Words{compiler_, standard(), "-pthread"} + codeFlags() +
                (forVolatiles ? reportAccesses() : Words{}) + request_.compilerFlags +
                Words{"-c", work_ + "/translated.ii", "-o", object},
            &tokens);
  }

  void link(const Words& objects, const std::string& program) const {
    const Words analysis = target_.isAnalyzed ? Words{installation_.folder + "analysis.o"} : Words{};
    // Of a template that both have, the linker keeps the first copy. The program's would report to the checks
    // what the checks themselves do.
#ifdef __APPLE__
    const Words emulator{"-Wl,-force_load", installation_.folder + "emulator.a"};
#else
    const Words emulator{"-Wl,--whole-archive", installation_.folder + "emulator.a",
                         "-Wl,--no-whole-archive"};
#endif
    // nvcc may be given the C compiler, which would leave these out.
    const Words libraries = compiler_.find("++") == std::string::npos ? Words{"-lstdc++", "-lm"} : Words{};
    require(Words{compiler_, "-pthread", "-o", program} + analysis + emulator + objects +
            request_.compilerFlags + request_.linkerFlags + libraries);
  }

 private:
  std::string standard() const { return "-std=gnu++" + request_.standard; }

  // The compiler reports each load and store to emulator/hooks.cpp. ThreadSanitizer is not linked.
  Words reportAccesses() const {
    if (!target_.isClang)
      return {"-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0",
              "--param=tsan-distinguish-volatile=1", "-Wno-tsan"};
    // clang would leave out the load of `x += y`.
    return {"-fsanitize=thread", "-mllvm", "-tsan-instrument-read-before-write", "-mllvm",
            "-tsan-distinguish-volatile"};
  }

  Words codeFlags() const {
    // CUDA programs read floats as float4, and nvcc allows more in braces than g++ does.
    Words flags{
        "-O2",       "-fno-strict-aliasing", "-Wno-narrowing", "-Wno-attributes", "-Wno-unused-result",
        "-Wno-psabi"};
    if (request_.mode == Mode::kRun)
      return request_.debugs ? flags + Words{"-Og", "-g"} : flags + Words{"-g1"};
    // A report finds its line by the address of a call, so no two lines may share one.
    flags = flags + reportAccesses() + Words{"-g1", "-fno-optimize-sibling-calls"} +
            (target_.isClang
                 ? Words{"-mllvm", "-enable-tail-merge=false", "-mllvm", "-simplifycfg-sink-common=false"}
                 : Words{"-fno-crossjumping", "-fno-tree-tail-merge", "-fno-ipa-icf"});
    // It also reports each misaligned access, and each index past its array.
    if (request_.mode == Mode::kCheck)
      return flags +
             Words{target_.isClang ? "-fsanitize=alignment,array-bounds" : "-fsanitize=alignment,bounds"};
    // The analysis runs a warp's lanes together by the addresses of their code, so that code must stay in the
    // order of the source, with no part of it copied or shared.
    for (const char* pass : {"reorder-blocks", "reorder-blocks-and-partition", "thread-jumps", "tree-ch",
                             "tree-loop-optimize", "tree-vectorize", "tree-sink"}) {
      flags.push_back(std::string("-fno-") + pass);
    }
    return flags + Words{"-fsanitize-coverage=trace-pc"};
  }

  // Passes on what the compiler says, unless one line can say it better.
  void require(const Words& command, const translator::Tokens* tokens = nullptr) const {
    const Process process(command, work_ + "/log");
    const bool succeeded = process.succeeds();
    const std::string messages = process.printed();
    if (!succeeded && tokens != nullptr) blameUnemulatedFeature(*tokens, messages);
    std::fputs(messages.c_str(), stderr);
    if (succeeded) return;
    const bool ofLength =
        messages.find("=vla]") != std::string::npos || messages.find("-Wvla") != std::string::npos;
    throw Error(Fault::kFailed, ofLength ? "nogpu: in device code, the size of an array must be a constant"
                                         : "nogpu: the program does not compile");
  }

  translator::Tokens tokensOf(const std::string& text, const std::string& source) const {
    return translator::Lexer(text, source, installation_.folder).read();
  }

  // Every header that the file names: a path if it is the program's own, and else the name in the #include.
  Words headersOf(const std::string& source, bool isCuda) const {
    // With no folder at all to search, g++ takes each <header> for an error.
    const Process scan(
        Words{compiler_, standard(), "-x", "c++", "-nostdinc", "-idirafter", work_, "-M", "-MG", "-MF",
              work_ + "/headers", "-w", isCuda ? "-D__CUDACC__" : "-U__CUDACC__", source} +
            request_.searchPath + request_.definitions,
        work_ + "/log");
    // A header that needs a macro of the system's fails here, and then the text itself has to do.
    const bool listed = scan.succeeds();
    const std::string list = readText(listed ? work_ + "/headers" : source);
    Words headers(1, source);
    headers.emplace_back();
    for (size_t at = 0; at < list.size(); ++at) {
      if (std::strchr(listed ? " \n" : " \n\r<>\"", list[at]) != nullptr) {
        headers.emplace_back();
      } else {
        headers.back() += list[at += size_t(list[at] == '\\' && list[at + 1] == ' ')];
      }
    }
    return headers;
  }

  // For make: the object depends on the program's own files, and a header that goes away is no error.
  void writeRule(const std::string& source, const std::string& object) const {
    std::string files;
    std::string emptyRules;
    for (const std::string& header : headersOf(source, true)) {
      if (!isFile(header)) continue;
      std::string escaped;
      for (const char c : header) escaped += c == ' ' ? "\\ " : std::string(1, c);
      files += " " + escaped;
      if (header != source) emptyRules += escaped + ":\n";
    }
    writeText(request_.ruleFile.empty() ? stemOf(object) + ".d" : request_.ruleFile,
              (request_.ruleTarget.empty() ? object : request_.ruleTarget) + ":" + files + "\n" + emptyRules);
  }

  // An empty file, which a header of CUDA's then is.
  void standIn(const std::string& header) const {
    const std::string path = work_ + "/include/" + header;
    for (size_t slash = work_.size(); (slash = path.find('/', slash + 1)) != std::string::npos;)
      mkdir(path.substr(0, slash).c_str(), 0700);
    if (header.find("..") == std::string::npos) writeText(path, "");
  }

  std::string preprocessed(const std::string& source) const {
    const bool isCuda = request_.allAreCuda || endsWith(source, ".cu") || endsWith(source, ".cuh");
    bool usesCuda = isCuda;
    bool readsArch = false;
    // The emulator's headers come before the file, whose macros could break them.
    std::string prelude;
    for (const std::string& header : headersOf(source, isCuda)) {
      if (isFile(header)) {
        readsArch |= isCuda && readText(header).find("__CUDA_ARCH__") != std::string::npos;
      } else if (installation_.hasHeader(header)) {
        prelude += "#include <" + header + ">\n";
      } else if (translator::isRuntimeHeader(header) || translator::isLibraryHeader(header)) {
        standIn(header);
        usesCuda = true;
      }
    }
    Words command{compiler_,
                  standard(),
                  "-x",
                  "c++",
                  "-E",
                  source,
                  "-o",
                  work_ + "/preprocessed.ii",
                  "-pthread",
                  "-I" + work_ + "/include",
                  "-I" + installation_.header(""),
                  "-I" + installation_.folder};
    if (!target_.isClang) command.emplace_back("-ftrack-macro-expansion=0");
    if (usesCuda || !prelude.empty()) command = command + Words{"-include", work_ + "/prelude.h"};
    command = command + codeFlags() + request_.searchPath + request_.definitions + request_.compilerFlags;
    const auto pass = [&](const char* arch) {
      writeText(work_ + "/prelude.h", "#include <nogpu/cuda.h>\n" + prelude +
                                          "#include <nogpu/global_scope.h>\n" +
                                          (isCuda ? "#include <nogpu/as_nvcc.h>\n" : "") + arch);
      require(command);
      return readText(work_ + "/preprocessed.ii");
    };
    std::string host = pass("");
    if (!readsArch) return host;
    // The emulator plays an H100. Where that card's code is in PTX, the plain code beside it is taken.
    translator::Tokens device = tokensOf(pass("#define __CUDA_ARCH__ 900\n"), source);
    if (findInlinePtx(device, translator::Outline(device)) >= 0) return host;
    return translator::TwoPasses(std::move(device), tokensOf(host, source)).merged();
  }

  const Request& request_;
  Installation installation_;
  std::string work_;
  std::string compiler_;
  translator::Target target_;
};

}  // namespace mlp::tool
