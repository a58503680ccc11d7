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
  // With readyNow, the compiler works each address out once, and not again for every load.
  float* const run = readyNow(weights.at(blockIdx.x * 32, threadIdx.x));
  float held[Thin::kOwn][3] = {};  // the weights that the thread updates, and their moments
  MLP_UNROLL
  for (int i = 0; i < Thin::kOwn; ++i) {
    float* at = run + i * Thin::kThreads;
    if (int(threadIdx.x) + i * Thin::kThreads >= count) continue;
    held[i][0] = *at;
    held[i][1] = *all.moment(0, at);
    if (kAdam) held[i][2] = *all.moment(1, at);
  }

  // The kernel before this one is no forward product, so the inputs are there already.
  const float* column = readyNow(inputs.at(0, lesser(input, inputs.cols - 1)));
  const unsigned pitch = readyNow(inputs.pitch);
  float values[32];
  MLP_UNROLL
  for (int k = 0; k < 32; ++k) values[k] = column[uint64_t(unsigned(__shfl_sync(~0U, row, k))) * pitch];
  awaitInputs(all.beside);
  MLP_UNROLL
  for (int j = 0; j < Thin::kQuads; ++j) {
    const bool inside = int(threadIdx.x) < step.rows && 4 * j < deltas.cols;
    shared.deltas[threadIdx.x][j] = inside ? loadQuad(deltas.at(threadIdx.x, 4 * j)) : Quad{};
  }
  __syncwarp();

  MLP_UNROLL
  for (float& value : values)
    value = input < inputs.cols ? value : 1;  // ones make the bias's gradient a row too
  MLP_NO_UNROLL
  for (int first = 0; first < weights.cols; first += 4) {
    Quad sums{};
    MLP_UNROLL
    for (int k = 0; k < 32; ++k)
      addOuterProduct<1, 1>(
          &sums, [&](int) { return values[k]; }, shared.deltas[32 * segment + k] + first / 4);
    MLP_UNROLL
    for (int n = 0; n < 4; ++n) {
      if (first + n < weights.cols) shared.sums[segment][lane * weights.cols + first + n] = sums[n];
    }
  }
  __syncthreads();

  MLP_UNROLL
  for (int i = 0; i < Thin::kOwn; ++i) {
    const int place = threadIdx.x + i * Thin::kThreads;
    if (place >= count) break;
    float gradient = 0;
    MLP_UNROLL
    for (const auto& ofSegment : shared.sums) gradient += ofSegment[place];
    auto& [weight, first, second] = held[i];
    float* at = run + i * Thin::kThreads;
    kAdam ? adamUpdate(step.rates, gradient, weight, first, second)
          : sgdUpdate(step.rates, gradient, weight, first);
    *at = weight;
    *all.moment(0, at) = first;
    if (kAdam) *all.moment(1, at) = second;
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
