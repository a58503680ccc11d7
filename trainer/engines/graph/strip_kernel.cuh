// A gradient and its update, where many models make the weights' traffic as costly as the arithmetic.
//
// A block keeps a strip of one model's deltas in shared memory: the whole batch, by 128 units. Each warp then
// walks down the strip on its own, 16 inputs at a time, with no barrier. While it multiplies, the weights and
// moments that it is about to update are on their way to L2.
#pragma once

#include "views.cuh"
#include "warp_gemm.cuh"

namespace mlp::graph {

template <bool kAdam>
struct StripWalker {
  static constexpr int kRows = Strips::kTileRows, kCols = Strips::kCols;

  const Strips& all;
  Strips::Shared& shared;
  Rows inputs, weights;
  int left, terms;

  // Starts to copy the batch's inputs `top` .. `top` + 15.
  __device__ __forceinline__ void fetch(int top) const {
    const int col = top + lane() % 4 * 4;
    if (col >= inputs.wholeCols) return;  // what stays there instead reaches no weight
    Packed<int, 4> rows[Strips::kMostTerms / 32];
    MLP_UNROLL
    for (int i = 0; i < Strips::kMostTerms / 32; ++i) rows[i] = shared.rows[lane() / 4][i];
    const char* first = reinterpret_cast<const char*>(inputs.data + col);
    MLP_UNROLL
    for (int i = 0; i < Strips::kMostTerms / 8; ++i) {
      cpAsync16(own(8 * i + lane() / 4) + lane() % 4 * 4,
                first + uint64_t(unsigned(rows[i / 4][i % 4])) * unsigned(sizeof(float) * inputs.pitch));
    }
  }

  __device__ __forceinline__ void walk(int top, int end, const UpdateRates<float>& rates) const {
    constexpr int kStride = kRows * Strips::kWarps;
    // Half of the warps start most of a tile late. In step with the others, they would all wait for L2 at
    // once.
    bool leads = threadIdx.x < Strips::kThreads / 2;
    if (!leads) fetch(top);
    if (!leads) namedBarrierSync(1, Strips::kThreads);
    if (leads && top >= end) namedBarrierArrive(1, Strips::kThreads);
    MLP_NO_UNROLL
    for (; top < end; top += kStride) {
      cpAsyncWaitAll();
      __syncwarp();
      if (unsigned(inputs.cols - top) < kRows) {  // an input of ones makes the bias's gradient a row too
        for (int term = lane(); term < Strips::kMostTerms; term += 32) own(term)[inputs.cols - top] = 1;
        __syncwarp();
      }
      Quad gradient[16] = {};
      multiply(gradient, top, leads);
      leads = false;
      __syncwarp();
      if (top + kStride < end) fetch(top + kStride);
      update(gradient, top, rates);
    }
  }

 private:
  __device__ static int lane() { return threadIdx.x % 32; }
  __device__ float* own(int term) const { return shared.inputs[threadIdx.x / 32][term]; }

  // Four rows, 64 bytes for each lane.
  __device__ __forceinline__ void prefetchState(int top) const {
    float* weight = weights.at(lesser(top + lane() / 8, all.product.rows - 1), left + lane() % 8 * 16);
    MLP_UNROLL
    for (int sector = 0; sector < 2; ++sector, weight += 8) {
      prefetchToL2(weight);
      prefetchToL2(all.moment(0, weight));
      if (kAdam) prefetchToL2(all.moment(1, weight));
    }
  }

  __device__ __forceinline__ void multiply(Quad (&totals)[16], int top, bool leads) const {
    MLP_NO_UNROLL
    for (int segment = 0; segment < 4; ++segment) {
      prefetchState(top + 4 * segment);
      if (leads && segment == 3) namedBarrierArrive(1, Strips::kThreads);
      if (32 * segment >= terms) continue;
      StripWarpGemm gemm;
      gemm.multiply<32, kRows, kCols>(own(32 * segment), shared.deltas[32 * segment]);
      gemm.addTo(totals);
    }
  }

  // Rows past the edge load the last one again, and are not stored.
  __device__ __forceinline__ void update(const Quad (&gradient)[16], int top,
                                         const UpdateRates<float>& rates) const {
    constexpr int kAtOnce = kAdam ? 4 : 16;
    const int row = top + StripWarpGemm::firstRow();
    const auto at = [&](int n) MLP_INLINE_LAMBDA {
      return weights.at(lesser(row + n / 2, all.product.rows - 1), left + StripWarpGemm::firstCol()) +
             n % 2 * 64;
    };
    MLP_UNROLL
    for (int start = 0; start < 16; start += kAtOnce) {
      Quad held[kAtOnce][3];
      MLP_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        held[i][0] = loadQuad(at(start + i));
        held[i][1] = loadQuad(all.moment(0, at(start + i)));
        if (kAdam) held[i][2] = loadQuad(all.moment(1, at(start + i)));
      }
      MLP_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const int n = start + i;
        MLP_UNROLL
        for (int e = 0; e < 4; ++e) {
          if (kAdam) {
            adamUpdate(rates, gradient[n][e], held[i][0][e], held[i][1][e], held[i][2][e]);
          } else {
            sgdUpdate(rates, gradient[n][e], held[i][0][e], held[i][1][e]);
          }
        }
        if (row + n / 2 >= all.product.rows) continue;
        storePacked(at(n), held[i][0]);
        storePacked(all.moment(0, at(n)), held[i][1]);
        if (kAdam) storePacked(all.moment(1, at(n)), held[i][2]);
      }
    }
  }
};

// x is a part of a strip, and y the model.
template <bool kAdam>
__global__ void __launch_bounds__(Strips::kThreads, 1) updateStrips(MLP_GRID_CONSTANT Strips all) {
  Strips::Shared& shared = *dynamicShared<Strips::Shared>();
  const Product& product = all.product;
  const int model = blockIdx.y;
  const Step<float> step = all.step.settings(model);
  const int left = blockIdx.x / all.parts * Strips::kCols;
  const int partTop = blockIdx.x % all.parts * all.partRows;
  const int top = partTop + threadIdx.x / 32 * Strips::kTileRows;
  const StripWalker<kAdam> walker{all,  shared,   Rows(product.a, model), Rows(product.out, model),
                                  left, step.rows};

  if (threadIdx.x < Strips::kMostTerms)
    shared.rows[threadIdx.x % 8][threadIdx.x / 32][threadIdx.x / 8 % 4] =
        all.inputRow(model, threadIdx.x, step.rows);
  __syncthreads();
  if (threadIdx.x < Strips::kThreads / 2)
    walker.fetch(top);  // the kernel before this one is no forward product
  awaitInputs(all.beside);
  const Rows deltas(product.b, model);
  const int col = threadIdx.x % 32 * 4;
  for (int term = threadIdx.x / 32; term < Strips::kMostTerms; term += Strips::kWarps)
    cpAsync16OrZeros(shared.deltas[term] + col, deltas.at(term, left + col), term < step.rows);
  cpAsyncWaitAll();
  __syncthreads();
  walker.walk(top, lesser(partTop + all.partRows, product.rows), step.rates);
  outlastPredecessor(all.beside);
}

template <bool kAdam>
void launchStrips(const Strips& strips, Chain& chain) {
  launchDependent<updateStrips<kAdam>>(
      "updateStrips", chain.nextIsEarly(),
      dim3(ceilDiv(strips.product.out.cols, Strips::kCols) * strips.parts, strips.step.models),
      Strips::kThreads, sizeof(Strips::Shared), strips);
}

}  // namespace mlp::graph
