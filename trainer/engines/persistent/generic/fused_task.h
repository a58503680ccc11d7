// The task that takes some rows through the fused layers and the loss, and back, without leaving the block.
#pragma once

#include <vector>

#include "task_writer.h"

namespace mlp::persistent::generic {

// How a local float16 task of several chunks uses its shared memory. The first takes more, the second less.
struct SharedMemoryUse {
  bool accumulatesGradient = false;  // there from one chunk to the next, and not in L2
  bool deltasInPlace = false;        // ReLU's dH overwrites H, once the layer's gradient has been taken
};

class FusedTask : public TaskWriter {
 public:
  // The task is number `part` of its stage, and `repeats` if it has several chunks. A local one takes the
  // gradient too.
  FusedTask(const StepShape& step, int part, int rows, bool repeats, SharedMemoryUse memoryUse)
      : TaskWriter(step, rows), part_(part), memoryUse_(memoryUse) {
    if (step.strategy.inShared) fetchFusedWeights();
    gatherRows(repeats);
    if (!step.strategy.inShared) addOnce([&] { fetchFusedWeights(); });
    takeTiles();
    if (first_ > 0) receiveRows(part * rows);

    for (int l = first_; l + 1 < end_; ++l) addForward(l, allOf(l + 1), forwardTiles(l));
    addLoss();
    const size_t afterLoss = operations.size();
    for (int l = end_ - 1; l >= greater(first_, 1); --l) {
      if (memoryUse.deltasInPlace) addLayerGradient(l, kUngrouped);
      const Place result = l > first_ ? deltas_[l] : kNowhere;
      addBackward(l, allOf(l), {deltas_[l + 1], weights_[l], 0, result, step.relu ? values_[l] : deltas_[l]});
    }
    if (step.strategy.local) addLayerGradient(0, memoryUse.deltasInPlace ? kUngrouped : kFirstInGroup);
    // In float32, the warps that report have often just been left idle by an update.
    const bool reportsEarly = step.strategy.local && !isHalf();
    if (reportsEarly) reportLosses();
    for (int l = 1; l < end_ && step.strategy.local && !memoryUse.deltasInPlace; ++l)
      addLayerGradient(l, kNextInGroup);
    if (operations.size() == afterLoss) add(Kind::kBlockBarrier, CostModel::kOperation);
    if (!reportsEarly) reportLosses();
  }

 private:
  // With few outputs, the loss adds up the last layer's K splits and its bias itself, in registers.
  bool hasFewOutputs() const { return step_.job.network.outputs() <= 32 && first_ < end_; }

  LayerTiles forwardTiles(int l) const {
    return {values_[l], weights_[l], biasesAt_[l], values_[l + 1], deltas_[l + 1]};
  }

  void addLayerGradient(int l, Grouping grouping) {
    addGradient({l, part_, allOf(l), allOf(l + 1), runningSums_[l]}, values_[l], deltas_[l + 1], grouping);
  }

  void reportLosses() { add(Kind::kReportLosses, CostModel::kOperation).report = {loss_.termsAt}; }

  // The fused layers' weights are one run of bytes, which one copy brings in. A workspace in shared memory
  // needs no copy: it is the task's first tile.
  void fetchFusedWeights() {
    if (first_ == end_) return;
    const bool inPlace = step_.strategy.inShared;
    const int from = inPlace ? 0 : space_.operandWeights(first_).at;
    const int end = space_.operandWeights(end_ - 1).offset(space_.width(end_ - 1) + 1, 0);
    const int rows = ceilDiv(end - from, kCopyRowBytes);
    const Place run =
        inPlace ? take(1, space_.regions().end)
                : copyWeights({from, kCopyRowBytes}, rows, kCopyRowBytes, take(rows, kCopyRowBytes));
    for (int l = first_; l < end_; ++l) {
      weights_[l] = space_.operandWeights(l).from(0, run.at - from);
      biasesAt_[l] = isHalf() && !inPlace ? fetchBias(l, allOf(l + 1))
                                          : space_.masterWeights(l).offset(space_.width(l), run.at - from);
    }
  }

