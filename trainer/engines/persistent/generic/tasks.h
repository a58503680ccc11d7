// The tasks that work on one tile: of a wide layer, of the gradient, or of the parameters.
#pragma once

#include "task_writer.h"

namespace mlp::persistent::generic {

// A tile of one layer's outputs.
inline TaskCode forwardTask(const StepShape& step, int l, int rows, Range outputs) {
  TaskWriter task(step, rows);
  const int terms = step.space.width(l);
  const Place features = l == 0 ? task.fetchInputs(0, task.allOf(0)) : kNowhere;
  // The bias is the row after the weights. Float32 reads this operand along its rows, which needs no padding.
  const Place room =
      task.isHalf() ? task.takeOperand(terms + 1, outputs.size) : task.take(terms + 1, 4 * outputs.size);
  const Place weights = task.fetchWeights(l, {0, terms + 1}, outputs, room);
  const int biasAt = task.isHalf() ? task.fetchBias(l, outputs) : weights.offset(terms, 0);
  const Place inputs = l == 0 ? features : task.fetchInputs(l, task.allOf(l));
  task.addForward(l, outputs, {inputs, weights, biasAt, kNowhere, kNowhere});
  return task.finish();
}

// A tile of the deltas at one layer's inputs.
inline TaskCode backwardTask(const StepShape& step, int l, int rows, Range inputs) {
  TaskWriter task(step, rows);
  const Range outputs = task.allOf(l + 1);
  const Place weights = task.fetchWeights(l, inputs, outputs, task.takeOperand(inputs.size, outputs.size));
  const Place slopes = task.receive(step.relu ? step.space.result(l - 1) : step.space.slopes(l - 1), inputs);
  const Place deltas = task.receive(step.space.deltas(l), outputs);
  task.addBackward(l, inputs, {deltas, weights, 0, kNowhere, slopes});
  return task.finish();
}

// A tile of one layer's gradient, over one part of the batch.
inline TaskCode gradientTask(const StepShape& step, int rows, const GradientTile& tile) {
  TaskWriter task(step, rows);
  const Place values = task.fetchInputs(tile.layer, tile.inputs);
  const Place deltas = task.receive(step.space.deltas(tile.layer), tile.outputs);
  task.addGradient(tile, values, deltas);
  return task.finish();
}

// Adds up the partial sums for a run of the padded parameters. The total is applied; or if it is yet to be
// clipped, it replaces the first partial sum.
inline TaskCode addPartsTask(const StepShape& step, Range run) {
  TaskWriter task(step, step.space.padding());
  const bool applies = step.job.common().clipNorm == 0;
  const Sums sums = task.fetchPartialSums(run, step.strategy.parts);
  task.add(Kind::kAddParts, CostModel::addParts(step.strategy.parts, run.size)).parts = {sums.first,
                                                                                         run.size};
  task.addUpdate(applies, sums, 1, run.size, {4 * run.first + (applies ? 0 : step.space.partialSumAt(0)), 0});
  return task.finish();
}

inline TaskCode sumSquaresTask(const StepShape& step, int chunk) {
  TaskWriter task(step, step.space.padding());
  const int left = int(step.job.network.parameterCount()) - chunk * tensor::kChunk;
  task.awaitOthers();
  task.add(Kind::kSumSquares, CostModel::kSumSquares).squares = {chunk, lesser(left, tensor::kChunk),
                                                                 task.take(1, kPacketBytes).at};
  return task.finish();
}

inline TaskCode clipAndApplyTask(const StepShape& step, Range run) {
  TaskWriter task(step, step.space.padding());
  const Place scratch = task.take(2, kPacketBytes);
  const Sums sums = task.fetchPartialSums(run, 1);
  task.add(Kind::kClipFactor, CostModel::kClipFactor).squares = {0, step.space.chunks(), scratch.at};
  task.addUpdate(true, sums, 1, run.size, {4 * run.first, 0}).clipFactorAt = scratch.offset(1, 0);
  return task.finish();
}

}  // namespace mlp::persistent::generic
