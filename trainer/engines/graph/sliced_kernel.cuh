// A float32 product by sliced K: a block has one tile, and several warps, or slices, that each cover all of
// it.
//
// The slices take the segments of the sum (ops/segments.h) in turn. After a round of segments the block adds
// the slices' sums in order. So even a product with few results gives every scheduler of the chip several
// warps. With many results, each slice may instead have a tile and its whole sum to itself.
//
// It needs cp.async, which sm_75 lacks.
#pragma once

#include "epilogue.cuh"
#include "sliced_warp.cuh"

namespace mlp::graph {

// Adds the slices' sums in order to the totals, or with no `earlier` round to zeros. A thread takes its own
// quads.
template <class Tiles>
__device__ __forceinline__ void addSlices(TileShare<Tiles> share, const Slicing& slicing, bool earlier) {
  constexpr int kInFlight = 8;
  __syncthreads();
  MLP_NO_UNROLL
  for (; share.has(0); share.skip(1)) {
    const float* ofFirst = sharedAt(0) + share.place();
    Quad total = earlier ? share.sums(0) : Quad{};
    MLP_NO_UNROLL
    for (int first = 0; first < slicing.slices; first += kInFlight) {
      Quad parts[kInFlight];
      MLP_UNROLL
      for (int i = 0; i < kInFlight; ++i)
        parts[i] =
            first + i < slicing.slices ? loadQuad(ofFirst + (first + i) * Tiles::kSliceFloats) : Quad{};
      MLP_UNROLL
      for (int n = 0; n < 4 * kInFlight; ++n) total[n % 4] += parts[n / 4][n % 4];
    }
    storePacked(sharedAt(0) + slicing.totalsAt + share.place(), total);
  }
}

// x is the block's tile or tiles, y the model, and z the K split. In a block, y is the slice.
template <class Tiles>
__global__ void __launch_bounds__(Tiles::kMostThreads, Tiles::kBlocksAtOnce)
    multiplySliced(MLP_GRID_CONSTANT SlicedProducts<Tiles::kRole> all) {
  if constexpr (kHasCpAsync) {
    using Warp = SlicedWarp<Tiles>;
    constexpr Role kRole = Tiles::kRole;
    constexpr bool kGradient = Warp::kGradient, kAlone = Tiles::kKeepsTotals;
    // A shuffle tells the compiler that a warp stays together, so that it counts in uniform registers.
    const int slice = __shfl_sync(~0U, int(threadIdx.y), 0);
    const int tile = blockIdx.x * Tiles::kTilesOfBlock + (kAlone ? slice : 0), model = blockIdx.y;
    if (kAlone && tile >= all.tiles) return;
    const auto [which, top, left] = placeOfTile<Tiles>(all, tile);
    const Product& product = all.list[which];
    const int stepRows = kGradient ? all.step.settings(model).rows : 0;
    const int rows = lesser(int(Tiles::kRows), product.rows - top);
    const int* order = kRole != Role::kDelta && product.a.gathered ? all.step.rows(model) : nullptr;
    Warp warp{typename Warp::A({Rows(product.a, model), order, top, product.rows}),
              typename Warp::B({Rows(product.b, model), nullptr, left, product.out.cols}),
              SharedOffset(slice * Tiles::kSliceFloats * sizeof(float)),
              segmentLength(product.depth),
              rows,
              kGradient && product.bias && top + rows == product.rows};

    const bool waitsForB = all.waitsForB(product);
    TermRange terms = all.termsOfSplit(product.depth, blockIdx.z);  // of this round and the later ones
    const auto own = [&]() MLP_INLINE_LAMBDA {
      const int first = terms.first + slice * warp.segment;
      return kAlone ? terms : TermRange{first, lesser(first + warp.segment, terms.end)};
    };
    warp.a.seek(own());
    if (kGradient) terms.end = lesser(terms.end, __shfl_sync(~0U, stepRows, 0));
    waitsForB ? warp.startA(own()) : warp.startB(own());
    awaitInputs(kGradient && all.beside);
    waitsForB ? warp.startB(own()) : warp.startA(own());

    const TileShare<Tiles> share(top, left, rows + warp.hasBias, threadIdx.x + (kAlone ? 0 : 32 * slice),
                                 kAlone ? 32 : 32 * all.slicing.slices,
                                 kAlone ? sharedAt(warp.stages) : sharedAt(0) + all.slicing.totalsAt);
    int round = 1;
    MLP_NO_UNROLL
    for (;; ++round) {
      warp.multiply(own());
      if (kAlone || round == all.slicing.rounds) break;
      addSlices(share, all.slicing, round > 1);
      __syncthreads();
      terms.first += all.slicing.slices * warp.segment;
      warp.a.seek(own());
      warp.startA(own());
      warp.startB(own());
    }

    // The epilogue's loads go out before the wait for the other slices. Sooner, they would hold registers.
    const Step<float> step = all.step.settings(model);
    const Epilogue<kRole> epilogue{all, product, step, Rows(product.out, all.outputOf(model, blockIdx.z)),
                                   model};
    typename Epilogue<kRole>::template Ahead<kAlone ? Tiles::kOwnRows * Tiles::kOwnCols / 4 : 4> ahead;
    epilogue.loadAhead(share, ahead);
    kAlone ? __syncwarp() : addSlices(share, all.slicing, round > 1);
    epilogue.finishShare(share, ahead);
    outlastPredecessor(kGradient && all.beside);
  }
}

template <Role kRole, int kIndex = 0>
void launchSlicedTiles(SlicedProducts<kRole> products, Chain& chain) {
  if constexpr (kIndex + 1 < kSlicedShapeCount) {
    if (products.slicing.shape != kIndex) return launchSlicedTiles<kRole, kIndex + 1>(products, chain);
  }
  using Tiles = SlicedTiles<kIndex>;
  if constexpr (Tiles::kRole == kRole) {
    for (int i = 0; kRole == Role::kGradient && i < products.count; ++i)
      products.list[i] = withBiasApart(products.list[i]);
    products.tiles = numberTiles<Tiles>(products);
    const dim3 grid(ceilDiv(products.tiles, Tiles::kTilesOfBlock), products.step.models, products.splits);
    if (kRole == Role::kGradient && chain.overlaps)
      preferSharedMemory<multiplySliced<Tiles>>();  // for a launch beside it
    launchEvenly<multiplySliced<Tiles>>("multiplySliced", chain, grid, dim3(32, products.slicing.slices),
                                        products.slicing.sharedBytes(), products,
                                        products.beside ? kAnySpare : 0);
  }
}

}  // namespace mlp::graph
