// A block's tiles in float16, on tensor cores (mma.cuh).
//
// Warp k keeps inputs 16k .. 16k + 15 of every tile in its registers, as float32 masters, for the whole
// launch. The gradient is taken transposed, so that it lands on those very registers; and rounded to halves
// they are the forward product's B fragment as they stand. Going forward the warps share out the rows
// instead, so each lane hands its fragment to the same lane of the other warps.
//
// Columns 2t and 2t + 1 of a tile's first fragment stand for units 4t and 4t + 1, and those of its second
// for the next two. A thread's four sums are then neighbours, and make one packet.
#pragma once

#include "context.cuh"

namespace mlp::persistent::generic {

template <class Config>
struct HalfGemm {
  using Sizes = HalfTileSizes;
  using Word = Sizes::Word;
  static constexpr int kPitch = Sizes::kFeaturePitch;
  static constexpr int kTiles = Config::kMostTiles;
  static constexpr int kWeightWarps = kLongestSumBlock / 16;  // a short K split ends in zeros, on both sides

  __device__ static int unitOfPacket(unsigned packet) { return int(4 * packet); }

  const BlockContext<Config>& ctx;
  Quad weights[kTiles][2] = {};  // entry e of quad q is input 8q + 2t + e % 2 of column g of fragment e / 2

  template <bool kSave>
  __device__ __forceinline__ void transfer() {
    if (warp() >= kWeightWarps) return;
    MLP_UNROLL
    for (int n = 0; n < 8 * kTiles; ++n) {
      const int tile = n / 8, q = n / 4 % 2, e = n % 4;
      if (tile >= ctx.tiles) continue;
      const int index =
          ctx.tileWeight(tile, 16 * warp() + 8 * q + 2 * t() + e % 2, g() / 2 * 4 + e / 2 * 2 + g() % 2);
      ctx.template transfer<kSave>(index, weights[tile][q][e], moment(0, tile, q)[e],
                                   moment(ctx.layout.moments - 1, tile, q)[e]);
    }
    if (!kSave) shareWeights();
  }

  // Publishes features x weights. A warp owns 16 rows.
  __device__ __forceinline__ void forward(const Half* features, int rows, uint32_t tag) const {
    if (ctx.tiles == 0 || 16 * warp() >= rows) return;
    Fragment x[kWeightWarps];
    MLP_UNROLL
    for (int k = 0; k < kWeightWarps; ++k)
      x[k] = ldmatrix<false>(features + (16 * warp() + lane() % 16) * kPitch + lane() / 16 * 8 + 16 * k);
    Word* to = ctx.partialSums(16 * warp() + g(), ctx.split) + (ctx.firstTile * kTileUnits + 4 * t());
    MLP_UNROLL
    for (int tile = 0; tile < kTiles; ++tile, to += kTileUnits) {
      if (tile >= ctx.tiles) continue;
      Quad sums[2] = {};
      MLP_UNROLL
      for (int k = 0; k < kWeightWarps; ++k) {
        const Fragment w = loadPacked<4>(operand(tile) + 4 * (32 * k + lane()));
        mma(sums[0], x[k], w[0], w[1]);
        mma(sums[1], x[k], w[2], w[3]);
      }
      publish(to, Quad{{sums[0][0], sums[0][1], sums[1][0], sums[1][1]}}, tag);
      publish(to + 8 * ctx.sumsPitch(), Quad{{sums[0][2], sums[0][3], sums[1][2], sums[1][3]}}, tag);
    }
  }

