// A warpgroup takes one row from the K splits' sums to the hidden deltas. A thread owns two or four units, so
// that a warp has two segments of the outputs' sums; there, a lane owns one output of one segment. Every warp
// then takes the loss for itself.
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

// A thread's place in one row's exchange buffers.
template <class Config>
struct RowBuffers {
  static constexpr int kOwn = Config::kOwnUnits;

  Slots<2> sums[kSplits / 2];
  Slots<4> deltas[2], hidden, outputs;

  __device__ uint32_t* sumsOf(int split) const {
    return sums[split / 2].now() + split % 2 * ExchangeBuffers<Config>::kOddSplit;
  }

  // Resets every slot. A K split or a unit that has no tile has published zeros for good.
  __device__ __forceinline__ void open(const BlockContext<Config>& ctx, int row, int unit, int splits) {
    const ExchangeBuffers<Config> buffers{ctx.task.pages};
    MLP_UNROLL
    for (int i = 0; i < kSplits / 2; ++i) sums[i] = buffers.sums(ctx.partition(), row, 2 * i, unit);
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) deltas[i] = buffers.deltas(i, row, unit);
    hidden = buffers.hidden(row, unit);
    outputs = buffers.outputDeltas(row, groupThread() % kFixedOutputs);
    MLP_NO_UNROLL
    for (int slot = 0; slot < 4; ++slot) {
      MLP_UNROLL
      for (int split = 0; split < kSplits; ++split) publish(sumsOf(split), Packed<float, kOwn>{});
      recycle(splits);
    }
  }

  // Ends a step. Its sums have been read, and so has all that the step before it published.
  __device__ __forceinline__ void recycle(int splits) {
    MLP_UNROLL
    for (int split = 0; split < kSplits; ++split) {
      if (split < splits) resetToSentinel<kOwn>(sumsOf(split));
    }
    resetToSentinel<kOwn>(deltas[0].after(-1).now());
    resetToSentinel<kOwn>(deltas[1].after(-1).now());
    resetToSentinel<kOwn>(hidden.after(-1).now());
    if (groupThread() < kFixedOutputs) resetToSentinel<1>(outputs.after(-1).now());
    MLP_UNROLL
    for (int i = 0; i < kSplits / 2; ++i) sums[i].advance();
    deltas[0].advance();
    deltas[1].advance();
    hidden.advance();
    outputs.advance();
  }
};

template <class Config>
struct RowEpilogue {
  static constexpr int kOwn = Config::kOwnUnits, kTerms = kFixedOutputs * kOwn;  // of a segment
  using Values = Packed<float, kOwn>;

  const BlockContext<Config>& ctx;
  const int position = kOwn * groupThread(), unit = ctx.unitAt(position);
  const int splits = Config::kChunks == 1 || unit < ctx.paddedUnits() ? ctx.model.splits : 0;
  const int output = groupThread() % kFixedOutputs;

