// nogpu's command line, which includes nvcc's.
#pragma once

#include <string>

#include "base/affixes.h"
#include "nogpu/translator/tokens.h"
#include "process.h"

namespace mlp::tool {

constexpr const char* kUsage = R"(nogpu runs, checks and profiles a CUDA program on a computer with no GPU.

  nogpu run FILE.cu... [-- ARGS]       compile it and run it; its stdout and exit code are the program's
  nogpu check FILE.cu... [-- ARGS]     the same with every check on; a mistake is reported at its line, and exits 1
      --strict                           also fail on a race that cannot change the result
      --watch N                          watch only the first N launches of each kernel and shape
  nogpu analyze FILE.cu... [-- ARGS]   count what each launch does, and estimate its time on a GPU
      --card NAME                        which GPU: H100 (the default), H200, A100, L4, T4, RTX4090 or RTX3060
      --json FILE, --svg FILE            write the counts, or a plot, too
  nogpu build ...                      compile as nvcc would: make NVCC="nogpu build"
      --check, --analyze                 build a program that checks or profiles itself whenever it runs

All take nvcc's options, such as -I, -D, -O, -std, -l and -ccbin, and pass over those about the GPU, such as -arch.
)";

using translator::isOneOf;

enum class Mode : uint8_t { kRun, kCheck, kAnalyze };

struct Request {
  Mode mode = Mode::kRun;
  bool runs = true;
  bool links = true;
  bool linksDeviceCode = false;  // -dlink
  bool allAreCuda = false;       // -x cu
  bool writesRule = false;       // -MMD
  bool relaxedConstexpr = false;
  bool debugs = false;  // -G
  std::string compiler;
  std::string output;
  std::string ruleFile;    // -MF
  std::string ruleTarget;  // -MT
  std::string standard = "17";
  Words inputs;
  Words searchPath;   // -I and -isystem, each with its folder
  Words definitions;  // -D, -U and -include
  Words compilerFlags;
  Words linkerFlags;
  Words arguments;  // the program's
};

class CommandLine {
 public:
  CommandLine(const std::string& command, Words words) : command_(command), words_(std::move(words)) {
    request_.runs = command != "build";
    request_.mode = command == "check" ? Mode::kCheck : command == "analyze" ? Mode::kAnalyze : Mode::kRun;
  }

  Request read() && {
    for (; at_ < words_.size(); ++at_) {
      if (words_[at_] == "--") {
        request_.arguments.assign(words_.begin() + ptrdiff_t(at_) + 1, words_.end());
        break;
      }
      if (words_[at_][0] != '-') {
        request_.inputs.push_back(words_[at_]);
      } else if (!readOwnOption() && !readCompilerOption() && !readLinkerOption() && !passOverGpuOption()) {
        throw badUsage("nogpu " + command_ + " has no option " + words_[at_] +
                       (request_.runs ? "; the program's own arguments go after --" : ""));
      }
    }
    if (request_.inputs.empty())
      throw badUsage("name the program's files, as in: nogpu " + command_ + " add.cu");
    return std::move(request_);
  }

 private:
  bool is(const char* names) const { return isOneOf(words_[at_], names); }

  // Reads `name VALUE` or `name=VALUE`, and for a name of one letter `-IVALUE`.
  bool takes(const char* names) {
    const std::string& word = words_[at_];
    const size_t equals = word.find('=');
    if (is(names)) {
      if (++at_ == words_.size()) throw badUsage(word + " needs a value");
      value_ = words_[at_];
    } else if (isOneOf(word.substr(0, equals), names)) {
      value_ = word.substr(equals + 1);
    } else if (isOneOf(word.substr(0, 2), names) && isOneOf(word.substr(0, 2), "-I -D -U -L -l -O")) {
      value_ = word.substr(2);
    } else {
      return false;
    }
    return true;
  }

  static Words split(const std::string& list, const char* separators) {
    Words pieces;
    for (size_t at = 0; (at = list.find_first_not_of(separators, at)) != std::string::npos;
         at += pieces.back().size())
      pieces.push_back(list.substr(at, list.find_first_of(separators, at) - at));
    return pieces;
  }

  // The program that is built reads these when it starts.
  bool readOwnOption() {
    if (command_ == "build" && is("--check --analyze")) {
      request_.mode = is("--check") ? Mode::kCheck : Mode::kAnalyze;
    } else if (command_ == "check" && is("--strict")) {
      setenv("NOGPU_STRICT", "1", 1);
    } else if (command_ == "check" && takes("--watch")) {
      if (value_.find_first_not_of("0123456789") != std::string::npos || value_.size() > 9 ||
          value_.find_first_not_of('0') == std::string::npos)
        throw badUsage("--watch takes a number of launches from 1 up, not '" + value_ + "'");
      setenv("NOGPU_WATCH", value_.c_str(), 1);
    } else if (command_ == "analyze" && takes("--card")) {
      setenv("NOGPU_CARD", value_.c_str(), 1);
    } else if (command_ == "analyze" && takes("--json")) {
      setenv("NOGPU_JSON", value_.c_str(), 1);
    } else if (command_ == "analyze" && takes("--svg")) {
      setenv("NOGPU_SVG", value_.c_str(), 1);
    } else {
      return false;
    }
    return true;
  }

