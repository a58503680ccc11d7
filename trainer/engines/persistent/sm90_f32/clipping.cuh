// The gradient's norm, in the order of ops/long_sum.h. It costs two more exchanges: whoever keeps parameters
// publishes their gradient, the epilogue warps of the first blocks sum the squares of a chunk each, and every
// block adds up those sums. Each has a line of the cache, since stores to one that is polled go one by one.
#pragma once

#include "../../../ops/long_sum.h"
#include "context.cuh"
#include "exchange.cuh"

namespace mlp::persistent::sm90_f32 {

template <class Config>
struct Clipping {
  const BlockContext<Config>& ctx;
  const int index;  // of the step
  const ClippingBuffers& buffers = ctx.task.clipping;
  const float limit = ctx.step(index).clipNorm;
  const int thread = readyNow(int(groupThread()));  // so nothing is worked out early, and kept in registers

  __device__ uint32_t* gradient() const {
    return buffers.gradients + unsigned(index) % 2 * buffers.chunks * tensor::kChunk;
  }

  // For all the warps of a block that keeps parameters. The epilogue warps call sumSquares first.
  __device__ __forceinline__ float awaitFactor() const {
    namedBarrierSync(kFactorHere, ctx.hasTile() || Config::kOptimizesApart ? kThreads : kWarpgroup);
    return clipFactor(fold(ctx.shared.squares[1]), limit);
  }

  __device__ __forceinline__ void sumSquares() const {
    if (ctx.hasTile()) namedBarrierSync(kSquaresDue, 2 * kWarpgroup);
    pauseSince(cycleCount(), kCyclesToSums);
    if (int(blockIdx.x) < buffers.chunks) {
      sumChunk(blockIdx.x);
    } else {
      pauseSince(cycleCount(), kCyclesToSquares);
    }
    float sum = 0;
    poll<1, 1>([&](int) { return squares(index, thread); },
               [&](const Packed<float, 1>(&got)[1]) { sum = got[0][0]; }, int(thread < buffers.chunks));
    foldWarp(sum, ctx.shared.squares[1]);
  }

 private:
  static constexpr int kLaneTerms = tensor::kChunk / kWarpgroup;
  static_assert(tensor::kLanes == kWarpgroup);

  __device__ uint32_t* squares(unsigned step, int chunk) const {
    return buffers.squares + (step % 4 * kBlocks + chunk) * kCacheLineWords;
  }

  __device__ static float fold(const Quad& sums) { return (sums[0] + sums[1]) + (sums[2] + sums[3]); }
  __device__ __forceinline__ void foldWarp(float sum, Quad& ofWarps) const {
    MLP_UNROLL
    for (int distance = 1; distance < 32; distance *= 2) sum += __shfl_xor_sync(~0U, sum, distance);
    if (thread % 32 == 0) ofWarps[thread / 32] = sum;
  }

  // A chunk has more parameters than a tile and its share of the head, so this block has a tile.
  __device__ __forceinline__ void sumChunk(int chunk) const {
    const int first = chunk * tensor::kChunk + thread;
    const int count = ceilDiv(buffers.parameters - first, kWarpgroup);
    uint32_t* from = gradient() + first;
    float sum = 0;
    const auto addSquares = [&](const Packed<float, 1>(&terms)[kLaneTerms]) MLP_INLINE_LAMBDA {
      sum = 0;
      MLP_UNROLL
      for (int i = 0; i < kLaneTerms; ++i) sum += exact::mul(terms[i][0], terms[i][0]);
    };
    poll<kLaneTerms, 1>([&](int i) { return from + i * kWarpgroup; }, addSquares, count);
    foldWarp(sum, ctx.shared.squares[0]);
    namedBarrierSync(kAmongEpilogue, kWarpgroup);
    if (thread == 0) publish<1>(squares(index, chunk), {{fold(ctx.shared.squares[0])}});
    if (thread == 0) resetToSentinel<1>(squares(index - 1, chunk));
    const int end = lesser(buffers.parameters - chunk * tensor::kChunk, tensor::kChunk);
    MLP_NO_UNROLL
    for (int at = 4 * thread; at < end; at += 4 * kWarpgroup) resetToSentinel<4>(from - thread + at);
    __syncwarp();
  }
};

}  // namespace mlp::persistent::sm90_f32
