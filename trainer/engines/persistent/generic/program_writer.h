// From a step's stages to the program of each block.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "stage.h"

namespace mlp::persistent::generic {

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
  static int64_t mostBytes(const Stage& stage, const TaskCode& task, int blocks) {
    const auto each = int64_t(task.operations.size()) + (stage.chunks() > 1 ? 3 : 1);
    return (ceilDiv(stage.tasks(), blocks) * each + 3) * int64_t(sizeof(Operation));
  }
  static constexpr int kBytesPerStep = 6 * sizeof(Operation);

  std::vector<Operation> write(const std::vector<Stage>& stages, int block) && {
    auto stage = stages.begin();
    if (stage->work == Stage::kStationaryFill) {
      addStage(*stage++, block);
      add(Kind::kLaunchBegun);
      mustWait_ = true;
    }
    reach(kStepBegun);
    // The first task needs no block barrier: the last step's arrival had one, and a weight-stationary block's
    // X·W1 fetches nothing.
    synced_ = true;
    // The next step's settings are fetched where the block would wait anyway: for the grid barrier; with a
    // weight-stationary layer, for the next exchange; and in a model of one block, for its rows.
    if (stage->work == Stage::kStationaryForward) addStage(*stage++, block);
    while (step_.strategy.specialized && stage[-1].work != Stage::kFused) addStage(*stage++, block);
    const int fetchAt = int(program_.size());
    add(Kind::kFetchStep);
    while (stage != stages.end()) addStage(*stage++, block);
    if (step_.strategy.inShared) delayPastGathers(fetchAt);
    add(Kind::kEnd);
    return std::move(program_);
  }

 private:
  Operation& add(Kind kind) {
    Operation& op = program_.emplace_back();
    op.kind = kind;
    return op;
  }

  // Moves an operation into the task that follows it, which must never be skipped or repeated.
  void delayPastGathers(int at) {
    const auto computes = [](const Operation& op) { return op.kind >= Kind::kThinForward; };
    const auto moved = program_.begin() + at;
    std::rotate(moved, moved + 1, std::find_if(moved, program_.end(), computes));
  }

  void reach(Milestone milestone) {
    if (timed_ && milestone != kNoMilestone) add(Kind::kMilestone).milestone = milestone;
  }

  void wait() {
    if (std::exchange(mustWait_, false)) add(Kind::kWait);
  }

  void addStage(const Stage& stage, int block) {
    if (stage.work == Stage::kStationaryDrain) add(Kind::kStepEnd);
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
    const TaskCode code = stage.emit(step_, task);
    if (!code.fits()) throw deviceError("a task does not fit the room that was planned for its stage");
    // A polled buffer must be published whole in every step, or the next would find old words in it.
    const int leastEnd = step_.space.polled() && stage.work != Stage::kGradient ? step_.space.batch() : 0;
    const int begin = int(program_.size());
    if (stage.work == Stage::kStationaryForward) {  // no kTask: the block's last task had the same rows
      program_.insert(program_.end(), code.operations.begin(), code.operations.end());
      synced_ = false;
      return;
    }
    add(Kind::kTask).task = {stage.batchTileOf(task),
                             stage.batch.taskRows,
                             stage.batch.chunkRows,
                             leastEnd,
                             0,
                             int(!std::exchange(synced_, false))};
    const bool repeats = stage.chunks() > 1;
    for (int i = 0; i < int(code.operations.size()); ++i) {
      if (i == code.firstDependent && repeats && i < code.endOfOnce)
        add(Kind::kFirstChunkOnly).jump = {code.endOfOnce - i + int(mustWait_)};
      if (i == code.firstDependent) wait();
      program_.push_back(code.operations[i]);
    }
    const int repeated = int(program_.size()) - begin - 1;
    if (repeats) add(Kind::kNextChunk).jump = {repeated};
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
