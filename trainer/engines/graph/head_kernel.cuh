// The head (head.h) as a kernel. A block owns a few rows (x) of one model (y).
#pragma once

#include "../common/head.cuh"
#include "views.cuh"

namespace mlp::graph {

template <class Visit>
__device__ __forceinline__ void eachHiddenQuad(int rows, int units, Visit visit) {
  MLP_NO_UNROLL
  for (int row = threadIdx.x / 64; row < rows; row += kHeadThreads / 64) {
    MLP_NO_UNROLL
    for (int unit = threadIdx.x % 64 * 4; unit < units; unit += 256) visit(row, unit);
  }
}

// A thread transposes one unit's weights. The padding becomes zeros.
__device__ __forceinline__ void stageHeadWeights(const Head& head, const LayerPlace& place,
                                                 const float* parameters) {
  const int thread = knownBelow(threadIdx.x, kHeadThreads);
  const float bias = place.biasOf(thread) >= 0 ? parameters[place.biasOf(thread)] : 0.0F;
  MLP_NO_UNROLL
  for (int unit = thread; unit < head.shape.units; unit += kHeadThreads) {
    const float* from = parameters + (place.at + unit * place.outputs);
    const int outputs = unit < place.inputs ? place.outputs : 0;
    MLP_NO_UNROLL
    for (int first = 0; first < head.shape.outputPitch; first += 16) {
      float values[16];
      MLP_UNROLL
      for (int i = 0; i < 16; ++i) values[i] = first + i < outputs ? from[first + i] : 0.0F;
      MLP_UNROLL
      for (int i = 0; i < 16; ++i) {
        if (first + i < head.shape.outputPitch) head.weights(first + i)[unit] = values[i];
      }
    }
  }
  if (thread < head.shape.outputPitch) head.weights(thread)[head.shape.units] = bias;
}

template <bool kFixedShape>
__global__ void __launch_bounds__(kHeadThreads) finishRows(MLP_GRID_CONSTANT HeadLaunch all) {
  constexpr HeadShape kFixed(kFixedUnits, kFixedOutputs, kHeadRows);
  const HeadShape shape = kFixedShape ? kFixed : all.shape;
  const int model = blockIdx.y;
  const int firstRow = blockIdx.x * all.rowsPerBlock;
  const int warp = threadIdx.x / 32;
  const Head head{shape, dynamicShared<float>(), all.place.outputs};

  // The kernel before this one is a forward product, which changes neither weights nor targets.
  const Step<float> step = all.step.settings(model);
  const int dataRow = all.step.rows(model)[lesser(firstRow + warp, all.step.schedule.batch - 1)];
  stageHeadWeights(head, all.place, all.weights.row(all.step.firstModel + model));
  const RowTarget<float> target = all.targets.row(dataRow, all.place.outputs);
  const int rows = lesser(all.rowsPerBlock, step.rows - firstRow);
  const Rows hidden(all.hidden, model);
  gridDependencyWait();

  eachHiddenQuad(rows, shape.units, [&](int row, int unit) {
    storePacked(head.hidden(row) + unit,
                unit < hidden.cols ? loadQuad(hidden.at(firstRow + row, unit)) : Quad{});
  });
  __syncthreads();
  if constexpr (kFixedShape) {
    const Head::FixedSegment segment(head, threadIdx.x);
    MLP_NO_UNROLL
    for (int row = threadIdx.x / segment.kRowThreads; row < rows; row += kHeadThreads / segment.kRowThreads)
      segment.multiply(row);
  } else {
    head.multiplySegments<kHeadThreads>(threadIdx.x, greater(rows, 0));
  }
  __syncthreads();
  const LossTerms<float> loss =
      warp < rows ? head.warpTakeLoss(warp, all.loss, step, target) : LossTerms<float>{};
  __syncthreads();

  eachHiddenQuad(rows, shape.units, [&](int row, int unit) MLP_INLINE_LAMBDA {
    if (unit >= hidden.cols) return;
    const Quad sums = loadQuad(all.sums.data == nullptr ? head.hidden(row) + unit
                                                        : Rows(all.sums, model).at(firstRow + row, unit));
    const Units units{all.activation, step.dropout, all.layer, firstRow + row, unit};
    Rows(all.hiddenDeltas, model)
        .store(firstRow + row, unit, units.backward(sums, head.threadBackward<4>(row, unit)));
  });
  if (warp >= rows) return;
  for (int output = threadIdx.x % 32; output < head.outputs; output += 32) {
    *Rows(all.outputDeltas, model).at(firstRow + warp, output) = head.deltas(warp)[output];
  }
  if (threadIdx.x % 32 == 0) all.step.losses(model)[firstRow + warp] = loss.value();
}

template <bool kFixedShape>
void launchHead(const HeadLaunch& head, bool overlap) {
  launchDependent<finishRows<kFixedShape>>(
      "finishRows", overlap, dim3(ceilDiv(head.step.schedule.batch, head.rowsPerBlock), head.step.models),
      kHeadThreads, head.shape.floats * sizeof(float), head);
}

}  // namespace mlp::graph
