// The head of a network: its last layer, the loss, and the backward pass to the last hidden layer.
//
// With few outputs all of that is too little work for three launches, so the tuned engines give a
// block of threads the layer's weights and a few rows, in shared memory, and let it do the lot.
#pragma once

#include "../../model/network.h"
#include "../../ops/loss.h"
#include "../../ops/segments.h"
#include "step.h"

namespace mlp {

// Sizes, and offsets in floats. A row of `weights` holds one output's weights, zeros up to `units`, and
// then its bias.
//
// Padding is zeros, which change no sum. So one shape serves every head that fits in it and has the same
// segment; and where that shape is a constant, most of the index arithmetic and loops compile away.
struct HeadShape {
  int units = 0;         // the hidden layer, in whole 16-wide tiles
  int pitch = 0;         // of weights and hidden
  int outputPitch = 0;   // the outputs, in whole quads
  int segmentTerms = 0;  // the sum over units: see segmentLength
  int segments = 0;
  int rows = 0;
  int hiddenAt = 0, segmentSumsAt = 0, outputsAt = 0, deltasAt = 0, floats = 0;

  HeadShape() = default;
  MLP_HOST_DEVICE constexpr HeadShape(int hidden, int outputs, int rowCount)
      : units(roundUp(hidden, 16)),
        pitch(units + 4),
        outputPitch(roundUp(outputs, 4)),
        segmentTerms(segmentLength(hidden)),
        segments(ceilDiv(hidden, segmentTerms)),
        rows(rowCount),
        hiddenAt(outputPitch * pitch),
        segmentSumsAt(hiddenAt + rows * pitch),
        outputsAt(segmentSumsAt + rows * segments * outputPitch),
        deltasAt(outputsAt + rows * outputPitch),
        floats(deltasAt + rows * outputPitch) {}
};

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
