// One warp takes eight rows from the K splits' sums to the hidden deltas, in its registers.
//
// Lanes 4g .. 4g + 3 share row g. Lane t has units 8t .. 8t + 7 of each 32, and outputs 4t .. 4t + 3. The
// head's weights are read in the matching order, so each product's result is the next one's A fragment as it
// stands.
#pragma once

#include "../../../device/ptx/approximate.cuh"
#include "exchange.cuh"
#include "row_team.cuh"

namespace mlp::persistent::sm90_f16 {

template <class Config>
struct RowEpilogue {
  static constexpr int kChains = Config::kChains;
  static constexpr int kOthers = Config::kSide - 1;

  using Pair = Packed<uint32_t, 2>;

  const BlockContext<Config>& ctx;
  StepClock& clock;
  const OutputExchange<Config>& exchange;
  int index;  // of the step

  uint32_t publishedAt = 0;      // the cycle at which the outputs left
  Quad passed[kChains][2] = {};  // the share of its value, and then of its delta, that each unit lets through

  // Sends the group's share of the outputs, and leaves the hidden values for the head optimisers.
  __device__ __forceinline__ void forward() {
    drawDropout();
    namedBarrierSync(kHeadReady, kHeadThreads<Config>);
    Quad bias[kChains][2];
    Fragment weights[kChains][2];
    MLP_UNROLL
    for (int n = 0; n < 2 * kChains; ++n) {
      const int c = n / 2, j = n % 2;
      bias[c][j] = loadQuad(ctx.shared.hiddenBias + 32 * c + 8 * t() + 4 * j);
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) bias[c][j][e] = readyNow(exact::mul(bias[c][j][e], passed[c][j][e]));
      weights[c][j] = exact::bitCast<Fragment>(
          loadPacked<8>(ctx.shared.headByOutput[g() / 2 * 4 + 2 * j + g() % 2] + 32 * c + 8 * t()));
    }
    const auto sendOutputs = wayForOutputs();
    clusterWait();  // see WarpRole::step
    mbarrierWait(ctx.barrier(kSums), index);
    clock.reach(kGathered);

    Quad values[kChains][2];
    Fragment hidden[kChains];
    Quad outputs{};
    MLP_UNROLL
    for (int c = 0; c < kChains; ++c) {
      Quad sums[2] = {};
      MLP_UNROLL
      for (int k = 0; k < 2; ++k) {
        Quad& z = values[c][k];
        z = addInOrder([&](int i) { return ctx.shared.sums[i][roleWarp<Config>()][2 * c + k][lane()]; });
        MLP_UNROLL
        for (int e = 0; e < 4; ++e) z[e] = exact::fma(z[e], passed[c][k][e], bias[c][k][e]);
        hidden[c][2 * k] = packRectified(z[0], z[1]);
        hidden[c][2 * k + 1] = packRectified(z[2], z[3]);
        MLP_UNROLL
        for (int j = 0; j < 2; ++j)
          mma(sums[j], upperRows(hidden[c][2 * k], hidden[c][2 * k + 1]), weights[c][j][2 * k],
              weights[c][j][2 * k + 1]);
      }
      const Quad share{{sums[0][0], sums[0][1], sums[1][0], sums[1][1]}};
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) {
        const float kept = Config::kOneCluster ? asExchanged(share)[e] : share[e];
        outputs[e] = c == 0 ? kept : outputs[e] + kept;
      }
    }
    sendOutputs(outputs);
    publishedAt = cycleCount();

    if (Config::kSpecialized) namedBarrierArrive(kOutputsSent, kGemmThreads + 32 * Config::kEpilogueWarps);
    clock.reach(kOutputsPublished);

