// The head (head.h) as a kernel. A block owns a few rows (x) of one model (y).
//
//   | stage the weights | wait | copy H | a segment of H·W each | the loss, a team to a row | dH = dY·Wᵀ |
//
// It is bound by the latency of its instructions, so it divides only before the wait.
#pragma once

#include "../../device/ptx/cp_async.cuh"
#include "../../ops/team.cuh"
#include "head.h"
#include "views.cuh"

namespace mlp::graph {

// Counts from `first` by `stride` through a grid that is `width` wide.
struct GridWalk {
  int down, across;
  int stepDown, stepAcross, width;

  __device__ GridWalk(unsigned first, unsigned stride, unsigned gridWidth)
      : down(readyNow(first / gridWidth)),
        across(first % gridWidth),
        stepDown(readyNow(stride / gridWidth)),
        stepAcross(stride % gridWidth),
        width(gridWidth) {}

  __device__ void advance() {
    const bool wraps = across + stepAcross >= width;
    across += stepAcross - (wraps ? width : 0);
    down += stepDown + int(wraps);
  }
};

// LaneTeam for `width` neighbouring lanes, with the same bits: the lanes that it lacks would add zeros.
struct PartTeam {
  int lane, width;

  template <class Visit>
  __device__ void each(int count, Visit visit) const {
    if (lane < count) visit(lane);
  }

  template <class T, class Term>
  __device__ float sum(int count, Term term) const {
    return reduce(lane < count ? 0.0F + term(lane) : 0.0F, [](float a, float b) { return a + b; });
  }

  template <class T, class Term>
  __device__ float max(int count, Term term) const {
    return reduce(lane < count ? term(lane) : -exact::infinity<float>(),
                  [](float a, float b) { return greater(a, b); });
  }

  __device__ float pick(const LaneValue& row, int index) const {
    return __shfl_sync(~0U, row.value, threadIdx.x % 32 - lane + index);
  }

 private:
  template <class Combine>
  __device__ __forceinline__ float reduce(float value, Combine combine) const {
    MLP_UNROLL
    for (int distance = 16; distance > 0; distance /= 2) {
      const float other = __shfl_xor_sync(~0U, value, distance);
      if (distance < 4 || distance < width) value = combine(value, other);
    }
    return value;
  }
};

template <bool kPlain, bool kFixed>
struct Head {
  static constexpr int kUnrolled = kFixed ? 4 : 1, kOwn = kFixed ? 1 : 2;

  const HeadLaunch& all;
  const HeadLayout& layout;
  const Step<float>& step;
  int model, firstRow;
  int rows;  // that the step's batch has for this block

  __device__ static float* shared() { return dynamicShared<float>(); }
  __device__ float* weights(int output) const { return shared() + output * layout.pitch; }
  __device__ float* hidden(int row) const { return shared() + layout.hiddenAt + row * layout.pitch; }
  __device__ float* deltas(int row) const { return shared() + layout.deltasAt + row * layout.outputPitch; }
  __device__ float* segmentSums(int row, int segment) const {
    return shared() + layout.segmentSumsAt + (row * layout.segments + segment) * layout.outputPitch;
  }

  // Transposes them. A thread keeps to one output.
  __device__ __forceinline__ void stageWeights() const {
    constexpr int kInFlight = 16;
    const LayerPlace& place = all.place;
    const float* parameters = all.weights.row(all.step.firstModel + model);
    const int output = threadIdx.x % layout.outputPitch, first = threadIdx.x / layout.outputPitch;
    const int stride = kHeadThreads / layout.outputPitch, inputs = output < place.outputs ? place.inputs : 0;
    const float bias = first == 0 && place.biasOf(output) >= 0 ? parameters[place.biasOf(output)] : 0.0F;
    const float* from = parameters + (place.at + first * place.outputs + output);
    float* to = weights(output) + first;
    // Loads in flight need registers, unless cp.async makes them.
    MLP_NO_UNROLL
    for (int unit = first; first < stride && unit < layout.units; unit += kInFlight * stride) {
      [[maybe_unused]] float values[kInFlight];
      MLP_UNROLL
      for (int i = 0; i < kInFlight; ++i, from += stride * place.outputs) {
        const int left = inputs - unit;
        if constexpr (!kHasCpAsync) {
          values[i] = i * stride < left ? *from : 0.0F;
        } else if (i * stride < layout.units - unit) {
          cpAsync4OrZeros(to + i * stride, from, i * stride < left);
        }
      }
      MLP_UNROLL
      for (int i = 0; !kHasCpAsync && i < kInFlight; ++i) {
        if (i * stride < layout.units - unit) to[i * stride] = values[i];
      }
      to += kInFlight * stride;
    }
    if (first == 0) weights(output)[layout.units] = bias;
  }