  // The chunk's X and targets, from the dataset.
  void gatherRows(bool prefetches) {
    if (first_ == 0) values_[0] = fetchInputs(0, allOf(0));
    const int bytes = 4 * (step_.job.data.host().labels.empty() ? step_.job.network.outputs() : 1);
    loss_.targets = fetch(Kind::kGatherTargets, {0, bytes}, 0, kChunk, bytes, take(chunkRows(), bytes));
    if (prefetches) add(Kind::kPrefetchRows, CostModel::kOperation).fetch.from.pitch = bytes;
  }

  void takeTiles() {
    for (int l = first_ + 1; l < end_; ++l) values_[l] = takeOperand(chunkRows(), space_.width(l));
    for (int l = lesser(first_ + 1, end_); l <= end_; ++l)
      deltas_[l] =
          memoryUse_.deltasInPlace && l < end_ ? values_[l] : takeOperand(chunkRows(), space_.width(l));
    // With this pitch, a half-warp's four rows share no bank.
    for (int l = 0; l < end_ && memoryUse_.accumulatesGradient; ++l)
      runningSums_[l] = take(space_.width(l) + 1, 4 * space_.width(l + 1) + kSectorBytes);
    loss_.termsAt = take(chunkRows(), sizeof(LossTerms<float>)).at;
    if (hasFewOutputs()) return;
    values_[end_] = take(chunkRows(), 4 * space_.width(end_));
    loss_.gradients = take(chunkRows(), 4 * space_.width(end_));
  }

  // The chunk's H, from the last layer that is not fused.
  void receiveRows(int top) {
    if (first_ == end_) {
      receive(space_.result(end_ - 1), 4 * space_.width(end_), values_[end_]);
      return;
    }
    if (step_.strategy.receivesSplits()) {
      values_[1] = takeOperand(chunkRows(), space_.width(1));
      if (!step_.relu) deltas_[1] = takeOperand(chunkRows(), space_.width(1));
      receiveSplits(top, allOf(1), values_[1], deltas_[1]);
      return;
    }
    if (!step_.relu) deltas_[first_] = receive(space_.slopes(first_ - 1), allOf(first_));
    values_[first_] = fetchInputs(first_, allOf(first_));
  }

  // The loss, after the last layer's product if that layer is fused.
  void addLoss() {
    const int last = end_ - 1;
    loss_.outputs = step_.job.network.outputs();
    loss_.paddedOutputs = space_.width(end_);
    loss_.biasAt = biasesAt_[last];
    loss_.deltas = deltas_[end_];
    loss_.published = space_.deltas(last);
    for (loss_.teamShift = isHalf() ? 3 : 2; 1 << loss_.teamShift < loss_.outputs;) ++loss_.teamShift;
    const double byLanes = CostModel::loss(chunkRows(), 1 << loss_.teamShift, step_.job.common().loss);
    if (!hasFewOutputs()) {
      if (first_ < end_) addForward(last, allOf(end_), forwardTiles(last));
      loss_.sums = {values_[end_], 1, 0};
      add(Kind::kLossByWarp, byLanes).loss = loss_;
      return;
    }
    loss_.sums = multiply(forwardProduct(last, allOf(end_), forwardTiles(last)));
    const double byThread =
        loss_.outputs <= 4 ? CostModel::loss(chunkRows(), 1, step_.job.common().loss) : HUGE_VAL;
    add(byThread < byLanes ? Kind::kLossByThread : Kind::kLossByLanes, lesser(byThread, byLanes)).loss =
        loss_;
  }

  const int part_;
  const SharedMemoryUse memoryUse_;
  const int first_ = step_.strategy.firstFused, end_ = space_.layerCount();
  // Entry l is for the inputs of layer l. Until the backward pass, a tile of deltas holds the slopes.
  std::vector<Place> values_ = std::vector<Place>(end_ + 1, kNowhere), deltas_ = values_, weights_ = values_,
                     runningSums_ = values_;
  std::vector<int> biasesAt_ = std::vector<int>(end_);
  TakeLoss loss_{};
};

}  // namespace mlp::persistent::generic
