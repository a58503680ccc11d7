// The head (head.h) as a kernel. A block owns a few rows (x) of one model (y).
//
//   | transpose W | wait | copy H | H·W, a segment each | the loss | dH = dY·Wᵀ |
//
// It is bound by the latency of its instructions, and a branch costs as much as ten of them.
#pragma once

#include "../../ops/team.cuh"
#include "head.h"
#include "views.cuh"

namespace mlp::graph {

template <bool kPlain>
struct Head {
  static constexpr int kWidestTeam = kPlain ? kMostPlainOutputs : 32;

  const HeadLaunch& all;
  const HeadLayout& layout = all.layout;
  const int model = blockIdx.y, firstRow = blockIdx.x * layout.rows;
  const float* const parameters = all.weights.row(all.step.firstModel + model);
  float* const shared = sharedNow() + HeadLayout::kMargin;
  int rows = lesser(layout.rows, all.step.schedule.batch - firstRow);  // fewer once the step is known

  // The last warps take the losses, and with few rows then take their logarithms while the first send back.
  __device__ int teamBits() const { return kPlain ? layout.outputBits : lesser(layout.outputBits, 5); }
  __device__ int teamRow() const { return (kHeadThreads - 1 - threadIdx.x) >> teamBits(); }
  __device__ int teamLane() const { return threadIdx.x & ((1 << teamBits()) - 1); }

  __device__ float biasOf(int output) const {
    return all.place.biasOf(output) >= 0 ? parameters[all.place.biasOf(output)] : 0.0F;
  }

  // Transposes the weights, which it reads in aligned quads. Those of a thread lie whole units apart, so each
  // entry keeps to one output. The few parameters before and after the layer land in the padding, where they
  // meet hidden values of zero. It calls `meanwhile` once the first loads are under way.
  template <class Meanwhile>
  __device__ __forceinline__ void stageWeights(Meanwhile meanwhile) const {
    constexpr int kInFlight = 6;
    const unsigned outputs = all.place.outputs, before = unsigned(all.place.at) % 4;
    const unsigned step = layout.unitStep * outputs / 4,
                   last = (before + all.place.inputs * outputs - 1) / 4;  // in quads
    const auto* from = reinterpret_cast<const Quad*>(parameters + (all.place.at - before));
    unsigned first = 0, firstUnit = 0;
    MLP_NO_UNROLL
    do {
      Quad quads[kInFlight];
      MLP_UNROLL
      for (unsigned i = 0; i < kInFlight; ++i) quads[i] = from[lesser(first + i * step + threadIdx.x, last)];
      if (first == 0) meanwhile();
      float* to[4];
      MLP_UNROLL
      for (int j = 0; j < 4; ++j) {
        const unsigned lifted =
            4 * (threadIdx.x + outputs) + j - before;  // by four units, so as not to be negative
        const unsigned unit = lifted * layout.perOutput >> 20;
        to[j] = weights(int(lifted - unit * outputs)) + int(firstUnit + unit) - 4;
      }
      const int left = threadIdx.x < step ? int(last - first - threadIdx.x) : -1;
      MLP_UNROLL
      for (int n = 0; n < 4 * kInFlight; ++n) {
        if (n % 12 == 0 && n > 0 && first + n / 4 * step > last) break;  // the same in every thread
        if (n / 4 * int(step) <= left) to[n % 4][n / 4 * layout.unitStep] = quads[n / 4][n % 4];
      }
      first += kInFlight * step, firstUnit += kInFlight * layout.unitStep;
    } while (first <= last);
  }

  __device__ __forceinline__ void clearPadding() const {
    const auto clear = [&](int first, int end) MLP_INLINE_LAMBDA {
      MLP_NO_UNROLL
      for (int at = first + 4 * threadIdx.x; at < end; at += 4 * kHeadThreads)
        storePacked(shared + at, Quad{});
    };
    clear(all.place.outputs * layout.pitch, layout.hiddenAt);
    clear(layout.segmentSumsAt, layout.deltasAt);
    const int unit = all.place.inputs + threadIdx.x % 16;
    MLP_NO_UNROLL
    for (int output = threadIdx.x / 16; output < all.place.outputs && unit < layout.units;
         output += kHeadThreads / 16)
      weights(output)[unit] = 0;
  }

