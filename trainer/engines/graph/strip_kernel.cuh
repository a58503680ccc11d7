// A gradient and its update, where many models make the weights' traffic as costly as the arithmetic.
//
// A block keeps a strip of one model's deltas in shared memory: the whole batch, by 128 units. Each warp then
// walks down the strip on its own, a tile of 16 inputs at a time. It takes whole tiles only: the last few
// inputs and the bias are left to another launch (restOf).
//
// A thread has the registers for only a part of its weights in a tile. So that it need not wait for them, it
// loads each part before a segment of the sum, and updates it after:
//
//   | load the tile above's last part | segment 0 | update | 1 | 2 | load the first part | 3 | update |
#pragma once

#include "../../device/ptx/cp_async.cuh"
#include "views.cuh"
#include "warp_gemm.cuh"

namespace mlp::graph {

template <bool kAdam>
struct StripWalker {
  static constexpr int kRows = Strips::kTileRows, kCols = Strips::kCols, kStride = kRows * Strips::kWarps;
  // Of a thread's eight rows: how many a part has, and where the last part starts.
  static constexpr int kPartRows = kAdam ? 2 : 4, kLastPart = 8 - kPartRows;

  const Strips& all;
  Strips::Shared& shared;
  Rows inputs, weights;
  int left, end;    // the strip's first unit, and the end of the block's inputs
  int lastSegment;  // at least 1
  const char* column = readyNow(reinterpret_cast<const char*>(inputs.data + lane() % 4 * 4));

  // Starts to copy a segment of the batch's inputs `top` .. `top` + 15.
  __device__ __forceinline__ void fetch(int top, int segment) const {
    const Packed<int, 4> rows = shared.rows[lane() / 4][segment];
    const char* first = column + sizeof(float) * top;
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (top < end)
        cpAsync16(own(32 * segment + 8 * i + lane() / 4) + lane() % 4 * 4,
                  first + uint64_t(unsigned(rows[i])) * unsigned(sizeof(float) * inputs.pitch));
    }
    cpAsyncCommit();
  }

  // A turn of the loop is one segment. It uses its own loads: the compiler would wait at once for any that
  // were left for the next turn.
  __device__ __forceinline__ void walk(int top, const UpdateRates<float>& rates) const {
    // Half of the warps start half a tile late. In step with the others, they would all update at once.
    if (top >= end) return namedBarrierArrive(1, Strips::kThreads);
    bool leads = __shfl_sync(~0U, threadIdx.x, 0) < Strips::kThreads / 2;
    if (!leads) namedBarrierSync(1, Strips::kThreads);

    const int firstTop = top;
    Quad gradient[16] = {};
    Part part{};
    MLP_NO_UNROLL
    for (int segment = 0; top < end;) {
      if (segment == lastSegment || (segment == 0 && top > firstTop))
        load(part, segment == 0 ? top - kStride + kLastPart : top);
      cpAsyncWait<1>();
      __syncwarp();
      StripWarpGemm gemm;
      gemm.multiply<32, kRows, kCols>(own(32 * segment), shared.deltas[32 * segment]);
      __syncwarp();
      fetch(top + kStride, segment);
      if (leads && segment == 1) {
        namedBarrierArrive(1, Strips::kThreads);
        leads = false;
      }
      if (segment++ == 0) {
        if (top > firstTop) update(part, gradient, top - kStride, kLastPart, rates);
        if (kAdam) prefetchLaterParts(top);
        MLP_UNROLL
        for (Quad& quad : gradient) quad = {};
        gemm.addTo(gradient);
        continue;
      }
      gemm.addTo(gradient);
      if (segment <= lastSegment) continue;
      MLP_UNROLL
      for (int row = 0; row < kLastPart; row += kPartRows) {
        if (row > 0) load(part, top + row);
        update(part, gradient, top, row, rates);
      }
      top += kStride, segment = 0;
    }
    load(part, top - kStride + kLastPart);
    update(part, gradient, top - kStride, kLastPart, rates);
  }

 private:
  // A row has two quads.
  struct Part {
    Quad weights[2 * kPartRows], first[2 * kPartRows], second[2 * kPartRows];
  };

  __device__ static int lane() { return threadIdx.x % 32; }
  __device__ float* own(int term) const { return shared.inputs[threadIdx.x / 32][term]; }

