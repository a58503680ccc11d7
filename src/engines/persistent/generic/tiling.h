// Cuts each stage into tasks: of the tiles that fit, it takes those that cost.h finds quickest.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "stage.h"

namespace mlp::persistent::generic {

// Stages that run side by side. Their tasks are dealt round-robin, each stage going on from where the last
// stopped. Empty if none fit.
using Stages = std::vector<Stage>;

// What some stages take of a block.
struct Demand {
  double cycles = 0;  // infinite if they do not fit
  int tileBytes = 0, programBytes = 0;
};

// The sides to try for tiles that cover `extent`, the longest first.
inline std::vector<int> sidesFor(int extent, int multiple) {
  const int longest = lesser(4 * kThreads, roundUp(extent, multiple));
  std::vector<int> sides;
  for (int tiles = 1; sides.empty() || sides.back() > multiple; tiles += greater(tiles / 4, 1)) {
    const int exact = roundUp(ceilDiv(extent, tiles), multiple);
    for (const int side : {exact > multiple ? roundUp(exact, 2 * multiple) : exact, exact}) {
      if (side <= longest && (sides.empty() || side < sides.back())) sides.push_back(side);
    }
  }
  return sides;
}

class Tiler {
 public:
  Tiler(const StepShape& step, int blocks, int sharedBytes)
      : step_(step), space_(step.space), blocks_(blocks), sharedBytes_(sharedBytes) {}

  // Task 0 has a whole tile, and stands for all of a stage's. An edge's may split K where that one does not,
  // but only within the tileBytes found here.
  Demand demandOf(const Stages& stages) const {
    Demand demand{stages.empty() ? HUGE_VAL : 0};
    std::vector<double> busy(blocks_);
    int64_t tasksBefore = 0;
    for (const Stage& stage : stages) {
      const Draft draft = stage.draft(step_, 0);
      const int64_t programBytes = ProgramWriter::mostBytes(stage, draft, blocks_);
      if (!draft.fits() || draft.sharedBytes() + programBytes > sharedBytes_) return {HUGE_VAL};
      demand.tileBytes = greater(demand.tileBytes, int(draft.sharedBytes()));
      demand.programBytes += int(programBytes);

      const double each = draft.cyclesFor(stage.chunks());
      const int tasks = int(stage.tasks()), first = int(tasksBefore % blocks_);
      for (int turn = 0; turn < lesser(tasks, blocks_); ++turn) {
        double& block = busy[first + turn < blocks_ ? first + turn : first + turn - blocks_];
        block += each * (tasks / blocks_ + int(turn < tasks % blocks_));
        demand.cycles = greater(demand.cycles, block);
      }
      tasksBefore += tasks;
    }
    return demand;
  }

  Stages forward(int l) const {
    const int outputs = space_.width(l + 1);
    return quickest(sides(space_.batch()), sides(outputs), [&](int rows, int side) {
      return Stages{{Stage::kForward, l, overRows(rows, rows), {}, {outputs, side}}};
    });
  }

  Stages backward(int l) const {
    const int inputs = space_.width(l);
    return quickest(sides(space_.batch()), sides(inputs), [&](int rows, int side) {
      return Stages{{Stage::kBackward, l, overRows(rows, rows), {inputs, side}, {}}};
    });
  }

  // A local task is one part of the batch, and only float16 can take that in chunks. Any other is the block's
  // share, rounded up to whole chunks.
  Stages fused() const {
    const bool local = step_.strategy.local, half = space_.operandBytes() == 2;
    const int share = local ? step_.partRows() : ceilDiv(space_.batch(), blocks_);
    if (local && !half && share > kMostChunkRows) return {};
    std::vector<int> heights =
        local && (!half || step_.strategy.inShared) ? std::vector{share} : sides(share);
    if (!half && !local) heights.insert(heights.end(), {2, 1});
    return quickest(heights, {0}, [&](int rows, int /*unused*/) {
      return Stages{
          {Stage::kFused, 0, local ? overParts(rows) : overRows(roundUp(share, rows), rows), {}, {}}};
    });
  }

  Stages gradients() const {
    const Stages whole = gradients(step_.partRows());
    return whole.empty() && space_.operandBytes() == 2 ? gradients(64) : whole;
  }

  // A stage over runs of the padded parameters.
  Stages runs(Stage::Work work) const {
    const int parameters = space_.regions().parameterBytes / 4;
    return quickest(sidesFor(ceilDiv(parameters, blocks_), kSectorBytes / 4), {0},
                    [&](int run, int /*unused*/) {
                      return Stages{{work, 0, once(), {}, {parameters, run}}};
                    });
  }

  Stages sumSquares() const { return {{Stage::kSumSquares, 0, once(), {}, {space_.chunks(), 1}}}; }

 private:
  std::vector<int> sides(int extent) const { return sidesFor(extent, space_.padding()); }

  BatchCut overRows(int taskRows, int chunkRows) const {
    return {ceilDiv(space_.batch(), taskRows), taskRows, chunkRows};
  }
  BatchCut overParts(int chunkRows) const {
    return {step_.strategy.parts, step_.strategy.partRows, chunkRows};
  }
  BatchCut once() const { return {1, space_.padding(), space_.padding()}; }

  // The quickest of make(first, second), for all of those.
  template <class Make>
  Stages quickest(const std::vector<int>& firsts, const std::vector<int>& seconds, Make make) const {
    Stages best;
    double least = HUGE_VAL;
    for (const int first : firsts) {
      for (const int second : seconds) {
        Stages stages = make(first, second);
        const double cycles = demandOf(stages).cycles;
        if (cycles >= least) continue;
        least = cycles;
        best = std::move(stages);
      }
    }
    return best;
  }

  // One size of tile serves all layers. The last layer's deltas are the first to be there.
  Stages gradients(int chunkRows) const {
    int tallest = 0, widest = 0;
    for (int l = 0; l < space_.layerCount(); ++l) {
      tallest = greater(tallest, space_.width(l));
      widest = greater(widest, space_.width(l + 1));
    }
    return quickest(sides(tallest), sides(widest), [&](int down, int across) {
      Stages stages;
      for (int l = space_.layerCount() - 1; l >= 0; --l)
        stages.push_back({Stage::kGradient,
                          l,
                          overParts(chunkRows),
                          {space_.width(l), down},
                          {space_.width(l + 1), across}});
      return stages;
    });
  }

  const StepShape& step_;
  const Workspace& space_;
  int blocks_, sharedBytes_;
};

}  // namespace mlp::persistent::generic
