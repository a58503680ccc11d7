// The second half of a step: from the deltas at the outputs to the new weights.
#pragma once

#include "../../../device/ptx/global_exchange.cuh"
#include "context.cuh"
#include "thin_product.cuh"

namespace mlp::persistent::sm90_sweep {

struct BackwardPass : StepContext {
  // Both warpgroups walk along the strip. The second updates W2 before that, and the first takes the inputs
  // that are left after it. So one warp of a scheduler multiplies while the other waits for memory.
  __device__ __forceinline__ void run() const {
    using Walker = graph::StripWalker<false>;
    const int top = Walker::firstTop(walked());
    const int lastSegment = Walker::lastSegmentOf(step.rows);
    const Walker walker{all.strips, shared.strips, features(), firstWeights(), left, 0, lastSegment};
    MLP_UNROLL
    for (int segment = 0; segment < kSegments; ++segment) walker.fetch(top, segment);
    sendBack();
    cpAsyncWaitAll();
    __syncthreads();
    reach(kLastDeltas);

    // Warps that start together would also update together, and then wait for each other's loads and stores.
    constexpr int kCyclesApart = 1000;
    if (warpgroup() == 1) updateHead();
    pauseSince(cycleCount(), warpgroup() == 0 && top >= 2 * Walker::kStride ? warpIndex() * kCyclesApart : 0);
    __syncwarp();
    walker.walk(top, UpdateRates<float>(step.rates), [] {});
    if (warpgroup() == 0) updateLastInputs();
  }

 private:
  enum NamedBarrier : uint8_t { kAmongFirst = 1, kAmongSecond, kHeadUpdated };

  __device__ int walked() const { return model.first.inputs / kRoundInputs * kRoundInputs; }
  __device__ float* parameterOrNull(int at) const { return at >= 0 ? parameters + at : nullptr; }

  // dH = dY·W2ᵀ. A thread takes four units of 16 rows.
  __device__ __forceinline__ void sendBack() const {
    constexpr int kRows = kSide / Strips::kWarps;
    const int top = threadIdx.x / 32 * kRows, unit = threadIdx.x % 32 * 4;
    Quad sums[kRows] = {};
    MLP_NO_UNROLL
    for (int output = 0; output < model.last.outputs; ++output) {
      const Quad weights = loadQuad(shared.headWeights[output] + unit);
      Quad ofRows[kRows / 4];
      MLP_UNROLL
      for (int i = 0; i < kRows / 4; ++i) ofRows[i] = loadQuad(shared.outputDeltas[output] + top + 4 * i);
      addOuterProduct<kRows, 1>(
          sums, [&](int i) { return ofRows[i / 4][i % 4]; }, &weights);
    }
    if (isPlain()) {
      MLP_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const Quad values = loadQuad(shared.hidden[top + i] + unit);
        MLP_UNROLL
        for (int j = 0; j < 4; ++j) sums[i][j] = activateBackward(Activation::kRelu, values[j], sums[i][j]);
      }
      MLP_UNROLL
      for (int i = 0; i < kRows; ++i) storePacked(shared.strips.deltas[top + i] + unit, sums[i]);
      return;
    }
    // The rows take turns in front: an index that is not constant would move them out of registers.
    MLP_NO_UNROLL
    for (int row = top; row < top + kRows; ++row) {
      float* to = shared.strips.deltas[row] + unit;
      const graph::Units units{model.activation, step.dropout, 0, row, left + unit};
      storePacked(to, units.backward(loadQuad(isRelu() ? shared.hidden[row] + unit : to), sums[0]));
      MLP_UNROLL
      for (int i = 0; i + 1 < kRows; ++i) sums[i] = sums[i + 1];
    }
  }

  // Once H has been loaded, the inputs that the walk leaves take its place.
  __device__ __forceinline__ void updateHead() const {
    const int line = threadIdx.x % kSide, outputs = model.last.outputs;
    ThinUpdate update{all.strips, parameters + model.last.at + (left + line) * outputs, 1,
                      left + line < model.last.inputs ? outputs : 0,
                      parameterOrNull(blockIdx.x == 0 ? model.last.biasOf(line) : -1)};
    update.load();
    ThinProduct product;
    product.loadColumns(shared.hidden);
    namedBarrierSync(kAmongSecond, kSide);
    const float* inputs = all.features.row(datasetRow(line)) + walked();
    MLP_UNROLL_BY(4)
    for (int input = 0; input < model.first.inputs - walked(); ++input)
      cpAsync4(&shared.gradient.lastInputs[input][line], inputs + input);
    product.multiplyColumns(shared.outputDeltas, outputs, shared.gradient.sums);
    product.sumThin(shared.outputDeltas, shared.gradient.sums);
    namedBarrierSync(kAmongSecond, kSide);
    update.apply(shared.gradient.sums, step.rates);
    cpAsyncWaitAll();
    namedBarrierArrive(kHeadUpdated, kThreads);
    if (line < 32) fenceAcqRel();  // the other block reads the bias
    __syncwarp();
  }

  // Sixteen at a time. The first turn also takes the bias.
  __device__ __forceinline__ void updateLastInputs() const {
    if (index + 1 < all.steps && int(threadIdx.x) < all.schedule.batch)
      prefetchToL2(all.features.row(shared.orders[(index + 1) % 2][threadIdx.x]));
    const int unit = left + threadIdx.x, units = model.first.outputs, count = model.first.inputs - walked();
    ThinProduct product;
    product.loadColumns(shared.strips.deltas);
    namedBarrierSync(kHeadUpdated, kThreads);
    product.sumWide(shared.gradient.sums);
    int first = 0;
    MLP_NO_UNROLL
    do {
      const int lines = lesser(count - first, kThinLines);
      ThinUpdate update{all.strips, parameters + model.first.at + (walked() + first) * units + unit, units,
                        unit < units ? lines : 0,
                        parameterOrNull(first == 0 ? model.first.biasOf(unit) : -1)};
      update.load();
      product.multiplyColumns(shared.gradient.lastInputs + first, lines, shared.gradient.sums);
      namedBarrierSync(kAmongFirst, kSide);
      update.apply(shared.gradient.sums, step.rates);
      namedBarrierSync(kAmongFirst, kSide);
    } while ((first += kThinLines) < count);
  }
};

}  // namespace mlp::persistent::sm90_sweep