  __device__ __forceinline__ void startCopyingHidden() const {
    const Rows from(all.hidden, model);
    eachQuad<1>(layout.units, [&](int row, int unit) MLP_INLINE_LAMBDA {
      cpAsync16OrZeros(hidden(row) + unit, from.at(firstRow + row, unit), unit < from.cols);
    });
  }

  // A thread takes a segment of kOwn x kOwn sums. With two, they are those of rows 2 apart and of outputs
  // half a pitch apart, and the lanes share their loads as in a LaneGrid.
  template <int kOwn>
  __device__ __forceinline__ void multiplySegments() const {
    constexpr int kQuads = 2 / kOwn;  // of each row, that are loaded while as many are multiplied
    struct Factors {
      Quad left[kOwn][kQuads], right[kOwn][kQuads];
    };
    const int sharer = threadIdx.x & ((1 << layout.outputBits) - 1), half = layout.outputPitch / 2;
    const int output = kOwn == 1 ? sharer : sharer / 4 * 2 + sharer % 2;
    const int tasks = kOwn * output < layout.outputPitch ? layout.segments << layout.groupBits : 0;
    MLP_NO_UNROLL
    for (int task = threadIdx.x >> layout.outputBits; task < tasks;
         task += kHeadThreads >> layout.outputBits) {
      const int segment = task >> layout.groupBits, first = segment * layout.segmentTerms;
      const int group = (task - (segment << layout.groupBits)) * kOwn * kOwn,
                top = group + (kOwn == 1 ? 0 : sharer / 2 % 2);
      const float *a = hidden(top) + first, *b = weights(output) + first;
      const auto load = [&](int term) MLP_INLINE_LAMBDA {  // the last is past the segment's end, and not used
        Factors factors;
        MLP_UNROLL
        for (int n = 0; n < 2; ++n) {
          const int i = n % kOwn, at = term + n / kOwn * 4;
          factors.left[i][n / kOwn] = loadVolatile<4>(a + 2 * i * layout.pitch + at);
          factors.right[i][n / kOwn] = loadVolatile<4>(b + i * half * layout.pitch + at);
        }
        return factors;
      };
      if (group >= rows) continue;
      float sums[kOwn][kOwn] = {};
      Factors next = load(0);
      int left = lesser(layout.segmentTerms, layout.units - first);
      MLP_NO_UNROLL
      do {
        MLP_UNROLL
        for (int term = 0; term < 16; term += 4 * kQuads) {
          const Factors now = next;
          next = load(term + 4 * kQuads);
          MLP_UNROLL
          for (int n = 0; n < 4 * kQuads * kOwn * kOwn; ++n) {
            const int k = n / (kOwn * kOwn), i = n / kOwn % kOwn, j = n % kOwn;
            sums[i][j] = exact::fma(now.left[i][k / 4][k % 4], now.right[j][k / 4][k % 4], sums[i][j]);
          }
        }
        a += 16, b += 16;
      } while ((left -= 16) > 0);
      MLP_UNROLL
      for (int n = 0; n < kOwn * kOwn; ++n)
        segmentSums(top + n / kOwn * 2, output + n % kOwn * half)[segment] = sums[n / kOwn][n % kOwn];
    }
  }

