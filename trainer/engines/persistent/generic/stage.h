// A step as a list of stages.
//
// A stage is cut into tasks, one for each tile of its result, which the model's blocks take in turn.
#pragma once

#include "fused_task.h"
#include "stationary_tasks.h"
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
  int taskRows;  // 0 for a segment of the step's rows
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
    kStationaryFill,
    kStationaryForward,
    kStationaryGather,
    kStationaryUpdate,
    kStationaryDrain,
    kAddSplits
  } work;
  int layer;
  BatchCut batch;
  Cut inputs, outputs;
  SharedMemoryUse memoryUse{};
  int firstBlock = 0;  // that takes task 0
  bool endsInBarrier = false;
  Milestone milestone = kNoMilestone;  // that its end is

  // Task numbers run over the outputs first, then the inputs, then the batch.
  int64_t tasks() const { return int64_t(batch.tiles) * inputs.tiles() * outputs.tiles(); }
  int batchTileOf(int task) const { return task / outputs.tiles() / inputs.tiles(); }
  int chunks() const { return greater(ceilDiv(batch.taskRows, batch.chunkRows), 1); }

  TaskCode emit(const StepShape& step, int task) const {
    const Range down = inputs.tile(task / outputs.tiles() % inputs.tiles());
    const Range across = outputs.tile(task % outputs.tiles());
    switch (work) {
      case kForward:
        return forwardTask(step, layer, batch.chunkRows, across);
      case kFused:
        return FusedTask(step, batchTileOf(task), batch.chunkRows, chunks() > 1, memoryUse).finish();
      case kBackward:
        return backwardTask(step, layer, batch.chunkRows, down);
      case kGradient:
        return gradientTask(step, batch.chunkRows, {layer, batchTileOf(task), down, across});
      case kAddParts:
        return addPartsTask(step, across);
      case kSumSquares:
        return sumSquaresTask(step, task);
      case kStationaryFill:
        return StationaryTask(step, down, across).fill();
      case kStationaryForward:
        return StationaryTask(step, down, across).forward();
      case kStationaryGather:
        return StationaryTask(step, down, across).gatherEarly();
      case kStationaryUpdate:
        return StationaryTask(step, down, across).update();
      case kStationaryDrain:
        return StationaryTask(step, down, across).drain();
      case kAddSplits:
        return addSplitsTask(step, batch.chunkRows, batchTileOf(task) * batch.taskRows, across);
      default:
        return clipAndApplyTask(step, across);
    }
  }
};

}  // namespace mlp::persistent::generic
