// Reads aarch64 code, as objdump prints it: the destination comes first.
#pragma once

#include <string>
#include <vector>

#include "base/spelling.h"
#include "instruction.h"

namespace mlp::analysis {

class ArmDecoder {
 public:
  static constexpr Slot kResult = 0;  // x0

  static void decode(Statement& s) {
    if (s.is({"ret"})) return s.emit(Instruction::kReturn, kScratch, {});
    if (s.mnemonic == "bl" || s.mnemonic == "blr") return s.call();
    if (s.mnemonic == "b") return s.jump(Instruction::kJump);
    if (s.is({"b."})) return s.jump(Instruction::kBranch, kFlags);
    if (s.is({"cbz", "cbnz", "tbz", "tbnz"})) return s.jump(Instruction::kBranch, slotOf(s.operands[0]));
    if (s.operands.size() < 2 || s.operands[0] == "sp" || s.is({"movk", "prfm"})) return;
    s.is({"ld", "st"}) ? access(s) : compute(s);
  }

 private:
  static Slot slotOf(const std::string& name) {
    if (name.size() < 2 || std::isdigit(name[1]) == 0) return kZero;
    if (name[0] == 'x' || name[0] == 'w') return kFirstInteger + std::stoi(name.substr(1));
    return std::string("vqdshb").find(name[0]) == std::string::npos
               ? kZero
               : kFirstVector + std::stoi(name.substr(1));
  }

  static int64_t numberOf(const std::string& operand) {
    return operand[0] == '#' ? std::strtoll(operand.c_str() + 1, nullptr, 0) : 0;
  }

  static void access(Statement& s) {
    const size_t count = s.is({"ldp", "stp"}) ? 2 : 1;
    const std::string& place = s.operands[count];
    std::vector<std::string> parts = splitAt(place.substr(1, place.find(']') - 1), ',');
    parts.resize(2);
    const char width = s.operands[0][0];
    const int words = width == 'q' ? 4 : width == 'x' || width == 'd' ? 2 : 1;
    for (size_t i = 0; i < count; ++i) {
      const Slot value = slotOf(s.operands[i]), index = slotOf(parts[1]);
      const int64_t offset = numberOf(parts[1]) + 4 * words * int(i);
      if (parts[0] != "sp" || index != kZero) {
        s.emit(s.is({"ld"}) ? Instruction::kLoad : Instruction::kStore, value,
               {slotOf(parts[0]), index, value}, {}, std::to_string(offset));
      } else if (s.is({"ld"})) {
        s.emit(Instruction::kMove, value, {stackWord(offset)});
      } else {
        for (int word = 0; word < words; ++word)
          s.emit(Instruction::kMove, stackWord(offset + 4 * word), {value});
      }
    }
  }

  static void compute(Statement& s) {
    const std::vector<std::string>& all = s.operands;
    const Slot output = slotOf(all[0]);
    if (all[1] == "sp") return s.emit(Instruction::kStackAddress, output, {stackWord(numberOf(all.back()))});
    const bool compares = s.is({"cmp", "cmn", "tst", "fcmp", "ccm", "fccm"});
    std::vector<Slot> inputs;
    std::string constants;
    for (size_t i = compares ? 0 : 1; i < all.size(); ++i) {
      if (slotOf(all[i]) == kZero || s.is({"adr"}))
        constants += all[i];
      else
        inputs.push_back(slotOf(all[i]));
    }
    const bool isDouble = all[0][0] == 'd';
    // A sum or a product of 64 bits is mostly an address, for which a GPU has one instruction.
    const bool takesTwo = all[0][0] == 'x' && s.is({"cmp", "and", "orr", "eor", "lsr", "asr"});
    Cost cost = isDouble ? kPlain64 : takesTwo ? kWide : kPlain;
    if (compares) return s.emit(Instruction::kComparison, kFlags, inputs, cost, constants);
    if (s.is({"mov", "fmov", "umov", "dup", "ins", "sxt", "uxt", "adr", "mrs"}))
      return s.emit(Instruction::kMove, output, inputs, {},
                    inputs.empty() ? constants : all[1].substr(std::min(all[1].find('['), all[1].size())));
    if (s.is({"madd", "msub", "smaddl", "umaddl"})) {
      inputs.resize(3, kZero);
      s.emit(Instruction::kProduct, kScratch, {inputs[0], inputs[1]}, cost);
      return s.emit(Instruction::kSum, output, {kScratch, inputs[2]}, cost);
    }

    Instruction::Kind kind = Instruction::kOther;
    if (s.is({"add"}))
      kind = Instruction::kSum;
    else if (s.is({"sub"}))
      kind = Instruction::kDifference;
    else if (s.is({"mul", "smull", "umull", "lsl", "sbfiz", "ubfiz", "neg"}))
      kind = Instruction::kProduct;
    else if (s.is({"fadd", "fsub"}))
      kind = Instruction::kFloatSum, constants = s.mnemonic;
    else if (s.is({"fmul", "fnmul"}))
      kind = Instruction::kFloatProduct;
    else if (s.is({"fdiv", "fsqrt"}))
      cost = isDouble ? kDivision64 : kDivision;
    else if (s.is({"sdiv", "udiv"}))
      cost = all[0][0] == 'x' ? kIntegerDivision64 : kIntegerDivision;
    else if (s.is({"fcvt", "frint", "clz", "cnt"}))
      cost = kConversion;
    else if (s.is({"fneg", "fabs"}))
      cost = {};  // a sign, which a GPU changes as it reads the value
    else if (s.is({"cs", "cinc", "cneg", "fcsel"}))
      cost = {2, 0, 0, 8}, inputs.push_back(kFlags);  // with the comparison
    s.emit(kind, output, inputs, cost, constants);
    if (s.is({"adds", "subs", "ands"})) s.emit(Instruction::kMove, kFlags, {output});
  }
};

}  // namespace mlp::analysis
