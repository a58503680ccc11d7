// The two warpgroups that keep the block's tile. The parameters are in registers, where their gradient lands,
// and the forward product reads a copy of the weights in shared memory.
//
// Shared memory cannot feed a thread that has fewer than 16 sums. The forward product has too few for two
// warpgroups, so one leads with it alone, while the other fetches the next batch and then polls for the
// deltas. Both take the backward product.
#pragma once

#include "clipping.cuh"
#include "parameters.cuh"
#include "producer.cuh"
#include "products.cuh"

namespace mlp::persistent::sm90_f32 {

// A pass has up to kSegments segments of 32 rows: two or four.
template <class Config, int kSegments>
struct GemmWarps {
  using Products = TileProducts<Config, kSegments>;
  static constexpr int kInputs = Products::kInputs;
  static constexpr int kStrips = Config::kStrips, kPasses = Config::kPasses, kTurns = Config::kTurns;

  const BlockContext<Config>& ctx;
  const bool leads;
  const Products products{ctx, leads};
  const Producer<Config> producer{ctx};
  Parameters<kStrips * kInputs> own{};
  Slots<2> sumsBuffers[kPasses * kSegments]{};
  Slots<4> deltasBuffers[kPasses * kSegments]{};  // a step behind, until they are needed
  StepClock clock{ctx.task.cycles != nullptr};

  __device__ __forceinline__ void run() {
    if (!leads) producer.fetch(0);
    findBuffers();
    transfer<false>();
    producer.await(0);

    const float* features = producer.features(0);
    MLP_NO_UNROLL
    for (int index = 0; index < ctx.task.steps; ++index) {
      const unsigned piece = index * kPasses;
      if (leads) clock.reach(kStepBegun);
      share();
      if (leads) {
        namedBarrierSync(kWeightsHere, 2 * kWarpgroup);
        forward(features, piece);
        clock.reach(kForwardDone);
      } else {
        // With more than one turn, the next piece takes the place of one that the last step had.
        kTurns == 1 ? namedBarrierArrive(kWeightsHere, 2 * kWarpgroup)
                    : namedBarrierSync(kWeightsHere, 2 * kWarpgroup);
        MLP_NO_UNROLL
        for (int pass = 1; pass <= kPasses; ++pass) producer.fetch(piece + pass);
      }
      const UpdateRates<float> rates = ctx.step(index).rates;
      const float* next = producer.features(piece + kPasses);
      if (leads) {
        if (kPasses == 1) producer.await(piece + kPasses);  // for both warpgroups
      } else {
        namedBarrierSync(kDeltasDue, 2 * kWarpgroup);
        pauseSince(cycleCount(), kCyclesToDeltas<Config, kSegments>);
        pollDeltas(0);
        clock.reach(kLastDeltas);
      }
      namedBarrierSync(kDeltasHere, 2 * kWarpgroup);

      if (ctx.depth > 64) {
        backward<kInputs>(features, piece);
      } else {
        backward<4>(features, piece);
      }
      if (ctx.clips()) clip({ctx, index});
      own.update(ctx, rates);
      if (leads) clock.reach(kStepDone);
      features = next;
    }
    transfer<true>();
    if (groupThread() == 0 && blockIdx.x == 0) clock.addTo(ctx.task.cycles);
  }

 private:
  __device__ __forceinline__ void findBuffers() {
    const ExchangeBuffers<Config> buffers{ctx.task.pages};
    MLP_UNROLL
    for (int i = 0; i < kPasses * kSegments; ++i) {
      const int row = 32 * i + products.firstRow();
      sumsBuffers[i] = buffers.sums(ctx.shared.partitions[row % kRows], row, ctx.split,
                                    ctx.firstUnit + 4 * products.lane.across);
      deltasBuffers[i] =
          buffers.deltas(ctx.partition(), 32 * i + groupThread() / 4, ctx.firstUnit + groupThread() % 4 * 4)
              .after(-1);
    }
  }