  // Plain cross-entropy has a path of its own, with no branch to wait for.
  template <bool kPlainLoss>
  __device__ __forceinline__ void finish(int index, int pass, const Step<float>& step,
                                         RowTarget<float> target, const RowBuffers<Config>& buffers,
                                         const HeadWeights<Config>& head, StepClock& clock) const {
    const int row = pass * kRows + blockIdx.x, segment = groupThread() / kFixedOutputs;
    const bool present = row < step.rows;
    auto& shared = ctx.shared;
    Values scale;  // dropout's, or zero for a unit that is dropped or is padding
    MLP_UNROLL
    for (int i = 0; i < kOwn; ++i)
      scale[i] = present && (Config::kPlain || unit + i < ctx.model.first.outputs) ? 1.0F : 0.0F;
    if (step.dropout.active()) {
      const int first = readyNow(unit);  // so that no part of the draws is kept in registers
      MLP_UNROLL
      for (int i = 0; i < kOwn; ++i) scale[i] = step.dropout.apply(scale[i], 0, row, first + i);
    }

    if (pass == 0 && ctx.hasTile()) namedBarrierSync(kSumsDue, 2 * kWarpgroup);
    if (Config::kPasses == 1) pauseSince(cycleCount(), kCyclesToSums);

    Values hidden, slopes{};
    Quad terms[kTerms / 4];
    const auto shareHidden = [&]() MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int i = 0; i < kOwn; ++i) {
        const float scaled = readyNow(exact::mul(hidden[i], scale[i]));
        hidden[i] = scale[i] == 0 ? 0.0F : scaled;
      }
      storePacked(shared.hidden + position, hidden);
      __syncwarp();
      MLP_UNROLL
      for (int i = 0; i < kTerms / 4; ++i) {
        const float* quad = shared.hidden + kTerms * segment + 4 * i;
        terms[i] = Config::kPlain ? loadVolatile<4>(quad) : loadQuad(quad);
      }
    };
    // Plain ReLU is short enough to run on each poll, before the verdict.
    const auto addShares = [&](const Values(&shares)[kSplits]) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int i = 0; i < kOwn; ++i) {
        float sum = 0;
        MLP_UNROLL
        for (int split = 0; split < kSplits; ++split)
          sum += shares[split][i ^ 1];  // see TileProducts::forward
        sum += head.hiddenBias(i);
        hidden[i] = Config::kPlain ? relu(sum) : sum;
      }
      if (Config::kPlain) shareHidden();
    };
    poll<kSplits, kOwn>([&](int split) { return buffers.sumsOf(split); }, addShares,
                        Config::kChunks == 1 ? kSplits : splits);
    if constexpr (!Config::kPlain) {
      activateAll(hidden, slopes);
      shareHidden();
    }
    if (pass + 1 == Config::kPasses) clock.reach(kGathered);

    float sum = 0;
    MLP_UNROLL
    for (int n = 0; n < kTerms; ++n) sum = exact::fma(terms[n / 4][n % 4], head.forward(n / 4)[n % 4], sum);
    shared.segmentSums[pass][output][segment] = sum;
    namedBarrierSync(kAmongEpilogue, kWarpgroup);
    const Terms<8> segmentSums(shared.segmentSums[pass][output]);
    Values weights[kFixedOutputs];
    MLP_UNROLL
    for (int n = 0; n < kFixedOutputs; ++n) weights[n] = head.backward(n);
    sum = 0;
    MLP_UNROLL
    for (int n = 0; n < 8; ++n) sum += segmentSums.quads[n / 4][n % 4];

    LaneValue value{sum + head.outputBias()}, delta{0};
    LossTerms<float> loss;
    if constexpr (kPlainLoss) {
      const int count = knownBelow(ctx.model.last.outputs, kFixedOutputs + 1);
      loss = rowLoss(SharedTeam{{output}, lanes(0)}, Loss::kCrossEntropy, 0.0F, step.perRow,
                     RowTarget<float>{target.label, nullptr}, count, value, delta);
      delta.value = output < count ? delta.value : 0.0F;
    } else {
      loss = rowLoss(LaneTeam{int(groupThread() % 32)}, ctx.model.loss, step.smoothing, step.perRow, target,
                     knownBelow(ctx.model.last.outputs, kFixedOutputs + 1), value, delta);
    }
    const Terms<kFixedOutputs> factors = shareLanes(lanes(1), delta.value);
    Values deltas{};
    MLP_UNROLL
    for (int i = 0; i < kOwn; ++i) {
      MLP_UNROLL
      for (int n = 0; n < kFixedOutputs; ++n)
        deltas[i] = exact::fma(factors.quads[n / 4][n % 4], weights[n][i], deltas[i]);
      const float scaled = readyNow(exact::mul(deltas[i], scale[i]));
      deltas[i] = !isRelu() ? exact::mul(scaled, slopes[i]) : hidden[i] > 0 ? scaled : 0.0F;
    }
    publish(buffers.deltas[0].now(), deltas);
    publish(buffers.deltas[1].now(), deltas);
    if (pass + 1 == Config::kPasses) clock.reach(kRowsDone);

    publish(buffers.hidden.now(), hidden);
    if (groupThread() < kFixedOutputs)
      publish(buffers.outputs.now(), Packed<float, 1>{{present ? delta.value : 0.0F}});
    if (int(groupThread()) == 32 + (kPlainLoss ? target.label : 0) && present)
      ctx.task.schedule.rowLosses(ctx.task.modelIndex, index)[row] = loss.value();
    __syncwarp();
  }

 private:
  __device__ bool isRelu() const { return Config::kPlain || ctx.model.activation == Activation::kRelu; }

  // The branch is outside all the units, so that their chains of dependent instructions interleave.
  __device__ __forceinline__ void activateAll(Values& values, Values& slopes) const {
    const auto all = [&](Activation activation) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int i = 0; i < kOwn; ++i) {
        const Activated<float> result = activation == Activation::kRelu
                                            ? Activated<float>{relu(values[i]), 0}
                                            : activateWithSlope(activation, values[i]);
        values[i] = result.value;
        slopes[i] = result.slope;
      }
    };
    const Activation activation = ctx.model.activation;  // never the identity: see capabilities.h
    isRelu()                          ? all(Activation::kRelu)
    : activation == Activation::kGelu ? all(Activation::kGelu)
    : activation == Activation::kTanh ? all(Activation::kTanh)
                                      : all(Activation::kSigmoid);
  }

  __device__ float* lanes(int turn) const { return ctx.shared.lanes[groupThread() / 32][turn]; }
};

}  // namespace mlp::persistent::sm90_f32
