// A warpgroup keeps the head's parameters for 16 units. A thread owns the weights from one unit to two
// outputs. The first 16 threads also own the units' biases, and in the first such warpgroup the next 16 own
// the outputs'.
#pragma once

#include "exchange.cuh"
#include "parameters.cuh"

namespace mlp::persistent::sm90_f32 {

struct HeadOptimizer {
  const BlockContext& ctx;
  const int local = groupThread() % kTileUnits;
  const int unit = ctx.tile * kTileUnits + local;
  const int output = groupThread() / kTileUnits * 2;
  const bool ownsBias = output == 0 || (output == 2 && ctx.tile == 0);
  Parameters<3> own{};

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    own.transfer<kSave>(ctx, [&](int n) MLP_INLINE_LAMBDA {
      if (n < 2) return ctx.model.last.weight(unit, output + n);
      return !ownsBias ? -1 : output == 0 ? ctx.model.first.biasOf(unit) : ctx.model.last.biasOf(local);
    });
  }

  __device__ __forceinline__ void update(int index) {
    const UpdateRates<float> rates = ctx.step(index).rates;
    pollHistory(index);
    multiplySegment();
    namedBarrierSync(kAmongEpilogue, kWarpgroup);
    float gradient[3] = {};
    MLP_UNROLL
    for (int segment = 0; segment < kRows / 32; ++segment) {
      const Shared::History& history = ctx.shared.history[segment];
      if (segment >= ctx.segments) break;
      gradient[0] += history.weightSums[output][local];
      gradient[1] += history.weightSums[output + 1][local];
      gradient[2] += history.biasSums[groupThread() % 32];
    }
    // Padding has no gradient, and stays zero. So must a bias that the network lacks.
    if (!ctx.model.first.bias) gradient[2] = 0;
    own.update(ctx, rates, gradient);
  }

  // For step `index`. The epilogue warps have all answered the version before it.
  __device__ __forceinline__ void publishHead(int index) const {
    eachPlace(index,
              [&](uint32_t* place, int n) MLP_INLINE_LAMBDA { publish<1>(place, {{own.weights[n]}}); });
    resetVersion(index - 1);
  }

  __device__ __forceinline__ void resetVersion(int index) const {
    eachPlace(index, [](uint32_t* place, int) MLP_INLINE_LAMBDA { resetToSentinel<1>(place); });
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void eachPlace(int index, Visit visit) const {
    HeadVersion& version = ctx.version(index);
    MLP_UNROLL
    for (int n = 0; n < 2; ++n) {
      visit(version.forward[unit % 32 / 4][unit / 32 * kFixedOutputs + output + n] + unit % 4, n);
      visit(version.backward[output / 2][unit / 2] + 2 * n + unit % 2, n);
    }
    if (ownsBias) visit(output == 0 ? version.hiddenBias + unit : version.outputBias + local, 2);
  }

  // A warp polls for one segment of 32 rows, and four lanes share a row. A short batch is polled twice.
  __device__ __forceinline__ void pollHistory(int index) const {
    const uint32_t publishedAt = cycleCount();
    const ExchangeBuffers buffers{ctx.task.pages};
    const int first = groupThread() % 4 * 4, firstUnit = ctx.tile * kTileUnits + first;
    const uint32_t* from[4][3];
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int row = (groupThread() / 32 & (ctx.segments - 1)) * 32 + 8 * i + groupThread() % 32 / 4;
      from[i][0] = buffers.hidden(row, firstUnit).after(index);
      from[i][1] = buffers.deltas(ctx.partition(), row, firstUnit).after(index);
      from[i][2] = buffers.outputDeltas(row, first).after(index);
    }
    namedBarrierSync(kAmongEpilogue, kWarpgroup);  // the last step's sums have been read
    pauseSince(publishedAt, kCyclesToHistory);
    auto& rows = ctx.shared.history[groupThread() / 32].rows;
    poll<12, 4>([&](int i) { return from[i / 3][i % 3]; },
                [&](const Quad(&got)[12]) MLP_INLINE_LAMBDA {
                  MLP_UNROLL
                  for (int i = 0; i < 12; ++i)
                    storePacked(rows[i % 3][i / 3 * 8] + groupThread() % 32 * 4, got[i]);
                });
    __syncwarp();
  }

  // The warp's segment of the sums. A lane takes four units by two outputs, and one bias.
  __device__ __forceinline__ void multiplySegment() const {
    Shared::History& history = ctx.shared.history[groupThread() / 32];
    const LaneGrid lane(groupThread() % 32);
    const float* hidden = history.rows[0][0] + 4 * lane.across;
    const float* outputDeltas = history.rows[2][0] + 2 * lane.down;
    const float* deltas = history.rows[1 + groupThread() % 32 / kTileUnits][0] + local;
    Quad sums[2] = {};
    float biasSum = 0;
    MLP_UNROLL
    for (int row = 0; row < 32; ++row) {
      const Quad values = loadQuad(hidden + row * kTileUnits);
      const auto factors = loadPacked<2>(outputDeltas + row * kTileUnits);
      addOuterProduct<2, 1>(
          sums, [&](int i) { return factors[i]; }, &values);
      biasSum += deltas[row * kTileUnits];
    }
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) storePacked(history.weightSums[2 * lane.down + i] + 4 * lane.across, sums[i]);
    history.biasSums[groupThread() % 32] = biasSum;
  }
};

}  // namespace mlp::persistent::sm90_f32
