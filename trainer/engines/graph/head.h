// The head of a network: its last layer, the loss, and the backward pass to the last hidden layer.
//
// With few outputs all of that is too little work for three launches. So one gives each block the layer's
// weights and a few rows, in shared memory, and lets it do the lot: see head_kernel.cuh.
#pragma once

#include "../common/head.h"
#include "product.h"

namespace mlp::graph {

constexpr int kMostHeadOutputs = 64, kHeadThreads = 256;

// The threads that take one row's loss: a power of two, with a lane for each output if a warp has so many.
MLP_HOST_DEVICE constexpr int headTeamFor(int outputs) {
  return outputs <= 4 ? 4 : outputs <= 8 ? 8 : outputs <= 16 ? 16 : 32;
}

// Sizes, and offsets in floats. Shared memory starts with the weights: a row has those of one output, zeros
// up to `units`, and then its bias. Padding is zeros, which change no sum.
struct HeadLayout {
  int units;         // the hidden layer, in whole 16-wide tiles
  int pitch;         // of weights and hidden
  int outputPitch;   // the outputs, in whole quads
  int segmentTerms;  // of the sum over units
  int segments;
  int team;
  int rows;  // of a block. There is room for whole pairs of them, and for whole fours of their deltas
  int hiddenAt, segmentSumsAt, deltasAt, floats;

  MLP_HOST_DEVICE constexpr HeadLayout(int hidden, int outputs, int rowCount)
      : units(roundUp(hidden, 16)),
        pitch(units + 4),
        outputPitch(roundUp(outputs, 4)),
        segmentTerms(segmentLength(hidden)),
        segments(ceilDiv(hidden, segmentTerms)),
        team(headTeamFor(outputs)),
        rows(rowCount),
        hiddenAt(outputPitch * pitch),
        segmentSumsAt(hiddenAt + roundUp(rows, 2) * pitch),
        deltasAt(segmentSumsAt + roundUp(rows, 2) * segments * outputPitch),
        floats(deltasAt + roundUp(rows, 4) * outputPitch) {}
};

constexpr int kFixedHeadRows = 4;

// What a kernel has compiled in, which makes its code shorter.
struct HeadKind {
  bool plain;  // ReLU with no dropout, and at most 32 outputs
  bool
      fixed;  // the layout of kFixedUnits and kFixedOutputs, whose padding costs too much past kFixedHeadRows
};

struct HeadLaunch {
  HeadLayout layout;
  LayerPlace place;
  int layer;  // the hidden one
  ScheduledStep<float> step;
  Matrix<float> weights;
  View hidden, sums, hiddenDeltas, outputDeltas;
  Targets<float> targets;
  Activation activation;
  Loss loss;
};

}  // namespace mlp::graph
