// One warp takes eight rows from the K splits' sums to the hidden deltas, in its registers.
//
// Lanes 4g .. 4g + 3 share row g. Of each tile of 16 values lane t has four: units 8t + 4k .. 8t + 4k + 3 of
// a chain of H in its tile k, and else 4t .. 4t + 3. The head's weights are read in the matching order, so
// each product's result is the next one's A fragment as it stands.
#pragma once

#include "../../../device/ptx/approximate.cuh"
#include "exchange.cuh"
#include "row_team.cuh"

namespace mlp::persistent::sm90_f16 {

template <class Config>
struct RowEpilogue {
  static constexpr int kChains = Config::kUnitChains, kTiles = Config::kUnitTiles, kSlices = Config::kSlices;
  static constexpr int kOthers = Config::kSide - 1;

  const BlockContext<Config>& ctx;
  StepClock& clock;
  const GroupExchange<Config>& exchange;
  int index;  // of the step

  uint32_t publishedAt = 0;  // the cycle at which the outputs left
  // What dropout multiplies each unit by: of H, and of the group's slice of H2.
  Quad passed[kTiles + Config::kDeep] = {};
  Pair hidden[kTiles] = {}, second[kSlices] = {};  // H and H2
  Fragment heldW2[kTiles] = {};                    // for the next product

  // Sends the group's share of H·W2, and leaves the hidden values for the head optimisers.
  __device__ __forceinline__ void forward() {
    drawDropout();
    namedBarrierSync(kHeadReady, kHeadThreads<Config>);
    Quad bias[kTiles];
    MLP_UNROLL
    for (int k = 0; k < kTiles; ++k)
      bias[k] = passedBias(ctx.shared.hiddenBias + firstUnit(k, t()), passed[k]);
    holdW2<true>();
    const auto sendOutputs = wayForOutputs();
    if (!Config::kDeep) clusterWait();  // see WarpRole::step
    mbarrierWait(ctx.barrier(kSums), index);
    clock.reach(kGathered);

    MLP_UNROLL
    for (int k = 0; k < kTiles; ++k) {
      const auto& sums = ctx.shared.sums;
      hidden[k] = activate(addInOrder<Config>([&](int i) { return sums[i][roleWarp<Config>()][k][lane()]; }),
                           passed[k], bias[k]);
    }
    if (Config::kDeep) mbarrierWait(ctx.barrier(kW2Ready), index);
    MLP_UNROLL_BY(4 / kChains)  // as many as there are registers for
    for (int j = 0; j < kSlices; ++j) {
      Quad outputs{};
      MLP_UNROLL
      for (int c = 0; c < kChains; ++c) {
        Quad share = multiply<2>(hidden + 2 * c, [&](int k) { return w2<true>(j, 2 * c + k); });
        if (Config::kOneCluster) share = asExchanged(share);
        MLP_UNROLL
        for (int e = 0; e < 4; ++e) outputs[e] = c == 0 ? share[e] : outputs[e] + share[e];
      }
      sendOutputs(outputs, j);
    }
    publishedAt = cycleCount();

    if (Config::kSpecialized) namedBarrierArrive(kOutputsSent, kGemmThreads + 32 * Config::kEpilogueWarps);
    clock.reach(kOutputsPublished);

    if constexpr (Config::kDeep) {
      finishSlice();
      clusterWait();  // only now, since it waits for W3's update too
    }
    MLP_UNROLL
    for (int c = 0; c < kChains; ++c)
      *ctx.partOf(ctx.shared.hidden[c]) = joined(hidden[2 * c], hidden[2 * c + 1]);
  }

