// A float32 forward product in tiles of 64 x 128, for when there are two for each multiprocessor.
//
// The operands are double-buffered: the weights go by cp.async, and the inputs through registers,
// which transposes them. So 16 terms take one barrier.
#pragma once

#include "epilogue.cuh"
#include "operand.cuh"
#include "warp_gemm.cuh"

namespace mlp::graph {

struct Slab {
  const Product& product;
  Slabs::Stage* stages;
  LineOperand<FloatWarpGemm<Slabs>, Slabs::kRows, Slabs::kThreads> a;
  Rows b;
  int left;

  __device__ __forceinline__ void multiply(Quad (&totals)[16]) {
    fetch(0);
    const int block = sumBlock(product.depth);
    MLP_NO_UNROLL
    for (int first = 0; first < product.depth; first += block) {
      StripWarpGemm gemm;
      MLP_NO_UNROLL
      for (int term = first; term < lesser(first + block, product.depth); term += 16) {
        Slabs::Stage& stage = stageOf(term);
        a.stash(stage.inputs[0], 1);
        cpAsyncWaitAll();
        __syncthreads();
        fetch(term + 16);
        gemm.multiply<16, Slabs::kRows + 4, Slabs::kCols>(stage.inputs[0] + warpTop(), stage.weights[0]);
      }
      gemm.addTo(totals);
    }
  }

  __device__ static int warpTop() { return threadIdx.x / 32 * Slabs::kWarpRows; }

 private:
  __device__ Slabs::Stage& stageOf(unsigned term) const { return stages[term / 16 % 2]; }

  // Terms past the sum's end become zeros.
  __device__ __forceinline__ void fetch(int term) {
    a.fetchWhole(term);
    const int col = threadIdx.x % 32 * 4;
    const float* first = b.at(term + threadIdx.x / 32, lesser(left + col, b.cols - 4));
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int row = threadIdx.x / 32 + 4 * i;
      cpAsync16OrZeros(stageOf(term).weights[row] + col, first + unsigned(4 * i * b.pitch),
                       term + row < product.depth);
    }
  }
};

// x is the tile, and y the model.
template <Role kRole>
__global__ void __launch_bounds__(Slabs::kThreads, 2) multiplySlabs(MLP_GRID_CONSTANT Products<kRole> all) {
  static_assert(kRole == Role::kForward);
  const Product& product = all.list[0];
  const int top = blockIdx.x / product.tilesAcross * Slabs::kRows;
  const int left = blockIdx.x % product.tilesAcross * Slabs::kCols;
  const int model = blockIdx.y;
  const Step<float> step = all.step.settings(model);
  const int* order = product.a.gathered ? all.step.rows(model) : nullptr;
  Slab slab{product,
            dynamicShared<Slabs::Stage>(),
            {Rows(product.a, model), order, top, product.rows},
            Rows(product.b, model),
            left};
  gridDependencyWait();
  Quad totals[16] = {};
  slab.multiply(totals);

  cpAsyncWaitAll();
  __syncthreads();
  MLP_UNROLL
  for (int n = 0; n < 16; ++n) {
    storePacked(dynamicShared<float>() +
                    (Slab::warpTop() + StripWarpGemm::firstRow() + n / 2) * Slabs::kSumsPitch +
                    StripWarpGemm::firstCol() + n % 2 * 64,
                totals[n]);
  }
  __syncthreads();
  const Epilogue<kRole> epilogue{all, product, step, Rows(product.out, model), model};
  epilogue.template finishTile<Slabs>(top, left, dynamicShared<float>());
}

template <Role kRole>
void launchSlabs(Products<kRole> products, bool overlap) {
  products.list[0].tilesAcross = ceilDiv(products.list[0].out.cols, Slabs::kCols);
  launchDependent<multiplySlabs<kRole>>("multiplySlabs", overlap,
                                        dim3(Slabs::tiles(products.list[0]), products.step.models),
                                        Slabs::kThreads, Slabs::kSharedBytes, products);
}

}  // namespace mlp::graph
