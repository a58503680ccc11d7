// The block's tile of the first layer, which two warpgroups of four warps multiply (wgmma.cuh).
//
// A warpgroup keeps half of the tile's inputs in its registers, as float32 masters, and their gradient lands
// on those very registers. Going forward a warpgroup takes half of the rows instead, so that no sum is split
// again, and reads the masters' halves from shared memory.
//
// A product leaves columns 2t, 2t + 1, 8 + 2t, 9 + 2t and so on of each 32 in lane t. The halves are stored
// in that order, so the forward product leaves it units 8t .. 8t + 7.
#pragma once

#include "../../../device/ptx/approximate.cuh"
#include "context.cuh"

namespace mlp::persistent::sm90_f16 {

// adamUpdate to about 22 bits. An exact root and quotient would take longer than the rest of the step.
__device__ __forceinline__ void approxAdamUpdate(const UpdateRates<float>& rates, float gradient,
                                                 float& weight, float& first, float& second) {
  adamMoments(rates, gradient, first, second);
  const float spread = adamSpread(rates, approxSqrt(second));
  weight = adamWeight(rates, weight, exact::mul(first, approxReciprocal(spread)));
}

template <class Config>
struct GemmWarps {
  // A warpgroup takes its inputs in this many parts of 64. The last part ends in padding.
  static constexpr int kParts = Config::kChains;
  static constexpr int kQuads = Config::kUnits / 8;
  static constexpr unsigned kColumnBytes = kRows / 8 * sizeof(SwizzledTile);

  const BlockContext<Config>& ctx;
  unsigned warpgroup;

  // Entry e of quad j is input g + 8 (e / 2) of the warp's 16, and unit 8j + 2t + e % 2.
  Quad weights[kParts][kQuads] = {};
  Quad first[kParts][kQuads] = {};
  Quad second[kParts][kQuads] = {};
  // Where there is room, the features wait in registers. The products then read only their short operand.
  Fragment heldRows[kChainInputs / 16] = {}, heldColumns[kRows / 16] = {};

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    MLP_UNROLL
    for (int n = 0; n < 4 * kParts * kQuads; ++n) {
      const int part = n / 4 / kQuads, j = n / 4 % kQuads, e = n % 4;
      const int input = ctx.split * Config::kDepth + firstInput(part) + g() + 8 * (e / 2);
      const int unit = ctx.group * Config::kUnits + 8 * j + 2 * t() + e % 2;
      ctx.template transfer<kSave>(isPadding(part) ? -1 : ctx.model.first.weight(input, unit),
                                   weights[part][j][e], first[part][j][e], second[part][j][e]);
    }
    MLP_UNROLL
    for (int part = 0; part < kParts && !kSave; ++part) share(part);
  }

  __device__ __forceinline__ void holdRows(unsigned index) {
    auto& columns = ctx.shared.features[index % Config::kBatches];
    const unsigned eight = firstRow() / 8 + warp() % 4 * 2 + lane() / 8 % 2;
    MLP_UNROLL
    for (int k = 0; k < kChainInputs / 16; ++k)
      heldRows[k] = loadMatrices<false>(columns[k / 2][eight].at(lane() % 8, k % 2 * 2 + lane() / 16));
  }

  __device__ __forceinline__ void holdColumns(unsigned index) {
    auto& panels = ctx.shared.features[index % Config::kBatches][firstInput(0) / 32];
    const unsigned part = warp() % 2 * 2 + lane() / 8 % 2;
    MLP_UNROLL
    for (int k = 0; k < kRows / 16; ++k)
      heldColumns[k] = loadMatrices<true>(panels[2 * k + lane() / 16].at(lane() % 8, part));
  }

  // Sends features x weights to the rows' epilogue warps. `meanwhile` runs while the tensor cores do.
  template <class Work>
  __device__ __forceinline__ void forward(unsigned index, Work meanwhile) const {
    const unsigned top = firstRow();
    const MatrixDescriptor x =
        descriptorAt(ctx.shared.features[index % Config::kBatches][0] + top / 8, kColumnBytes);
    const MatrixDescriptor w = descriptorAt(ctx.shared.weights[0], sizeof(ctx.shared.weights[0]));
    constexpr int kTiles = kChainInputs / 16;
    Quad sums[Config::kChains][kQuads];
    wgmmaFence();
    MLP_UNROLL
    for (int c = 0; c < Config::kChains; ++c) {
      const auto offsetOf = [&](int k) {
        return (c * kTiles + k) / 2 * kColumnBytes + (c * kTiles + k) % 2 * 32;
      };
      if constexpr (Config::kHoldsFeatures) {
        wgmmaChain(sums[c], heldRows, w);
      } else {
        wgmmaChain<false, kTiles>(sums[c], x, offsetOf, w + c * kChainInputs / 8 * sizeof(SwizzledTile));
      }
    }
    wgmmaCommit();

    const unsigned row = top + warp() % 4 * 16;
    const int finishing = row / Config::kOwnRows;
    Quad* place = &ctx.shared.sums[ctx.split][row % Config::kOwnRows / 8][0][lane()];
    const auto there = readyNow(ctx.remote(ctx.group, finishing, place));
    const auto barrier = readyNow(ctx.remote(ctx.group, finishing, ctx.barrier(kSums)));
    meanwhile();
    MLP_UNROLL
    for (int c = 0; c < Config::kChains; ++c) wgmmaWait<0>(sums[c]);

    if (finishing == ctx.split) {
      eachPacket(sums, [&](int offset, const Quad& packet) { place[offset] = packet; });
      ctx.arrive(kSums,
                 (ctx.splits - int(ctx.split < ctx.splits)) * sizeof(ctx.shared.sums[0]) / Config::kChains);
    } else if (ctx.split < ctx.splits) {
      eachPacket(sums, [&](int offset, const Quad& packet) {
        storeAsync(there + offset * sizeof(Quad), exact::bitCast<Fragment>(packet), barrier);
      });
    }
  }

