// How much arithmetic each run of straight code holds. No hook reports that, so it is read from the
// disassembly.
#pragma once

#include <cstdlib>
#include <string>
#include <unordered_map>

#include "../emulator/symbols.h"

namespace mlp::analysis {

// In multiplications, with or without an addition: their number does not depend on what the CPU can fuse.
inline int multipliesIn(const std::string& instruction) {
  const std::string name = instruction.substr(0, instruction.find_first_of(" \t"));
  const auto has = [&](const std::string& text, const char* part) {
    return text.find(part) != std::string::npos;
  };
  const bool isFloat = name[0] == 'f' || name.back() == 's' || has(name, "sd");
  if (isFloat && (has(name, "mul") || has(name, "madd") || has(name, "msub"))) return 1;
  if (has(instruction, "<fma")) return 1;
  return has(name, "div") || has(name, "sqrt") || has(instruction, "<exp") || has(instruction, "<log") ? 8
                                                                                                       : 0;
}

// By the address that the run's call of the branch hook returns to.
inline std::unordered_map<const void*, int> findMultiplies() {
  std::unordered_map<const void*, int> found;
  int* count = nullptr;
  bool afterHook = false;
  for (const std::string& line : emulator::askBinutils("objdump -d --no-show-raw-insn", "")) {
    const size_t tab = line.find(":\t");
    if (tab == std::string::npos) {  // between two functions
      count = nullptr;
      afterHook = false;
      continue;
    }
    if (afterHook) {
      static const uintptr_t base = emulator::findImage().base;
      count = &found[reinterpret_cast<const void*>(base + std::strtoull(line.c_str(), nullptr, 16))];
    }
    afterHook = line.find("<__sanitizer_cov_trace_pc>") != std::string::npos;
    if (count != nullptr && tab + 2 < line.size()) *count += multipliesIn(line.substr(tab + 2));
  }
  if (found.empty()) throw deviceError("the analysis needs objdump and addr2line; install binutils");
  return found;
}

}  // namespace mlp::analysis