  // `quads` walks over rows by quads of units.
  __device__ __forceinline__ void copyHidden(GridWalk quads) const {
    const Rows from(all.hidden, model);
    MLP_NO_UNROLL
    for (; quads.down < rows; quads.advance()) {
      const int unit = 4 * quads.across;
      cpAsync16OrZeros(hidden(quads.down) + unit, from.at(firstRow + quads.down, unit), unit < from.cols);
    }
    cpAsyncWaitAll();
  }

  // A thread takes a segment of kOwn x kOwn sums: for neighbouring rows, and for `output` and the one half a
  // pitch on. `tasks` walks over segments by such groups of rows.
  __device__ __forceinline__ void multiplySegments(GridWalk tasks, int output) const {
    const int half = layout.outputPitch / 2;
    MLP_NO_UNROLL
    for (; tasks.down < layout.segments; tasks.advance()) {
      const int row = kOwn * tasks.across, first = tasks.down * layout.segmentTerms;
      const int terms = kFixed ? layout.segmentTerms : lesser(layout.segmentTerms, layout.units - first);
      const float *a = hidden(row) + first, *b = weights(output) + first;
      float sums[kOwn * kOwn] = {};
      MLP_UNROLL_BY(kUnrolled)
      for (int done = 0; done < terms; done += 16) {
        MLP_UNROLL
        for (int n = 0; n < 4 * kOwn * kOwn; ++n) {
          const int at = done + n / (kOwn * kOwn) * 4, own = n % (kOwn * kOwn);
          const Quad left = loadQuad(a + own / kOwn * layout.pitch + at),
                     right = loadQuad(b + own % kOwn * half * layout.pitch + at);
          MLP_UNROLL
          for (int k = 0; k < 4; ++k) sums[own] = exact::fma(left[k], right[k], sums[own]);
        }
      }
      MLP_UNROLL
      for (int n = 0; n < kOwn * kOwn; ++n)
        segmentSums(row + n / kOwn, tasks.down)[output + n % kOwn * half] = sums[n];
    }
  }

  // Leaves the loss's gradient in deltas(row). A whole warp calls it, though some teams may have no row.
  __device__ __forceinline__ LossTerms<float> takeLoss(const PartTeam& team, int row,
                                                       RowTarget<float> target) const {
    const int outputs = all.place.outputs;
    if (!kPlain && !kFixed && outputs > 32) {
      float* values = segmentSums(row, 0);
      for (int output = team.lane; output < layout.outputPitch; output += 32) {
        values[output] = finishOutput(row, output);
        deltas(row)[output] = 0;
      }
      __syncwarp();
      return rowLoss(WarpTeam{team.lane}, all.loss, step.smoothing, step.perRow, target, outputs, values,
                     deltas(row));
    }
    const LaneValue output{finishOutput(lesser(row, rows - 1), lesser(team.lane, outputs - 1))};
    LaneValue delta{0};
    // The commonest loss has a copy of its own, which compiles without a branch.
    const LossTerms<float> terms =
        all.loss == Loss::kCrossEntropy && step.smoothing == 0 && target.values == nullptr
            ? rowLoss(team, Loss::kCrossEntropy, 0.0F, step.perRow, RowTarget<float>{target.label, nullptr},
                      outputs, output, delta)
            : rowLoss(team, all.loss, step.smoothing, step.perRow, target, outputs, output, delta);
    if (row < rows && team.lane < layout.outputPitch) deltas(row)[team.lane] = delta.value;
    return terms;
  }

  // A thread takes four units of kRows rows, which share each load of the weights.
  template <int kRows>
  __device__ __forceinline__ void sendBack(GridWalk quads) const {
    const Rows to(all.hiddenDeltas, model);
    MLP_NO_UNROLL
    for (; quads.down * kRows < rows; quads.advance()) {
      const int top = quads.down * kRows, unit = 4 * quads.across;
      if (unit >= to.cols) continue;
      Quad totals[kRows] = {};
      MLP_NO_UNROLL
      for (int first = 0; first < (kPlain ? 1 : layout.outputPitch); first += segmentLength(kMostHeadOutputs))
        addSegment(totals, top, unit, first);
      MLP_UNROLL
      for (int i = 0; i < kRows; ++i) {
        if (top + i >= rows) break;
        const bool ofRelu = kPlain || all.sums.data == nullptr;
        const Quad sums =
            loadQuad(ofRelu ? hidden(top + i) + unit : Rows(all.sums, model).at(firstRow + top + i, unit));
        if constexpr (kPlain) {  // a unit of the padding is zero, and so is its delta
          MLP_UNROLL
          for (int j = 0; j < 4; ++j)
            totals[i][j] = activateBackward(Activation::kRelu, sums[j], totals[i][j]);
          storePacked(to.at(firstRow + top + i, unit), totals[i]);
        } else {
          const Units units{all.activation, step.dropout, all.layer, firstRow + top + i, unit};
          to.store(firstRow + top + i, unit, units.backward(sums, totals[i]));
        }
      }
    }
  }

