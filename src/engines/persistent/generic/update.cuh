// From a tile of the gradient to new weights: partial sums, clipping, and the optimiser.
#pragma once

#include "../../../ops/tensor_op_plan.h"
#include "../common/adam.cuh"
#include "exchange.cuh"

namespace mlp::persistent::generic {

template <class T>
struct TileUpdater {
  BlockContext<T>& ctx;
  const Update op;
  const Regions& regions = ctx.all.regions;
  const int thread =
      kThreads - 1 - int(threadIdx.x);  // the last warps are the first to be done with the product
  const int byte = int(sizeof(Quad)) * op.grid.col(thread);

  __device__ __forceinline__ void storePartialSum() const {
    awaitOperands();
    MLP_NO_UNROLL
    for (int row = op.grid.row(thread); row < op.rows; row += op.grid.rowStep)
      storePacked(ctx.template at<float>(op.to.offset(row, byte)), gradientOf(row));
  }

  // This goes well before `apply`, so that the loads are over by then.
  __device__ __forceinline__ void loadState() const {
    MLP_UNROLL
    for (int n = 0; n < 2; ++n) ctx.states[n] = load(op.grid.row(thread) + n * op.grid.rowStep);
  }

  // A thread's loads stay two quads ahead.
  __device__ __forceinline__ void apply() const {
    const UpdateRates<float> rates = ctx.step().rates;
    int row = op.grid.row(thread);
    awaitOperands();
    const float factor = ctx.lossUnscale() * (op.clips != 0 ? header().clipFactor : 1.0F);
    const auto turn = [&](State& state) MLP_INLINE_LAMBDA {
      update(rates, factor, row, state);
      state = load(row + 2 * op.grid.rowStep);
      row += op.grid.rowStep;
    };
    MLP_NO_UNROLL
    while (row < op.rows) {
      turn(ctx.states[0]);
      if (row < op.rows) turn(ctx.states[1]);
    }
  }

 private:
  using State = QuadState;

  __device__ bool adam() const { return ctx.all.optimizer == Optimizer::kAdamW; }
  __device__ Quad gradientOf(int row) const { return addSplits<4>(op.sums, op.sums.first.offset(row, byte)); }
  __device__ float* at(int region, int row) const {
    return ctx.template at<float>(op.to.offset(row, region + byte));
  }

  __device__ __forceinline__ State load(int row) const {
    State state{};
    if (row < op.rows)
      state.weights = loadQuad(at(regions.weights + ctx.version() * regions.versionBytes, row));
    if (row < op.rows) state.first = loadQuad(at(regions.first, row));
    if (row < op.rows && adam()) state.second = loadQuad(at(regions.second, row));
    return state;
  }

  __device__ __forceinline__ void update(const UpdateRates<float>& rates, float factor, int row,
                                         State state) const {
    Quad gradient = gradientOf(row);
    MLP_UNROLL
    for (float& value : gradient.at) value = exact::mul(value, factor);
    if (adam()) {
      adamUpdateTogether(rates, gradient.at, state.weights.at, state.first.at, state.second.at);
      storePacked(at(regions.second, row), state.second);
    } else {
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) sgdUpdate(rates, gradient[i], state.weights[i], state.first[i]);
    }
    const int nextVersion = (1 - ctx.version()) * regions.versionBytes;
    if constexpr (sizeof(T) == 2)
      storePacked(ctx.template at<uint32_t>(regions.halves + op.to.offset(row, nextVersion + byte) / 2),
                  toWords<Half>(state.weights));
    storePacked(at(regions.weights + nextVersion, row), state.weights);
    storePacked(at(regions.first, row), state.first);
  }
};

// In ascending order. A thread takes one column, so that a short run still has many threads.
template <class T>
__device__ __forceinline__ void addParts(const BlockContext<T>& ctx, const AddParts op) {
  const int parts = ceilDiv(ctx.batchRows, ctx.all.partRows > 0 ? ctx.all.partRows : ctx.blockRows);
  awaitOperands();
  MLP_NO_UNROLL
  for (int col = threadIdx.x; col < op.cols; col += kThreads) {
    float total = 0;
    MLP_UNROLL_BY(16)
    for (int part = 0; part < parts; ++part) total += *sharedAt<float>(op.sums.offset(part, 4 * col));
    *sharedAt<float>(op.sums.offset(0, 4 * col)) = total;
  }
}

// term(0) + ... + term(count - 1), for up to a chunk of terms, in the order of ops/tensor_op_plan.h.
template <class Term>
__device__ __forceinline__ float blockSumChunk(int count, Term term) {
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
  float* warpSums = header().warpSums;
  if (threadIdx.x % 32 == 0 && threadIdx.x < tensor::kLanes) warpSums[threadIdx.x / 32] = sum;
  __syncthreads();
  return (warpSums[0] + warpSums[1]) + (warpSums[2] + warpSums[3]);
}

// By now the first partial sum is the whole gradient. A chunk counts parameters without their padding.
template <class T>
__device__ __forceinline__ void sumSquares(const BlockContext<T>& ctx, const SumSquares op) {
  const float* gradient = ctx.template at<float>(ctx.all.regions.partialSums);
  const int* places = ctx.all.paddedIndex + op.chunk * tensor::kChunk;
  const float sum = blockSumChunk(op.count, [&](int i) MLP_INLINE_LAMBDA {
    return op::Square()(gradient[places[i]] * ctx.lossUnscale());
  });
  if (threadIdx.x == 0) ctx.template at<float>(ctx.all.regions.squares)[op.chunk] = sum;
}

template <class T>
__device__ __forceinline__ void findClipFactor(const BlockContext<T>& ctx, int chunks) {
  const float* squares = ctx.template at<float>(ctx.all.regions.squares);
  const float sum = blockSumChunk(chunks, [&](int i) MLP_INLINE_LAMBDA { return squares[i]; });
  if (threadIdx.x == 0) header().clipFactor = clipFactor(sum, ctx.step().clipNorm);
}

}  // namespace mlp::persistent::generic
