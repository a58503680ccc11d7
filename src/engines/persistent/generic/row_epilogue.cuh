// The epilogue warps' role for the block's rows: from the K splits' sums to the hidden deltas.
#pragma once

#include "context.cuh"

namespace mlp::persistent::generic {

template <class Config, class Tiles>
struct RowEpilogue {
  using Word = typename Tiles::Word;
  static constexpr int kCount = kPacketWords<Word>;
  static constexpr int kThreads = Config::Sizes::kEpilogueThreads;
  static constexpr int kFirstThread = kConsumers - kThreads;
  // A float16 step is so short that the head arrives after the sums.
  static constexpr bool kHeadComesFirst = kFirstThread > 0;
  using Packet = Packed<float, kCount>;

  const BlockContext<Config>& ctx;

  __device__ __forceinline__ void finish(int index, const Step<float>& step, uint32_t tag) const {
    const int rows = ctx.rowsOf(step.rows);
    if (rows <= 0) {
      gather(step, 0, tag);  // for its barriers
    } else if constexpr (Config::kFixed) {
      finishOne(index, step, tag);
    } else {
      finishMany(index, step, rows, tag);
    }
  }

 private:
  // The shortest path for one row of the fixed shape. Every warp that needs the output deltas works them out
  // for itself.
  __device__ __forceinline__ void finishOne(int index, const Step<float>& step, uint32_t tag) const {
    const Head head = ctx.head();
    const int lane = self() % 32;
    const int unit = self() * kCount % kFixedUnits;
    const RowTarget<float> target = ctx.staged(index).targets[0];
    gather(step, 1, tag);
    if (self() >= kWarpgroup) return;
    Head::FixedBlock(head, self()).multiply(0);
    namedBarrierSync(kAmongFew, kWarpgroup);
    if (self() >= packets()) return;
    const Packet hidden = loadPacked<kCount>(head.hidden(0) + unit);
    Packet backward[kFixedOutputs];
    MLP_UNROLL
    for (int output = 0; output < kFixedOutputs; ++output)
      backward[output] = loadPacked<kCount>(head.weights(output) + unit);

    LaneValue delta{0};
    const LossTerms<float> loss = head.lanesTakeLoss(0, ctx.model.loss, step, target, delta);
    Packet deltas{};
    MLP_UNROLL
    for (int output = 0; output < kFixedOutputs; ++output) {
      const float factor = __shfl_sync(~0U, delta.value, output);
      MLP_UNROLL
      for (int i = 0; i < kCount; ++i) deltas[i] = exact::fma(factor, backward[output][i], deltas[i]);
    }
    publishUnits(step, 0, unit, hidden, deltas, tag);
    ctx.clock.reach(kRowsDone);
    if (self() < kFixedOutputs)
      publish(ctx.outputDeltas(ctx.firstRow(), lane), Packed<float, 1>{{delta.value}}, tag);
    if (self() == 32) ctx.arguments.schedule.rowLosses(ctx.modelIndex, index)[ctx.firstRow()] = loss.value();
  }

  __device__ __forceinline__ void finishMany(int index, const Step<float>& step, int rows,
                                             uint32_t tag) const {
    Staged& staged = ctx.staged(index);
    gather(step, rows, tag);
    ctx.head().template blockMultiply<kThreads>(self(), rows);
    namedBarrierSync(kAmongEpilogue, kThreads);
    MLP_NO_UNROLL
    for (int row = self() / 32; row < rows; row += kThreads / 32) {
      const LossTerms<float> loss = ctx.head().warpTakeLoss(row, ctx.model.loss, step, staged.targets[row]);
      if (self() % 32 == 0) staged.losses[row] = loss;
    }
    namedBarrierSync(kAmongEpilogue, kThreads);
    sendBack(step, rows, tag);
    ctx.clock.reach(kRowsDone);
    report(index, rows, tag);
  }

  __device__ static int self() { return knownBelow(threadIdx.x - kFirstThread, kThreads); }
  __device__ int packets() const { return unsigned(ctx.layout.head.units) / kCount; }

  // Calls visit(row, packet) with whole warps, so `packet` may lie past the row's end.
  template <class Visit>
  __device__ __forceinline__ void eachPacket(int rows, Visit visit) const {
    const int shift = ctx.layout.packetShift;
    MLP_NO_UNROLL
    for (int row = self() >> shift; row < rows; row += kThreads >> shift) {
      MLP_NO_UNROLL
      for (int first = 0; first < packets(); first += 1 << shift)
        visit(row, first + (self() & ((1 << shift) - 1)));
    }
  }

