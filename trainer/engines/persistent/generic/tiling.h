// Cuts each stage into tasks: of the tiles that fit, it takes those that cost.h finds quickest.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "program_writer.h"

namespace mlp::persistent::generic {

// Stages that run side by side. Their tasks are dealt round-robin, each stage going on from where the last
// stopped. Empty if none fit.
using Stages = std::vector<Stage>;

constexpr int kMostLayers = 64;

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

  // Task 0 has a whole tile, so it stands for all of a stage's tasks. A smaller tile at an edge may choose
  // split-K where task 0 does not, but only within the tileBytes found here.
  Demand demandOf(const Stages& stages) const {
    Demand demand{stages.empty() ? HUGE_VAL : 0};
    double cycles[kMostLayers + 1];
    for (size_t i = 0; i < stages.size(); ++i) {
      const TaskCode code = stages[i].emit(step_, 0);
      const int64_t programBytes = ProgramWriter::mostBytes(stages[i], code, blocks_);
      if (!code.fits() || code.sharedBytes() + programBytes > sharedBytes_) return {HUGE_VAL};
      demand.tileBytes = greater(demand.tileBytes, int(code.sharedBytes()));
      demand.programBytes += int(programBytes);
      cycles[i] = code.cyclesFor(stages[i].chunks());
    }
    // The busiest block is one that takes some stage's first task.
    int block = 0;
    for (const Stage& begun : stages) {
      double busy = 0;
      int turn = block;
      for (size_t i = 0; i < stages.size(); ++i) {
        const int tasks = int(stages[i].tasks());
        busy += cycles[i] * ceilDiv(tasks - turn, blocks_);
        turn = (turn + blocks_ - tasks % blocks_) % blocks_;
      }
      demand.cycles = greater(demand.cycles, busy);
      block = int((block + begun.tasks()) % blocks_);
    }
    return demand;
  }

  int layerCount() const { return space_.layerCount(); }

  // For a weight-stationary layer, all that is left is to add up its K splits and activate them.
  Stages forward(int l) const {
    if (l == 0 && step_.strategy.isStationary()) return addSplits();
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
    const bool local = step_.strategy.local, half = space_.isHalf();
    const int share = local ? step_.partRows() : ceilDiv(space_.batch(), greater(freeBlocks(), 1));
    if (local && !half && share > kMostChunkRows) return {};
    std::vector<int> heights =
        local && (!half || step_.strategy.inShared) ? std::vector{share} : sides(share);
    if (!half && !local) heights.insert(heights.end(), {2, 1});
    if (step_.strategy.receivesSplits())
      heights = {share, roundUp(share, 2), roundUp(share, 4)};  // one chunk
    const std::vector<int> memoryUses = local && half ? std::vector{0, 1, 2, 3} : std::vector{0};
    return quickest(heights, memoryUses, [&](int rows, int bits) {
      const SharedMemoryUse memoryUse{(bits & 1) != 0 && rows < share,
                                      (bits & 2) != 0 && step_.relu && !step_.strategy.inShared};
      return Stages{{Stage::kFused,
                     0,
                     local ? overParts(rows) : overRows(roundUp(share, rows), rows),
                     {},
                     {},
                     memoryUse}};
    });
  }

  Stage stationary(Stage::Work work) const {
    const BatchCut whole = overRows(space_.batch(), space_.batch());
    return {work,
            0,
            whole,
            {space_.width(0), space_.splitTerms()},
            {space_.width(1), step_.strategy.stationaryCols}};
  }

  // The gradients of the first layer, and of all from `lowest` on.
  Stages gradients(int lowest = 1) const {
    std::vector<int> layers;
    for (int l = space_.layerCount() - 1; l >= lowest; --l) layers.push_back(l);
    if (!step_.strategy.isStationary()) layers.push_back(0);
    const Stages update =
        step_.strategy.isStationary() ? Stages{stationary(Stage::kStationaryUpdate)} : Stages();
    const Stages whole = gradients(layers, step_.partRows(), update);
    return whole.empty() && space_.isHalf() && lowest == 1 ? gradients(layers, 64, update) : whole;
  }

  // A layer's dH·Wᵀ and Hᵀ·dH side by side, since both need only its dH. Small tasks are bound by latency, so
  // each may do with about half of the blocks.
  Stages backwardBesideGradient(int l) const {
    return quickest({3, 4, 5}, {0}, [&](int eighths, int /*unused*/) {
      Stages both = Tiler(step_, greater(blocks_ * eighths / 8, 1), sharedBytes_).backward(l);
      if (both.empty() || both[0].tasks() >= blocks_) return Stages();
      const Stages gradient =
          Tiler(step_, blocks_ - int(both[0].tasks()), sharedBytes_).gradients({l}, step_.partRows(), {});
      if (gradient.empty()) return Stages();
      both.push_back(gradient[0]);
      return both;
    });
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

  Stages addSplits() const {
    const int outputs = space_.width(1);
    std::vector<int> heights = sides(ceilDiv(space_.batch(), blocks_));
    heights.insert(heights.end(), {2, 1});
    return quickest(heights, sides(outputs), [&](int rows, int side) {
      return Stages{{Stage::kAddSplits, 0, overRows(rows, rows), {}, {outputs, side}}};
    });
  }

  // The blocks that may take the later layers: with specialised blocks, those that are not weight-stationary.
  int freeBlocks() const {
    return step_.strategy.specialized ? blocks_ - int(stationary(Stage::kStationaryUpdate).tasks()) : blocks_;
  }

  static int64_t dealtTasks(const Stages& stages) {
    int64_t tasks = 0;
    for (const Stage& stage : stages) tasks += stage.work == Stage::kStationaryUpdate ? 0 : stage.tasks();
    return tasks;
  }

  // The quickest of make(first, second), for all of those. If the seconds are ever shorter sides, it stops
  // once there are many tasks, and over two for each block, since more would only add to their overhead.
  Stages quickest(const std::vector<int>& firsts, const std::vector<int>& seconds,
                  const std::function<Stages(int, int)>& make) const {
    Stages best;
    double least = HUGE_VAL;
    for (const int first : firsts) {
      for (const int second : seconds) {
        Stages stages = make(first, second);
        const int64_t tasks = dealtTasks(stages);
        if (step_.strategy.specialized && tasks > freeBlocks()) break;
        const double cycles = demandOf(stages).cycles;
        if (cycles < least) best = std::move(stages);
        least = lesser(least, cycles);
        if (cycles < HUGE_VAL && tasks > 2 * greater(blocks_, 32) && seconds.front() > seconds.back()) break;
      }
    }
    return best;
  }

  // One size of tile serves all these layers. The stages `beside` follow theirs.
  Stages gradients(const std::vector<int>& layers, int chunkRows, const Stages& beside) const {
    int tallest = 1, widest = 1;
    for (const int l : layers) {
      tallest = greater(tallest, space_.width(l));
      widest = greater(widest, space_.width(l + 1));
    }
    return quickest(sides(tallest), sides(widest), [&](int down, int across) {
      Stages stages;
      for (const int l : layers)
        stages.push_back({Stage::kGradient,
                          l,
                          overParts(chunkRows),
                          {space_.width(l), down},
                          {space_.width(l + 1), across}});
      stages.insert(stages.end(), beside.begin(), beside.end());
      return stages;
    });
  }

  const StepShape& step_;
  const Workspace& space_;
  int blocks_, sharedBytes_;
};

}  // namespace mlp::persistent::generic
