// Reads x86-64 code, as objdump prints it: the destination comes last.
#pragma once

#include <string>
#include <vector>

#include "base/spelling.h"
#include "instruction.h"

namespace mlp::analysis {

class X86Decoder {
 public:
  static constexpr Slot kResult = 6;  // rax

  // The statements of one function, in order.
  void decode(Statement& s) {
    const std::vector<std::string>& all = s.operands;
    if (s.is({"ret"})) return s.emit(Instruction::kReturn, kScratch, {});
    if (s.is({"call"})) return s.call();
    if (s.is({"cltd", "cqto"})) return s.emit(Instruction::kMove, kRemainder, {kZero});
    if (all.empty() || all[0][0] == '*' || s.mnemonic == "pop" ||
        s.is({"nop", "cs", "data16", "push", "rep", "notrack", "xchg"}))
      return;
    if (s.is({"jmp"})) return s.jump(Instruction::kJump);
    if (s.is({"j"})) return s.jump(Instruction::kBranch, s.is({"jp", "jnp"}) ? kZero : kFlags);
    hasFrame_ |= ++statements_ < 8 && all == std::vector<std::string>{"%rsp", "%rbp"};
    if (all.back() == "%rsp") return;

    if (s.is({"lea"})) return formAddress(s);
    s.mnemonic.erase(0, size_t(isAvx_ = s.is({"v"})));
    if (s.is({"mov", "broadcast", "pbroadcast", "shuf", "unpck", "pshuf", "punpck", "insert", "extract",
              "pinsr", "pextr", "permil"}))
      return move(s);
    compute(s);
  }

 private:
  static constexpr Slot kRemainder = 2;  // rdx

  struct Memory {
    int64_t offset = 0;
    Slot base = kZero;
    Slot index = kZero;
    bool onStack = false;

    bool isSlot() const { return onStack && index == kZero; }
  };

  static bool isMemory(const std::string& operand) {
    return operand.find_first_of("(:") != std::string::npos || operand.find_first_of("%$") != 0;
  }

  static Slot slotOf(const std::string& name) {
    if (name.size() < 3 || name[0] != '%' || name == "%rip") return kZero;
    if (name.compare(2, 2, "mm") == 0) return kFirstVector + std::stoi(name.substr(4));
    if (name[1] == 'r' && std::isdigit(name[2]) != 0) {
      const int number = std::stoi(name.substr(2));
      return number < 10 ? number - 4 : number;
    }
    // Each has a name for each width, such as rdx, edx, dx and dl.
    const std::string core = name.substr(name[1] == 'r' || name[1] == 'e' ? 2 : 1, 2);
    const char* const kCores[] = {"di", "si",       "dx dl dh", "cx cl ch", "",
                                  "",   "ax al ah", "bx bl bh", "bp",       "sp"};
    for (Slot slot = 0; slot < 10; ++slot) {
      if (std::string(kCores[slot]).find(core) != std::string::npos) return slot;
    }
    return kZero;
  }

  Memory memoryOf(const std::string& operand) const {
    Memory memory{std::strtoll(operand.c_str(), nullptr, 16)};
    const size_t open = operand.find('(');
    if (open == std::string::npos) return memory;
    const std::vector<std::string> parts = splitAt(operand.substr(open + 1, operand.size() - open - 2), ',');
    memory.onStack = parts[0] == "%rsp" || (hasFrame_ && parts[0] == "%rbp");
    memory.base = slotOf(parts[0]);
    memory.index = parts.size() > 1 ? slotOf(parts[1]) : kZero;
    return memory;
  }

  static Slot baseOf(Statement& s, const Memory& memory) {
    if (memory.onStack) s.emit(Instruction::kStackAddress, kScratch + 1, {stackWord(memory.offset)});
    return memory.onStack ? kScratch + 1 : memory.base;
  }

  Slot read(Statement& s, const std::string& operand) const {
    if (operand == "%rsp") return baseOf(s, memoryOf("(%rsp)"));
    if (!isMemory(operand)) return slotOf(operand);
    if (operand == "%fs:0x0") return kZero;  // where this CPU thread's variables are
    const Memory memory = memoryOf(operand);
    if (memory.isSlot()) return stackWord(memory.offset);
    s.emit(Instruction::kLoad, kScratch, {baseOf(s, memory), memory.index}, {}, operand);
    return kScratch;
  }

  void write(Statement& s, const std::string& operand, Slot value, int words = 1,
             const std::string& constant = "") const {
    if (!isMemory(operand)) return s.emit(Instruction::kMove, slotOf(operand), {value}, {}, constant);
    const Memory memory = memoryOf(operand);
    if (!memory.isSlot())
      return s.emit(Instruction::kStore, kScratch, {baseOf(s, memory), memory.index, value});
    for (int word = 0; word < words; ++word)
      s.emit(Instruction::kMove, stackWord(memory.offset + 4 * word), {value}, {}, constant);
  }

  static bool isWide(const std::string& operand) {
    return operand.rfind("%r", 0) == 0 && operand.find_first_of("dwb", 3) == std::string::npos;
  }