  // Fills in the rows' hidden activations.
  __device__ __forceinline__ void gather(const Step<float>& step, int rows, uint32_t tag) const {
    const Head head = ctx.head();
    if (kHeadComesFirst) namedBarrierSync(kSumsDue, kConsumers);
    eachPacket(rows, [&](int row, int packet) MLP_INLINE_LAMBDA {
      const Packet sums = addSplits(row, packet, tag);
      if (packet >= packets()) return;
      const int unit = Tiles::unitOfPacket(packet);
      storePacked(head.hidden(row) + unit, kHeadComesFirst ? activate(step, row, unit, sums) : sums);
    });
    if (!kHeadComesFirst) {
      namedBarrierSync(kHeadDue, kBlockThreads);
      eachPacket(rows, [&](int row, int packet) MLP_INLINE_LAMBDA {
        if (packet >= packets()) return;
        float* at = head.hidden(row) + Tiles::unitOfPacket(packet);
        storePacked(at, activate(step, row, Tiles::unitOfPacket(packet), loadPacked<kCount>(at)));
      });
    }
    namedBarrierArrive(kDeltasDue, kThreads + kProducers);
    namedBarrierSync(kAmongEpilogue, kThreads);
    ctx.clock.reach(kGathered);
  }

  // In ascending order: each K split is one block of the sum.
  __device__ __forceinline__ Packet addSplits(int row, int packet, uint32_t tag) const {
    const Layout& layout = ctx.layout;
    Packet sums{};
    MLP_NO_UNROLL
    for (int first = 0; first < layout.splits; first += 8) {
      const Word* from = ctx.partialSums(ctx.firstRow() + row, first) + packet * kCount;
      const int wanted = packet < packets() ? ctx.model.splits - first : 0;
      Packet got[8];
      poll<Word>(
          got, tag, [&](int i) { return i < wanted; }, [&](int i) { return from + i * layout.head.units; });
      MLP_UNROLL
      for (int n = 0; n < 8 * kCount; ++n) sums[n % kCount] += got[n / kCount][n % kCount];
    }
    return sums;
  }

  __device__ __forceinline__ Packet activate(const Step<float>& step, int row, int unit, Packet sums) const {
    const Packet bias = loadPacked<kCount>(ctx.head().weights(-1) + unit);
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = relu(sums[i] + bias[i]);
    if (!step.dropout.active()) return sums;
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = step.dropout.apply(sums[i], 0, ctx.firstRow() + row, unit + i);
    return sums;
  }

  __device__ __forceinline__ void sendBack(const Step<float>& step, int rows, uint32_t tag) const {
    const Head head = ctx.head();
    eachPacket(rows, [&](int row, int packet) MLP_INLINE_LAMBDA {
      if (packet >= packets()) return;
      const int unit = packet * kCount;
      publishUnits(step, row, unit, loadPacked<kCount>(head.hidden(row) + unit),
                   head.threadSendBack<kCount>(row, unit), tag);
    });
  }

  // A unit that is above zero was not dropped, so its delta needs dropout's scale and no second draw.
  __device__ __forceinline__ void publishUnits(const Step<float>& step, int row, int unit,
                                               const Packet& hidden, Packet deltas, uint32_t tag) const {
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i)
      deltas[i] = hidden[i] > 0 ? exact::mul(deltas[i], step.dropout.scale) : 0.0F;
    publish(ctx.tileDeltas(ctx.firstRow() + row, unit), deltas, tag);
    publish(ctx.hiddenDeltas(ctx.firstRow() + row, unit), deltas, tag);
    publish(ctx.hiddenValues(ctx.firstRow() + row, unit), hidden, tag);
  }

  // Passes on the output deltas and the losses. The last threads do it: they are the least likely to be busy.
  __device__ __forceinline__ void report(int index, int rows, uint32_t tag) const {
    const int thread = kThreads - 1 - self();
    MLP_NO_UNROLL
    for (int row = thread / 8; row < rows; row += kThreads / 8) {
      MLP_NO_UNROLL
      for (int output = thread % 8 * kCount; output < ctx.layout.head.outputPitch; output += 8 * kCount) {
        publish(ctx.outputDeltas(ctx.firstRow() + row, output),
                loadPacked<kCount>(ctx.head().deltas(row) + output), tag);
      }
    }
    if (thread < rows) {
      ctx.arguments.schedule.rowLosses(ctx.modelIndex, index)[ctx.firstRow() + thread] =
          ctx.staged(index).losses[thread].value();
    }
  }
};

}  // namespace mlp::persistent::generic
