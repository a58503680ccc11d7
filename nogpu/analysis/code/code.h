// The functions of this program, each read from its disassembly when a kernel first comes to it.
#pragma once

#include <cxxabi.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "../../emulator/symbols.h"
#include "arm.h"
#include "x86.h"

namespace mlp::analysis {

#ifdef __aarch64__
using Decoder = ArmDecoder;
#else
using Decoder = X86Decoder;
#endif

inline Error missingTools() {
  return deviceError("the analysis needs Linux, GNU's binutils, and a program that has not been stripped");
}

// What a thread runs between one event and its next.
struct Path {
  std::vector<const Instruction*> instructions;
  size_t shared = 0;              // how many come before its last branch has parted the lanes
  const Loop* repeats = nullptr;  // whose next turn it begins
};

class Function {
 public:
  std::vector<Instruction> instructions;

  Function(uintptr_t first, uintptr_t end) {
    Decoder decoder;
    const std::string command = format("objdump -d --no-show-raw-insn --start-address=%zu --stop-address=%zu",
                                       size_t(first), size_t(end));
    for (const std::string& line : emulator::askBinutils(command, "")) {
      const size_t tab = line.find(":\t");
      if (tab == std::string::npos) continue;
      Statement statement(std::strtoull(line.c_str(), nullptr, 16), line.substr(tab + 2), instructions);
      decoder.decode(statement);
    }
    findLoops();
    findSources();
  }

  // The first at or after the address.
  size_t indexAt(uintptr_t address) const {
    const auto before = [&](const Instruction& each) { return each.address < address; };
    return std::partition_point(instructions.begin(), instructions.end(), before) - instructions.begin();
  }

  // The shortest way from one call to another that passes no branch hook, or to the function's end if `to` is
  // not here. No hook tells of a thread's own variables, so the way may pass those of accesses.
  Path search(const Instruction* from, const Instruction* to) const {
    std::map<const Instruction*, const Instruction*> cameFrom;
    const Instruction* const end = instructions.data() + instructions.size();
    const Instruction* last = nullptr;
    for (std::deque<const Instruction*> queue{from}; !queue.empty() && cameFrom.count(to) == 0;
         queue.pop_front()) {
      const Instruction* at = queue.front();
      if (at->kind == Instruction::kReturn || (at != from && at->kind == Instruction::kBranchHook)) {
        last = last != nullptr ? last : at;
        continue;
      }
      const auto visit = [&](const Instruction* next) {
        if (next < end && cameFrom.emplace(next, at).second) queue.push_back(next);
      };
      if (at->kind != Instruction::kJump) visit(at + 1);
      if (at->target >= instructions[0].address) visit(instructions.data() + indexAt(at->target));
    }

    Path path;
    if (cameFrom.count(to) != 0) last = to;
    for (const Instruction* next = last; next != nullptr;) {
      const Instruction* at = cameFrom.at(next);
      if (at == from) break;
      if (next <= at && next->loop != nullptr) path.repeats = next->loop;
      path.instructions.insert(path.instructions.begin(), next = at);
    }
    for (size_t i = 0; i < path.instructions.size(); ++i) {
      if (path.instructions[i]->kind == Instruction::kBranch) path.shared = i + 1;
    }
    return path;
  }

 private:
  void findLoops() {
    std::map<uintptr_t, uintptr_t> ends;
    for (const Instruction& each : instructions) {
      if (each.target >= instructions[0].address && each.target <= each.address)
        ends[each.target] = each.address;
    }
    for (const auto& [first, last] : ends) {  // the outer ones come first
      Loop& loop = loops_.emplace_back(Loop{first, last, instructions[indexAt(first)].loop});
      for (size_t i = indexAt(first); i < indexAt(last + 1); ++i) instructions[i].loop = &loop;
    }
    for (Instruction& each : instructions) {
      each.leavesLoop = each.kind == Instruction::kBranch && each.loop != nullptr &&
                        (each.address == each.loop->last || !each.loop->holds(each.target));
    }
  }

  struct InlinedCall {
    std::string function;
    std::string place;
  };

