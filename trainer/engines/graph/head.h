// The head of a network: its last layer, the loss, and the backward pass to the last hidden layer.
//
// With few outputs all of that is too little work for three launches. So one gives each block the layer's
// weights and a few rows, in shared memory, and lets it do the lot: see head_kernel.cuh.
#pragma once

#include "../common/head.h"
#include "product.h"

namespace mlp::graph {

inline constexpr int kMostHeadOutputs = 64, kMostPlainOutputs = 16, kHeadThreads = 256;

// The least n with 2^n >= count.
constexpr int log2Above(int count) { return count <= 1 ? 0 : 1 + log2Above(ceilDiv(count, 2)); }

// Sizes, and offsets in floats. Shared memory starts with the weights: a row has those of one output. Padding
// is zeros, which change no sum. Threads are dealt out in powers of two, so that the kernel need not divide.
struct HeadLayout {
  static constexpr int kMargin = 4;  // before all these: see stageWeights

  int units;         // the hidden layer, in whole 16-wide tiles
  int pitch;         // of weights and hidden
  int outputPitch;   // the outputs, in whole quads
  int segmentTerms;  // of the sum over units
  int segments;
  int segmentPitch;  // one output's sums, in whole eights and with a gap for the banks
  int rows;          // of a block. There is room for whole fours of them
  int outputBits;    // 2^this threads share a row's outputs. Up to a warp of them are its team for the loss
  int quadBits;      // and so many its units, a quad at a time
  int groupRows;     // that those threads multiply: one if the block has threads enough, and else four
  int groupBits;     // 2^this groups hold the rows
  int unitStep;      // whose weights the block loads at a time
  int perOutput;     // 2^20 / outputs
  int hiddenAt, segmentSumsAt, deltasAt, floats;

  HeadLayout(int hidden, int outputs, int mostRows)
      : units(roundUp(hidden, 16)),
        pitch(units + 4),
        outputPitch(roundUp(outputs, 4)),
        segmentTerms(segmentLength(hidden)),
        segments(segmentCount(hidden)),
        segmentPitch(roundUp(segments, 8) + 4),
        rows(lesser(mostRows, kHeadThreads >> lesser(log2Above(outputPitch), 5))),
        outputBits(log2Above(outputPitch)),
        quadBits(log2Above(lesser(units / 4, kHeadThreads))),
        groupRows(rows == 1 || segments << (log2Above(rows) + outputBits) <= kHeadThreads ? 1 : 4),
        groupBits(log2Above(ceilDiv(rows, groupRows))),
        unitStep(kHeadThreads / outputs * 4),
        perOutput(ceilDiv(1 << 20, outputs)),
        hiddenAt(outputPitch * pitch),
        segmentSumsAt(hiddenAt + roundUp(rows, groupRows) * pitch),
        deltasAt(segmentSumsAt + roundUp(rows, groupRows) * outputPitch * segmentPitch),
        floats(deltasAt + roundUp(rows, 4) * outputPitch) {}

  // Two such blocks on a multiprocessor are no slower than one, so they may start long before their turn.
  bool isLight() const { return rows * units <= 2 * kHeadThreads; }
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
  bool plain;  // ReLU with no dropout, and few outputs: the kernel for that has shorter code
};

}  // namespace mlp::graph
