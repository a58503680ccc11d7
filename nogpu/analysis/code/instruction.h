// A kernel's machine code, in terms that do not depend on the CPU.
//
// The hooks report loads, stores and branches, but no arithmetic, and not which value waits for which. Both
// are read from the program's own disassembly.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "../counts.h"
#include "costs.h"

namespace mlp::analysis {

// Where a value is kept. The registers for a call's first arguments come first in their kind.
using Slot = uint16_t;
constexpr Slot kFirstInteger = 0;
constexpr Slot kFirstVector = 32;
constexpr Slot kFlags = 64;
constexpr Slot kZero = 65;     // always a constant
constexpr Slot kScratch = 66;  // and the next, for an operand in memory
constexpr Slot kFirstStackWord = 68;
constexpr Slot kSlots = kFirstStackWord + 512;

inline Slot stackWord(int64_t offset) {
  return kFirstStackWord + uint64_t(offset) / 4 % (kSlots - kFirstStackWord);
}

// The addresses from the target of a backward jump to that jump.
struct Loop {
  uintptr_t first = 0;
  uintptr_t last = 0;
  const Loop* outer = nullptr;

  bool holds(uintptr_t address) const { return first <= address && address <= last; }
};

struct Instruction {
  enum Kind : uint8_t {
    kMove,
    kSum,  // these three are of integers
    kDifference,
    kProduct,
    kComparison,
    kFloatSum,
    kFloatProduct,
    kOther,
    kStackAddress,  // of the word inputs[0]
    kLoad,          // from inputs[0] + inputs[1]
    kStore,         // of inputs[2], to there
    kBranch,        // on inputs[0]
    kJump,
    kReturn,
    kUnsignedStep,  // see translator/hints.h
    kRestricted,
    kCall,
    kAccessHook,
    kBranchHook,
  };

  Kind kind = kMove;
  Slot output = kScratch;
  std::array<Slot, 3> inputs{kZero, kZero, kZero};
  Cost cost{};
  uint32_t name = 0;  // a hash of the operation and its constants
  uintptr_t address = 0;
  uintptr_t target = 0;

  const Loop* loop = nullptr;  // the innermost around it
  bool leavesLoop = false;
  SourceLine line{};
  std::string builtIn{};  // the function of CUDA's that it is part of, if any
};

// One line of the disassembly. It becomes any number of instructions.
class Statement {
 public:
  std::string mnemonic;
  std::vector<std::string> operands;

  // `text` is such as "add %ebx,0x8(%rsp,%rax,4)" or "bl 4c0 <expf@plt>".
  Statement(uintptr_t address, const std::string& text, std::vector<Instruction>& out)
      : address_(address), out_(out) {
    size_t at = std::min(text.find_first_of(" \t"), text.size());
    mnemonic = text.substr(0, at);
    const size_t symbol = text.find('<');
    if (symbol != std::string::npos) symbol_ = text.substr(symbol + 1, text.find_first_of("@>") - symbol - 1);
    const size_t end = std::min({symbol, text.find(" # "), text.find("//"), text.size()});
    for (int depth = 0; at < end; ++at) {
      const char c = text[at];
      if (c == ' ' || c == '\t') continue;
      if (operands.empty()) operands.emplace_back();
      depth += int(c == '(' || c == '[') - int(c == ')' || c == ']');
      c == ',' && depth == 0 ? void(operands.emplace_back()) : operands.back().push_back(c);
    }
  }

  // Whether the mnemonic begins with one of these.
  bool is(std::initializer_list<const char*> starts) const {
    for (const char* start : starts) {
      if (mnemonic.rfind(start, 0) == 0) return true;
    }
    return false;
  }

  // `constants` is whatever else sets the result apart from that of the same operation on the same inputs.
  void emit(Instruction::Kind kind, Slot output, const std::vector<Slot>& inputs, Cost cost = {},
            const std::string& constants = "") {
    Instruction& made = out_.emplace_back(Instruction{kind, output});
    for (size_t i = 0; i < std::min(inputs.size(), made.inputs.size()); ++i) made.inputs[i] = inputs[i];
    made.cost = cost;
    made.address = address_;
    for (const char c : kind == Instruction::kOther ? mnemonic + constants : constants)
      made.name = made.name * 0x01000193 + c;
  }

  // A jump or a branch, to the last operand.
  void jump(Instruction::Kind kind, Slot condition = kZero) {
    emit(kind, kScratch, {condition});
    out_.back().target = std::strtoull(operands.back().c_str(), nullptr, 16);
  }

  void call() {
    const auto has = [&](const char* part) { return symbol_.find(part) != std::string::npos; };
    const Instruction::Kind kind = has("__sanitizer_cov_trace_pc") ? Instruction::kBranchHook
                                   : has("__tsan_")                ? Instruction::kAccessHook
                                   : has("announceUnsignedStep")   ? Instruction::kUnsignedStep
                                   : has("announceRestricted")     ? Instruction::kRestricted
                                                                   : Instruction::kCall;
    const bool isBinary = has("fm") || has("pow") || has("atan2") || has("hypot");
    emit(kind, kFirstVector, {kFirstVector, isBinary ? Slot(kFirstVector + 1) : kZero},
         has("syncGrid") ? kGridBarrier : costOfFunction(symbol_), symbol_);
  }

 private:
  uintptr_t address_;
  std::string symbol_;
  std::vector<Instruction>& out_;
};

}  // namespace mlp::analysis