  // Polls for the deltas, and applies features^T x deltas.
  __device__ __forceinline__ void backward(const Half* features, const Step<float>& step, uint32_t tag) {
    if (ctx.tiles == 0) return;
    Fragment x[Sizes::kMostRows / 16];
    const Half* from =
        features + lane() % 16 * kPitch + lane() / 16 * 8 + 16 * lesser(warp(), kWeightWarps - 1);
    const auto loadFeatures = [&]() MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int block = 0; block < Sizes::kMostRows / 16; ++block)
        x[block] = ldmatrix<true>(from + 16 * block * kPitch);
    };
    if (kTiles == 1) loadFeatures();  // early, where there are registers to spare
    const UpdateRates<float> rates = step.rates;
    pollDeltas(step.rows, tag);
    if (kTiles > 1) loadFeatures();
    namedBarrierSync(kAmongEpilogue, kConsumers);
    ctx.clock.reach(kFirstDeltas);
    MLP_UNROLL
    for (int tile = 0; tile < kTiles; ++tile) {
      if (tile < ctx.tiles && warp() < kWeightWarps) learn(tile, x, rates);
    }
    namedBarrierSync(kAmongEpilogue, kConsumers);  // the weights take the deltas' place
    if (warp() < kWeightWarps) shareWeights();
  }

 private:
  __device__ static int warp() { return threadIdx.x / 32; }
  __device__ static int lane() { return threadIdx.x % 32; }
  __device__ static int g() { return threadIdx.x % 32 / 4; }
  __device__ static int t() { return threadIdx.x % 4; }

  __device__ float* tileAt(int tile) const {
    return ctx.shared + ctx.layout.tilesAt + tile * Sizes::floatsPerTile(ctx.layout.moments, 0);
  }

  // Pairs of halves: the weights as [warp][lane][4], or the deltas as [fragment][row][4].
  __device__ uint32_t* operand(int tile) const { return reinterpret_cast<uint32_t*>(tileAt(tile)); }

  __device__ float* moment(int which, int tile, int quad) const {
    return tileAt(tile) + Sizes::kOperandFloats + which * Sizes::kTileFloats +
           4 * (32 * kWeightWarps * quad + threadIdx.x);
  }

  __device__ __forceinline__ void shareWeights() const {
    MLP_UNROLL
    for (int tile = 0; tile < kTiles; ++tile) {
      const Quad(&w)[2] = weights[tile];
      const Fragment halves{{packHalves(w[0][0], w[0][1]), packHalves(w[1][0], w[1][1]),
                             packHalves(w[0][2], w[0][3]), packHalves(w[1][2], w[1][3])}};
      if (tile < ctx.tiles) storePacked(operand(tile) + 4 * threadIdx.x, halves);
    }
  }

  // Four threads share a row. Rows past the batch's end become zeros.
  __device__ __forceinline__ void pollDeltas(int rows, uint32_t tag) const {
    constexpr int kAtOnce = lesser(kTiles, 4);
    const int row = threadIdx.x / 4;
    const float scale = ctx.model.lossScale;
    MLP_NO_UNROLL
    for (int first = 0; first < lesser(ctx.tiles, int(kTiles)); first += kAtOnce) {
      const Word* from = ctx.tileDeltas(row, (ctx.firstTile + first) * kTileUnits + 4 * t());
      Quad got[2 * kAtOnce];
      poll<Word>(
          got, tag, [&](int i) { return first + i / 2 < ctx.tiles && row + i % 2 * 64 < rows; },
          [&](int i) { return from + (i % 2 * 64 * ctx.layout.head.units + i / 2 * kTileUnits); });
      MLP_UNROLL
      for (int i = 0; i < 2 * kAtOnce; ++i) {
        if (first + i / 2 >= ctx.tiles) continue;
        uint32_t* to = operand(first + i / 2) + i % 2 * 4 * 64 + threadIdx.x;
        to[0] = packHalves(scale * got[i][0], scale * got[i][1]);
        to[4 * Sizes::kMostRows] = packHalves(scale * got[i][2], scale * got[i][3]);
      }
    }
  }

  // Even and odd blocks of rows have sums of their own, so that four products are in flight.
  __device__ __forceinline__ void learn(int tile, const Fragment (&x)[Sizes::kMostRows / 16],
                                        const UpdateRates<float>& rates) {
    const uint32_t* from =
        operand(tile) + 4 * (lane() / 8 % 2 * Sizes::kMostRows + lane() / 16 * 8 + lane() % 8);
    Quad sums[2][2] = {};
    MLP_UNROLL
    for (int block = 0; block < Sizes::kMostRows / 16; ++block) {
      const Fragment deltas = ldmatrix<true>(reinterpret_cast<const Half*>(from + 4 * 16 * block));
      mma(sums[block % 2][0], deltas, x[block][0], x[block][1]);
      mma(sums[block % 2][1], deltas, x[block][2], x[block][3]);
    }
    MLP_UNROLL
    for (int q = 0; q < 2; ++q) {
      Quad gradient;
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) gradient[e] = (sums[0][q][e] + sums[1][q][e]) * ctx.model.lossUnscale;
      if (ctx.adam()) {
        updateQuad<true>(rates, gradient, weights[tile][q], moment(0, tile, q), moment(1, tile, q));
      } else {
        updateQuad<false>(rates, gradient, weights[tile][q], moment(0, tile, q), nullptr);
      }
    }
  }
};

}  // namespace mlp::persistent::generic
