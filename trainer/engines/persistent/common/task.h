// What one launch of a persistent kernel is to do, however it spreads the model over the chip.
#pragma once

#include "base/half.h"
#include "../../common/head.h"
#include "../../common/step_schedule.h"

namespace mlp::persistent {

// Points in a step at which a kernel can read its clock.
enum Milestone : uint8_t {
  kForwardDone,
  kGathered,
  kOutputsPublished,
  kOutputsGathered,
  kRowsDone,
  kFirstDeltas,
  kLastDeltas,
  kStepDone,
  kMilestones,
  kStepBegun = kMilestones,
  kReadings
};

// What the kernels for one hidden layer need to know of the model itself.
struct Model {
  LayerPlace first, last;
  int splitDepth, splits;  // the segments of the first layer
  Activation activation;
  Loss loss;
  Optimizer optimizer;
  float lossScale, lossUnscale;

  Model(const Network& network, const Recipe& recipe, int batch)
      : first(network, 0),
        last(network, 1),
        splitDepth(segmentLength(first.inputs)),
        splits(ceilDiv(first.inputs, splitDepth)),
        activation(network.activation),
        loss(recipe.loss),
        optimizer(recipe.optimizer),
        lossScale(lossScaleFor(batch)),
        lossUnscale(1 / lossScale) {}
};

template <class Feature>
struct Launch {
  StepSchedule<float> schedule;
  DeviceState<float> state;
  Matrix<const Feature> features;
  Targets<float> targets;
  void* exchange;    // all zeros at the start
  uint32_t* cycles;  // kReadings sums, which may wrap; or null

  // Moves one parameter and its moments between global memory and the chip. Index -1 is padding.
  template <bool kSave>
  MLP_HOST_DEVICE void transfer(int modelIndex, bool adam, int index, float& weight, float& first,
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

template <class Feature>
struct Task : Launch<Feature> {
  Model model;
};

}  // namespace mlp::persistent