  // Leaves the loss's gradient in deltas(row), and in global memory. A whole warp calls it, though some teams
  // may have no row. `bias` is that of the lane's output.
  __device__ __forceinline__ LossTerms<float> takeLoss(const Step<float>& step, RowTarget<float> target,
                                                       float bias, bool plainLoss) const {
    const int outputs = all.place.outputs, row = teamRow(), lane = teamLane(), width = 1 << teamBits();
    float* kept = Rows(all.outputDeltas, model).at(firstRow + row, 0);
    if (!kPlain && outputs > 32) {
      float* values = segmentSums(row, 0);
      const float own[] = {addSegments(row, lane) + bias,
                           addSegments(row, lesser(lane + 32, outputs - 1)) + biasOf(lane + 32)};
      __syncwarp();
      values[lane] = own[0], values[lane + 32] = own[1];
      if (lane + 32 < layout.outputPitch) deltas(row)[lane + 32] = 0;
      __syncwarp();
      const LossTerms<float> terms = rowLoss(WarpTeam{lane}, all.loss, step.smoothing, step.perRow, target,
                                             outputs, values, deltas(row));
      for (int output = lane; output < outputs; output += 32) kept[output] = deltas(row)[output];
      return terms;
    }
    const LaneValue output{addSegments(lesser(row, rows - 1), lesser(lane, outputs - 1)) + bias};
    LaneValue delta{0};
    // The commonest loss has a copy of its own, which compiles with hardly a branch.
    const LossTerms<float> terms =
        __builtin_expect(plainLoss, true)
            ? rowLoss(PartTeam<kWidestTeam, true>{lane, width}, Loss::kCrossEntropy, 0.0F, step.perRow,
                      RowTarget<float>{target.label, nullptr}, outputs, output, delta)
            : rowLoss(PartTeam<kWidestTeam, false>{lane, width}, all.loss, step.smoothing, step.perRow,
                      target, outputs, output, delta);
    if (row < rows && lane < layout.outputPitch)
      kept[lane] = deltas(row)[lane] = lane < outputs ? delta.value : 0.0F;
    return terms;
  }

  // A thread takes four units of kRows rows, which share each load of the weights.
  template <int kRows>
  __device__ __forceinline__ void sendBack(const Step<float>& step) const {
    constexpr int kSegment = segmentLength(kMostHeadOutputs);
    const Rows to(all.hiddenDeltas, model);
    eachQuad<kRows>(to.cols, [&](int top, int unit) MLP_INLINE_LAMBDA {
      Quad totals[kRows] = {};
      MLP_NO_UNROLL
      for (int first = 0; first < (kPlain ? 1 : layout.outputPitch); first += kSegment)
        addSegment(totals, top, unit, first,
                   kPlain ? layout.outputPitch : lesser(first + kSegment, layout.outputPitch));
      MLP_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const int row = firstRow + top + i;
        const bool ofRelu = kPlain || all.sums.data == nullptr;
        const Quad sums = loadQuad(ofRelu ? hidden(top + i) + unit : Rows(all.sums, model).at(row, unit));
        if constexpr (kPlain) {  // a unit of the padding is zero, and so is its delta
          MLP_UNROLL
          for (int j = 0; j < 4; ++j)
            totals[i][j] = activateBackward(Activation::kRelu, sums[j], totals[i][j]);
          if (top + i < rows) storePacked(to.at(firstRow + top, unit) + i * to.pitch, totals[i]);
        } else {
          to.store(row, unit,
                   Units{all.activation, step.dropout, all.layer, row, unit}.backward(sums, totals[i]));
        }
      }
    });
  }

 private:
  __device__ float* weights(int output) const { return shared + output * layout.pitch; }
  __device__ float* hidden(int row) const { return shared + layout.hiddenAt + row * layout.pitch; }
  __device__ float* deltas(int row) const { return shared + layout.deltasAt + row * layout.outputPitch; }
  __device__ float* segmentSums(int row, int output) const {
    return shared + layout.segmentSumsAt + (row * layout.outputPitch + output) * layout.segmentPitch;
  }

  // Calls visit(first row, first unit) for each of the thread's quads of kRows rows.
  template <int kRows, class Visit>
  __device__ __forceinline__ void eachQuad(int units, Visit visit) const {
    MLP_NO_UNROLL
    for (int unit = 4 * (threadIdx.x & ((1 << layout.quadBits) - 1)); unit < units;
         unit += 4 * kHeadThreads) {
      MLP_NO_UNROLL
      for (int row = kRows * (threadIdx.x >> layout.quadBits); row < rows;
           row += kRows * (kHeadThreads >> layout.quadBits))
        visit(row, unit);
    }
  }

