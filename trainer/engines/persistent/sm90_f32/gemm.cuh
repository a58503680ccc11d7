// The two warpgroups that keep the block's tile. The parameters are in registers, where their gradient lands,
// and the forward product reads a copy of the weights in shared memory.
//
// Shared memory cannot feed a thread that has fewer than 16 sums. The forward product has too few for two
// warpgroups, so one leads with it alone, while the other fetches the next batch and then polls for the
// deltas. Both take the backward product.
#pragma once

#include "exchange.cuh"
#include "parameters.cuh"
#include "producer.cuh"

namespace mlp::persistent::sm90_f32 {

// The batch has up to kSegments segments of 32 rows: two or four.
template <int kSegments>
struct GemmWarps {
  // Going forward, a thread has one row of each segment, by four units. Going backward, it has one segment of
  // the rows, for kInputs inputs by kSegments units. It owns one of those, and the lanes with the other
  // segments the rest.
  static constexpr int kInputs = 7;

  const BlockContext& ctx;
  const bool leads;
  const LaneGrid lane{int(groupThread() % 32)};
  const int segment = groupThread() / 16 % 2 + (kSegments == 4 ? groupThread() / 8 % 2 * 2 : 0);
  const int firstUnit =
      8 * leads + (groupThread() / 2 % 2 + (kSegments == 2 ? groupThread() / 8 % 2 * 2 : 0)) * kSegments;
  Parameters<kInputs> own{};
  Slots<2> sumsBuffers[kSegments]{};
  Slots<4> deltasBuffers[kSegments]{};  // a step behind, until they are needed
  StepClock clock{ctx.task.cycles != nullptr};

  __device__ __forceinline__ void run() {
    const Producer producer{ctx};
    if (!leads) producer.fetch(0);
    findBuffers();
    transfer<false>();
    producer.await(0);

    const float* features = ctx.shared.features[0][0];
    MLP_NO_UNROLL
    for (int index = 0; index < ctx.task.steps; ++index) {
      if (leads) clock.reach(kStepBegun);
      share();
      if (leads) {
        namedBarrierSync(kWeightsHere, 2 * kWarpgroup);
        forward(features);
        clock.reach(kForwardDone);
      } else {
        namedBarrierArrive(kWeightsHere, 2 * kWarpgroup);
        producer.fetch(index + 1);
      }
      const UpdateRates<float> rates = ctx.step(index).rates;
      const float* next = ctx.shared.features[unsigned(index + 1) % kBatches][0];
      if (leads) {
        producer.await(index + 1);  // for both warpgroups
      } else {
        pollDeltas();
        clock.reach(kLastDeltas);
      }
      namedBarrierSync(kDeltasHere, 2 * kWarpgroup);

      float gradient[kInputs] = {};
      if (ctx.depth > 64) {
        backward<kInputs>(features, gradient);
      } else {
        backward<4>(features, gradient);
      }
      own.update(ctx, rates, gradient);
      if (leads) clock.reach(kStepDone);
      features = next;
    }
    transfer<true>();
    if (groupThread() == 0 && blockIdx.x == 0) clock.addTo(ctx.task.cycles);
  }

 private:
  __device__ int firstRow() const { return groupThread() / 32 * 8 + lane.down; }
  __device__ int ownUnit() const { return firstUnit + segment; }

  // A quad of the K split's first 64 inputs, a pair of the next 32, and one of the last 16.
  __device__ static int inputOf(int i) {
    const int group = groupThread() / 32 * 4 + groupThread() / 4 % 2 * 2 + groupThread() % 2;
    return i < 4 ? 4 * group + i : i < 6 ? 60 + 2 * group + i : 96 + group;
  }

  __device__ __forceinline__ void findBuffers() {
    const ExchangeBuffers buffers{ctx.task.pages};
    const int unit = ctx.tile * kTileUnits;
    MLP_UNROLL
    for (int i = 0; i < kSegments; ++i) {
      const int row = 32 * i + firstRow();
      sumsBuffers[i] = buffers.sums(ctx.shared.partitions[row], row, ctx.split, unit + 4 * lane.across);
      deltasBuffers[i] = {
          buffers.deltas(ctx.partition(), 32 * i + groupThread() / 4, unit + groupThread() % 4 * 4)
              .after(-1)};
    }
  }

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    own.template transfer<kSave>(ctx, [&](int i) MLP_INLINE_LAMBDA {
      return inputOf(i) < ctx.depth ? ctx.model.first.weight(ctx.split * ctx.model.splitDepth + inputOf(i),
                                                             ctx.tile * kTileUnits + ownUnit())
                                    : -1;
    });
  }

  __device__ __forceinline__ void share() const {
    MLP_UNROLL
    for (int i = 0; i < kInputs; ++i) {
      const int first = i < 4 ? 0 : i < 6 ? 4 : 6;
      const unsigned input = inputOf(first);
      ctx.shared.weights[input / 4][(input % 4 + i - first) * kTileUnits + ownUnit()] = own.weights[i];
    }
  }

