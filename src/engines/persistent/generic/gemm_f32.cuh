// A block's tiles in float32. Weights and moments stay in shared memory, and sums in registers.
//
// Four warps multiply, one for each scheduler. No other warp covers their delays, so each loop loads its
// next operands before it uses the present ones.
#pragma once

#include "context.cuh"

namespace mlp::persistent::generic {

template <class Config>
struct FloatGemm {
  using Sizes = FloatTileSizes;
  using Word = Sizes::Word;
  static constexpr int kPitch = Sizes::kFeaturePitch;
  static constexpr int kChunk = Sizes::kChunkRows;
  static constexpr int kThreads = Sizes::kGemmThreads;

  // A thread's four sums are two packets. They are published 64 bytes apart, so that each store of a warp
  // fills whole sectors. This is the first unit of a row's packet number `packet`.
  __device__ static int unitOfPacket(unsigned packet) {
    return int(packet / 8 * 16 + packet % 4 * 4 + packet / 4 % 2 * 2);
  }

  const BlockContext<Config>& ctx;

  template <bool kSave>
  __device__ __forceinline__ void transfer() const {
    for (int tile = 0; tile < ctx.tiles; ++tile) {
      MLP_UNROLL
      for (int first = 0; first < kLongestSumBlock * kTileUnits; first += kThreads) {
        const int i = first + threadIdx.x;
        float* weight = weights(tile) + i / 64 * Sizes::kGroupPitch + i % 64;
        ctx.template transfer<kSave>(ctx.tileWeight(tile, i / kTileUnits, i % kTileUnits), weight[0],
                                     weight[Sizes::kTileFloats],
                                     weight[ctx.layout.moments * Sizes::kTileFloats]);
      }
    }
  }

  // Publishes features x weights, a chunk at a time. A warp owns 16 rows, and a thread two of them by four
  // units.
  __device__ __forceinline__ void forward(const float* features, int rows, uint32_t tag) const {
    const LaneGrid lane(threadIdx.x % 32);
    namedBarrierArrive(kHeadDue, kConsumers);
    const int lastOwnRow = lesser(ctx.firstRow() + ctx.layout.head.rows, rows) - 1;
    MLP_NO_UNROLL
    for (int top = 0; top < rows; top += kChunk) {
      const int row = top + threadIdx.x / 32 * 16 + lane.down;
      MLP_NO_UNROLL
      for (int tile = 0; tile < ctx.tiles; ++tile) {
        Word* to = ctx.partialSums(row, ctx.split) + ((ctx.firstTile + tile) * kTileUnits + 2 * lane.across);
        Quad sums[2] = {};
        multiplyRows(sums, features + row * kPitch, weights(tile) + 4 * lane.across);
        MLP_UNROLL
        for (int i = 0; i < 2; ++i, to += 8 * ctx.sumsPitch()) {
          publish(to, Packed<float, 2>{{sums[i][0], sums[i][1]}}, tag);
          publish(to + 8, Packed<float, 2>{{sums[i][2], sums[i][3]}}, tag);
        }
      }

      if (unsigned(lastOwnRow - top) < kChunk) namedBarrierArrive(kSumsDue, kConsumers);
    }
  }

  // Applies features^T x deltas, as the deltas arrive. A thread owns four inputs by four units.
  __device__ __forceinline__ void backward(const float* features, const Step<float>& step,
                                           uint32_t /*tag*/) const {
    const LaneGrid lane(threadIdx.x % 32);
    const int group =
        lesser(int(threadIdx.x / 32 * 8 + lane.down), kLongestSumBlock / 4);  // the spare group is padding
    const int rows = step.rows;
    const UpdateRates<float> rates = step.rates;
    MLP_NO_UNROLL
    for (int tile = 0; tile < ctx.tiles; ++tile) {
      Quad gradient[4] = {};
      MLP_NO_UNROLL
      for (int top = 0; top < rows; top += kChunk) {
        if (tile == 0) {
          namedBarrierSync(kChunkDeltas + top / kChunk, kThreads + kProducers);
          if (top == 0) ctx.clock.reach(kFirstDeltas);
          if (top > 0 && top + kChunk >= rows) ctx.clock.reach(kLastDeltas);
        }
        multiplyColumns(gradient, features + top * kPitch + 4 * group,
                        deltas(4 * tile + lane.across) + 4 * top);
      }
      if (4 * group >= ctx.depth) continue;
      float* at = weights(tile) + group * Sizes::kGroupPitch + 4 * lane.across;
      if (ctx.adam()) {
        update<true>(rates, gradient, at);
      } else {
        update<false>(rates, gradient, at);
      }
    }
  }

