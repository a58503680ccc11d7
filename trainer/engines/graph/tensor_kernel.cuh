// A large float16 product in tiles of 128 x 128, from halves in memory (half_copies.h).
//
// A main loop leaves the tile's sums in shared memory, and the epilogue takes them from there. Two blocks fit
// on a multiprocessor of a large GPU, so the epilogue of one can overlap the main loop of the other.
#pragma once

#include "base/device/backend.h"
#include "epilogue.cuh"
#include "mma_pipeline.cuh"
#include "wgmma_pipeline.cuh"

namespace mlp::graph {

// x is the tile, y the model, and z the K split.
template <Role kRole>
__global__ void __launch_bounds__(TensorTiles::kThreads, kCodeCapability >= 80 ? 2 : 1)
    multiplyHalves(MLP_GRID_CONSTANT LargeProducts<kRole> all) {
  using A = TensorOperand<kRole != Role::kGradient>;
  using B = TensorOperand<kRole == Role::kDelta>;
  const TilePlace tile = placeOfTile<TensorTiles>(all, blockIdx.x);
  const Product& product = all.list[tile.product];
  const HalfViews& halves = all.halves[tile.product];
  const int model = blockIdx.y;
  const Step<float> step = all.step.settings(model);
  const TermRange terms = all.termsOfSplit(all.depthOf(product, step), blockIdx.z);
  if (terms.first >= terms.end) return;

  const A a{halves.a.ofModel(model), tile.top};
  const B b{halves.b.ofModel(model), tile.left};
  const Epilogue<kRole, true> epilogue{all,
                                       product,
                                       step,
                                       Rows(product.out, all.outputOf(model, blockIdx.z)),
                                       model,
                                       halves.out.ofModel(model),
                                       halves.mask.ofModel(model)};
  const float scale = kRole == Role::kGradient ? 1 / all.lossScale : 1;
  if (kIsSm90a && all.tmaStages > 0) {
    if constexpr (kIsSm90a) {
      const WgmmaPipeline<A, B> pipeline(a, b, all.tmaStages);
      gridDependencyWait();
      pipeline.multiply(terms.first, terms.end, scale);
    }
  } else {
    gridDependencyWait();
    MmaPipeline<A, B>{a, b}.multiply(terms.first, terms.end, scale);
  }
  __syncthreads();
  epilogue.template finishTile<TensorTiles>(tile.top, tile.left, dynamicShared<float>());
}

// Three stages let two blocks share a multiprocessor. A fourth keeps them apart, where there are so few.
inline int tmaStagesFor(int64_t blocks, const GpuInfo& gpu) {
  if (gpu.clustersOf8 == 0) return 0;  // the code is not for sm_90a
  return blocks > gpu.multiprocessors ? 3 : 4;
}

template <Role kRole>
void launchTensorTiles(LargeProducts<kRole> products, Chain& chain) {
  const dim3 grid(numberTiles<TensorTiles>(products), products.step.models, products.splits);
  products.tmaStages = tmaStagesFor(int64_t(grid.x) * grid.y * grid.z, chain.gpu);
  const size_t sharedBytes = products.tmaStages > 0
                                 ? products.tmaStages * (sizeof(TensorTiles::Stage) + sizeof(Mbarrier))
                                 : 2 * sizeof(TensorTiles::Stage);
  launchDependent<multiplyHalves<kRole>>("multiplyHalves", chain.nextIsEarly(), grid, TensorTiles::kThreads,
                                         sharedBytes, products);
}

}  // namespace mlp::graph