  // Publishes features x weights. The loop loads its next operands before it uses the present ones.
  __device__ __forceinline__ void forward(const float* features) {
    const float* x = features + firstRow() * kFeaturePitch;
    const float* w = ctx.shared.weights[0] + 4 * lane.across;

    Quad inputs[2][kSegments], factors[2][4];
    const auto load = [&](int group) MLP_INLINE_LAMBDA {
      factors[group % 2][0] = loadVolatile<4>(w + group * kGroupPitch);
      MLP_UNROLL
      for (int i = 0; i < kSegments; ++i)
        inputs[group % 2][i] = loadVolatile<4>(x + i * kSegmentPitch + 4 * group);
      MLP_UNROLL
      for (int k = 1; k < 4; ++k)
        factors[group % 2][k] = loadVolatile<4>(w + group * kGroupPitch + k * kTileUnits);
    };
    load(0);

    Quad sums[kSegments] = {};
    int left = ctx.depth;
    MLP_NO_UNROLL
    do {
      MLP_UNROLL
      for (int group = 0; group < 4; ++group) {
        load(group + 1);
        MLP_UNROLL
        for (int k = 0; k < 4; ++k) {
          addOuterProduct<kSegments, 1>(
              sums, [&](int i) { return inputs[group % 2][i][k]; }, &factors[group % 2][k]);
        }
      }
      x += 16;
      w += 4 * kGroupPitch;
    } while ((left -= 16) > 0);

    // Neighbours change places. A sum then lies in another bank of the registers than its weights.
    MLP_UNROLL
    for (int i = 0; i < kSegments; ++i)
      publish(sumsBuffers[i].now, Quad{{sums[i][1], sums[i][0], sums[i][3], sums[i][2]}});
    if (ctx.hasRow()) namedBarrierArrive(kSumsDue, 2 * kWarpgroup);
    namedBarrierArrive(kDeltasDue, 2 * kWarpgroup);
    MLP_UNROLL
    for (int i = 0; i < kSegments; ++i) sumsBuffers[i].advance();
  }

  // Four threads share a row of each segment. Unit u goes to place u ^ segment, so that every thread finds
  // its own unit first.
  __device__ __forceinline__ void pollDeltas() {
    MLP_UNROLL
    for (int i = 0; i < kSegments; ++i) deltasBuffers[i].advance();
    namedBarrierSync(kDeltasDue, 2 * kWarpgroup);
    pauseSince(cycleCount(), kCyclesToDeltas<kSegments>);
    poll<kSegments, 4>(
        [&](int i) { return deltasBuffers[i].now; },
        [&](const Quad(&got)[kSegments]) MLP_INLINE_LAMBDA {
          MLP_UNROLL
          for (int i = 0; i < kSegments; ++i) {
            const Quad& q = got[i];
            storePacked(ctx.shared.deltas[i] + 4 * groupThread(), Quad{{q[i], q[1 ^ i], q[2 ^ i], q[3 ^ i]}});
          }
        });
    if (ctx.hasRow()) namedBarrierArrive(kRecyclingDue, 2 * kWarpgroup);
  }

  // features^T x deltas, for the thread's first kUsed inputs.
  template <int kUsed>
  __device__ __forceinline__ void backward(const float* features, float (&gradient)[kInputs]) const {
    static_assert(segmentLength(kRows) == 32);
    constexpr int kRowsAtOnce = 8;
    const float* x = features + segment * kSegmentPitch;
    const float* d = ctx.shared.deltas[segment] + firstUnit;
    Quad fours[2];
    Packed<float, 2> twos[2] = {};
    Packed<float, 1> ones[2] = {};
    Packed<float, kSegments> factors[2], sums[kUsed] = {};
    const auto load = [&](int row) MLP_INLINE_LAMBDA {
      factors[row % 2] = loadVolatile<kSegments>(d + row * kTileUnits);
      fours[row % 2] = loadVolatile<4>(x + row * kFeaturePitch + inputOf(0));
      if constexpr (kUsed == 4) return;
      twos[row % 2] = loadVolatile<2>(x + row * kFeaturePitch + inputOf(4));
      ones[row % 2] = loadVolatile<1>(x + row * kFeaturePitch + inputOf(6));
    };
    load(0);

    MLP_NO_UNROLL
    for (int top = 0; top < 32;
         top += kRowsAtOnce, x += kRowsAtOnce * kFeaturePitch, d += kRowsAtOnce * kTileUnits) {
      MLP_UNROLL
      for (int row = 0; row < kRowsAtOnce; ++row) {
        load(row + 1);
        const auto input = [&](int i) MLP_INLINE_LAMBDA {
          return i < 4 ? fours[row % 2][i % 4] : i < 6 ? twos[row % 2][i % 2] : ones[row % 2][0];
        };
        addOuterProduct<kUsed, 1>(sums, input, &factors[row % 2]);
      }
    }
    MLP_UNROLL
    for (int i = 0; i < kUsed; ++i) gradient[i] = addSegments(sums[i]);
  }

  // The own unit's sum over the segments, in ascending order. The first two may change places.
  __device__ __forceinline__ float addSegments(const Packed<float, kSegments>& sums) const {
    const float mine = sums[0], next = __shfl_xor_sync(~0U, sums[1], 16);
    if constexpr (kSegments == 2) {
      return mine + next;
    } else {
      const float across = __shfl_xor_sync(~0U, sums[2], 8), last = __shfl_xor_sync(~0U, sums[3], 24);
      const float early = segment < 2 ? mine + next : across + last;
      const float a = segment < 2 ? across : mine, b = segment < 2 ? last : next;
      return early + (segment % 2 == 0 ? a : b) + (segment % 2 == 0 ? b : a);
    }
  }
};

}  // namespace mlp::persistent::sm90_f32