  // Takes the loss, and sends the deltas. Those of a row past the batch's end are zeros.
  __device__ __forceinline__ void backward() {
    const Step<float>& step = ctx.staged(index).step;
    const int count = ctx.task.last.outputs;
    const float scale = step.dropout.scale;
    const int target = ctx.staged(index).targets[8 * roleWarp<Config>() + g()];
    const float share = readyNow(row() < step.rows ? exact::mul(step.perRow, ctx.model.lossScale) : 0.0F);
    const bool plainLoss = Config::kPlain || (ctx.model.loss == Loss::kCrossEntropy && step.smoothing == 0 &&
                                              ctx.task.targets.values == nullptr);
    if (Config::kDeep) mbarrierWait(ctx.barrier(kW3Ready), index);
    Quad bias = loadQuad(ctx.shared.head[0][Config::kDeep ? kTiles : 0].bias + 4 * t());
    Quad atLabel;
    MLP_UNROLL
    for (int e = 0; e < 4; ++e) {
      bias[e] = readyNow(4 * t() + e < count ? bias[e] : -exact::infinity<float>());
      atLabel[e] = readyNow(4 * t() + e == target ? -share : 0.0F);
    }
    holdW2<false>();
    const Routes<Config> routes(ctx, true, ctx.partOf(ctx.shared.deltas[0]), kDeltas);

    Row outputs{gatherOutputs()};
    clock.reach(kOutputsGathered);
    scatter(second, ctx.shared.secondHidden);
    Fragment w3[kSlices];
    MLP_UNROLL
    for (int j = 0; j < kSlices && Config::kDeep; ++j) w3[j] = loadWeights<false>(j, kTiles);
    MLP_UNROLL
    for (int e = 0; e < 4; ++e) outputs[e] += bias[e];
    const RowTeam team;
    Row gradients{};
    LossTerms<float> loss{};
    if (plainLoss) {
      // It lies on the step's longest path, and halves have no use for exact::exp's last bits.
      loss.rest = team.max<float>(16, [&](int c) MLP_INLINE_LAMBDA { return outputs[c]; });
      loss.sum = team.sum<float>(
          16, [&](int c) MLP_INLINE_LAMBDA { return gradients[c] = approxExp(outputs[c] - loss.rest); });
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
    const Pair halves = rounded(gradients.own);
    Pair above[kSlices] = {halves};  // the deltas of W2's outputs
    const Pair lifted = scaled(gradients.own, scale);
    MLP_UNROLL
    for (int j = 0; j < kSlices && Config::kDeep; ++j)
      above[j] = whereAlive(rounded(multiply<1>(&lifted, [&](int) { return w3[j]; })), second[j]);
    MLP_UNROLL
    for (int c = 0; c < kChains; ++c) {
      const auto ofTile = [&](int k) MLP_INLINE_LAMBDA {
        return whereAlive(scaled(multiply<kSlices>(above, [&](int j) { return w2<false>(j, k); }), scale),
                          hidden[k]);
      };
      const Fragment deltas = joined(ofTile(2 * c), ofTile(2 * c + 1));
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
    scatter(above, ctx.shared.secondDeltas);
    if (hasLoss && Config::kSpecialized) ctx.report(index, row(), loss);
    __syncwarp();
  }

 private:
  __device__ int row() const { return ctx.row(); }
  __device__ static int firstUnit(int tile, int ofLane) { return tile / 2 * 32 + 8 * ofLane + tile % 2 * 4; }
  __device__ static Fragment joined(const Pair& a, const Pair& b) { return {{a[0], a[1], b[0], b[1]}}; }

  // The B fragments between a tile of H and a slice of W2's outputs. Tile kTiles is that slice's W3.
  template <bool kForward>
  __device__ __forceinline__ Fragment loadWeights(int slice, int tile) const {
    const unsigned matrix = lane() / 8, ofLane = lane() % 8 / 2;
    const unsigned pair = kForward ? matrix % 2 : matrix / 2, part = kForward ? matrix / 2 : matrix % 2;
    const unsigned unit = (tile < kTiles ? 8 : 4) * ofLane + 2 * pair + lane() % 2;
    HeadTile* tiles = ctx.shared.head[slice] + tile / 2 * 2;
    const Fragment* row = &tiles[unit / 16].at(unit % 16, part);
    return loadMatrices<kForward>(row[tile % 2 * 16]);  // a chain's second tile is four units on
  }

  // W2 waits in registers, unless it is a deep config's, which is too large and comes too late.
  template <bool kForward>
  __device__ __forceinline__ void holdW2() {
    MLP_UNROLL
    for (int k = 0; k < kTiles && !Config::kDeep; ++k) heldW2[k] = loadWeights<kForward>(0, k);
  }

  template <bool kForward>
  __device__ __forceinline__ Fragment w2(int slice, int tile) const {
    return Config::kDeep ? loadWeights<kForward>(slice, tile) : heldW2[tile];
  }

  // The sum of some tiles of the rows, each times its weights. An mma has 16 rows, and we have eight. So a
  // deep config puts the odd tiles in the lower eight, and adds those up apart.
  template <int kCount, class Weights>
  __device__ __forceinline__ static Quad multiply(const Pair* tiles, Weights weights) {
    constexpr int kWays = Config::kDeep && kCount > 1 ? 2 : 1;
    Quad sums[kWays][2] = {}, total;
    MLP_UNROLL
    for (int k = 0; k < kCount; ++k) {
      const Pair upper = tiles[k - k % kWays], lower = kWays == 2 ? tiles[k | 1] : Pair{};
      const Fragment a{{upper[0], lower[0], upper[1], lower[1]}}, b = weights(k);
      mma(sums[k % kWays][0], a, b[0], b[1]);
      mma(sums[k % kWays][1], a, b[2], b[3]);
    }
    MLP_UNROLL
    for (int e = 0; e < 4; ++e)
      total[e] =
          kWays == 1 ? sums[0][e / 2][e % 2] : sums[0][e / 2][e % 2] + sums[kWays - 1][e / 2][2 + e % 2];
    return total;
  }

  __device__ __forceinline__ static Quad passedBias(const float* from, const Quad& shares) {
    Quad bias = loadQuad(from);
    MLP_UNROLL
    for (int e = 0; e < 4; ++e) bias[e] = readyNow(exact::mul(bias[e], shares[e]));
    return bias;
  }

  __device__ __forceinline__ static Pair activate(Quad z, const Quad& shares, const Quad& bias) {
    MLP_UNROLL
    for (int e = 0; e < 4; ++e) z[e] = exact::fma(z[e], shares[e], bias[e]);
    return {{packRectified(z[0], z[1]), packRectified(z[2], z[3])}};
  }

  __device__ __forceinline__ static Pair rounded(const Quad& values) {
    return exact::bitCast<Pair>(toHalves(values));
  }

  __device__ __forceinline__ static Pair scaled(Quad deltas, float scale) {
    MLP_UNROLL
    for (int e = 0; e < 4; ++e) deltas[e] = exact::mul(deltas[e], scale);
    return rounded(deltas);
  }

  // A unit that is zero was dropped, or stopped by its ReLU, and passes no delta back.
  __device__ __forceinline__ static Pair whereAlive(const Pair& deltas, const Pair& units) {
    return {{deltas[0] & nonzeroHalves(units[0]), deltas[1] & nonzeroHalves(units[1])}};
  }

  // The draws are long, so they are made in a loop that is not unrolled.
  __device__ __forceinline__ void drawDropout() {
    const Dropout<float> dropout = ctx.staged(index).step.dropout;
    uint32_t dropped = 0;
    MLP_NO_UNROLL
    for (int n = 0; n < 4 * (kTiles + Config::kDeep) && dropout.active(); ++n) {
      const int layer = Config::kDeep && n / 4 == kTiles ? 1 : 0;
      const int unit =
          layer == 0 ? ctx.group * Config::kUnits + firstUnit(n / 4, t()) : 16 * ctx.group + 4 * t();
      dropped |= uint32_t(dropout.drops(layer, row(), unit + n % 4)) << n;
    }
    MLP_UNROLL
    for (int n = 0; n < 4 * (kTiles + Config::kDeep); ++n)
      passed[n / 4][n % 4] = (dropped >> n & 1) != 0 ? 0.0F : dropout.scale;
  }

  // Works out the addresses, and returns a function that sends.
  __device__ __forceinline__ auto wayForOutputs() const {
    if constexpr (Config::kOneCluster) {
      Quad* own = &ctx.shared.outputs[ctx.group][roleWarp<Config>()][8 * t() + g()];
      return [this, own, routes = Routes<Config>(ctx, false, own, kOutputs)](const Quad& outputs, int)
                 MLP_INLINE_LAMBDA {
                   if (ctx.hasOutputs()) routes.sendToAll(outputs);
                   *own = outputs;
                   ctx.arrive(kOutputs, kOthers * 8 * roundUp(ctx.task.last.outputs, 4) * sizeof(float));
                 };
    } else {
      return [this](const Quad& outputs, int slice) MLP_INLINE_LAMBDA {
        if (ctx.hasOutputs()) exchange.publish(outputs, index + 1, Config::kDeep ? slice : -1);
      };
    }
  }

  // Sends each slice of a deep config's row to the K split that keeps its weights, which may be this one.
  __device__ __forceinline__ void scatter(const Pair (&slices)[kSlices], Pair (*rows)[4]) const {
    MLP_UNROLL
    for (int j = 0; j < kSlices && Config::kDeep; ++j)
      storeAsync(ctx.remote(ctx.group, j, &rows[row()][t()]), slices[j],
                 ctx.remote(ctx.group, j, ctx.barrier(kHistory)));
  }

  // Adds up the group's slice of H2, and sends it to all.
  __device__ __forceinline__ void finishSlice() {
    const Quad bias = passedBias(ctx.shared.head[ctx.group][0].bias + 4 * t(), passed[kTiles]);
    Quad shares[kSlices];
    pauseSince(publishedAt, kCyclesToOutputs);
    const Quad z = exchange.gather(kOwn, index + 1, shares);
    exchange.publish(exact::bitCast<Quad>(joined(activate(z, passed[kTiles], bias), {})), index + 1);
    publishedAt = cycleCount();
  }

  __device__ __forceinline__ Quad gatherOutputs() {
    if constexpr (Config::kOneCluster) {
      mbarrierWait(ctx.barrier(kOutputs), index);
      return addInOrder<Config>(
          [&](int i) { return ctx.shared.outputs[i][roleWarp<Config>()][8 * t() + g()]; });
    } else {
      Fragment weights[kSlices];
      MLP_UNROLL
      for (int j = 0; j < kSlices && Config::kDeep; ++j) weights[j] = loadWeights<true>(j, kTiles);
      Quad shares[Config::kSide];
      pauseSince(publishedAt, kCyclesToOutputs);
      const Quad total = exchange.gather(kCommon, index + 1, shares);
      MLP_UNROLL
      for (int j = 0; j < kSlices && Config::kDeep; ++j)
        second[j] = exact::bitCast<Packed<Pair, 2>>(shares[j])[0];
      return Config::kDeep ? multiply<kSlices>(second, [&](int j) { return weights[j]; }) : total;
    }
  }
};

}  // namespace mlp::persistent::sm90_f16
