// What the kernels for a network's head share. That is its last layer, the loss, and the backward pass to the
// last hidden layer.
#pragma once

#include "../../model/network.h"
#include "../../ops/loss.h"
#include "../../ops/segments.h"
#include "step.h"

namespace mlp {

// The constant shape: nearly every small network's head fits in it.
constexpr int kFixedUnits = 256;
constexpr int kFixedOutputs = 16;
static_assert(segmentLength(kFixedUnits) == segmentLength(1));

// Where a layer lies in a parameter buffer.
struct LayerPlace {
  int at;
  int inputs;
  int outputs;
  bool bias;

  LayerPlace() = default;
  LayerPlace(const Network& network, int index)
      : at(int(network.layer(index).weightsAt)),
        inputs(network.widths[index]),
        outputs(network.widths[index + 1]),
        bias(network.bias) {}

  // Each gives -1 for an entry that the layer does not have.
  MLP_HOST_DEVICE int weight(int input, int output) const {
    return input < inputs && output < outputs ? at + input * outputs + output : -1;
  }
  MLP_HOST_DEVICE int biasOf(int output) const {
    return bias && output < outputs ? at + inputs * outputs + output : -1;
  }
};

}  // namespace mlp
