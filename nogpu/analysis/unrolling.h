// How nvcc unrolls a loop. The rules are read from the machine code that CUDA 13.0 makes for sm_90.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace mlp::analysis {

constexpr int kMostWordsInFlight = 32;  // of a thread's loads: each needs a register

// A loop that a warp is in. What kind it is shows in its first turns.
struct OpenLoop {
  int turns;
  int pragma;       // the count of its #pragma unroll; 0 if that gave none, and negative if there is none
  bool isUnsigned;  // its counter, or the step
  double instructionsBefore;
  int turn = 0;
  int bodyStart = 0;       // the first turn of the unrolled body
  uint32_t test = 0;       // the symbol that its exit last looked at; see schedule.h
  uint32_t step = 0;       // by how much that moves in a turn, which is 0 for a constant step
  bool isConstant = true;  // whether the compiler knows the number of turns
  bool isCounted = true;   // whether they can be counted before it begins
  bool isSimple = true;    // with no barrier and no loop left inside

  // Laid out whole, with no branch and no counter.
  bool isFolded() const { return isConstant && (pragma == 0 || turns <= (pragma > 0 ? pragma : 64)); }

  // Takes note of a branch that may leave the loop. Returns whether it only counts the turns.
  bool isCountedBy(uint32_t symbol) {
    if (symbol == 0) return isCounted;
    const uint32_t moved = symbol - std::exchange(test, symbol);
    isConstant = false;
    isCounted &= turn < 2 || moved == step;
    step = moved;
    return isCounted;
  }

  // `instructions` are the warp's so far. Returns the turns of the unrolled body that ends here, or 0.
  int beginTurn(double instructions) {
    const int made = turn - bodyStart;
    const bool ends = turn > 0 && !isFolded() && made >= bodyTurns(instructionsInATurn(instructions));
    if (ends) bodyStart = turn;
    ++turn;
    return ends ? made : 0;
  }

  // In a loop that stays one, nvcc spends fewer registers on early loads, and fewer still beside much
  // arithmetic.
  int wordsInFlight(double instructions) const {
    if (isFolded() || !isSimple) return kMostWordsInFlight;
    return instructionsInATurn(instructions) > 16 ? 8 : 16;
  }

 private:
  double instructionsInATurn(double instructions) const {
    return (instructions - instructionsBefore) / std::max(turn, 1);
  }

  // A body that the turns which are left do not fill is skipped. Unasked, nvcc unrolls 4 times, or 16 if a
  // turn is short and the step a signed constant, and has smaller bodies for the rest.
  int bodyTurns(double length) const {
    const int left = turns - bodyStart;
    if (pragma > 0) return left >= pragma ? pragma : 1;
    if (!isCounted || !isSimple || (isUnsigned && step != 0)) return 1;
    const bool isPlain = isConstant || (step == 0 && !isUnsigned);
    for (int size = length <= 10 && isPlain ? 16 : length <= 64 ? 4 : 1; size >= 4; size /= 2) {
      if (left >= size) return size;
    }
    return 1;
  }
};

}  // namespace mlp::analysis