  template <int kRows>
  __device__ __forceinline__ void addSegment(Quad (&totals)[kRows], int top, int unit, int output,
                                             int end) const {
    Quad sums[kRows] = {};
    MLP_NO_UNROLL
    do {
      Quad ofRows[kRows];
      MLP_UNROLL
      for (int i = 0; i < kRows; ++i) ofRows[i] = loadQuad(deltas(top + i) + output);
      MLP_UNROLL
      for (int k = 0; k < 4; ++k) {
        const Quad ofUnits = loadQuad(weights(output + k) + unit);
        addOuterProduct<kRows, 1>(
            sums, [&](int i) { return ofRows[i][k]; }, &ofUnits);
      }
    } while ((output += 4) < end);
    MLP_UNROLL
    for (int n = 0; n < 4 * kRows; ++n) totals[n / 4][n % 4] += sums[n / 4][n % 4];
  }

  __device__ __forceinline__ float addSegments(int row, int output) const {
    const float* sums = segmentSums(row, output);
    float total = 0;
    int first = 0;
    MLP_NO_UNROLL
    do {
      const Quad parts[] = {loadQuad(sums + first), loadQuad(sums + first + 4)};
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) total += parts[i / 4][i % 4];
    } while ((first += 8) < layout.segments);
    return total;
  }
};

template <bool kPlain>
__global__ void __launch_bounds__(kHeadThreads, kPlain ? 4 : 2) finishRows(MLP_GRID_CONSTANT HeadLaunch all) {
  const HeadLayout& layout = all.layout;
  Head<kPlain> head{all};
  const Step<float> step = all.step.settings(head.model);
  const int row = head.firstRow + head.teamRow();
  const int dataRow = all.step.rows(head.model)[lesser(row, all.step.schedule.batch - 1)];

  // The kernel before this one is a forward product, which changes neither weights nor targets.
  // Before sm_90 it is over by now, so H can come along with them.
  head.stageWeights([&]() MLP_INLINE_LAMBDA {
    head.clearPadding();
    __syncthreads();
    if (kCodeCapability < 90) head.startCopyingHidden();
  });
  const RowTarget<float> target = all.targets.row(readyNow(dataRow), all.place.outputs);
  const float bias = head.biasOf(head.teamLane());
  gridDependencyWait();
  if (kCodeCapability >= 90) head.startCopyingHidden();
  cpAsyncWaitAll();
  __syncthreads();
  layout.groupRows == 1 ? head.template multiplySegments<1>() : head.template multiplySegments<2>();

  // A shuffle or a vote tells the compiler that a warp stays together.
  head.rows = __shfl_sync(~0U, lesser(head.rows, step.rows - head.firstRow), 0);
  const bool takesLoss = __any_sync(~0U, head.teamRow() < head.rows);
  const bool plainLoss =
      __all_sync(~0U, all.loss == Loss::kCrossEntropy && step.smoothing == 0 && target.values == nullptr);
  __syncthreads();
  LossTerms<float> loss{};
  if (takesLoss) loss = head.takeLoss(step, target, bias, plainLoss);
  __syncthreads();
  if (kPlain && layout.groupRows > 1 && layout.rows << layout.quadBits > 2 * kHeadThreads) {
    head.template sendBack<4>(step);
  } else {
    head.template sendBack<1>(step);
  }
  if (head.teamRow() < head.rows && head.teamLane() == 0) all.step.losses(head.model)[row] = loss.value();
}

template <bool kPlain>
void launchHead(const HeadLaunch& head, Chain& chain) {
  const dim3 grid(ceilDiv(head.step.schedule.batch, head.layout.rows), head.step.models);
  launchEvenly<finishRows<kPlain>>("finishRows", chain, grid, kHeadThreads,
                                   (HeadLayout::kMargin + head.layout.floats) * sizeof(float), head,
                                   int(head.layout.isLight()));
}

}  // namespace mlp::graph