  bool readCompilerOption() {
    if (takes("-I --include-path -isystem --system-include")) {
      // The toolkit's own headers would make the verdict depend on the machine.
      for (const std::string& folder : split(value_, ",")) {
        if (access((folder + "/crt/host_config.h").c_str(), F_OK) != 0)
          request_.searchPath.push_back("-I" + folder);
      }
    } else if (takes("-D --define-macro")) {
      request_.definitions.push_back("-D" + value_);
    } else if (takes("-U --undefine-macro")) {
      request_.definitions.push_back("-U" + value_);
    } else if (takes("-include --pre-include")) {
      request_.definitions.insert(request_.definitions.end(), {"-include", value_});
    } else if (takes("-default-stream --default-stream")) {
      if (value_ == "per-thread") request_.definitions.emplace_back("-DCUDA_API_PER_THREAD_DEFAULT_STREAM");
    } else if (takes("-std --std")) {
      request_.standard = isOneOf(value_, "c++20 gnu++20") ? "20" : "17";  // the emulator's headers need 17
    } else if (takes("-ccbin --compiler-bindir")) {
      request_.compiler = value_;
    } else if (takes("-x --x")) {
      request_.allAreCuda = value_ == "cu";
    } else if (takes("-Xcompiler --compiler-options")) {
      // These two would reach the kernels and the emulator's headers too.
      for (const std::string& flag : split(value_, ", ")) {
        if (!startsWith(flag, "-O") && !startsWith(flag, "-std=")) request_.compilerFlags.push_back(flag);
      }
    } else if (is("-MD -MMD -MP")) {
      request_.writesRule = true;
    } else if (takes("-MF")) {
      request_.ruleFile = value_;
    } else if (takes("-MT")) {
      request_.ruleTarget = value_;
    } else if (is("-g -w -pthread -fopenmp -fPIC -Wall -Wextra")) {
      request_.compilerFlags.push_back(words_[at_]);
    } else if (is("-G --device-debug")) {
      request_.debugs = true;
    } else if (is("-expt-relaxed-constexpr --expt-relaxed-constexpr")) {
      request_.relaxedConstexpr = true;
    } else {
      return false;
    }
    return true;
  }

  bool readLinkerOption() {
    if (command_ == "build" && is("-ptx --ptx -cubin --cubin -fatbin --fatbin")) {
      throw badUsage(words_[at_] + " asks for a GPU's own code, which only nvcc makes");
    } else if (command_ == "build" && takes("-o --output-file")) {
      request_.output = value_;
    } else if (command_ == "build" && is("-c --compile -dc --device-c -dw --device-w")) {
      request_.links = false;
    } else if (command_ == "build" && is("-dlink --device-link")) {
      request_.linksDeviceCode = true;
    } else if (is("-run --run")) {
      request_.runs = true;
    } else if (takes("-L --library-path")) {
      request_.linkerFlags.push_back("-L" + value_);
    } else if (takes("-Xlinker --linker-options")) {
      request_.linkerFlags.push_back("-Wl," + value_);
    } else if (!is("-lineinfo") && takes("-l --library")) {
      for (const std::string& name : split(value_, ",")) {
        const std::string library = name.substr(0, name.find('_'));
        if (!isOneOf(library,
                     "cuda cudart cudadevrt cublas cublasLt curand cufft cusparse cusolver cudnn nvrtc "
                     "nvToolsExt"))
          request_.linkerFlags.push_back("-l" + name);
      }
    } else {
      return false;
    }
    return true;
  }

  // nvcc optimises kernels whatever -O says, and so does nogpu.
  bool passOverGpuOption() {
    return is("-O -lineinfo --generate-line-info -use_fast_math --use_fast_math -m64 -v --verbose -dlto "
              "-res-usage "
              "--resource-usage -extended-lambda --extended-lambda -expt-extended-lambda "
              "--expt-extended-lambda "
              "-Wno-deprecated-gpu-targets --Wno-deprecated-gpu-targets -Wno-deprecated-declarations -keep "
              "--keep "
              "-src-in-ptx --source-in-ptx -allow-unsupported-compiler --allow-unsupported-compiler --debug "
              "-forward-unknown-to-host-compiler --forward-unknown-to-host-compiler "
              "--extra-device-vectorization") ||
           takes(
               "-O --optimize -arch --gpu-architecture -code --gpu-code -gencode --generate-code -rdc "
               "--relocatable-device-code -Xptxas --ptxas-options -Xcudafe -Xfatbin -Xnvlink -maxrregcount "
               "--maxrregcount "
               "-t --threads -m --machine -Werror --Werror -cudart --cudart -fmad --fmad -ftz --ftz "
               "-prec-div --prec-div "
               "-prec-sqrt --prec-sqrt -diag-suppress --diag-suppress");
  }

  std::string command_;
  Words words_;
  size_t at_ = 0;
  std::string value_;  // of the option that was read last
  Request request_;
};

}  // namespace mlp::tool
