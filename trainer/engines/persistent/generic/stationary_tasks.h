// The tasks of a weight-stationary first layer. A weight-stationary block keeps one tile of W1, with its
// moments, in shared memory from step to step: one K split, which is a segment of the inputs, by some of the
// units. It multiplies by that tile and updates it, so those weights never travel, and it need not wait for
// the grid barrier to begin the next step.
#pragma once

#include "task_writer.h"

namespace mlp::persistent::generic {

class StationaryTask : public TaskWriter {
 public:
  StationaryTask(const StepShape& step, Range inputs, Range outputs)
      : TaskWriter(step, step.space.batch()), inputs_(inputs), outputs_(outputs) {
    isStationary_ = true;
  }

  // Before a launch's first step: loads the tile, its moments, and the first X.
  TaskCode fill() && {
    gather(Kind::kGatherFeatures);
    for (int state = 0; state < stationary_.states; ++state)
      fetch(Kind::kCopy, inWorkspace(state), 0, rows(), 4 * outputs_.size, inShared(state));
    return finish();
  }

  // After a launch's last step: writes the tile and its moments back.
  TaskCode drain() && {
    for (int state = 0; state < stationary_.states; ++state)
      addUpdate(false, {inShared(state), 1, 0}, rows(), outputs_.size, inWorkspace(state)).versionBytes =
          state == 0 ? space_.regions().versionBytes : 0;
    return finish();
  }

  // Publishes the tile's sums, as one of the K splits that receiveSplits adds up.
  TaskCode forward() && {
    const Place all = space_.splits();
    const int split = inputs_.first / space_.splitTerms(), perRow = space_.splitCount() + 1;
    FloatProduct& op = multiplySegment({Form::kForward, chunkRows(), outputs_.size, inputs_.size,
                                        stationary_.features, stationary_.weights});
    op.sums = {{all.offset(split, 4 * outputs_.first), perRow * all.pitch}, 1, all.pitch};
    op.versionBytes = stationary_.versionBytes;
    op.publishes = true;
    if (hasBias()) op.biasCols = Divisor::of(outputs_.size);
    return finish();
  }

  // With specialised blocks, gathers the next step's X while the others take the fused layers.
  TaskCode gatherEarly() && {
    add(Kind::kBlockBarrier, CostModel::kOperation);  // for kFetchStep
    gather(Kind::kGatherNextFeatures);
    return finish();
  }

  // Polls dH1, takes Xᵀ·dH1, and updates the tile. Unless gatherEarly has done it, it also gathers the next
  // X: before the poll if X is double-buffered, and else at the end.
  TaskCode update() && {
    if (stationary_.versionBytes > 0 && !step_.strategy.gathersEarly()) gather(Kind::kGatherNextFeatures);
    const Place deltas = receive(space_.deltas(0), outputs_);
    addGradient({0, 0, inputs_, outputs_}, stationary_.features, deltas);
    operations.end()[-2].floats.versionBytes = stationary_.versionBytes;
    Update& op = operations.back().update;
    op.to = stationary_.weights;
    op.versionBytes = 0;
    op.firstOn = stationary_.stateBytes;
    op.secondOn = (stationary_.states - 1) * stationary_.stateBytes;
    op.isStationary = 1;
    if (stationary_.versionBytes == 0) gather(Kind::kGatherNextFeatures);
    firstDependent = -1;  // no kWait: dH1 is polled, and the weights are the block's own
    return finish();
  }

 private:
  bool hasBias() const { return inputs_.end() == space_.width(0); }

  int rows() const { return inputs_.size + int(hasBias()); }

  // The tile of the weights, which are state 0, or of a moment.
  Place inShared(int state) const { return stationary_.weights.from(0, state * stationary_.stateBytes); }
  Place inWorkspace(int state) const {
    const Regions& regions = space_.regions();
    const int region = state == 0 ? regions.weights : state == 1 ? regions.first : regions.second;
    return space_.layer(0).from(inputs_.first, region + 4 * outputs_.first);
  }

  void gather(Kind kind) {
    const Place features{4 * inputs_.first, 4 * step_.job.data.pitch()};
    fetch(kind, features, stationary_.versionBytes, kChunk, 4 * inputs_.size, stationary_.features);
  }

  const Range inputs_, outputs_;
  const StationaryTiles stationary_ = space_.stationaryTiles();
};

// Finishes a tile of the first layer's outputs, for a second layer that is not fused.
inline TaskCode addSplitsTask(const StepShape& step, int rows, int top, Range outputs) {
  TaskWriter task(step, rows);
  task.receiveSplits(top, outputs, kNowhere, kNowhere);
  return task.finish();
}

}  // namespace mlp::persistent::generic