 private:
  template <int kRows>
  __device__ __forceinline__ void addSegment(Quad (&totals)[kRows], int top, int unit, int first) const {
    Quad sums[kRows] = {};
    MLP_UNROLL_BY(kUnrolled)
    for (int output = first; output < lesser(first + segmentLength(kMostHeadOutputs), layout.outputPitch);
         output += 4) {
      Quad ofRows[kRows];
      MLP_UNROLL
      for (int i = 0; i < kRows; ++i) ofRows[i] = loadQuad(deltas(top + i) + output);
      MLP_UNROLL
      for (int k = 0; k < 4; ++k) {
        const Quad ofUnits = loadQuad(weights(output + k) + unit);
        addOuterProduct<kRows, 1>(
            sums, [&](int i) { return ofRows[i][k]; }, &ofUnits);
      }
    }
    MLP_UNROLL
    for (int n = 0; n < 4 * kRows; ++n) totals[n / 4][n % 4] += sums[n / 4][n % 4];
  }

  __device__ __forceinline__ float finishOutput(int row, int output) const {
    float sum = 0;
    MLP_NO_UNROLL
    for (int first = 0; first < layout.segments; first += 8) {
      float parts[8];
      MLP_UNROLL
      for (int i = 0; i < 8; ++i)
        parts[i] = first + i < layout.segments ? segmentSums(row, first + i)[output] : 0.0F;
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) sum += parts[i];
    }
    return sum + weights(output)[layout.units];
  }
};

template <bool kPlain, bool kFixed>
__global__ void __launch_bounds__(kHeadThreads, kPlain && !kFixed ? 4 : 3)
    finishRows(MLP_GRID_CONSTANT HeadLaunch all) {
  constexpr HeadLayout kFixedLayout(kFixedUnits, kFixedOutputs, kFixedHeadRows);
  const HeadLayout layout = kFixed ? kFixedLayout : all.layout;
  const int blockRows = all.layout.rows;
  const int model = blockIdx.y, firstRow = blockIdx.x * blockRows;
  const Step<float> step = all.step.settings(model);
  const Head<kPlain, kFixed> head{all,   layout,   step,
                                  model, firstRow, lesser(blockRows, step.rows - firstRow)};

  // The kernel before this one is a forward product, which changes neither weights nor targets.
  const PartTeam team{int(threadIdx.x % layout.team), layout.team};
  // The last warps take the losses, and with few rows then take their logarithms while the first send back.
  const int row = (kHeadThreads - 1 - threadIdx.x) / layout.team;
  const int warpsFirstRow = readyNow((kHeadThreads - 1 - (threadIdx.x | 31)) / layout.team);
  const int dataRow =
      all.step.rows(model)[lesser(firstRow + lesser(row, blockRows - 1), all.step.schedule.batch - 1)];
  head.stageWeights();
  const RowTarget<float> target = all.targets.row(dataRow, all.place.outputs);
  const GridWalk quads(threadIdx.x, kHeadThreads, layout.units / 4);
  constexpr int kOwn = Head<kPlain, kFixed>::kOwn;
  const unsigned sharers = layout.outputPitch > 32 ? 32 : layout.team / kOwn;  // of a segment and its rows
  const int output = readyNow(threadIdx.x % sharers);
  const GridWalk tasks(threadIdx.x / sharers, kHeadThreads / sharers, ceilDiv(greater(head.rows, 1), kOwn));
  gridDependencyWait();
  if (head.rows <= 0) return;

  head.copyHidden(quads);
  __syncthreads();
  if (kOwn * output < layout.outputPitch) head.multiplySegments(tasks, output);
  __syncthreads();
  LossTerms<float> loss{};
  if (warpsFirstRow < head.rows) loss = head.takeLoss(team, row, target);
  __syncthreads();
  if (kPlain && !kFixed && blockRows * layout.units > 8 * kHeadThreads) {
    head.template sendBack<4>(quads);
  } else {
    head.template sendBack<1>(quads);
  }
  if (row >= head.rows) return;
  MLP_NO_UNROLL
  for (int i = team.lane; i < all.place.outputs; i += 32)
    *Rows(all.outputDeltas, model).at(firstRow + row, i) = head.deltas(row)[i];
  if (team.lane == 0) all.step.losses(model)[firstRow + row] = loss.value();
}

template <bool kPlain, bool kFixed>
void launchHead(const HeadLaunch& head, const GpuInfo& gpu, bool overlap) {
  const dim3 grid(ceilDiv(head.step.schedule.batch, head.layout.rows), head.step.models);
  const bool light =
      head.layout.rows * head.layout.units <= 2 * kHeadThreads;  // two such are no slower than one
  launchEvenly<finishRows<kPlain, kFixed>>("finishRows", overlap, grid, kHeadThreads,
                                           head.layout.floats * sizeof(float), gpu, head, int(light));
}

}  // namespace mlp::graph
