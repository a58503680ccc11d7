// The training loop over the textbook kernels: momentum SGD, on rows in the order in which they are given.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "base/console.h"
#include "base/device/buffer.h"
#include "trainer/model/dataset.h"
#include "trainer/model/recipe.h"
#include "trainer/engines/divergence.h"
#include "textbook_pass.h"
#include "training_run.h"

namespace mlp {

class TextbookRun : public TrainingRun {
 public:
  // All the rows go to the device once, so a step copies nothing. `label` is for the progress bar.
  TextbookRun(Device& device, const Dataset& data, const Network& network, const Recipe& recipe, bool fused,
              std::string label)
      : device_(device),
        recipe_(recipe),
        fused_(fused),
        rows_(data.rows),
        features_(data.features),
        inputs_(device, scaledRows(data)),
        labels_(device, data.labels),
        losses_(device, data.rows),
        weights_(device, network.parameterCount()),
        velocity_(device, weights_.size()),
        pass_(textbookKernels<float>(device.select()), network, fused, takeMemory(network)),
        progress_(std::move(label)) {}

  std::string engine() const override { return fused_ ? "fused" : "unfused"; }
  std::string variant() const override { return "textbook"; }
  int launchesPerStep() const { return launchesPerStep_; }

  void start(Run from) override {
    run_ = std::move(from);
    run_.watch.weightScale = std::max(1.0, largestMagnitude(run_.state.weights));
    run_.state.firstMoment.resize(weights_.size());
    weights_.write(converted<float>(run_.state.weights));
    velocity_.write(converted<float>(run_.state.firstMoment));
  }

  // Launches do not wait, so the host queues a whole epoch before it reads the losses.
  double runUntil(int64_t step) override {
    const Stopwatch clock;
    while (run_.step < step && !run_.divergence) {
      const int64_t end = std::min(step, roundUp(run_.step + 1, recipe_.stepsPerEpoch(rows_)));
      for (int64_t each = run_.step; each < end; ++each) launchStep(each);
      const std::vector<float> losses = losses_.read();
      while (run_.step < end && !run_.divergence) {
        const auto [first, count] = batchAt(run_.step);
        const double loss = std::accumulate(&losses[first], &losses[first] + count, 0.0) / count;
        run_.divergence = watchLoss(run_.watch, ++run_.step, loss, 0);
      }
    }
    return clock.seconds();
  }

  Run finish() override {
    runUntil(recipe_.totalSteps(rows_));
    run_.state = {converted<double>(weights_.read()), converted<double>(velocity_.read()), {}};
    if (!run_.divergence) run_.divergence = watchWeights(run_);
    progress_.clear();
    return run_;
  }

 private:
  static std::vector<float> scaledRows(const Dataset& data) {
    std::vector<float> values(size_t(data.rows) * data.features);
    for (int row = 0; row < data.rows; ++row) data.readRow(row, &values[size_t(row) * data.features]);
    return values;
  }

  PassMemory<float> takeMemory(const Network& network) {
    const auto take = [&](size_t count) { return owned_.emplace_back(device_, count).data(); };
    PassMemory<float> memory{weights_.data(), velocity_.data(), take(weights_.size()), {}, {}};
    for (int layer = 1; layer <= network.layerCount(); ++layer) {
      memory.outputs.push_back(take(size_t(recipe_.batchRows(rows_)) * network.widths[layer]));
      memory.deltas.push_back(take(size_t(recipe_.batchRows(rows_)) * network.widths[layer]));
    }
    return memory;
  }

  // A step's first row, and how many it has: the last batch of an epoch may be short.
  std::pair<int, int> batchAt(int64_t step) const {
    const int first = int(step % recipe_.stepsPerEpoch(rows_)) * recipe_.batch;
    return {first, std::min(recipe_.batch, rows_ - first)};
  }

  void launchStep(int64_t step) {
    const auto [first, count] = batchAt(step);
    const int64_t before = launchContext.launches;
    pass_.step(inputs_.matrix(count, features_, size_t(first) * features_), labels_.data() + first,
               losses_.data() + first, float(recipe_.learningRate), float(recipe_.momentum));
    launchesPerStep_ = int(launchContext.launches - before);
    if (++launched_ == 1) firstStep_ = step;
    progress_.update(double(launched_) / double(recipe_.totalSteps(rows_) - firstStep_));
  }

  Device& device_;
  Recipe recipe_;
  bool fused_;
  int rows_, features_;
  Buffer<float> inputs_;
  Buffer<int> labels_;
  Buffer<float> losses_, weights_, velocity_;
  std::vector<Buffer<float>> owned_;
  TextbookPass<float> pass_;
  Progress progress_;
  Run run_;
  int64_t firstStep_ = 0, launched_ = 0;
  int launchesPerStep_ = 0;
};

}  // namespace mlp
