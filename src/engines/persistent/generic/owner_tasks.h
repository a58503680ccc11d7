// The tasks of a first layer that has owners. An owner is a block that keeps one tile of the weights in
// shared memory from step to step: one block of the sum, for some of the outputs. It multiplies by that tile
// and updates it, so those weights never travel, and its next step need not wait for the grid barrier.
#pragma once

#include "task_writer.h"

namespace mlp::persistent::generic {

class OwnerTask : public TaskWriter {
 public:
  OwnerTask(const StepShape& step, Range inputs, Range outputs)
      : TaskWriter(step, step.space.batch()), inputs_(inputs), outputs_(outputs) {}

  // For a launch's first step.
  Draft fill() && {
    gather(Kind::kGatherFeatures);
    fetchWeights(0, {inputs_.first, inputs_.size + int(hasBias())}, outputs_, kept_.weights);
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

  // With room for two steps' features, the next step's come while the block would wait for its deltas.
  Draft update() && {
    if (kept_.versionBytes > 0) gather(Kind::kGatherNextFeatures);
    const Place deltas = receive(space_.deltas(0), outputs_);
    addGradient({0, 0, inputs_, outputs_}, kept_.features, deltas, false);
    operations.end()[-2].floats.versionBytes = kept_.versionBytes;
    operations.back().update.kept = kept_.weights;
    if (kept_.versionBytes == 0) gather(Kind::kGatherNextFeatures);
    firstDependent = -1;  // the block has waited before it arrived, and the deltas are polled
    return finish();
  }

 private:
  bool hasBias() const { return inputs_.end() == space_.width(0); }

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
