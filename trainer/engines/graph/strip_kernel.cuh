// A gradient and its update, where many models make the weights' traffic as costly as the arithmetic.
//
// A block keeps a strip of one model's deltas in shared memory: the whole batch, by 128 units. Each warp then
// walks along the strip on its own, a tile of 16 inputs at a time. It takes whole tiles only: the last few
// inputs and the bias are left to another launch (restOf).
//
// The walk goes up, from the last inputs to the first. A forward product goes down, so each of the two begins
// with the weights that the other has just left in L2.
#pragma once

#include "../../device/ptx/cp_async.cuh"
#include "views.cuh"
#include "warp_gemm.cuh"

namespace mlp::graph {

template <bool kAdam>
struct StripWalker {
  static constexpr int kRows = Strips::kTileRows, kCols = Strips::kCols, kStride = kRows * Strips::kWarps;
  // A thread has eight rows of two quads, and updates one quad of so many rows at a time. A longer burst of
  // loads and stores would hold up the other warps' loads from shared memory.
  static constexpr int kPartRows = kAdam ? 4 : 8;
  // AdamW's long update leaves less of the instruction cache to the product's loop.
  static constexpr int kTermsAtOnce = kAdam ? 8 : 16;

  const Strips& all;
  Strips::Shared& shared;
  Rows inputs, weights;
  int left, begin;  // the strip's first unit, and the block's first input
  int lastSegment;
  const char* column = readyNow(reinterpret_cast<const char*>(inputs.data + lane() % 4 * 4));

  // The first input of the warp's first tile. A shuffle tells the compiler that a warp stays together, so
  // that it counts in uniform registers.
  __device__ static int firstTop(int end) {
    return __shfl_sync(~0U, end - int(threadIdx.x / 32 + 1) * kRows, 0);
  }

  // For a batch of so many rows. It is at least 1, since the walk never waits for its latest fetch.
  __device__ static int lastSegmentOf(int rows) {
    return greater(ceilDiv(__shfl_sync(~0U, rows, 0), 32), 2) - 1;
  }

  // Starts to copy a segment of the batch's inputs `top` .. `top` + 15.
  __device__ __forceinline__ void fetch(int top, int segment) const {
    const Packed<int, 4> rows = shared.rows[lane() / 4][segment];
    const char* first = column + sizeof(float) * top;
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (top >= begin)
        cpAsync16(own(32 * segment + 8 * i + lane() / 4) + lane() % 4 * 4,
                  first + uint64_t(unsigned(rows[i])) * unsigned(sizeof(float) * inputs.pitch));
    }
    cpAsyncCommit();
  }

  // Calls `halfway` in the middle of each tile.
  template <class Halfway>
  __device__ __forceinline__ void walk(int top, const UpdateRates<float>& rates, Halfway halfway) const {
    MLP_NO_UNROLL
    for (; top >= begin; top -= kStride) {
      Quad gradient[16] = {};
      MLP_NO_UNROLL
      for (int segment = 0; segment <= lastSegment; ++segment) {
        if (segment == lastSegment) prefetch(top);
        cpAsyncWait<1>();
        __syncwarp();
        StripWarpGemm gemm;
        gemm.multiply<32, kTermsAtOnce, kRows, kCols>(own(32 * segment), shared.deltas[32 * segment]);
        __syncwarp();
        fetch(top - kStride, segment);
        gemm.addTo(gradient);
        if (segment == 1) halfway();
      }
      MLP_UNROLL
      for (int quad = 0; quad < 2; ++quad) {
        const int col = left + StripWarpGemm::firstCol() + 64 * quad;
        MLP_UNROLL
        for (int row = 0; row < 8 && col < weights.cols; row += kPartRows)
          update(weights.at(top + StripWarpGemm::firstRow() + row, col), gradient + 2 * row + quad, rates);
      }
      __syncwarp();
    }
  }

 private:
  __device__ static int lane() { return threadIdx.x % 32; }
  __device__ float* own(int term) const { return shared.inputs[threadIdx.x / 32][term]; }

  // Starts a tile's weights and moments on their way to L2, a line of the cache at a time.
  __device__ __forceinline__ void prefetch(int top) const {
    MLP_UNROLL
    for (int row = 0; row < kRows; row += 8) {
      float* at = weights.at(top + row + lane() / 4, lesser(left + lane() % 4 * 32, weights.cols - 1));
      prefetchToL2(at);
      prefetchToL2(all.moment(0, at));
      if (kAdam) prefetchToL2(all.moment(1, at));
    }
  }

  __device__ __forceinline__ void update(float* at, const Quad* gradient,
                                         const UpdateRates<float>& rates) const {
    Quad values[kPartRows], first[kPartRows], second[kPartRows];
    MLP_UNROLL
    for (int i = 0; i < kPartRows; ++i) {
      values[i] = loadQuad(at + i * weights.pitch);
      first[i] = loadQuad(all.moment(0, at + i * weights.pitch));
      if (kAdam) second[i] = loadQuad(all.moment(1, at + i * weights.pitch));
    }
    MLP_UNROLL
    for (int i = 0; i < kPartRows; ++i) {
      MLP_UNROLL
      for (int e = 0; e < 4; ++e) {
        kAdam ? adamUpdate(rates, gradient[2 * i][e], values[i][e], first[i][e], second[i][e])
              : sgdUpdate(rates, gradient[2 * i][e], values[i][e], first[i][e]);
      }
      storePacked(at + i * weights.pitch, values[i]);
      storePacked(all.moment(0, at + i * weights.pitch), first[i]);
      if (kAdam) storePacked(all.moment(1, at + i * weights.pitch), second[i]);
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
  const int begin = blockIdx.x % all.sections * all.sectionRows;
  const int top = StripWalker<kAdam>::firstTop(lesser(begin + all.sectionRows, all.rows));
  const int lastSegment = StripWalker<kAdam>::lastSegmentOf(step.rows);
  const StripWalker<kAdam> walker{all,   shared,     Rows(product.a, model), Rows(product.out, model), left,
                                  begin, lastSegment};

  if (threadIdx.x < Strips::kMostTerms)
    shared.rowOf(threadIdx.x) = all.inputRow(model, threadIdx.x, step.rows);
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

  // Half of the warps start half a tile late. In step with the others, they would all update at once.
  bool leads = __shfl_sync(~0U, threadIdx.x, 0) < Strips::kThreads / 2;
  if (top < begin) {
    namedBarrierArrive(1, Strips::kThreads);
  } else {
    if (!leads) namedBarrierSync(1, Strips::kThreads);
    walker.walk(top, step.rates, [&]() MLP_INLINE_LAMBDA {
      if (leads) namedBarrierArrive(1, Strips::kThreads);
      leads = false;
    });
  }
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