  // With one register twice, it multiplies.
  void formAddress(Statement& s) const {
    const Memory memory = memoryOf(s.operands[0]);
    const Cost cost = memory.base == memory.index && isWide(s.operands[1]) ? kWideProduct : kPlain;
    s.emit(Instruction::kSum, slotOf(s.operands[1]), {baseOf(s, memory), memory.index}, cost,
           std::to_string(memory.offset));
  }

  // A shuffle picks a member of a vector, which on a GPU is a register of its own.
  void move(Statement& s) const {
    const std::string& from = s.operands[s.operands[0][0] == '$' && s.operands.size() > 2 ? 1 : 0];
    const int words = s.is({"movdq", "movap", "movup"}) ? (from[1] == 'y' ? 8 : 4)
                      : s.is({"movq", "movlp"})         ? 2
                                                        : 1;
    const bool isWhole = s.is({"mov"}) && s.operands.size() == 2;
    write(s, s.operands.back(), read(s, from), words,
          isWhole && from[0] != '$' ? "" : s.mnemonic + s.operands[0]);
  }

  void compute(Statement& s) const {
    const std::vector<std::string>& all = s.operands;
    if (s.is({"xor", "pxor"}) && all[0] == all[1]) return write(s, all.back(), kZero);
    const char type = s.mnemonic.back();
    const bool isFloat = s.mnemonic.size() > 3 && s.mnemonic[s.mnemonic.size() - 2] == 's' &&
                         (type == 's' || type == 'd') && !s.is({"cmov", "set"});
    // A sum or a product of 64 bits is mostly an address, for which a GPU has one instruction.
    const bool takesTwo = isWide(all.back()) && !s.is({"add", "sub", "imul", "shl", "sal"});
    const Cost plain = isFloat && type == 'd' ? kPlain64 : takesTwo ? kWide : kPlain;
    const bool onlyWrites = s.is({"set", "cvt", "sqrt", "round", "popcnt", "bsf", "bsr", "tzcnt", "lzcnt"}) ||
                            (all.size() > 2 && !s.is({"fm", "fnm"})) ||
                            (isAvx_ && all.size() == 2 && !s.is({"comi", "ucomi"}));
    const size_t count = s.is({"cvt", "sqrt"}) ? 1 : s.is({"round"}) ? 2 : all.size() - size_t(onlyWrites);
    std::vector<Slot> inputs;
    std::string constants = s.is({"inc", "dec"}) ? "1" : "";
    for (size_t i = count; i-- > 0;) {
      if (all[i][0] == '$')
        constants += all[i];
      else
        inputs.push_back(read(s, all[i]));
    }

    if (s.is({"comi", "ucomi", "test", "bt"}) || (s.is({"cmp"}) && !isFloat))
      return s.emit(Instruction::kComparison, kFlags,
                    {inputs[0], inputs.back() == inputs[0] ? kZero : inputs.back()}, plain, constants);
    if (!isFloat && s.is({"div", "idiv", "mul", "imul"}) && all.size() == 1) {
      const Cost cost = s.is({"mul", "imul"})           ? kWideProduct
                        : type == 'q' || isWide(all[0]) ? kIntegerDivision64
                                                        : kIntegerDivision;
      s.emit(Instruction::kOther, kResult, {kResult, inputs[0]}, cost);
      return s.emit(Instruction::kMove, kRemainder, {kResult}, {}, "remainder");
    }
    const bool readsFlags = s.is({"set", "cmov", "adc", "sbb"});
    if (readsFlags) inputs.push_back(kFlags);

    Instruction::Kind kind = Instruction::kOther;
    Cost cost = plain;
    if (s.is({"add", "sub"}) && isFloat)
      kind = Instruction::kFloatSum;
    else if (s.is({"mul"}) && isFloat)
      kind = Instruction::kFloatProduct;
    else if (s.is({"add", "inc", "dec"}))
      kind = Instruction::kSum;
    else if (s.is({"sub"}))
      kind = Instruction::kDifference;
    else if (s.is({"imul", "shl", "sal", "neg"}))
      kind = Instruction::kProduct;
    else if (s.is({"div", "sqrt"}))
      cost = type == 'd' ? kDivision64 : kDivision;
    else if (s.is({"cvtsi"}))
      cost = kPlain;
    else if (s.is({"cvt", "round", "popcnt", "bsf", "bsr", "tzcnt", "lzcnt"}))
      cost = kConversion;
    else if (s.is({"xorp", "andp", "orp", "andnp"}))
      cost = {};  // a sign, which a GPU changes as it reads the value
    else if (readsFlags)
      cost = {2, 0, 0, 8};  // with the comparison
    s.emit(kind, kScratch, inputs, cost, kind == Instruction::kFloatSum ? s.mnemonic : constants);
    if (all.back().find("mm") == std::string::npos && !readsFlags)
      s.emit(Instruction::kMove, kFlags, {kScratch});
    write(s, all.back(), kScratch);
  }

  int statements_ = 0;
  bool hasFrame_ = false;  // whether rbp points into the stack
  bool isAvx_ = false;
};

}  // namespace mlp::analysis
