// A warpgroup keeps the head's parameters for one strip of units. A thread owns the weights from one unit to
// two outputs. The first 16 threads also own the units' biases, and in the first such warpgroup the next 16
// own the outputs'.
#pragma once

#include "clipping.cuh"
#include "parameters.cuh"

namespace mlp::persistent::sm90_f32 {

template <class Config>
struct HeadOptimizer {
  static constexpr int kOwn = Config::kOwnUnits;

  const BlockContext<Config>& ctx;
  const int inBlock = 0;  // or 1, if they are apart
  const int firstUnit = ((Config::kOptimizesApart ? 2 : 1) * ctx.fromLast() + inBlock) * kStripUnits;
  const int local = groupThread() % kStripUnits;
  const int output = groupThread() / kStripUnits * 2;
  const bool ownsBias = output == 0 || (output == 2 && firstUnit == 0);
  Parameters<3> own{};

  // Before the blocks meet.
  __device__ __forceinline__ void open() {
    own.transfer<false>(ctx, places());
    for (int index = 1; index < 4; ++index) resetVersion(index);
    publishVersion(0);
  }

  __device__ __forceinline__ void close() { own.transfer<true>(ctx, places()); }

  __device__ __forceinline__ void takeGradient(int index) {
    const uint32_t publishedAt = cycleCount();
    float* gradient = own.gradient;
    gradient[0] = gradient[1] = gradient[2] = 0;
    MLP_NO_UNROLL
    for (int pass = 0; pass < Config::kPasses; ++pass) {
      pollHistory(index, pass, publishedAt);
      multiplySegment();
      meet();
      MLP_UNROLL
      for (int segment = 0; segment < kRows / 32; ++segment) {
        const History& history = histories()[segment];
        if (segment >= ctx.segments) break;
        gradient[0] += history.weightSums[output][local];
        gradient[1] += history.weightSums[output + 1][local];
        gradient[2] += history.biasSums[groupThread() % 32];
      }
    }
    // Padding has no gradient, and stays zero. So must a bias that the network lacks.
    if (!ctx.model.first.bias) gradient[2] = 0;
    if (ctx.clips()) own.publishGradient(Clipping<Config>{ctx, index}.gradient(), places());
  }

  // The epilogue warps have all answered this step's version.
  __device__ __forceinline__ void update(int index, const UpdateRates<float>& rates) {
    own.update(ctx, rates);
    publishVersion(index + 1);
    resetVersion(index);
  }

 private:
  __device__ void meet() const { namedBarrierSync(kAmongOptimizer + inBlock, kWarpgroup); }
  __device__ History* histories() const {
    return Config::kOptimizesApart ? reinterpret_cast<History*>(ctx.shared.features[inBlock])
                                   : ctx.shared.history;
  }

  // Where the thread's parameter n lies in the model, or -1.
  __device__ __forceinline__ auto places() const {
    return [this](int n) MLP_INLINE_LAMBDA {
      const int unit = firstUnit + local;
      if (n < 2) return ctx.model.last.weight(unit, output + n);
      return !ownsBias ? -1 : output == 0 ? ctx.model.first.biasOf(unit) : ctx.model.last.biasOf(local);
    };
  }

  __device__ __forceinline__ void publishVersion(int index) const {
    eachWord(index, [&](uint32_t* word, int n) MLP_INLINE_LAMBDA { publish<1>(word, {{own.weights[n]}}); });
  }

  __device__ __forceinline__ void resetVersion(int index) const {
    eachWord(index, [](uint32_t* word, int) MLP_INLINE_LAMBDA { resetToSentinel<1>(word); });
  }

  template <class Visit>
  __device__ __forceinline__ void eachWord(int index, Visit visit) const {
    HeadVersion<Config>& version = ctx.version(index);
    const unsigned at = ctx.positionOf(firstUnit) + local;
    MLP_UNROLL
    for (int n = 0; n < 2; ++n) {
      const unsigned word = (output + n) * kOwn + at % kOwn;
      if (kOwn == 2) visit(version.weights[at % 32 / 4][at / 32 * kFixedOutputs + output + n] + at % 4, n);
      visit(version.weights[(kOwn == 2 ? 8 : 0) + word / 4][at / kOwn] + word % 4, n);
    }
    if (ownsBias) visit(output == 0 ? version.hiddenBias + at : version.outputBias + local, 2);
  }

  // Polls would slow the block's own rows, and those of the others are done at about the same time.
  __device__ __forceinline__ void awaitOwnRows(uint32_t now) const {
    if (Config::kOptimizesApart && ctx.hasRow()) namedBarrierSync(kHistoryDue, kThreads);
    pauseSince(Config::kOptimizesApart ? cycleCount() : now, kCyclesToHistory);
  }

  // A warp polls for one segment of 32 rows, and four lanes share a row. A short batch is polled twice.
  __device__ __forceinline__ void pollHistory(int index, int pass, uint32_t publishedAt) const {
    const ExchangeBuffers<Config> buffers{ctx.task.pages};
    const int first = groupThread() % 4 * 4, unit = firstUnit + first;
    const uint32_t* from[4][3];
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int row =
          pass * kRows + (groupThread() / 32 & (ctx.segments - 1)) * 32 + 8 * i + groupThread() % 32 / 4;
      from[i][0] = buffers.hidden(row, unit).after(index).now();
      from[i][1] = buffers.deltas(ctx.partition(), row, unit).after(index).now();
      from[i][2] = buffers.outputDeltas(row, first).after(index).now();
    }
    meet();  // the last sums have been read
    if (pass == 0) awaitOwnRows(publishedAt);
    auto& rows = histories()[groupThread() / 32].rows;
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
    History& history = histories()[groupThread() / 32];
    const LaneGrid lane(groupThread() % 32);
    const float* hidden = history.rows[0][0] + 4 * lane.across;
    const float* outputDeltas = history.rows[2][0] + 2 * lane.down;
    const float* deltas = history.rows[1 + groupThread() % 32 / kStripUnits][0] + local;
    Quad sums[2] = {};
    float biasSum = 0;
    MLP_UNROLL
    for (int row = 0; row < 32; ++row) {
      const Quad values = loadQuad(hidden + row * kStripUnits);
      const auto factors = loadPacked<2>(outputDeltas + row * kStripUnits);
      addOuterProduct<2, 1>(
          sums, [&](int i) { return factors[i]; }, &values);
      biasSum += deltas[row * kStripUnits];
    }
    MLP_UNROLL
    for (int i = 0; i < 2; ++i) storePacked(history.weightSums[2 * lane.down + i] + 4 * lane.across, sums[i]);
    history.biasSums[groupThread() % 32] = biasSum;
  }
};

}  // namespace mlp::persistent::sm90_f32