  // A thread's quads, counted from its first in a tile that starts at `top`.
  __device__ __forceinline__ float* weightsOf(int top, int quad) const {
    return weights.at(top + StripWarpGemm::firstRow(), left + StripWarpGemm::firstCol()) +
           quad / 2 * weights.pitch + quad % 2 * 64;
  }

  // AdamW has four parts, and waits for the middle two. So this starts them on their way to L2, 32 bytes of a
  // row from each lane.
  __device__ __forceinline__ void prefetchLaterParts(int top) const {
    MLP_UNROLL
    for (int row = kPartRows; row < 8; ++row) {
      float* at = weightsOf(top, 2 * row) + StripWarpGemm::firstCol();
      prefetchToL2(at);
      prefetchToL2(all.moment(0, at));
      prefetchToL2(all.moment(1, at));
    }
  }

  __device__ __forceinline__ void load(Part& part, int top) const {
    MLP_UNROLL
    for (int i = 0; i < 2 * kPartRows; ++i) {
      float* at = weightsOf(top, i);
      part.weights[i] = loadQuad(at);
      part.first[i] = loadQuad(all.moment(0, at));
      if (kAdam) part.second[i] = loadQuad(all.moment(1, at));
    }
  }

  __device__ __forceinline__ void update(Part& part, const Quad (&gradient)[16], int top, int firstRow,
                                         const UpdateRates<float>& rates) const {
    MLP_UNROLL
    for (int i = 0; i < 2 * kPartRows; ++i) {
      const Quad& sums = gradient[2 * firstRow + i];
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) {
        kAdam ? adamUpdate(rates, sums[e], part.weights[i][e], part.first[i][e], part.second[i][e])
              : sgdUpdate(rates, sums[e], part.weights[i][e], part.first[i][e]);
      }
      float* at = weightsOf(top, 2 * firstRow + i);
      storePacked(at, part.weights[i]);
      storePacked(all.moment(0, at), part.first[i]);
      if (kAdam) storePacked(all.moment(1, at), part.second[i]);
    }
  }
};

// x is a section of a strip, and y the model.
template <bool kAdam>
__global__ void __launch_bounds__(Strips::kThreads, 1) updateStrips(MLP_GRID_CONSTANT Strips all) {
  Strips::Shared& shared = *reinterpret_cast<Strips::Shared*>(sharedNow());
  const Product& product = all.product;
  const int model = blockIdx.y;
  const Step<float> step = all.step.settings(model);
  const int left = blockIdx.x / all.sections * Strips::kCols;
  const int sectionTop = blockIdx.x % all.sections * all.sectionRows,
            end = lesser(sectionTop + all.sectionRows, all.rows);
  // A shuffle tells the compiler that a warp stays together, so that it counts in uniform registers.
  const int top = __shfl_sync(~0U, sectionTop + int(threadIdx.x / 32) * Strips::kTileRows, 0);
  const int lastSegment = greater(ceilDiv(__shfl_sync(~0U, step.rows, 0), 32), 2) - 1;
  const StripWalker<kAdam> walker{all, shared,     Rows(product.a, model), Rows(product.out, model), left,
                                  end, lastSegment};

  if (threadIdx.x < Strips::kMostTerms)
    shared.rows[threadIdx.x % 8][threadIdx.x / 32][threadIdx.x / 8 % 4] =
        all.inputRow(model, threadIdx.x, step.rows);
  __syncthreads();
  // The kernel before this one is no forward product, so the inputs are there already.
  for (int segment = 0; segment <= lastSegment; ++segment) walker.fetch(top, segment);
  awaitInputs(all.beside);
  const Rows deltas(product.b, model);
  const int col = threadIdx.x % 32 * 4;
  for (int term = threadIdx.x / 32; term < Strips::kMostTerms; term += Strips::kWarps)
    cpAsync16OrZeros(shared.deltas[term] + col, deltas.at(term, left + col), term < step.rows);
  cpAsyncWaitAll();
  __syncthreads();
  walker.walk(top, step.rates);
  outlastPredecessor(all.beside);
}

template <bool kAdam>
void launchStrips(const Strips& strips, Chain& chain) {
  launchDependent<updateStrips<kAdam>>(
      "updateStrips", chain.nextIsEarly(),
      dim3(ceilDiv(strips.product.out.cols, Strips::kCols) * strips.sections, strips.step.models),
      Strips::kThreads, sizeof(Strips::Shared), strips);
}

}  // namespace mlp::graph
