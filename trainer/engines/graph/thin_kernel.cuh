// A gradient and its update for a layer with few outputs, of which a tile would be mostly padding.
//
// A block owns 32 inputs, a lane one of them, and a warp one segment of the sum over the batch. The inputs'
// weights lie in one run, so the threads then share that out.
#pragma once

#include "views.cuh"

namespace mlp::graph {

template <bool kAdam>
__global__ void __launch_bounds__(Thin::kThreads) updateThin(MLP_GRID_CONSTANT Update all) {
  Thin::Shared& shared = *dynamicShared<Thin::Shared>();
  const Product& product = all.product;
  const int model = blockIdx.y;
  const Step<float> step = all.step.settings(model);
  const Rows inputs(product.a, model), deltas(product.b, model), weights(product.out, model);
  const int segment = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int input = blockIdx.x * 32 + lane;
  const int row = all.inputRow(model, threadIdx.x, step.rows);
  const int count = lesser(32, product.rows - int(blockIdx.x) * 32) * weights.cols;
  if (float* at = weights.at(blockIdx.x * 32, 8 * threadIdx.x); 8 * int(threadIdx.x) < count) {
    prefetchToL2(at);
    prefetchToL2(all.moment(0, at));
  }

  // The kernel before this one is no forward product, so the inputs are there already.
  float values[32];
  MLP_UNROLL
  for (int k = 0; k < 32; ++k) {
    const int from = __shfl_sync(~0U, row, k);
    values[k] =
        input < inputs.cols ? *inputs.at(from, input) : 1.0F;  // ones make the bias's gradient a row too
  }
  awaitInputs(all.beside);
  MLP_UNROLL
  for (int j = 0; j < Thin::kQuads; ++j) {
    const bool inside = int(threadIdx.x) < step.rows && 4 * j < deltas.cols;
    shared.deltas[threadIdx.x][j] = inside ? loadQuad(deltas.at(threadIdx.x, 4 * j)) : Quad{};
  }
  __syncwarp();

  Quad sums[Thin::kQuads] = {};
  MLP_UNROLL
  for (int k = 0; k < 32; ++k)
    addOuterProduct<1, Thin::kQuads>(
        sums, [&](int) { return values[k]; }, shared.deltas[32 * segment + k]);
  MLP_UNROLL
  for (int n = 0; n < 4 * Thin::kQuads; ++n) {
    if (n < weights.cols) shared.sums[segment][lane * weights.cols + n] = sums[n / 4][n % 4];
  }
  __syncthreads();

  for (int i = threadIdx.x; i < count; i += Thin::kThreads) {
    float gradient = 0;
    MLP_UNROLL
    for (const auto& ofSegment : shared.sums) gradient += ofSegment[i];
    float* at = weights.at(blockIdx.x * 32, i);
    float weight = *at, first = *all.moment(0, at);
    if (kAdam) {
      adamUpdate(step.rates, gradient, weight, first, *all.moment(1, at));
    } else {
      sgdUpdate(step.rates, gradient, weight, first);
    }
    *at = weight;
    *all.moment(0, at) = first;
  }
  outlastPredecessor(all.beside);
}

template <bool kAdam>
void launchThin(const Update& update, Chain& chain) {
  launchDependent<updateThin<kAdam>>("updateThin", chain.nextIsEarly(),
                                     dim3(ceilDiv(update.product.rows, 32), update.step.models),
                                     Thin::kThreads, sizeof(Thin::Shared), update);
}

}  // namespace mlp::graph
