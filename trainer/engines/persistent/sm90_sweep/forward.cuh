// The first half of a step: from the batch to the deltas at the outputs.
#pragma once

#include "../../../device/ptx/tma.cuh"
#include "context.cuh"
#include "quarter_team.cuh"
#include "thin_product.cuh"

namespace mlp::persistent::sm90_sweep {

struct ForwardPass : StepContext {
  // Leaves H in `hidden`, and for an activation other than ReLU its sums in the place of the deltas.
  __device__ __forceinline__ void takeHidden() const {
    using Tile = graph::WideTile<graph::Role::kForward, ForwardTiles>;
    static_assert(Tile::kSharedBytes <= offsetof(Shared, strips));
    fetchParameters();
    const graph::TermRange terms{0, model.first.inputs};
    Tile tile{Tile::CopyA({features(), order, 0, step.rows, terms}),
              Tile::CopyB({firstWeights(), nullptr, left, model.first.outputs, terms}), false};
    tile.multiply(terms, model.splitDepth, [&](Quad sums, int unit) MLP_INLINE_LAMBDA {
      const Quad bias = loadQuad(shared.hiddenBias + unit);
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] = isRelu() ? relu(sums[i] + bias[i]) : sums[i] + bias[i];
      return sums;
    });
    if (threadIdx.x < kSide) shared.strips.rowOf(threadIdx.x) = datasetRow(threadIdx.x);
    __syncthreads();
    if (isPlain()) return;

    const int unit = threadIdx.x % 32 * 4;
    MLP_NO_UNROLL
    for (int row = threadIdx.x / 32; row < kSide; row += Strips::kWarps) {
      const Quad sums = loadQuad(shared.hidden[row] + unit);
      storePacked(shared.strips.deltas[row] + unit, sums);
      storePacked(shared.hidden[row] + unit,
                  graph::Units{model.activation, step.dropout, 0, row, left + unit}.forward(sums));
    }
    __syncthreads();
  }

  // Leaves the whole batch's dY in each block of the cluster. Of two blocks, each takes the loss of half the
  // rows, and is sent all the segments of their outputs. One alone takes the halves in turn.
  __device__ __forceinline__ void takeOutputs() const {
    const int strips = gridDim.x, outputs = model.last.outputs;
    int row = blockIdx.x * kHalfRows + threadIdx.x / 4;
    RowTarget<float> target = all.targets.row(datasetRow(row), outputs);
    clusterWait();  // the other block has finished the last step
    QuarterTeam::Row bias{};
    QuarterTeam().each(model.last.bias ? outputs : 0, [&](int output) MLP_INLINE_LAMBDA {
      bias[output] = parameters[model.last.biasOf(output)];
    });

    ThinProduct product;
    product.loadRows(shared.hidden);
    auto& ofFirstHalf = inBlockOfCluster(outputSums()[blockIdx.x][product.segment()], 0);
    auto& ofSecondHalf =
        inBlockOfCluster(outputSums()[strips == 1 ? 1 : blockIdx.x][product.segment()], strips - 1);
    product.multiply(shared.headWeights, warpgroup(), outputs, 2,
                     [&](int output, const Quad& sums) MLP_INLINE_LAMBDA {
                       MLP_UNROLL
                       for (int i = 0; i < 4; ++i)
                         (i < 2 ? ofFirstHalf : ofSecondHalf)[output][product.lane() + i % 2 * 32] = sums[i];
                     });
    reach(kOutputsPublished);
    clusterArrive<true>();
    clusterWait();

    MLP_NO_UNROLL
    for (int first = 0; first < 2; first += strips, row += kHalfRows) {
      if (first > 0) target = all.targets.row(datasetRow(row), outputs);
      takeLoss(row, target, addUp(first, bias));
    }
    clusterArrive<true>();
    clusterWait();
  }

 private:
  __device__ OutputSums& outputSums() const { return *reinterpret_cast<OutputSums*>(shared.strips.inputs); }

  // The strip's part of W2 and of the first bias. They are there once the forward product is over.
  __device__ __forceinline__ void fetchParameters() const {
    const auto fetch = [&](float& to, int at)
                           MLP_INLINE_LAMBDA { cpAsync4OrZeros(&to, parameters + at, at >= 0); };
    const int unit = threadIdx.x / 2;
    MLP_NO_UNROLL
    for (int output = threadIdx.x % 2; output < model.last.outputs; output += 2)
      fetch(shared.headWeights[output][unit], model.last.weight(left + unit, output));
    __syncwarp();
    if (threadIdx.x < kSide) fetch(shared.hiddenBias[threadIdx.x], model.first.biasOf(left + threadIdx.x));
  }

  // The outputs of the team's row, from outputSums()[first] on. Those that the model lacks may be anything.
  __device__ __forceinline__ QuarterTeam::Row addUp(int first, const QuarterTeam::Row& bias) const {
    QuarterTeam::Row sums{};
    MLP_UNROLL
    for (int strip = 0; strip < 2; ++strip) {
      if (strip >= int(gridDim.x)) break;
      QuarterTeam().each(kThinLines, [&](int output) MLP_INLINE_LAMBDA {
        MLP_UNROLL
        for (int segment = 0; segment < kSegments; ++segment)
          sums[output] += outputSums()[first + strip][segment][output][threadIdx.x / 4];
      });
    }
    QuarterTeam().each(kThinLines, [&](int output) MLP_INLINE_LAMBDA { sums[output] += bias[output]; });
    return sums;
  }

  __device__ __forceinline__ void takeLoss(int row, RowTarget<float> target,
                                           const QuarterTeam::Row& outputs) const {
    QuarterTeam::Row deltas{};
    const LossTerms<float> loss = rowLoss(QuarterTeam(), model.loss, step.smoothing, step.perRow, target,
                                          model.last.outputs, outputs, deltas);
    MLP_UNROLL
    for (int strip = 0; strip < 2; ++strip) {
      if (strip >= int(gridDim.x)) break;
      Thin& to = inBlockOfCluster(shared.outputDeltas, strip);
      QuarterTeam().each(kThinLines, [&](int output) MLP_INLINE_LAMBDA {
        to[output][row] = row < step.rows ? deltas[output] : 0.0F;
      });
    }
    if (row < step.rows && threadIdx.x % 4 == 0)
      all.schedule.rowLosses(blockIdx.y, index)[row] = loss.value();
    __syncwarp();
  }
};

}  // namespace mlp::persistent::sm90_sweep
