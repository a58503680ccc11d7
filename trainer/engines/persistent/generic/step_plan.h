// Puts one Strategy's stages in order, gives them to blocks, and adds up their cost.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tiling.h"

namespace mlp::persistent::generic {

struct StepPlan {
  Demand demand{HUGE_VAL};
  Strategy strategy{};
  Stages stages;
  int blocks = 0;
};

// The tiles of the layers that are not fused. They hardly depend on which those are, so strategies share
// them.
struct TiledLayers {
  std::vector<Stages> forward, backward, backwardBesideGradient;
  Stages gradients;

  explicit TiledLayers(const Tiler& tiler) {
    for (int l = 0; l < tiler.layerCount(); ++l) {
      forward.push_back(tiler.forward(l));
      backward.push_back(l > 0 ? tiler.backward(l) : Stages());
    }
    cutBatch(tiler);
  }

  // For the tiler's way to cut the batch, on which only the gradients depend.
  void cutBatch(const Tiler& tiler) {
    gradients = tiler.gradients();
    backwardBesideGradient = {Stages()};
    for (int l = 1; l < tiler.layerCount(); ++l)
      backwardBesideGradient.push_back(tiler.backwardBesideGradient(l));
  }
};

class StepPlanner {
 public:
  StepPlanner(const StepShape& step, int blocks, int sharedBytes)
      : step_(step), strategy_(step.strategy), tiler_(step, blocks, sharedBytes), blocks_(blocks) {}

  // Its cycles are infinite if it does not fit.
  StepPlan plan(const TiledLayers& layers) && {
    if (!step_.space.fits() || (strategy_.isStationary() && !step_.space.polled())) return {};
    const Stages fused = tiler_.fused();
    if (fused.empty()) return {};
    plan_ = {{step_.model.publish(step_.space, blocks_), 0, ProgramWriter::kBytesPerStep}, strategy_, {}, 0};

    const int tiled = strategy_.firstFused;
    const bool barriers = !step_.space.polled();
    if (strategy_.isStationary()) append({tiler_.stationary(Stage::kStationaryForward)}, false, kForwardDone);
    const Milestone inputsDone = strategy_.isStationary() ? kGathered : kForwardDone;
    for (int l = int(strategy_.receivesSplits()); l < tiled; ++l)
      append(layers.forward[l], barriers, l + 1 == tiled ? inputsDone : kNoMilestone);
    if (strategy_.specialized) nextBlock_ = int(plan_.stages.front().tasks());
    append(fused, barriers, kRowsDone);
    for (int l = tiled - 1; l > 0; --l) {
      const Milestone done = l == 1 ? kLastDeltas : l + 1 == tiled ? kFirstDeltas : kNoMilestone;
      if (strategy_.overlaps) nextBlock_ = 0;  // so the backward pass stays on the same blocks
      append((strategy_.overlaps ? layers.backwardBesideGradient : layers.backward)[l], barriers, done);
    }
    const Stages gradients = strategy_.overlaps ? tiler_.gradients(tiled) : layers.gradients;
    if (!strategy_.local) append(gradients, !strategy_.isStationary());
    if (plan_.demand.cycles == HUGE_VAL) return {};

    strategy_.isStationary() ? placeStationaryBlocks(fused[0], int(gradients.size())) : appendUpdate();
    if (blocks_ == 1) plan_.demand.cycles *= CostModel::kWithoutOverlap;
    return std::move(plan_);
  }

 private:
  // A stage's tasks start at the first block that the stage before it left idle, which has fetched its
  // weights by the time that stage ends.
  void append(const Stages& stages, bool barrier = true, Milestone milestone = kNoMilestone) {
    const Demand demand = tiler_.demandOf(stages);
    plan_.demand.cycles += demand.cycles;
    if (demand.cycles == HUGE_VAL) return;
    if (blocks_ > 1) plan_.demand.cycles += barrier ? CostModel::kBarrier : CostModel::kPoll;
    plan_.demand.tileBytes = greater(plan_.demand.tileBytes, demand.tileBytes);
    plan_.demand.programBytes += demand.programBytes;
    for (Stage stage : stages) {
      stage.firstBlock = nextBlock_;
      nextBlock_ = int((nextBlock_ + stage.tasks()) % blocks_);
      plan_.blocks = greater(plan_.blocks, int(lesser<int64_t>(stage.firstBlock + stage.tasks(), blocks_)));
      plan_.stages.push_back(stage);
    }
    plan_.stages.back().endsInBarrier = barrier;
    plan_.stages.back().milestone = milestone;
  }

  // What is left to do if the gradient's own tasks cannot apply it.
  void appendUpdate() {
    const bool clips = step_.job.common().clipNorm > 0;
    if (clips ? strategy_.parts > 1 : !step_.appliesAtOnce(plan_.stages.back().batch.chunkRows))
      append(tiler_.runs(Stage::kAddParts));
    if (clips) {
      append(tiler_.sumSquares());
      append(tiler_.runs(Stage::kClipAndApply));
    }
    plan_.stages.back().milestone = kStepDone;
  }

  // The weight-stationary blocks are the first, and the other layers' gradients go to the last. The step's
  // grid barrier guards only those layers' weights, so a weight-stationary block arrives at it before its
  // update.
  void placeStationaryBlocks(const Stage& fused, int lastStages) {
    Stages& stages = plan_.stages;
    const Stage forward = stages.front();
    int64_t otherTasks = 0;
    for (auto stage = stages.rbegin(); stage != stages.rbegin() + lastStages; ++stage) {
      if (stage->work == Stage::kGradient) otherTasks += stage->tasks();
      stage->firstBlock = int(otherTasks * (blocks_ - 1) % blocks_);  // minus otherTasks
    }
    stages.end()[-2].endsInBarrier = true;
    stages.back().milestone = kStepDone;
    const Stages transfers{tiler_.stationary(Stage::kStationaryFill),
                           tiler_.stationary(Stage::kStationaryGather),
                           tiler_.stationary(Stage::kStationaryDrain)};
    plan_.demand.programBytes += tiler_.demandOf(transfers).programBytes;
    const auto isFused = [](const Stage& stage) { return stage.work == Stage::kFused; };
    if (strategy_.gathersEarly())
      stages.insert(std::find_if(stages.begin(), stages.end(), isFused) + 1, transfers[1]);
    stages.insert(stages.begin(), transfers[0]);
    stages.push_back(transfers[2]);
    plan_.blocks = blocks_;
    // Those blocks still pay half of the barrier, or all of it if they have other gradients to take first.
    plan_.demand.cycles +=
        forward.tasks() + otherTasks > blocks_ ? CostModel::kBarrier : CostModel::kBarrier / 2;
    if (!strategy_.specialized) return;

    // The other blocks then fetch their weights while the weight-stationary ones work.
    const double fetching = fused.emit(step_, 0).cyclesBeforePolls();
    if (!strategy_.receivesSplits()) {
      plan_.demand.cycles -= fetching;
    } else if (forward.tasks() + otherTasks <= blocks_) {
      plan_.demand.cycles -= lesser(fetching, forward.emit(step_, 0).cyclesFor(1) - CostModel::kBarrier / 2);
    }
  }

  const StepShape& step_;
  const Strategy& strategy_;
  const Tiler tiler_;
  const int blocks_;
  StepPlan plan_;
  int nextBlock_ = 0;
};

}  // namespace mlp::persistent::generic