    MLP_UNROLL
    for (int c = 0; c < kChains; ++c) *ctx.partOf(ctx.shared.hidden[c]) = hidden[c];
    MLP_UNROLL
    for (int n = 0; n < 8 * kChains; ++n) {
      float& share = passed[n / 8][n / 4 % 2][n % 4];
      share = readyNow(values[n / 8][n / 4 % 2][n % 4] > 0 ? share : 0.0F);
    }
  }

  // Takes the loss, and sends the deltas. Those of a row past the batch's end are zeros.
  __device__ __forceinline__ void backward() const {
    const Step<float>& step = ctx.staged(index).step;
    const int count = ctx.model.last.outputs;
    const int target = ctx.staged(index).targets[8 * roleWarp<Config>() + g()];
    const float share = readyNow(row() < step.rows ? exact::mul(step.perRow, ctx.model.lossScale) : 0.0F);
    const bool plainLoss = Config::kPlain || (ctx.model.loss == Loss::kCrossEntropy && step.smoothing == 0 &&
                                              ctx.task.targets.values == nullptr);
    Quad bias = loadQuad(ctx.shared.outputBias + 4 * t());
    Quad atLabel;
    MLP_UNROLL
    for (int e = 0; e < 4; ++e) {
      bias[e] = readyNow(4 * t() + e < count ? bias[e] : -exact::infinity<float>());
      atLabel[e] = readyNow(4 * t() + e == target ? -share : 0.0F);
    }
    Pair weights[kChains][4];
    MLP_UNROLL
    for (int n = 0; n < 4 * kChains; ++n) {
      weights[n / 4][n % 4] = exact::bitCast<Pair>(
          loadPacked<4>(ctx.shared.headByUnit[n / 4 * 32 + g() / 2 * 8 + n % 4 * 2 + g() % 2] + 4 * t()));
    }
    const Routes<Config> routes(ctx, true, ctx.partOf(ctx.shared.deltas[0]), kDeltas);

    Row outputs{gatherOutputs()};
    clock.reach(kOutputsGathered);
    MLP_UNROLL
    for (int e = 0; e < 4; ++e) outputs[e] += bias[e];
    const RowTeam team;
    Row gradients{};
    LossTerms<float> loss{};
    if (plainLoss) {
      // It lies on the step's longest path, and halves have no use for exact::exp's last bits.
      loss.rest = team.max<float>(kFixedOutputs, [&](int c) MLP_INLINE_LAMBDA { return outputs[c]; });
      loss.sum = team.sum<float>(kFixedOutputs, [&](int c) MLP_INLINE_LAMBDA {
        return gradients[c] = approxExp(outputs[c] - loss.rest);
      });
      const float factor = exact::mul(share, approxReciprocal(loss.sum));
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) gradients[e] = exact::fma(gradients[e], factor, atLabel[e]);
    } else {
      const Targets<float>& targets = ctx.task.targets;
      loss = rowLoss(
          team, ctx.model.loss, step.smoothing, share,
          targets.labels != nullptr ? RowTarget<float>{target, targets.values} : targets.row(target, count),
          count, outputs, gradients);
    }
    const Pair halves{{packHalves(gradients[0], gradients[1]), packHalves(gradients[2], gradients[3])}};
    MLP_UNROLL
    for (int c = 0; c < kChains; ++c) {
      const Fragment deltas = hiddenDeltas(halves, weights[c], passed[c]);
      routes.sendToAll(deltas, c * sizeof(ctx.shared.deltas[0]));
      *ctx.partOf(ctx.shared.deltas[c]) = deltas;
    }
    ctx.arrive(kDeltas, kOthers * kChains * sizeof(SwizzledTile));
    clock.reach(kRowsDone);

    ctx.shared.outputDeltas[row()][t()] = halves;
    const bool hasLoss = t() == (plainLoss ? target / 4 : 0);
    const Quad& z = outputs.own;
    if (plainLoss)
      loss.rest -= target % 4 < 2 ? (target % 2 == 0 ? z[0] : z[1]) : (target % 2 == 0 ? z[2] : z[3]);
    if (hasLoss && !Config::kSpecialized) ctx.shared.losses[8 * roleWarp<Config>() + g()] = loss;
    __syncwarp();
    namedBarrierArrive(kHistoryLeft, kHeadThreads<Config>);
    if (hasLoss && Config::kSpecialized) ctx.report(index, row(), loss);
    __syncwarp();
  }

 private:
  __device__ int row() const { return ctx.row(); }
  __device__ bool hasOutputs() const { return 4 * t() < ctx.model.last.outputs; }

  __device__ static Fragment upperRows(uint32_t early, uint32_t late) { return {{early, 0, late, 0}}; }

  // Adds one share from each block along a side of the square.
  template <class Share>
  __device__ __forceinline__ static Quad addInOrder(Share share) {
    Quad total;
    MLP_UNROLL
    for (int pair = 0; pair < kAllChains / 2; ++pair) {
      const Quad a = share(2 * pair / kChains);
      const Quad b = kChains == 1 ? share(2 * pair + 1) : Quad{};
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) {
        const float both = kChains == 1 ? a[e] + b[e] : a[e];
        total[e] = pair == 0 ? both : total[e] + both;
      }
    }
    return total;
  }

  // The draws are long, so they are made in a loop that is not unrolled.
  __device__ __forceinline__ void drawDropout() {
    const Dropout<float> dropout = ctx.staged(index).step.dropout;
    uint32_t dropped = 0;
    MLP_NO_UNROLL
    for (int n = 0; n < 8 * kChains && dropout.active(); ++n) {
      const int unit = ctx.group * Config::kUnits + n / 8 * 32 + 8 * t() + n % 8;
      dropped |= uint32_t(dropout.apply(1, 0, row(), unit) == 0) << n;
    }
    MLP_UNROLL
    for (int n = 0; n < 8 * kChains; ++n)
      passed[n / 8][n / 4 % 2][n % 4] = (dropped >> n & 1) != 0 ? 0.0F : dropout.scale;
  }

  // Works out the addresses, and returns a function that sends.
  __device__ __forceinline__ auto wayForOutputs() const {
    if constexpr (Config::kOneCluster) {
      Quad* own = &ctx.shared.outputs[ctx.group][roleWarp<Config>()][8 * t() + g()];
      return [this, own, routes = Routes<Config>(ctx, false, own, kOutputs)](const Quad& outputs)
                 MLP_INLINE_LAMBDA {
                   if (hasOutputs()) routes.sendToAll(outputs);
                   *own = outputs;
                   ctx.arrive(kOutputs, kOthers * 8 * roundUp(ctx.model.last.outputs, 4) * sizeof(float));
                 };
    } else {
      return [this](const Quad& outputs) MLP_INLINE_LAMBDA {
        if (hasOutputs()) exchange.publish(outputs, index + 1);
      };
    }
  }

  __device__ __forceinline__ Quad gatherOutputs() const {
    if constexpr (Config::kOneCluster) {
      mbarrierWait(ctx.barrier(kOutputs), index);
      return addInOrder([&](int i) { return ctx.shared.outputs[i][roleWarp<Config>()][8 * t() + g()]; });
    } else {
      pauseSince(publishedAt, kCyclesToOutputs);
      return exchange.gather(index + 1, [](auto share) MLP_INLINE_LAMBDA { return addInOrder(share); });
    }
  }

  __device__ __forceinline__ static Fragment hiddenDeltas(const Pair& gradients, const Pair (&weights)[4],
                                                          const Quad (&shares)[2]) {
    Fragment deltas;
    MLP_UNROLL
    for (int j = 0; j < 4; ++j) {
      Quad sums{};
      mma(sums, upperRows(gradients[0], gradients[1]), weights[j][0], weights[j][1]);
      deltas[j] = packHalves(exact::mul(sums[0], shares[j / 2][j % 2 * 2]),
                             exact::mul(sums[1], shares[j / 2][j % 2 * 2 + 1]));
    }
    return deltas;
  }
};

}  // namespace mlp::persistent::sm90_f16
