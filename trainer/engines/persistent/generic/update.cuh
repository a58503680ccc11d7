// From a tile of the gradient to new weights: partial sums, clipping, and the optimiser.
#pragma once

#include "../../../ops/long_sum.h"
#include "../common/adam.cuh"
#include "exchange.cuh"

namespace mlp::persistent::generic {

// A quad of parameters, with its moments.
struct QuadState {
  Quad weights, first, second;
};

template <class T>
struct TileUpdater {
  const BlockContext<T>& ctx;
  const Update op;
  char* const memory = op.isStationary != 0 ? sharedAt<char>(0) : ctx.workspace;
  QuadState states[2] = {};  // the next that the thread is to update

  __device__ __forceinline__ void store() const {
    awaitOperands();
    MLP_NO_UNROLL
    for (int row = top(); row < op.rows; row += op.grid.rowStep)
      storePacked(at(row, nextVersion()), gradientOf(row));
  }

  // This goes well before `apply`, so that the loads are over by then.
  __device__ __forceinline__ void loadState() {
    MLP_UNROLL
    for (int n = 0; n < 2; ++n) load(states[n], top() + n * op.grid.rowStep, isAdam());
  }

  __device__ __forceinline__ void apply() { isAdam() ? applyWith<true>() : applyWith<false>(); }

 private:
  __device__ int top() const { return op.grid.row(threadFromLastWarp()); }
  __device__ int byte() const { return int(sizeof(Quad)) * op.grid.col(threadFromLastWarp()); }
  __device__ int nextVersion() const { return (1 - ctx.version()) * op.versionBytes; }
  __device__ bool isAdam() const { return op.secondOn != op.firstOn; }
  __device__ Quad gradientOf(int row) const {
    return addSplits<4>(op.sums, op.sums.first.offset(row, byte()));
  }
  __device__ float* at(int row, int bytesOn) const {
    return reinterpret_cast<float*>(memory + unsigned(op.to.offset(row, byte() + bytesOn)));
  }

  __device__ __forceinline__ void load(QuadState& state, int row, bool adam) const {
    if (row < op.rows) state.weights = loadQuad(at(row, ctx.version() * op.versionBytes));
    if (row < op.rows) state.first = loadQuad(at(row, op.firstOn));
    if (row < op.rows && adam) state.second = loadQuad(at(row, op.secondOn));
  }

  // A thread's loads stay two quads ahead.
  template <bool kAdam>
  __device__ __forceinline__ void applyWith() {
    const UpdateRates<float> rates = ctx.step().rates;
    awaitOperands();
    const float factor =
        ctx.lossUnscale() * (op.clipFactorAt >= 0 ? *sharedAt<float>(op.clipFactorAt) : 1.0F);
    const auto turn = [&](int row, QuadState& state) MLP_INLINE_LAMBDA {
      Quad gradient = gradientOf(row);
      MLP_UNROLL
      for (float& value : gradient.at) value = exact::mul(value, factor);
      if constexpr (kAdam) {
        adamUpdateTogether(rates, gradient.at, state.weights.at, state.first.at, state.second.at);
        storePacked(at(row, op.secondOn), state.second);
      } else {
        MLP_UNROLL
        for (int i = 0; i < 4; ++i) sgdUpdate(rates, gradient[i], state.weights[i], state.first[i]);
      }
      storeWeights(row, state.weights);
      storePacked(at(row, op.firstOn), state.first);
      load(state, row + 2 * op.grid.rowStep, kAdam);
    };
    MLP_NO_UNROLL
    for (int row = top(); row < op.rows; row += 2 * op.grid.rowStep) {
      turn(row, states[0]);
      if (row + op.grid.rowStep < op.rows) turn(row + op.grid.rowStep, states[1]);
    }
  }

  __device__ __forceinline__ void storeWeights(int row, const Quad& weights) const {
    storePacked(at(row, nextVersion()), weights);
    if constexpr (kIsHalf<T>) {
      const unsigned floatBytes = row * op.to.pitch + byte() + nextVersion();
      storePacked(ctx.template at<uint32_t>(op.halvesAt + floatBytes / 2), toWords<Half>(weights));
    }
  }
};

// In ascending order. A thread takes one column, so that a short run still has many threads.
template <class T>
__device__ __forceinline__ void addParts(const BlockContext<T>& ctx, const AddParts op) {
  const int parts = ceilDiv(ctx.batchRows, ctx.all.partRows > 0 ? ctx.all.partRows : ctx.segmentRows);
  awaitOperands();
  MLP_NO_UNROLL
  for (int col = threadIdx.x; col < op.cols; col += kThreads) {
    float total = 0;
    MLP_UNROLL_BY(16)
    for (int part = 0; part < parts; ++part) total += *sharedAt<float>(op.sums.offset(part, 4 * col));
    *sharedAt<float>(op.sums.offset(0, 4 * col)) = total;
  }
}

// term(0) + ... + term(count - 1), for up to a chunk of terms, in the order of ops/long_sum.h.
template <class Term>
__device__ __forceinline__ float blockSumChunk(const SumSquares& op, Term term) {
  const int count = op.count;
  constexpr int kAtOnce = 16;
  static_assert(tensor::kLanes == 4 * 32);
  float sum = 0;
  MLP_NO_UNROLL
  for (int first = threadIdx.x; first < count && threadIdx.x < tensor::kLanes;
       first += kAtOnce * tensor::kLanes) {
    float terms[kAtOnce];
    MLP_UNROLL
    for (int n = 0; n < kAtOnce; ++n) terms[n] = term(lesser(first + n * tensor::kLanes, count - 1));
    MLP_UNROLL
    for (int n = 0; n < kAtOnce; ++n) sum += first + n * tensor::kLanes < count ? terms[n] : 0.0F;
  }
  for (int distance = 1; distance < 32; distance *= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  float* warpSums = sharedAt<float>(op.scratchAt);
  if (threadIdx.x % 32 == 0 && threadIdx.x < tensor::kLanes) warpSums[threadIdx.x / 32] = sum;
  __syncthreads();
  return (warpSums[0] + warpSums[1]) + (warpSums[2] + warpSums[3]);
}

// By now the first partial sum is the whole gradient. A chunk counts parameters without their padding.
template <class T>
__device__ __forceinline__ void sumSquares(const BlockContext<T>& ctx, const SumSquares op) {
  const float* gradient = ctx.template at<float>(ctx.all.regions.partialSums);
  const int* places = ctx.all.paddedIndex + op.chunk * tensor::kChunk;
  const float sum = blockSumChunk(op, [&](int i) MLP_INLINE_LAMBDA {
    const float value = gradient[places[i]] * ctx.lossUnscale();
    return exact::mul(value, value);
  });
  if (threadIdx.x == 0) ctx.template at<float>(ctx.all.regions.squares)[op.chunk] = sum;
}

template <class T>
__device__ __forceinline__ void findClipFactor(const BlockContext<T>& ctx, const SumSquares op) {
  const float* squares = ctx.template at<float>(ctx.all.regions.squares);
  const float sum = blockSumChunk(op, [&](int i) MLP_INLINE_LAMBDA { return squares[i]; });
  if (threadIdx.x == 0) *sharedAt<float>(op.scratchAt + sizeof(Quad)) = clipFactor(sum, ctx.step().clipNorm);
}

}  // namespace mlp::persistent::generic
