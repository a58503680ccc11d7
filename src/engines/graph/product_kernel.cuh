// The graph engine's general GEMM. A block owns one tile of one product (x) of one model (y).
#pragma once

#include "epilogue.cuh"
#include "operand.cuh"
#include "warp_gemm.cuh"

namespace mlp::graph {

template <Role kRole, class Tiles, class WarpGemm>
struct Tile {
  static constexpr int kThreads = Tiles::kGroupThreads;
  using OperandA = std::conditional_t<kRole == Role::kGradient, TermOperand<WarpGemm, Tiles::kRows, kThreads>,
                                      LineOperand<WarpGemm, Tiles::kRows, kThreads>>;
  using OperandB = std::conditional_t<kRole == Role::kDelta, LineOperand<WarpGemm, Tiles::kCols, kThreads>,
                                      TermOperand<WarpGemm, Tiles::kCols, kThreads>>;

  const Epilogue<kRole>& epilogue;
  int top, left, rows, cols, depth;
  float lossScale;  // by which deltas are lifted in float16
  OperandA a;
  OperandB b;

  // Split-K: eight warps take a block of the sum each, and then each thread adds up one quad of their tiles
  // in order.
  __device__ __forceinline__ void runSplitK() {
    const int row = top + threadIdx.x / 8;
    const int col = left + threadIdx.x % 8 * 4;
    const bool inside = threadIdx.x / 8 < Tiles::kRows && row < rows && col < cols;
    const int block = sumBlock(depth);
    const int mine = threadIdx.x / 32 * block;
    fetch(mine);
    const auto loaded = inside ? epilogue.load(row, col) : typename Epilogue<kRole>::Loaded{};
    Quad total{};
    MLP_NO_UNROLL
    for (int round = 0; round < depth; round += Tiles::kGroups * block) {
      if (round > 0) __syncthreads();
      if (round + mine < depth) {
        WarpGemm gemm;
        multiply(gemm, round + mine, lesser(round + mine + block, depth),
                 round + mine + Tiles::kGroups * block);
        WarpGemm::spill(gemm.sums, shared());
      }
      __syncthreads();
      const float* part = dynamicShared<float>() + threadIdx.x / 8 * Tiles::kSumsPitch + threadIdx.x % 8 * 4;
      MLP_UNROLL
      for (int group = 0; group < Tiles::kGroups; ++group) {
        add(total,
            inside && round + group * block < depth ? loadQuad(part + group * Tiles::kGroupFloats) : Quad{});
      }
    }
    if (inside) epilogue.store(row, col, total, loaded);
  }

  // Each warp goes through every block of the sum. The tile then passes through shared memory, so that a
  // warp finishes whole rows.
  __device__ __forceinline__ void runWhole() {
    fetch(0);
    if (epilogue.updates() && top + int(threadIdx.x) < rows) {
      MLP_UNROLL
      for (int line = 0; line < Tiles::kCols; line += 32) {
        prefetchToL2(epilogue.out.at(top + threadIdx.x, lesser(left + line, cols - 1)));
        prefetchToL2(epilogue.first().at(top + threadIdx.x, lesser(left + line, cols - 1)));
      }
    }
    Quad totals[WarpGemm::kQuads] = {};
    const int block = WarpGemm::kFixedOrder ? sumBlock(depth) : depth;
    MLP_NO_UNROLL
    for (int first = 0; first < depth; first += block) {
      WarpGemm gemm;
      multiply(gemm, first, lesser(first + block, depth), first + block);
      MLP_UNROLL
      for (int i = 0; i < WarpGemm::kQuads; ++i) add(totals[i], gemm.sums[i]);
      if (!WarpGemm::kFixedOrder) break;
    }
    WarpGemm::spill(totals, shared() + warpTop() * Tiles::kSumsPitch);
    __syncthreads();
    epilogue.template finishTile<Tiles>(top, left, shared());
  }

 private:
  __device__ static float* shared() {
    return dynamicShared<float>() + (Tiles::kGroups == 1 ? 0 : threadIdx.x / kThreads * Tiles::kGroupFloats);
  }
  __device__ static int warpTop() { return threadIdx.x % kThreads / 32 * Tiles::kWarpRows; }

  __device__ static void groupBarrier() {
    if constexpr (Tiles::kGroups == 1) {
      __syncthreads();
    } else {
      __syncwarp();
    }
  }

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

  // Adds terms first .. end - 1, of which the first 16 have been fetched. `next` is what to fetch last.
  __device__ __forceinline__ void multiply(WarpGemm& gemm, int first, int end, int next) {
    auto* stagedA = reinterpret_cast<typename WarpGemm::Element*>(shared());
    auto* stagedB = stagedA + 16 * OperandA::kPitch;
    MLP_NO_UNROLL
    for (int term = first; term < end; term += 16) {
      a.stash(stagedA, kRole == Role::kDelta ? lossScale : 1);
      b.stash(stagedB, kRole == Role::kGradient ? lossScale : 1);
      groupBarrier();
      fetch(term + 16 < end ? term + 16 : next);
      if (Tiles::kGroups > 1 || top + warpTop() < rows) {
        gemm.template multiply<OperandA::kPitch, OperandB::kPitch>(stagedA + warpTop(), stagedB);
      }
      groupBarrier();
    }
  }
};

template <Role kRole, class Tiles, class WarpGemm>
__global__ void __launch_bounds__(Tiles::kThreads, 2) multiplyTiles(MLP_GRID_CONSTANT Products<kRole> all) {
  int which = 0;
  MLP_UNROLL
  for (int i = 1; i < Products<kRole>::kMost; ++i)
    which += int(i < all.count && int(blockIdx.x) >= all.list[i].firstTile);
  const Product& product = all.list[which];
  const unsigned index = blockIdx.x - product.firstTile;
  const int top = index / product.tilesAcross * Tiles::kRows;
  const int left = index % product.tilesAcross * Tiles::kCols;
  const int model = blockIdx.y;
  const Step<float> step = all.step.settings(model);
  const int* order = kRole != Role::kDelta && product.a.gathered ? all.step.rows(model) : nullptr;

  const Epilogue<kRole> epilogue{all, product, step, Rows(product.out, model), model};
  Tile<kRole, Tiles, WarpGemm> tile{epilogue,
                                    top,
                                    left,
                                    product.rows,
                                    product.out.cols,
                                    kRole == Role::kGradient ? step.rows : product.depth,
                                    all.lossScale,
                                    {Rows(product.a, model), order, top, product.rows},
                                    {Rows(product.b, model), nullptr, left, product.out.cols}};
  gridDependencyWait();
  if constexpr (Tiles::kGroups > 1) {
    tile.runSplitK();
  } else {
    tile.runWhole();
  }
}

template <class Tiles, bool kHalf, Role kRole>
void launchTiles(Products<kRole> products, bool overlap) {
  using WarpGemm = std::conditional_t<kHalf, HalfWarpGemm<Tiles>, FloatWarpGemm<Tiles>>;
  int tiles = 0;
  for (int i = 0; i < products.count; ++i) {
    products.list[i].firstTile = tiles;
    products.list[i].tilesAcross = ceilDiv(products.list[i].out.cols, Tiles::kCols);
    tiles += int(Tiles::tiles(products.list[i]));
  }
  launchDependent<multiplyTiles<kRole, Tiles, WarpGemm>>(
      "multiplyTiles", overlap, dim3(tiles, products.step.models), Tiles::kThreads,
      Tiles::kGroups * Tiles::kGroupFloats * sizeof(float), products);
}

}  // namespace mlp::graph
