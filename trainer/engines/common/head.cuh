// The head's three phases: see head.h. The caller puts a barrier after each.
#pragma once

#include "../../device/ptx/primitives.cuh"
#include "../../ops/team.cuh"
#include "head.h"

namespace mlp {

// Consecutive factors of a sum of products, in registers.
template <int kCount>
struct Terms {
  Quad quads[kCount / 4];

  __device__ __forceinline__ explicit Terms(const float* first) {
    MLP_UNROLL
    for (int i = 0; i < kCount / 4; ++i) quads[i] = loadQuad(first + 4 * i);
  }

  __device__ __forceinline__ float addTo(float sum, const Terms& other) const {
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) sum = exact::fma(quads[n / 4][n % 4], other.quads[n / 4][n % 4], sum);
    return sum;
  }
};

template <int kCount>
__device__ __forceinline__ float addProducts(const float* a, const float* b, float sum) {
  return Terms<kCount>(a).addTo(sum, Terms<kCount>(b));
}

// One segment of a sum of products: whole 16-wide tiles.
__device__ __forceinline__ float chainOfProducts(const float* a, const float* b, int terms) {
  float sum = 0;
  MLP_NO_UNROLL
  for (int first = 0; first + 32 <= terms; first += 32) sum = addProducts<32>(a + first, b + first, sum);
  return terms % 32 == 0 ? sum : addProducts<16>(a + terms - 16, b + terms - 16, sum);
}

struct Head {
  const HeadShape& shape;
  float* shared;
  int outputs;

  __device__ float* weights(int output) const { return shared + output * shape.pitch; }
  __device__ float* hidden(int row) const { return shared + shape.hiddenAt + row * shape.pitch; }
  __device__ float* deltas(int row) const { return shared + shape.deltasAt + row * shape.outputPitch; }
  __device__ float* segmentSums(int row, int segment) const {
    return shared + shape.segmentSumsAt + (row * shape.segments + segment) * shape.outputPitch;
  }

  // Sixteen neighbouring threads own one segment of one row's sum over units, and take an output each.
  template <int kThreads>
  __device__ __forceinline__ void multiplySegments(int thread, int rows) const {
    MLP_NO_UNROLL
    for (unsigned task = thread / 16; task < unsigned(rows * shape.segments); task += kThreads / 16) {
      const int row = task / shape.segments;
      const int segment = knownBelow(task % shape.segments, shape.segments);
      const int first = segment * shape.segmentTerms;
      const int terms = shape.units % shape.segmentTerms == 0
                            ? shape.segmentTerms
                            : lesser(shape.segmentTerms, shape.units - first);
      MLP_NO_UNROLL
      for (int output = thread % 16; output < shape.outputPitch; output += 16) {
        segmentSums(row, segment)[output] =
            chainOfProducts(hidden(row) + first, weights(output) + first, terms);
      }
    }
  }

  // multiplySegments for the fixed shape. 128 threads share a row, and a thread's weights serve all its rows.
  struct FixedSegment {
    static constexpr int kSegments = kFixedUnits / 32, kRowThreads = kSegments * kFixedOutputs;
    const Head& head;
    int output, segment;
    Terms<32> weights;

    __device__ __forceinline__ FixedSegment(const Head& whole, unsigned thread)
        : head(whole),
          output(thread % kFixedOutputs),
          segment(thread / kFixedOutputs % kSegments),
          weights(whole.weights(output) + 32 * segment) {}

    __device__ __forceinline__ void multiply(int row) const {
      head.segmentSums(row, segment)[output] = weights.addTo(0, Terms<32>(head.hidden(row) + 32 * segment));
    }
  };

  // Finishes one row's outputs, and leaves the loss's gradient in deltas(row).
  __device__ __forceinline__ LossTerms<float> warpTakeLoss(int row, Loss loss, const Step<float>& step,
                                                           RowTarget<float> target) const {
    const int lane = threadIdx.x % 32;
    if (shape.outputPitch <= 32) {
      LaneValue delta{0};
      const LossTerms<float> terms = lanesTakeLoss(row, loss, step, target, delta);
      if (lane < shape.outputPitch) deltas(row)[lane] = delta.value;
      return terms;
    }
    float* values = shared + shape.outputsAt + row * shape.outputPitch;
    for (int output = lane; output < shape.outputPitch; output += 32) {
      values[output] = finishOutput(row, output);
      deltas(row)[output] = 0;
    }
    __syncwarp();
    return rowLoss(WarpTeam{lane}, loss, step.smoothing, step.perRow, target, outputs, values, deltas(row));
  }

  // The same for at most 32 outputs, leaving each one's gradient in its lane.
  __device__ __forceinline__ LossTerms<float> lanesTakeLoss(int row, Loss loss, const Step<float>& step,
                                                            RowTarget<float> target, LaneValue& delta) const {
    const LaneTeam team{int(threadIdx.x % 32)};
    const int count = knownBelow(outputs, shape.outputPitch + 1);
    const LaneValue output{finishOutput(row, lesser(team.lane, shape.outputPitch - 1))};
    if (loss == Loss::kCrossEntropy && step.smoothing == 0 && target.values == nullptr) {
      // A copy of its own, so that it compiles without a branch.
      return rowLoss(team, Loss::kCrossEntropy, 0.0F, step.perRow, RowTarget<float>{target.label, nullptr},
                     count, output, delta);
    }
    return rowLoss(team, loss, step.smoothing, step.perRow, target, count, output, delta);
  }

  // The gradient at kCount neighbouring hidden units, before their dropout and activation.
  template <int kCount>
  __device__ __forceinline__ Packed<float, kCount> threadBackward(int row, int unit) const {
    Packed<float, kCount> total{};
    const int segment = segmentLength(shape.outputPitch);
    MLP_NO_UNROLL
    for (int first = 0; first < shape.outputPitch; first += segment) {
      Packed<float, kCount> sums{};
      MLP_NO_UNROLL
      for (int tile = first; tile < lesser(first + segment, shape.outputPitch); tile += 16) {
        MLP_UNROLL
        for (int quad = 0; quad < 4; ++quad) {
          if (tile + 4 * quad < shape.outputPitch) addFourOutputs(sums, row, unit, tile + 4 * quad);
        }
      }
      MLP_UNROLL
      for (int j = 0; j < kCount; ++j) total[j] += sums[j];
    }
    return total;
  }

 private:
  template <int kCount>
  __device__ __forceinline__ void addFourOutputs(Packed<float, kCount>& sums, int row, int unit,
                                                 int first) const {
    const Quad delta = loadQuad(deltas(row) + first);
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      const auto weight = loadPacked<kCount>(weights(first + i) + unit);
      MLP_UNROLL
      for (int j = 0; j < kCount; ++j) sums[j] = exact::fma(delta[i], weight[j], sums[j]);
    }
  }

  __device__ __forceinline__ float finishOutput(int row, int output) const {
    float sum = 0;
    MLP_NO_UNROLL
    for (int first = 0; first < shape.segments; first += 8) {
      float parts[8];
      MLP_UNROLL
      for (int i = 0; i < 8; ++i)
        parts[i] = first + i < shape.segments ? segmentSums(row, first + i)[output] : 0.0F;
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) sum += parts[i];
    }
    return sum + weights(output)[shape.units];
  }
};

}  // namespace mlp
