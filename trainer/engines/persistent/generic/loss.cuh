// The loss of the chunk's rows. Those past the batch's end get deltas of zero, and so reach no gradient.
#pragma once

#include "exchange.cuh"
#include "teams.cuh"

namespace mlp::persistent::generic {

template <class T>
struct LossPass {
  const BlockContext<T>& ctx;
  const TakeLoss op;
  const Publisher out{ctx, op.published, 0, 0};
  const float smoothing = ctx.step().smoothing, perRow = ctx.step().perRow;

  // Up to four outputs, which one thread finishes and keeps in its registers. Mean squared error gets a copy
  // of its own, with few branches.
  __device__ __forceinline__ void byThread() const {
    ctx.all.loss == Loss::kMse ? eachThread(Loss::kMse) : eachThread(ctx.all.loss);
  }

  // Up to 32: a lane finishes one, and keeps it in a register. Plain cross-entropy gets a copy of its own,
  // with few branches.
  __device__ __forceinline__ void byLanes() const {
    if (ctx.all.loss == Loss::kCrossEntropy && smoothing == 0 && ctx.all.targets.values == nullptr) {
      eachTeam([&](const PartTeam<>& team, int row, LaneValue logit, LaneValue& gradient) MLP_INLINE_LAMBDA {
        return rowLoss(team, Loss::kCrossEntropy, 0.0F, perRow, RowTarget<float>{labelOf(row), nullptr},
                       op.outputs, logit, gradient);
      });
    } else {
      eachTeam([&](const PartTeam<>& team, int row, LaneValue logit, LaneValue& gradient) MLP_INLINE_LAMBDA {
        return rowLoss(team, ctx.all.loss, smoothing, perRow, targetOf(row), op.outputs, logit, gradient);
      });
    }
  }

  // A warp takes a row of finished outputs.
  __device__ __forceinline__ void byWarp() const {
    const RolledWarpTeam team{{int(threadIdx.x % 32)}};
    awaitOperands();
    MLP_NO_UNROLL
    for (int row = ctx.warp; row < ctx.rows; row += kWarps) {
      float* gradients = sharedAt<float>(op.gradients.offset(row, 0));
      const LossTerms<float> loss = rowLoss(team, ctx.all.loss, smoothing, perRow, targetOf(row), op.outputs,
                                            sharedAt<float>(op.sums.first.offset(row, 0)), gradients);
      __syncwarp();
      MLP_NO_UNROLL
      for (int first = 2 * team.lane; first < op.paddedOutputs; first += 64)
        passOn(row, first, loadPacked<2>(gradients + first));
      if (team.lane == 0) terms(row) = loss;
    }
  }

 private:
  using Pair = Packed<float, 2>;

  __device__ LossTerms<float>& terms(int row) const { return sharedAt<LossTerms<float>>(op.termsAt)[row]; }

  __device__ __forceinline__ int labelOf(int row) const {
    return row < ctx.realRows() ? *sharedAt<int>(op.targets.offset(row, 0)) : 0;
  }

  __device__ __forceinline__ RowTarget<float> targetOf(int row) const {
    const bool labelled = ctx.all.targets.labels != nullptr;
    return {labelled ? labelOf(row) : 0,
            labelled ? ctx.all.targets.values : sharedAt<float>(op.targets.offset(row, 0))};
  }

  __device__ __forceinline__ void eachThread(Loss loss) const {
    awaitOperands();
    MLP_NO_UNROLL
    for (int row = threadFromLastWarp(); row < ctx.rows; row += kThreads) {
      Quad logits = addSplits<4>(op.sums, op.sums.first.offset(row, 0)), gradients{};
      const Quad bias = loadQuad(sharedAt<float>(op.biasAt));
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) logits[i] += bias[i];
      terms(row) = rowLoss(QuadTeam(), loss, smoothing, perRow, targetOf(row), op.outputs, logits, gradients);
      passOn(row, 0, gradients);
      MLP_UNROLL
      for (int first = 4; first < paddingOf(kIsHalf<T>); first += 4) passOn(row, first, Quad{});
    }
  }

  // A team has a lane for each of the padded outputs, or in float16 for each pair of them. It gets the
  // row's loss from takeLoss(team, row, logit, gradient).
  template <class TakeRowLoss>
  __device__ __forceinline__ void eachTeam(TakeRowLoss takeLoss) const {
    const int width = 1 << op.teamShift;
    const PartTeam<> team{int(threadIdx.x) & (width - 1), width};
    const int col = lesser(team.lane, op.outputs - 1);
    const float bias = sharedAt<float>(op.biasAt)[col];  // the product has waited for it
    awaitOperands();
    MLP_NO_UNROLL
    for (int warpTop = (kWarps - 1 - ctx.warp) * 32 >> op.teamShift; warpTop < ctx.rows;
         warpTop += kThreads >> op.teamShift) {
      const int row = warpTop + int(threadIdx.x % 32 >> op.teamShift), inside = lesser(row, ctx.rows - 1);
      const LaneValue logit{addSplits<1>(op.sums, op.sums.first.offset(inside, 4 * col))[0] + bias};
      LaneValue gradient{0};
      const LossTerms<float> loss = takeLoss(team, inside, logit, gradient);
      if constexpr (std::is_same_v<T, float>) {
        if (row < ctx.rows && team.lane < op.paddedOutputs)
          passOn(row, team.lane, Packed<float, 1>{{gradient.value}});
      } else {
        const Pair pair{{team.pick(gradient, 2 * team.lane), team.pick(gradient, 2 * team.lane + 1)}};
        if (row < ctx.rows && 2 * team.lane < op.paddedOutputs) passOn(row, 2 * team.lane, pair);
      }
      if (row < ctx.rows && team.lane == 0) terms(row) = loss;
    }
  }

  template <int kCount>
  __device__ __forceinline__ void passOn(int row, int first, Packed<float, kCount> deltas) const {
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i)
      deltas[i] = row < ctx.realRows() && first + i < op.outputs ? deltas[i] * ctx.lossScale() : 0.0F;
    const int byte = first * int(sizeof(T));
    out.publish(row, byte, toWords<T>(deltas));
    storePacked(sharedAt<uint32_t>(op.deltas.offset(row, byte)), toWords<T>(deltas));
  }
};

// Takes the logarithms, in the middle warps, while the last ones pass the deltas on.
template <class T>
__device__ __forceinline__ void reportLosses(const BlockContext<T>& ctx, const ReportLosses op) {
  MLP_NO_UNROLL
  for (int row = threadIdx.x ^ kThreads / 2; row < ctx.realRows(); row += kThreads) {
    const LossTerms<float> terms = sharedAt<LossTerms<float>>(op.termsAt)[row];
    ctx.all.schedule.rowLosses(ctx.model(), ctx.index)[ctx.top + row] =
        terms.sum == 1 ? 0 + terms.rest : terms.value();  // the logarithm of 1 takes a slow division
  }
}

}  // namespace mlp::persistent::generic