  // Where the thread's parameter n lies in the model, or -1. None of that is to be kept in registers.
  __device__ __forceinline__ auto places() const {
    const unsigned thread = readyNow(groupThread());
    const int first = readyNow(ctx.firstUnit + products.ownUnit()), top = ctx.split * ctx.model.splitDepth;
    const int outputs = ctx.model.first.outputs, depth = lesser(ctx.depth, ctx.model.first.inputs - top);
    return [=](int n) MLP_INLINE_LAMBDA {
      const int input = Products::inputOf(n % kInputs, thread), unit = first + n / kInputs * kStripUnits;
      const int index = readyNow((top + input) * outputs + unit);
      return input < (unit < outputs ? depth : 0) ? index : -1;
    };
  }

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    own.template transfer<kSave>(ctx, places());
  }

  __device__ __forceinline__ void clip(const Clipping<Config>& clipping) {
    own.publishGradient(clipping.gradient(), places());
    if (leads) namedBarrierArrive(kSquaresDue, 2 * kWarpgroup);
    own.clip(clipping.awaitFactor());
  }

  __device__ __forceinline__ void share() const {
    MLP_UNROLL
    for (int n = 0; n < kStrips * kInputs; ++n) {
      const int i = n % kInputs, first = i < 4 ? 0 : i < 6 ? 4 : 6;
      const unsigned input = Products::inputOf(first);
      ctx.shared.weights[n / kInputs][input / 4][(input % 4 + i - first) * kStripUnits + products.ownUnit()] =
          own.weights[n];
    }
  }

  __device__ __forceinline__ void forward(const float* features, unsigned piece) {
    if (kPasses > 1) producer.await(piece);
    products.forward(features, sumsBuffers);
    if (ctx.hasRow()) namedBarrierArrive(kSumsDue, 2 * kWarpgroup);
    namedBarrierArrive(kDeltasDue, 2 * kWarpgroup);
    if constexpr (kPasses > 1) {
      producer.await(piece + 1);
      products.forward(producer.features(piece + 1), sumsBuffers + kSegments);
    }
    MLP_UNROLL
    for (int i = 0; i < kPasses * kSegments; ++i) sumsBuffers[i].advance();
  }

  // Four threads share a row of each segment. Unit u goes to place u ^ segment, so that every thread finds
  // its own unit first.
  __device__ __forceinline__ void pollDeltas(int pass) {
    Slots<4>* buffers = deltasBuffers + pass * kSegments;
    MLP_UNROLL
    for (int i = 0; i < kSegments; ++i) buffers[i].advance();
    poll<kStrips * kSegments, 4>(
        [&](int n) { return buffers[n % kSegments].now() + n / kSegments * kStripUnits; },
        [&](const Quad(&got)[kStrips * kSegments]) MLP_INLINE_LAMBDA {
          MLP_UNROLL
          for (int n = 0; n < kStrips * kSegments; ++n) {
            const Quad& q = got[n];
            const int i = n % kSegments;
            storePacked(ctx.shared.deltas[pass + n / kSegments][i] + 4 * groupThread(),
                        Quad{{q[i], q[1 ^ i], q[2 ^ i], q[3 ^ i]}});
          }
        });
    if (pass + 1 == kPasses && ctx.hasRow()) namedBarrierArrive(kRecyclingDue, 2 * kWarpgroup);
  }

  // The second pass's deltas make their trip while the first's are multiplied.
  template <int kUsed>
  __device__ __forceinline__ void backward(const float* features, unsigned piece) {
    MLP_UNROLL
    for (int n = 0; n < kStrips * kInputs; ++n) own.gradient[n] = 0;
    products.template backward<kUsed>(features, 0, own.gradient);
    if constexpr (kPasses > 1) {
      if (!leads) pollDeltas(1);
      namedBarrierSync(kDeltasHere, 2 * kWarpgroup);
      products.template backward<kUsed>(producer.features(piece + 1), 1, own.gradient);
    }
  }
};

}  // namespace mlp::persistent::sm90_f32
