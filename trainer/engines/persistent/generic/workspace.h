// Where one model's parameters, activations and deltas lie in global memory while the generic kernel runs.
#pragma once

#include <vector>

#include "../../../ops/long_sum.h"
#include "../../engine.h"
#include "program.h"

namespace mlp::persistent::generic {

constexpr int kCopyRowBytes = 32 * kPacketBytes;  // a run of bytes is copied as rows of this length
constexpr int kSectorBytes = 32;                  // what L2 moves at a time

// The choices that shape a step. plan.h makes them.
struct Strategy {
  int firstFused;  // the layers from this one on lie whole in a block's shared memory
  bool local;      // all are fused, and a block takes its own rows' gradient, so no activation leaves it
  int parts;       // split-K over the batch: runs of its rows, each with a partial sum of the gradient
  int partRows;    // 0 for a segment of the step's rows
  int mostPolledBytes;
  bool inShared = false;  // a local model of one block keeps its workspace in shared memory
  bool overlaps = false;  // a tiled layer's Hᵀ·dH runs beside its dH·Wᵀ, and not at the end of the step

  // For a weight-stationary first layer: see stationary_tasks.h.
  int stationaryCols = 0;       // the units in a block's tile of W1, or 0 if the layer is not stationary
  bool doubleBuffered = false;  // whether such a block has room for the next step's X too
  bool specialized = false;     // whether it does nothing else, and leaves the later layers to other blocks

  bool isStationary() const { return stationaryCols > 0; }
  // Whether the fused layers come next, and so add up the first layer's K splits themselves.
  bool receivesSplits() const { return isStationary() && firstFused == 1; }
  bool gathersEarly() const { return specialized && doubleBuffered; }
};

// What a weight-stationary block keeps in shared memory from step to step. The tiles of every task follow it.
struct StationaryTiles {
  Place features, weights;
  int states, stateBytes;  // how many of weights and moments there are, and the distance between them
  int versionBytes;        // from one step's features to the next's, or 0
  int bytes;
};

// A row of an odd number of packets puts the next eight rows in different banks of shared memory.
inline int bankedPitch(int rowBytes) { return (ceilDiv(rowBytes, kPacketBytes) | 1) * kPacketBytes; }

// A layer's parameters are its weights, padded with zeros, and then its bias as one more row. Fused layers
// have the pitch that they need in shared memory, so one plain copy brings them all in.
class Workspace {
 public:
  Workspace(const Job& job, const Strategy& strategy)
      : network_(job.network),
        half_(job.common().precision == Precision::kF16),
        operandBytes_(half_ ? sizeof(Half) : sizeof(float)),
        batch_(padded(job.batch())) {
    for (int l = 0; l < layerCount(); ++l) {
      const int rowBytes = width(l + 1) * operandBytes_;
      const int pitch = l >= strategy.firstFused ? bankedPitch(rowBytes) : roundUp(rowBytes, kSectorBytes);
      layers_.push_back({parameterBytes_, pitch * 4 / operandBytes_});
      parameterBytes_ += (width(l) + 1) * layers_[l].pitch;
    }
    regions_.parameterBytes = roundUp(parameterBytes_, kAlignment);
    regions_.versionBytes = strategy.inShared ? 0 : regions_.parameterBytes;
    const int64_t all = regions_.parameterBytes, versions = all + regions_.versionBytes;
    regions_.weights = take(versions);
    regions_.halves = half_ ? take(versions / 2) : regions_.weights;
    regions_.first = take(all);
    regions_.second = job.common().optimizer == Optimizer::kAdamW ? take(all) : regions_.first;
    regions_.partialSums = take(strategy.inShared ? 0 : strategy.parts * all);
    regions_.squares = take(strategy.inShared ? 0 : 4 * chunks());

    regions_.exchange = take(0);
    const bool smooth = network_.activation != Activation::kRelu;
    for (int l = 0; l < layerCount(); ++l) {
      const bool isOutput = l + 1 == layerCount(), tiled = l < strategy.firstFused;
      results_.push_back(exchanged(isOutput ? tiled : !strategy.local, l, isOutput ? 4 : operandBytes_));
      slopes_.push_back(exchanged(smooth && tiled && !isOutput, l, operandBytes_));
      deltas_.push_back(exchanged(!strategy.local, l, operandBytes_));
    }
    if (strategy.isStationary()) placeStationaryLayer(strategy);
    exchangeBytes_ = take(0) - regions_.exchange;
    regions_.exchangeVersionBytes = exchangeBytes_ <= strategy.mostPolledBytes ? exchangeBytes_ : 0;
    take(regions_.exchangeVersionBytes);
    if (!strategy.inShared) take(kCopyRowBytes);  // which a copy of whole rows may reach
    regions_.end = take(0);
  }

