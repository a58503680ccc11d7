// A step as a list of stages, and from those the program of each block.
//
// A stage is cut into tasks, one for each tile of its result, which the model's blocks take in turn.
#pragma once

#include <utility>
#include <vector>

#include "fused_task.h"
#include "owner_tasks.h"
#include "tasks.h"

namespace mlp::persistent::generic {

constexpr Milestone kNoMilestone = kReadings;

// One side of a stage's result, and of its tiles.
struct Cut {
  int extent = 1, side = 1;

  int tiles() const { return ceilDiv(extent, side); }
  Range tile(int index) const { return {index * side, lesser(side, extent - index * side)}; }
};

// The same for the batch. A task takes its rows through shared memory a chunk at a time.
struct BatchCut {
  int tiles;
  int taskRows;  // 0 for a sum block of the step's rows
  int chunkRows;
};

struct Stage {
  enum Work : uint8_t {
    kForward,
    kFused,
    kBackward,
    kGradient,
    kAddParts,
    kSumSquares,
    kClipAndApply,
    kOwnerFill,
    kOwnerForward,
    kOwnerGather,
    kOwnerUpdate,
    kOwnerDrain,
    kAddSplits
  } work;
  int layer;
  BatchCut batch;
  Cut inputs, outputs;
  Thrift thrift{};
  int firstBlock = 0;  // that takes task 0
  bool endsInBarrier = false;
  Milestone milestone = kNoMilestone;  // that its end is

  // Task numbers run over the outputs first, then the inputs, then the batch.
  int64_t tasks() const { return int64_t(batch.tiles) * inputs.tiles() * outputs.tiles(); }
  int batchTileOf(int task) const { return task / outputs.tiles() / inputs.tiles(); }
  int chunks() const { return greater(ceilDiv(batch.taskRows, batch.chunkRows), 1); }

  Draft draft(const StepShape& step, int task) const {
    const Range down = inputs.tile(task / outputs.tiles() % inputs.tiles());
    const Range across = outputs.tile(task % outputs.tiles());
    switch (work) {
      case kForward:
        return forwardTask(step, layer, batch.chunkRows, across);
      case kFused:
        return FusedTask(step, batchTileOf(task), batch.chunkRows, chunks() > 1, thrift).finish();
      case kBackward:
        return backwardTask(step, layer, batch.chunkRows, down);
      case kGradient:
        return gradientTask(step, batch.chunkRows, {layer, batchTileOf(task), down, across});
      case kAddParts:
        return addPartsTask(step, across);
      case kSumSquares:
        return sumSquaresTask(step, task);
      case kOwnerFill:
        return OwnerTask(step, down, across).fill();
      case kOwnerForward:
        return OwnerTask(step, down, across).forward();
      case kOwnerGather:
        return OwnerTask(step, down, across).gatherEarly();
      case kOwnerUpdate:
        return OwnerTask(step, down, across).update();
      case kOwnerDrain:
        return OwnerTask(step, down, across).drain();
      case kAddSplits:
        return addSplitsTask(step, batch.chunkRows, batchTileOf(task) * batch.taskRows, across);
      default:
        return clipAndApplyTask(step, across);
    }
  }
};

inline OwnRows ownRowsOf(const std::vector<Operation>& program, int batch) {
  int first = batch - 1, end = 0;
  BeginTask task{};
  for (const Operation& op : program) {
    if (op.kind == Kind::kTask) task = op.task;
    if (op.kind != Kind::kGatherFeatures && op.kind != Kind::kGatherTargets) continue;
    first = lesser(first, task.number * task.length);
    end = greater(end, task.length > 0 ? (task.number + 1) * task.length : batch);
  }
  return {first, greater(lesser(end, batch) - first, 0)};
}

// One block's program for a step. A `timed` one reads the clock at each milestone.
class ProgramWriter {
 public:
  ProgramWriter(const StepShape& step, int blocks, bool timed)
      : step_(step), blocks_(blocks), timed_(timed) {}

