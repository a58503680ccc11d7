// A warpgroup takes the block's row from the K splits' sums to the hidden deltas. A thread owns two units, so
// a warp has two segments of the outputs' sums; there, a lane owns one output of one segment. Every warp then
// takes the loss for itself.
#pragma once

#include "../../../ops/activation.h"
#include "head_weights.cuh"

namespace mlp::persistent::sm90_f32 {

// The first 16 lanes' values, through shared memory. That is quicker than 16 shuffles, or four in a chain.
__device__ __forceinline__ Terms<kFixedOutputs> shareLanes(float* lanes, float value) {
  lanes[groupThread() % 32] = value;
  __syncwarp();
  return Terms<kFixedOutputs>(lanes);
}

// A LaneTeam with the same bits, which sums through shared memory and so needs no shuffle. A term is taken in
// every lane, to spare a branch. Only the lane that is picked gets its entry.
struct SharedTeam : LaneTeam {
  float* lanes;

  template <class T, class Term>
  __device__ __forceinline__ float sum(int count, Term term) const {
    const float own = readyNow(term(lane));
    Terms<kFixedOutputs> tree = shareLanes(lanes, lane < count ? own : 0.0F);
    const auto node = [&](int n) MLP_INLINE_LAMBDA -> float& { return tree.quads[n / 4][n % 4]; };
    MLP_UNROLL
    for (int level = 1; level <= 4; ++level) {
      const int distance = kFixedOutputs >> level;
      MLP_UNROLL
      for (int n = 0; n < kFixedOutputs / 2; ++n) {
        if (n < distance) node(n) += node(n + distance);
      }
    }
    return node(0);
  }

  __device__ float pick(const LaneValue& row, int /*index*/) const { return row.value; }
};

struct RowEpilogue {
  using Pair = Packed<float, 2>;

  const BlockContext& ctx;
  StepClock& clock;
  const int row = blockIdx.x;
  const int unit = 2 * groupThread();
  const int output = groupThread() % kFixedOutputs;

  Slots<2> sumsBuffers[kSplits / 2]{};
  Slots<4> deltasBuffers[2]{}, hiddenBuffer{}, outputsBuffer{};

  // Resets every slot. A K split that the model lacks has published zeros for good.
  __device__ __forceinline__ void openBuffers() {
    const ExchangeBuffers buffers{ctx.task.pages};
    MLP_UNROLL
    for (int i = 0; i < kSplits / 2; ++i) sumsBuffers[i] = buffers.sums(ctx.partition(), row, 2 * i, unit);
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) deltasBuffers[i] = buffers.deltas(i, row, unit);
    hiddenBuffer = buffers.hidden(row, unit);
    outputsBuffer = buffers.outputDeltas(row, output);
    MLP_NO_UNROLL
    for (int slot = 0; slot < 4; ++slot) {
      MLP_UNROLL
      for (int split = 0; split < kSplits; ++split) publish(sumsBuffer(split), Pair{});
      recycleSlots();
    }
  }

  // Ends a step. Its sums have been read, and so has all that the step before it published.
  __device__ __forceinline__ void recycleSlots() {
    MLP_UNROLL
    for (int split = 0; split < kSplits; ++split) {
      if (split < ctx.model.splits) resetToSentinel<2>(sumsBuffer(split));
    }
    resetToSentinel<2>(deltasBuffers[0].after(-1));
    resetToSentinel<2>(deltasBuffers[1].after(-1));
    resetToSentinel<2>(hiddenBuffer.after(-1));
    if (groupThread() < kFixedOutputs) resetToSentinel<1>(outputsBuffer.after(-1));
    MLP_UNROLL
    for (int i = 0; i < kSplits / 2; ++i) sumsBuffers[i].advance();
    deltasBuffers[0].advance();
    deltasBuffers[1].advance();
    hiddenBuffer.advance();
    outputsBuffer.advance();
  }

