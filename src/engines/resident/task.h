// What one launch of a resident kernel is to do, however it spreads the model over the chip.
#pragma once

#include "../device_engine.h"
#include "../head.h"

namespace mlp::resident {

// Points in a step at which a kernel can read its clock.
enum Milestone : uint8_t {
  kForwardDone,
  kGathered,
  kOutputsPosted,
  kOutputsGathered,
  kRowsDone,
  kFirstDeltas,
  kLastDeltas,
  kStepDone,
  kMilestones,
  kStepBegun = kMilestones,  // for a kernel that does not count from there itself
  kReadings
};

// What a kernel needs to know of the model itself.
struct Model {
  LayerPlace first, last;
  int sliceDepth, slices;  // the sum blocks of the first layer
  Loss loss;
  Optimizer optimizer;
  float lossScale, lossUnscale;

  explicit Model(const Job& job)
      : first(job.network, 0),
        last(job.network, 1),
        sliceDepth(sumBlock(first.inputs)),
        slices(ceilDiv(first.inputs, sliceDepth)),
        loss(job.common().loss),
        optimizer(job.common().optimizer),
        lossScale(lossScaleFor(job.batch())),
        lossUnscale(1 / lossScale) {}
};

template <class Feature>
struct Task {
  Model model;
  Span<float> span;
  DeviceState<float> state;
  Matrix<const Feature> features;
  Targets<float> targets;
  void* mail;        // all zeros at the start
  uint32_t* cycles;  // kReadings sums, which may wrap; or null

  // Moves one parameter and its moments between global memory and the chip. Index -1 is padding.
  template <bool kSave>
  MLP_SHARED void transfer(int modelIndex, bool adam, int index, float& weight, float& first,
                           float& second) const {
    const auto move = [&](bool wanted, float& onChip, Matrix<float> all) {
      if (wanted && kSave) all(modelIndex, index) = onChip;
      if (!kSave) onChip = wanted ? all(modelIndex, index) : 0.0F;
    };
    move(index >= 0 && adam, second, state.second);  // before `first`, as it may be the same place
    move(index >= 0, first, state.first);
    move(index >= 0, weight, state.weights);
  }
};

}  // namespace mlp::resident

#define MLP_DEVICE_CODE "../engines/resident/mail.cuh"
#include "../../device/compile_twice.h"