  // For each address, addr2line prints it, and then two lines for each call inlined there, innermost first.
  void findSources() {
    constexpr size_t kAtOnce = 4000;
    for (size_t first = 0; first < instructions.size(); first += kAtOnce) {
      std::string addresses;
      for (size_t i = first; i < std::min(first + kAtOnce, instructions.size()); ++i)
        addresses += format("%zx ", size_t(instructions[i].address));
      const std::vector<std::string> lines = emulator::askBinutils("addr2line -a -f -i -e", addresses);
      if (lines.empty()) throw missingTools();
      for (size_t at = 0, i = first; at < lines.size(); ++i) {
        std::vector<InlinedCall> calls;
        for (++at; at + 1 < lines.size() && lines[at].rfind("0x", 0) != 0; at += 2)
          calls.push_back({lines[at], lines[at + 1]});
        place(instructions.at(i), calls);
      }
    }
  }

  static void place(Instruction& each, const std::vector<InlinedCall>& calls) {
    const auto own = std::find_if(calls.begin(), calls.end(), [](const InlinedCall& call) {
      return emulator::isProgramsOwn(call.place);
    });
    if (own != calls.end()) {
      const size_t colon = own->place.rfind(':'), name = own->place.rfind('/') + 1;
      each.line = {own->place.substr(name, colon - name),
                   int(std::strtol(&own->place[colon + 1], nullptr, 10))};
    }
    if (own == calls.begin() || own[-1].place.find("/lib/nogpu/") == std::string::npos) return;
    const std::unique_ptr<char, void (*)(void*)> plain(
        abi::__cxa_demangle(own[-1].function.c_str(), nullptr, nullptr, nullptr), std::free);
    each.builtIn = plain ? plain.get() : own[-1].function;
    if (calls[0].function.find("switchContext") != std::string::npos) each.output = kScratch;
    priceBuiltIn(each);
  }

  // What the emulator does for one of CUDA's functions is not what a GPU does.
  static void priceBuiltIn(Instruction& each) {
    std::string name = each.builtIn.substr(0, each.builtIn.find_first_of("(<"));
    name.erase(0, name.find_last_of(": ") + 1);
    if (name == "min" || name == "max") return;
    const bool isRsqrt = name.find("rsqrt") != std::string::npos;
    const bool isFast =
        isRsqrt || name == "fdividef" || (name.rfind("__", 0) == 0 && name.find("_r") == std::string::npos);
    if (each.cost.latency > kConversion.latency) {
      const bool isDivision = each.kind == Instruction::kOther && each.inputs[1] != kZero;
      if (isFast && each.cost.doubles == 0) each.cost = kApproximation;
      if (isRsqrt && isDivision) each.cost = {};
    } else if (each.kind == Instruction::kBranch) {
      each.inputs[0] = kZero;
    } else if (each.kind != Instruction::kFloatSum && each.kind != Instruction::kFloatProduct &&
               name.find("fma") == std::string::npos) {
      each.cost = {};
    }
  }

  std::deque<Loop> loops_;
};

class Code {
 public:
  // The call that returns to this address.
  const Instruction& callBefore(const void* returnAddress) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const uintptr_t address = uintptr_t(returnAddress) - base_;
    const Function& function = functionAt(address - 1);
    return function.instructions.at(function.indexAt(address) - 1);
  }

  // With no `to`, the way to the thread's end.
  const Path& between(const Instruction& from, const Instruction* to) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto [found, isNew] = paths_.try_emplace({&from, to});
    // One call may report several events.
    if (isNew && (to != &from || from.kind == Instruction::kBranchHook))
      found->second = functionAt(from.address).search(&from, to);
    return found->second;
  }

 private:
  const Function& functionAt(uintptr_t address) {
#ifndef __linux__
    throw missingTools();
#endif
    if (starts_.empty()) {
      for (const std::string& line : emulator::askBinutils("nm -n --defined-only", ""))
        starts_.push_back(std::strtoull(line.c_str(), nullptr, 16));
    }
    const auto next = std::upper_bound(starts_.begin(), starts_.end(), address);
    if (next != starts_.begin() && next != starts_.end()) {
      const Function& function = functions_.try_emplace(next[-1], next[-1], *next).first->second;
      if (!function.instructions.empty()) return function;
    }
    throw missingTools();
  }

  const uintptr_t base_ = emulator::findImage().base;
  std::mutex mutex_;
  std::vector<uintptr_t> starts_;
  std::map<uintptr_t, Function> functions_;
  std::map<std::pair<const Instruction*, const Instruction*>, Path> paths_;
};

}  // namespace mlp::analysis
