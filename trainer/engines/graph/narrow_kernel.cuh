// A small product, by split-K within a block. The warps take a segment of the sum each, and then each thread
// adds up one quad of their tiles in order. In float16 the operands are rounded on their way to shared
// memory.
#pragma once

#include "epilogue.cuh"
#include "operand.cuh"
#include "tiles.h"
#include "warp_gemm.cuh"

namespace mlp::graph {

template <Role kRole, class Tiles, class WarpGemm>
struct NarrowTile {
  using A = std::conditional_t<kRole == Role::kGradient, TermOperand<WarpGemm, Tiles::kRows, 32>,
                               LineOperand<WarpGemm, Tiles::kRows, 32>>;
  using B = std::conditional_t<kRole == Role::kDelta, LineOperand<WarpGemm, Tiles::kCols, 32>,
                               TermOperand<WarpGemm, Tiles::kCols, 32>>;

  const Epilogue<kRole>& epilogue;
  int top, left, rows, cols, depth;
  float lossScale;  // by which deltas are lifted in float16
  A a;
  B b;

  __device__ __forceinline__ void run() {
    const int row = top + threadIdx.x / 8;
    const int col = left + threadIdx.x % 8 * 4;
    const bool inside = threadIdx.x / 8 < Tiles::kRows && row < rows && col < cols;
    const int segment = segmentLength(epilogue.product.depth);
    const int mine = threadIdx.x / 32 * segment;
    fetchAroundWait(mine);
    const auto loaded = inside ? epilogue.load(row, col) : typename Epilogue<kRole>::Loaded{};
    Quad total{};
    MLP_NO_UNROLL
    for (int round = 0; round < depth; round += Tiles::kWarps * segment) {
      if (round > 0) __syncthreads();
      if (round + mine < depth) {
        WarpGemm gemm;
        multiply(gemm, round + mine, lesser(round + mine + segment, depth),
                 round + mine + Tiles::kWarps * segment);
        WarpGemm::spill(gemm.sums, shared());
      }
      __syncthreads();
      const float* part = dynamicShared<float>() + threadIdx.x / 8 * Tiles::kSumsPitch + threadIdx.x % 8 * 4;
      MLP_UNROLL
      for (int warp = 0; warp < Tiles::kWarps; ++warp) {
        add(total,
            inside && round + warp * segment < depth ? loadQuad(part + warp * Tiles::kWarpFloats) : Quad{});
      }
    }
    if (inside) epilogue.store(row, col, total, loaded);
  }

 private:
  __device__ static float* shared() { return dynamicShared<float>() + threadIdx.x / 32 * Tiles::kWarpFloats; }

  __device__ __forceinline__ void add(Quad& total, const Quad& sums) const {
    const bool lifted = !WarpGemm::kFixedOrder && kRole != Role::kForward;
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) total[i] += lifted ? sums[i] * (1 / lossScale) : sums[i];
  }

  __device__ __forceinline__ void fetch(int term) {
    if (term >= depth) return;
    a.fetch(term, depth);
    b.fetch(term, depth);
  }

  // One operand need not wait for the launch before this one. Before sm_90, that one is over anyway.
  __device__ __forceinline__ void fetchAroundWait(int term) {
    if (kCodeCapability < 90) return fetch(term);
    const bool waitsForB = epilogue.all.waitsForB(epilogue.product), fetches = term < depth;
    if (fetches) waitsForB ? a.fetch(term, depth) : b.fetch(term, depth);
    awaitInputs(kRole == Role::kGradient && epilogue.all.beside);
    if (fetches) waitsForB ? b.fetch(term, depth) : a.fetch(term, depth);
  }

  // Adds terms first .. end - 1, of which the first 16 have been fetched. `next` is what to fetch last.
  __device__ __forceinline__ void multiply(WarpGemm& gemm, int first, int end, int next) {
    auto* stagedA = reinterpret_cast<typename WarpGemm::Element*>(shared());
    auto* stagedB = stagedA + 16 * A::kPitch;
    MLP_NO_UNROLL
    for (int term = first; term < end; term += 16) {
      const int following = term + 16 < end ? term + 16 : next;
      if constexpr (std::is_same_v<typename WarpGemm::Element, Half>) {
        // Tensor cores are too quick to hide a fetch, so each operand's starts as soon as it can.
        b.stash(stagedB, kRole == Role::kGradient ? lossScale : 1);
        if (following < depth) b.fetch(following, depth);
        a.stash(stagedA, kRole == Role::kDelta ? lossScale : 1);
        if (following < depth) a.fetch(following, depth);
        __syncwarp();
      } else {
        a.stash(stagedA, 1);
        b.stash(stagedB, 1);
        __syncwarp();
        fetch(following);
      }
      gemm.template multiply<A::kPitch, B::kPitch>(stagedA, stagedB);
      __syncwarp();
    }
  }
};

// From sm_80 on, sliced tiles take the place of all in float32 but the small ones. The emulator plays any
// card.
template <class Tiles, class WarpGemm>
constexpr bool kIsTaken = kCodeCapability < 80 || kIsEmulated || std::is_same_v<Tiles, Small> ||
                          std::is_same_v<typename WarpGemm::Element, Half>;

// x is the tile, and y the model.
template <Role kRole, class Tiles, class WarpGemm>
__global__ void __launch_bounds__(Tiles::kThreads, Tiles::kBlocksAtOnce)
    multiplyTiles(MLP_GRID_CONSTANT Products<kRole> all) {
  if constexpr (kIsTaken<Tiles, WarpGemm>) {
    const auto [which, top, left] = placeOfTile<Tiles>(all, blockIdx.x);
    const Product& product = all.list[which];
    const int model = blockIdx.y;
    const Step<float> step = all.step.settings(model);
    const int* order = kRole != Role::kDelta && product.a.gathered ? all.step.rows(model) : nullptr;

    const Epilogue<kRole> epilogue{all, product, step, Rows(product.out, model), model};
    NarrowTile<kRole, Tiles, WarpGemm> tile{epilogue,
                                            top,
                                            left,
                                            product.rows,
                                            product.out.cols,
                                            all.depthOf(product, step),
                                            all.lossScale,
                                            {Rows(product.a, model), order, top, product.rows},
                                            {Rows(product.b, model), nullptr, left, product.out.cols}};
    tile.run();
    outlastPredecessor(kRole == Role::kGradient && all.beside);
  } else {
    __trap();
  }
}

template <class Tiles, bool kHalf, Role kRole>
void launchNarrowTiles(const Products<kRole>& given, Chain& chain) {
  using WarpGemm = std::conditional_t<kHalf, HalfWarpGemm<Tiles>, FloatWarpGemm<Tiles>>;
  Products<kRole> products = given;
  const int tiles = numberTiles<Tiles>(products);
  launchEvenly<multiplyTiles<kRole, Tiles, WarpGemm>>(
      "multiplyTiles", chain, dim3(tiles, products.step.models), Tiles::kThreads,
      Tiles::kWarps * Tiles::kWarpFloats * sizeof(float), products);
}

}  // namespace mlp::graph