  // Plain cross-entropy has a path of its own, with no branch to wait for.
  template <bool kPlain, bool kSmooth>
  __device__ __forceinline__ void finish(int index, const Step<float>& step, RowTarget<float> target,
                                         const HeadWeights& head) const {
    const int segment = groupThread() / kFixedOutputs;
    const bool present = row < step.rows;
    Pair scale;  // dropout's, or zero for a unit that is dropped or is padding
    MLP_UNROLL
    for (int i = 0; i < 2; ++i)
      scale[i] = present && (!kSmooth || unit + i < ctx.model.first.outputs) ? 1.0F : 0.0F;
    if (step.dropout.active()) {
      MLP_UNROLL
      for (int i = 0; i < 2; ++i) scale[i] = step.dropout.apply(scale[i], 0, row, unit + i);
    }

    if (ctx.hasTile()) namedBarrierSync(kSumsDue, 2 * kWarpgroup);
    pauseSince(cycleCount(), kCyclesToSums);

    Pair hidden, slopes{};
    Quad terms[8];
    const auto shareHidden = [&]() MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int i = 0; i < 2; ++i) {
        const float scaled = readyNow(exact::mul(hidden[i], scale[i]));
        hidden[i] = scale[i] == 0 ? 0.0F : scaled;
      }
      storePacked(ctx.shared.hidden + unit, hidden);
      __syncwarp();
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) terms[i] = loadVolatile<4>(ctx.shared.hidden + 32 * segment + 4 * i);
    };
    // ReLU is short enough to run on each poll, before the verdict. Any other activation runs once.
    const auto addShares = [&](const Pair(&shares)[kSplits]) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int i = 0; i < 2; ++i) {
        float sum = 0;
        MLP_UNROLL
        for (int split = 0; split < kSplits; ++split) sum += shares[split][i ^ 1];  // see GemmWarps::forward
        sum += head.hiddenBias(i);
        hidden[i] = kSmooth ? sum : relu(sum);
      }
      if (!kSmooth) shareHidden();
    };
    poll<kSplits, 2>([&](int split) { return sumsBuffer(split); }, addShares);
    if constexpr (kSmooth) {
      activatePair(hidden, slopes);
      shareHidden();
    }
    clock.reach(kGathered);

    float sum = 0;
    MLP_UNROLL
    for (int n = 0; n < 32; ++n) sum = exact::fma(terms[n / 4][n % 4], head.forward(n), sum);
    ctx.shared.segmentSums[output][segment] = sum;
    namedBarrierSync(kAmongEpilogue, kWarpgroup);
    const Terms<8> segmentSums(ctx.shared.segmentSums[output]);
    sum = 0;
    MLP_UNROLL
    for (int n = 0; n < 8; ++n) sum += segmentSums.quads[n / 4][n % 4];

    LaneValue value{sum + head.outputBias()}, delta{0};
    LossTerms<float> loss;
    if constexpr (kPlain) {
      const int count = knownBelow(ctx.model.last.outputs, kFixedOutputs + 1);
      loss = rowLoss(SharedTeam{{output}, lanes(0)}, Loss::kCrossEntropy, 0.0F, step.perRow,
                     RowTarget<float>{target.label, nullptr}, count, value, delta);
      delta.value = output < count ? delta.value : 0.0F;
    } else {
      loss = rowLoss(LaneTeam{int(groupThread() % 32)}, ctx.model.loss, step.smoothing, step.perRow, target,
                     knownBelow(ctx.model.last.outputs, kFixedOutputs + 1), value, delta);
    }
    const Terms<kFixedOutputs> factors = shareLanes(lanes(1), delta.value);
    Pair deltas{};
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) {
      MLP_UNROLL
      for (int n = 0; n < kFixedOutputs; ++n)
        deltas[i] = exact::fma(factors.quads[n / 4][n % 4], head.backward(i, n), deltas[i]);
      const float scaled = readyNow(exact::mul(deltas[i], scale[i]));
      deltas[i] = kSmooth ? exact::mul(scaled, slopes[i]) : hidden[i] > 0 ? scaled : 0.0F;
    }
    publish(deltasBuffers[0].now, deltas);
    publish(deltasBuffers[1].now, deltas);
    clock.reach(kRowsDone);

    publish(hiddenBuffer.now, hidden);
    if (groupThread() < kFixedOutputs)
      publish(outputsBuffer.now, Packed<float, 1>{{present ? delta.value : 0.0F}});
    if (int(groupThread()) == 32 + (kPlain ? target.label : 0) && present)
      ctx.task.schedule.rowLosses(ctx.task.modelIndex, index)[row] = loss.value();
    __syncwarp();
  }

 private:
  // The branch is outside both units, so that their chains of dependent instructions interleave.
  __device__ __forceinline__ void activatePair(Pair& values, Pair& slopes) const {
    const auto both = [&](Activation activation) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int i = 0; i < 2; ++i) {
        const Activated<float> result = activateWithSlope(activation, values[i]);
        values[i] = result.value;
        slopes[i] = result.slope;
      }
    };
    const Activation activation = ctx.model.activation;  // never the identity: see capabilities.h
    activation == Activation::kGelu   ? both(Activation::kGelu)
    : activation == Activation::kTanh ? both(Activation::kTanh)
                                      : both(Activation::kSigmoid);
  }

  __device__ uint32_t* sumsBuffer(int split) const {
    return sumsBuffers[split / 2].now + split % 2 * ExchangeBuffers::kOddSplit;
  }

  __device__ float* lanes(int turn) const { return ctx.shared.lanes[groupThread() / 32][turn]; }
};

}  // namespace mlp::persistent::sm90_f32