  // The most that a stage adds to a block's program: its tasks, each begun and perhaps repeated, the two
  // halves of a barrier, and a milestone. The step adds the operations that write() names.
  static int64_t mostBytes(const Stage& stage, const Draft& task, int blocks) {
    const auto each = int64_t(task.operations.size()) + 1 + int(stage.chunks() > 1);
    return (ceilDiv(stage.tasks(), blocks) * each + 3) * int64_t(sizeof(Operation));
  }
  static constexpr int kBytesPerStep = 6 * sizeof(Operation);

  std::vector<Operation> write(const std::vector<Stage>& stages, int block) && {
    auto stage = stages.begin();
    if (stage->work == Stage::kOwnerFill) {
      addStage(*stage++, block);
      add(Kind::kLaunchBegun);
      mustWait_ = true;
    }
    reach(kStepBegun);
    synced_ = true;  // by the last step's arrival, or else the next task is an owner's, which fetches nothing
    // The next step's settings are fetched where a block has time: in the wait for the grid barrier, or for
    // owners in that for the next exchange.
    if (stage->work == Stage::kOwnerForward) addStage(*stage++, block);
    while (step_.strategy.apart && stage[-1].work != Stage::kFused) addStage(*stage++, block);
    add(Kind::kFetchStep);
    while (stage != stages.end()) addStage(*stage++, block);
    add(Kind::kEnd);
    return std::move(program_);
  }

 private:
  Operation& add(Kind kind) {
    Operation& op = program_.emplace_back();
    op.kind = kind;
    return op;
  }

  void reach(Milestone milestone) {
    if (timed_ && milestone != kNoMilestone) add(Kind::kMilestone).milestone = milestone;
  }

  void wait() {
    if (std::exchange(mustWait_, false)) add(Kind::kWait);
  }

  void addStage(const Stage& stage, int block) {
    if (stage.work == Stage::kOwnerDrain) add(Kind::kStepEnd);
    for (int task = (block + blocks_ - stage.firstBlock) % blocks_; task < stage.tasks(); task += blocks_)
      addTask(stage, task);
    if (stage.endsInBarrier) {
      wait();
      add(Kind::kArrive);
      mustWait_ = blocks_ > 1;
      synced_ = true;
    }
    reach(stage.milestone);
  }

  void addTask(const Stage& stage, int task) {
    const Draft draft = stage.draft(step_, task);
    if (!draft.fits()) throw deviceError("a task does not fit the room that was planned for its stage");
    // A polled buffer must be published whole in every step, or the next would find old words in it.
    const int leastEnd = step_.space.polled() && stage.work != Stage::kGradient ? step_.space.batch() : 0;
    const int begin = int(program_.size());
    if (stage.work == Stage::kOwnerForward) {  // it goes on with the rows of the owner's last task
      program_.insert(program_.end(), draft.operations.begin(), draft.operations.end());
      synced_ = false;
      return;
    }
    add(Kind::kTask).task = {stage.batchTileOf(task),
                             stage.batch.taskRows,
                             stage.batch.chunkRows,
                             leastEnd,
                             0,
                             int(!std::exchange(synced_, false))};
    int loop = 0;
    for (int i = 0; i < int(draft.operations.size()); ++i) {
      if (i == draft.firstDependent) wait();
      if (i == draft.firstRepeated) loop = int(program_.size());
      program_.push_back(draft.operations[i]);
    }
    const int repeated = int(program_.size()) - loop;
    if (stage.chunks() > 1) add(Kind::kNextChunk).nextChunk = {repeated};
    program_[begin].task.operations = int(program_.size()) - begin - 1;
  }

  const StepShape& step_;
  int blocks_;
  bool timed_;
  bool mustWait_ = blocks_ > 1;  // for the barrier that the block last arrived at
  bool synced_ = true;           // whether a block barrier has come since the last task
  std::vector<Operation> program_;
};

}  // namespace mlp::persistent::generic
