// Asks nvcc, where it is installed, whether it takes the program. What only nvcc finds is a warning, so that
// the verdict is the same on every machine.
#pragma once

#include <string>
#include <vector>

#include "compiler.h"

namespace mlp::tool {

class SecondOpinion {
 public:
  // nvcc works while nogpu compiles. As for make, NVCC names it, and an empty NVCC means that there is none.
  SecondOpinion(const Request& request, const std::string& work) {
    const char* named = std::getenv("NVCC");
    const std::string nvcc = named != nullptr ? named : "nvcc";
    if (request.mode != Mode::kCheck || nvcc.empty()) return;
    // -cuda makes both the device's pass and the host's. With -rdc, a function may be in another file.
    Words command{nvcc, "-std=c++" + request.standard, "-arch=sm_90", "-cuda", "-rdc=true",
                  "-w", "--extended-lambda",           "-x",          "cu"};
    if (request.relaxedConstexpr) command.emplace_back("--expt-relaxed-constexpr");
    for (const std::string& source : request.inputs) {
      const std::string name = work + "/nvcc" + std::to_string(asked_.size());
      if (!endsWith(source, ".cu")) continue;
      asked_.emplace_back(
          command + request.searchPath + request.definitions + Words{source, "-o", name + ".ii"},
          name + ".log");
    }
  }

  void tell() const {
    for (const Process& nvcc : asked_) {
      const std::string printed = !nvcc.wasFound() || nvcc.succeeds() ? "" : nvcc.printed();
      // nvcc writes `add.cu(12): error: cause`. Any other failure is its own installation's.
      const size_t close = printed.find("): error");
      if (close == std::string::npos) continue;
      const size_t start = printed.rfind('\n', close) + 1;
      const size_t open = printed.rfind('(', close);
      const size_t cause = printed.find(": ", close + 2);
      const auto between = [&](size_t from, size_t to) { return printed.substr(from, to - from); };
      std::fprintf(stderr, "%s:%s: warning: nvcc would refuse this%s\n", between(start, open).c_str(),
                   between(open + 1, close).c_str(), between(cause, printed.find('\n', cause)).c_str());
    }
  }

 private:
  std::vector<Process> asked_;
};

}  // namespace mlp::tool