  // For the producers, eight of whom share a row. Rows past the batch's end become zeros.
  __device__ __forceinline__ void pollDeltas(int producer, int rows, uint32_t tag) const {
    const int unit = producer % 8 * 2;
    MLP_NO_UNROLL
    for (int top = 0; top < rows && ctx.tiles > 0; top += kChunk) {
      const int row = top + producer / 8;
      MLP_NO_UNROLL
      for (int tile = 0; tile < ctx.tiles; ++tile) {
        const Word* from = ctx.tileDeltas(row, (ctx.firstTile + tile) * kTileUnits + unit);
        Packed<float, 2> got[4];
        poll<Word>(
            got, tag, [&](int i) { return row + 16 * i < rows; },
            [&](int i) { return from + 16 * i * ctx.layout.head.units; });
        MLP_UNROLL
        for (int i = 0; i < 4; ++i)
          storePacked(deltas(4 * tile + unit / 4) + 4 * (row + 16 * i) + unit % 4, got[i]);
      }
      namedBarrierArrive(kChunkDeltas + top / kChunk, kThreads + kProducers);
    }
  }

 private:
  __device__ float* weights(int tile) const {
    return ctx.shared + ctx.layout.tilesAt + tile * (1 + ctx.layout.moments) * Sizes::kTileFloats;
  }

  __device__ float* deltas(int quad) const {
    return weights(ctx.layout.tilesPerBlock) + quad * (4 * ctx.layout.rowPitch + 4);
  }

  __device__ __forceinline__ void multiplyRows(Quad (&sums)[2], const float* x, const float* w) const {
    Quad inputs[2][2];
    Quad factors[2][4];
    const auto load = [&](int group) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int i = 0; i < 2; ++i) inputs[group % 2][i] = loadVolatile<4>(x + 8 * i * kPitch + 4 * group);
      MLP_UNROLL
      for (int k = 0; k < 4; ++k)
        factors[group % 2][k] = loadVolatile<4>(w + group * Sizes::kGroupPitch + k * kTileUnits);
    };
    load(0);
    MLP_NO_UNROLL
    for (int left = ctx.depth; left > 0; left -= 16, x += 16, w += 4 * Sizes::kGroupPitch) {
      MLP_UNROLL
      for (int group = 0; group < 4; ++group) {
        load(group + 1);  // the last one reads padding
        MLP_UNROLL
        for (int k = 0; k < 4; ++k)
          addOuterProduct<2, 1>(
              sums, [&](int i) { return inputs[group % 2][i][k]; }, &factors[group % 2][k]);
      }
    }
  }

  // Adds one chunk, which is two blocks of the sum.
  __device__ __forceinline__ void multiplyColumns(Quad (&totals)[4], const float* x, const float* d) const {
    static_assert(sumBlock(Sizes::kMostRows) == 32 && kChunk == 64);
    Quad inputs[2][2];
    Quad factors[2][2];
    const auto load = [&](int pair) MLP_INLINE_LAMBDA {
      MLP_UNROLL
      for (int k = 0; k < 2; ++k) {
        inputs[pair % 2][k] = loadVolatile<4>(x + (2 * pair + k) * kPitch);
        factors[pair % 2][k] = loadVolatile<4>(d + (2 * pair + k) * 4);
      }
    };
    load(0);
    MLP_NO_UNROLL
    for (int block = 0; block < 2; ++block, x += 32 * kPitch, d += 32 * 4) {
      Quad sums[4] = {};
      MLP_UNROLL
      for (int pair = 0; pair < 16; ++pair) {
        load(pair + 1);  // the last one reads what follows, and is not used
        MLP_UNROLL
        for (int k = 0; k < 2; ++k)
          addOuterProduct<4, 1, true>(
              sums, [&](int i) { return inputs[pair % 2][k][i]; }, &factors[pair % 2][k]);
      }
      MLP_UNROLL
      for (int n = 0; n < 16; ++n) totals[n / 4][n % 4] += sums[n / 4][n % 4];
    }
  }

  template <bool kAdam>
  __device__ __forceinline__ static void update(const UpdateRates<float>& rates, const Quad (&gradient)[4],
                                                float* at) {
    MLP_UNROLL
    for (int i = 0; i < 4; ++i, at += kTileUnits) {
      Quad weight = loadQuad(at);
      updateQuad<kAdam>(rates, gradient[i], weight, at + Sizes::kTileFloats, at + 2 * Sizes::kTileFloats);
      storePacked(at, weight);
    }
  }
};

}  // namespace mlp::persistent::generic