  bool fits() const { return bytes_ < kMostBytes; }
  bool polled() const { return regions_.exchangeVersionBytes > 0; }
  int exchangeBytes() const { return exchangeBytes_; }
  const Regions& regions() const { return regions_; }

  int layerCount() const { return network_.layerCount(); }
  bool isHalf() const { return half_; }
  int operandBytes() const { return operandBytes_; }
  int padding() const { return paddingOf(half_); }
  int chunks() const { return int(ceilDiv(network_.parameterCount(), tensor::kChunk)); }

  // These two include their padding.
  int batch() const { return batch_; }
  int width(int index) const { return padded(network_.widths[index]); }

  // A layer's place among the parameters, as floats.
  Place layer(int index) const { return layers_[index]; }

  // The first version of its weights, as floats and as the products' operands.
  Place masterWeights(int index) const { return layers_[index].from(0, regions_.weights); }
  Place operandWeights(int index) const {
    return {regions_.halves + asOperands(layers_[index].at), asOperands(layers_[index].pitch)};
  }
  int partialSumAt(int part) const { return regions_.partialSums + part * regions_.parameterBytes; }
  int asOperands(int floatBytes) const { return floatBytes / 4 * operandBytes_; }

  // What a layer leaves in the exchange buffer, if anything: its outputs, and their slopes and deltas.
  Place result(int layer) const { return results_[layer]; }
  Place slopes(int layer) const { return slopes_[layer]; }
  Place deltas(int layer) const { return deltas_[layer]; }

  // Weight-stationary blocks cut X·W1 into K splits, a segment each. For each row of the batch they
  // publish a row for each split, and then one for the bias.
  int splitTerms() const { return segmentLength(width(0)); }
  int splitCount() const { return ceilDiv(width(0), splitTerms()); }
  Place splits() const { return splits_; }
  const StationaryTiles& stationaryTiles() const { return stationary_; }

  // Where each of the network's parameters lies among the padded ones.
  std::vector<int> paddedIndices() const {
    std::vector<int> indices;
    for (int l = 0; l < layerCount(); ++l) {
      const int inputs = network_.widths[l];
      for (int row = 0; row < inputs + int(network_.bias); ++row) {
        for (int col = 0; col < network_.widths[l + 1]; ++col)
          indices.push_back(layers_[l].offset(row < inputs ? row : width(l), 0) / 4 + col);
      }
    }
    return indices;
  }

 private:
  static constexpr int kAlignment = 128;
  static constexpr int64_t kMostBytes = 1 << 30;

  int padded(int count) const { return roundUp(count, padding()); }

  int take(int64_t bytes) {
    const int64_t at = lesser(bytes_, kMostBytes);
    bytes_ += roundUp(bytes, kAlignment);
    return int(at);
  }

  // A warp's square may reach past the batch's last row.
  Place exchanged(bool wanted, int layer, int elementBytes) {
    const int pitch = roundUp(width(layer + 1) * elementBytes, kSectorBytes);
    return wanted ? Place{take(int64_t(pitch) * roundUp(batch_, warpSideOf(1))), pitch} : kNowhere;
  }

  void placeStationaryLayer(const Strategy& strategy) {
    const int pitch = roundUp(4 * width(1), kSectorBytes), featurePitch = bankedPitch(4 * splitTerms());
    splits_ = {take(int64_t(pitch) * batch_ * (splitCount() + 1)), pitch};
    const int featureBytes = batch_ * featurePitch,
              weightBytes = 4 * (splitTerms() + 1) * strategy.stationaryCols;
    stationary_.weights = {sizeof(SharedHeader), 4 * strategy.stationaryCols};
    stationary_.states = regions_.second == regions_.first ? 2 : 3;
    stationary_.stateBytes = weightBytes;
    stationary_.features = {stationary_.weights.at + stationary_.states * weightBytes, featurePitch};
    stationary_.versionBytes = strategy.doubleBuffered ? featureBytes : 0;
    stationary_.bytes = stationary_.states * weightBytes + featureBytes + stationary_.versionBytes;
  }

  Network network_;
  bool half_;
  int operandBytes_;
  int batch_;
  int parameterBytes_ = 0, exchangeBytes_ = 0;
  int64_t bytes_ = 0;
  Regions regions_{};
  Place splits_ = kNowhere;
  StationaryTiles stationary_{};
  std::vector<Place> layers_, results_, slopes_, deltas_;
};

}  // namespace mlp::persistent::generic
