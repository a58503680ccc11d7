// The tasks of a first layer that has owners. An owner is a block that keeps one tile of the weights, with
// their moments, in shared memory from step to step: one block of the sum, for some of the outputs. It
// multiplies by that tile and updates it, so those weights never travel, and it need not wait for the grid
// barrier to begin the next step.
#pragma once

#include "task_writer.h"

namespace mlp::persistent::generic {

class OwnerTask : public TaskWriter {
 public:
  OwnerTask(const StepShape& step, Range inputs, Range outputs)
      : TaskWriter(step, step.space.batch()), inputs_(inputs), outputs_(outputs) {
    isOwner_ = true;
  }

  // For a launch's first step.
  Draft fill() && {
    gather(Kind::kGatherFeatures);
    for (int state = 0; state < kept_.states; ++state)
      fetch(Kind::kCopy, inWorkspace(state), 0, rows(), 4 * outputs_.size, inShared(state));
    return finish();
  }

  // For its last.
  Draft drain() && {
    for (int state = 0; state < kept_.states; ++state)
      addUpdate(false, {inShared(state), 1, 0}, rows(), outputs_.size, inWorkspace(state)).versionBytes =
          state == 0 ? space_.regions().versionBytes : 0;
    return finish();
  }

  // Publishes the tile's sums, as one of the K splits that receiveSplits adds up.
  Draft forward() && {
    const Place all = space_.splits();
    const int split = inputs_.first / space_.splitTerms(), perRow = space_.splitCount() + 1;
    FloatProduct& op = multiplyBlock(
        {Form::kForward, chunkRows(), outputs_.size, inputs_.size, kept_.features, kept_.weights});
    op.sums = {{all.offset(split, 4 * outputs_.first), perRow * all.pitch}, 1, all.pitch};
    op.versionBytes = kept_.versionBytes;
    op.publishes = true;
    if (hasBias()) op.biasCols = Divisor::of(outputs_.size);
    return finish();
  }

  // The next step's features, for owners that are idle while other blocks take the fused layers.
  Draft gatherEarly() && {
    add(Kind::kBlockBarrier, CostModel::kOperation);  // for kFetchStep
    gather(Kind::kGatherNextFeatures);
    return finish();
  }

  // Otherwise those come while the block would wait for its deltas, or if there is no room, at the end.
  Draft update() && {
    if (kept_.versionBytes > 0 && !step_.strategy.gathersEarly()) gather(Kind::kGatherNextFeatures);
    const Place deltas = receive(space_.deltas(0), outputs_);
    addGradient({0, 0, inputs_, outputs_}, kept_.features, deltas);
    operations.end()[-2].floats.versionBytes = kept_.versionBytes;
    Update& op = operations.back().update;
    op.to = kept_.weights;
    op.versionBytes = 0;
    op.firstOn = kept_.stateBytes;
    op.secondOn = (kept_.states - 1) * kept_.stateBytes;
    op.isOwned = 1;
    if (kept_.versionBytes == 0) gather(Kind::kGatherNextFeatures);
    firstDependent = -1;  // the block has waited before it arrived, and the deltas are polled
    return finish();
  }

 private:
  bool hasBias() const { return inputs_.end() == space_.width(0); }

  int rows() const { return inputs_.size + int(hasBias()); }

  // The tile of the weights, which are state 0, or of a moment.
  Place inShared(int state) const { return kept_.weights.from(0, state * kept_.stateBytes); }
  Place inWorkspace(int state) const {
    const Regions& regions = space_.regions();
    const int region = state == 0 ? regions.weights : state == 1 ? regions.first : regions.second;
    return space_.layer(0).from(inputs_.first, region + 4 * outputs_.first);
  }

  void gather(Kind kind) {
    const Place features{4 * inputs_.first, 4 * step_.job.data.pitch()};
    fetch(kind, features, kept_.versionBytes, kChunk, 4 * inputs_.size, kept_.features);
  }

  const Range inputs_, outputs_;
  const KeptTiles kept_ = space_.kept();
};

// Finishes a tile of the first layer's outputs, for a second layer that is not fused.
inline Draft addSplitsTask(const StepShape& step, int rows, int top, Range outputs) {
  TaskWriter task(step, rows);
  task.receiveSplits(top, outputs, kNowhere, kNowhere);
  return task.finish();
}

}  // namespace mlp::persistent::generic