  // The part of SGD's update that needs no gradient, for while the warp waits.
  __device__ __forceinline__ void applyMomentum(const UpdateRates<float>& rates) {
    if (ctx.adam()) return;
    const float pull = exact::mul(-rates.rate, rates.decay);
    MLP_UNROLL
    for (int n = 0; n < 4 * kParts * kQuads; ++n) {
      const int part = n / 4 / kQuads, j = n / 4 % kQuads, e = n % 4;
      first[part][j][e] =
          exact::fma(pull, weights[part][j][e], exact::mul(rates.momentum, first[part][j][e]));
    }
  }

  // Applies features^T x deltas.
  __device__ __forceinline__ void backward(unsigned index, const UpdateRates<float>& rates) {
    const MatrixDescriptor x = descriptorAt(ctx.shared.features[index % Config::kBatches][0], kColumnBytes) +
                               warpgroup * 2 * kParts * kColumnBytes;
    const MatrixDescriptor deltas = descriptorAt(ctx.shared.deltas[0], kColumnBytes);
    Quad gradient[kParts][kQuads];
    wgmmaFence();
    MLP_UNROLL
    for (int part = 0; part < kParts; ++part) {
      const auto offsetOf = [&](int k) {
        return unsigned(2 * part * kColumnBytes + 2 * k * sizeof(SwizzledTile));
      };
      if constexpr (Config::kHoldsFeatures) {
        wgmmaChain(gradient[part], heldColumns, deltas);
      } else {
        wgmmaChain<true, kRows / 16>(gradient[part], x, offsetOf, deltas);
      }
      wgmmaCommit();
    }
    wgmmaWait<kParts - 1>(gradient[0]);
    update(0, gradient[0], rates);
    if constexpr (kParts == 2) {
      wgmmaWait<0>(gradient[1]);
      update(1, gradient[1], rates);
    }
  }

 private:
  // The second warpgroup takes the half that has the block's own rows, whose sums need not travel.
  __device__ unsigned firstRow() const { return (warpgroup + 1 + ctx.split / (Config::kSide / 2)) % 2 * 64; }
  __device__ int firstInput(int part) const { return (warpgroup * kParts + part) * 64 + warp() % 4 * 16; }
  __device__ bool isPadding(int part) const {
    return part == kParts - 1 && firstInput(part) >= Config::kDepth;
  }

  // A packet is four units of one row.
  template <class Deliver>
  __device__ __forceinline__ static void eachPacket(const Quad (&sums)[Config::kChains][kQuads],
                                                    Deliver deliver) {
    MLP_UNROLL
    for (int n = 0; n < kQuads; ++n) {
      Quad packet;
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) {
        const auto chain = [&](int c) {
          return sums[c][n % (kQuads / 2) * 2 + e / 2][n / (kQuads / 2) * 2 + e % 2];
        };
        packet[e] = Config::kChains == 1 ? chain(0) : chain(0) + chain(Config::kChains - 1);
      }
      deliver(32 * n, packet);
    }
  }

  __device__ __forceinline__ void update(int part, const Quad (&gradient)[kQuads],
                                         const UpdateRates<float>& rates) {
    if (ctx.adam()) {
      MLP_UNROLL
      for (int n = 0; n < 4 * kQuads; ++n) {
        const int j = n / 4, e = n % 4;
        approxAdamUpdate(rates, exact::mul(gradient[j][e], ctx.model.lossUnscale), weights[part][j][e],
                         first[part][j][e], second[part][j][e]);
      }
    } else {
      const float push = exact::mul(-rates.rate, ctx.model.lossUnscale);
      MLP_UNROLL
      for (int n = 0; n < 4 * kQuads; ++n) {
        const int j = n / 4, e = n % 4;
        first[part][j][e] = exact::fma(push, gradient[j][e], first[part][j][e]);
        weights[part][j][e] += first[part][j][e];
      }
    }
    share(part);
  }

  // Leaves the weights' halves in shared memory.
  __device__ __forceinline__ void share(int part) const {
    if (isPadding(part)) return;
    MLP_UNROLL
    for (int n = 0; n < 2 * Config::kUnitChains; ++n) {
      const int c = n / 2, eight = n % 2;
      Fragment halves;
      MLP_UNROLL
      for (int j = 0; j < 4; ++j)
        halves[j] = packHalves(weights[part][4 * c + j][2 * eight], weights[part][4 * c + j][2 * eight + 1]);
      ctx.shared.weights[c][firstInput(part) / 8 + eight].at(g(), t()) = halves;
    }
  }
};

}  // namespace mlp::persistent::sm90_f16
