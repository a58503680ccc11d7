// A large float32 product. A thread owns 8 x 8 or 4 x 8 of the tile, and takes every segment of the sum.
//
// It keeps two sets of accumulators, for the segment and for the total, so few warps fit on a multiprocessor
// and each must hide its own latencies. The main loop is therefore pipelined twice over: while it multiplies
// one term, the next is on its way from shared memory to registers, and later stages of 16 terms from global
// memory to a ring of three in shared memory.
#pragma once

#include "epilogue.cuh"
#include "tiles.h"
#include "wide_operand.cuh"

namespace mlp::graph {

template <Role kRole, class Tiles>
struct WideTile {
  static constexpr int kRows = Tiles::kRows, kCols = Tiles::kCols, kThreads = Tiles::kThreads;
  static constexpr int kDown = Tiles::kWarpRows / 16, kAcross = Tiles::kWarpCols / 32;  // a thread's quads
  static constexpr int kQuads = 4 * kDown * kAcross;

  // Only weights can be out of alignment.
  static constexpr bool kGradient = kRole == Role::kGradient, kAlignedB = kGradient || Tiles::kNeedsAlignment;
  using CopyA = std::conditional_t<kGradient, StraightCopy<kRows, kThreads, true, true>,
                                   TransposingCopy<kRows, kThreads, true>>;
  using CopyB = std::conditional_t<kRole == Role::kDelta, TransposingCopy<kCols, kThreads, kAlignedB>,
                                   StraightCopy<kCols, kThreads, kAlignedB, false>>;

  struct Stage {
    typename CopyA::Stage a;
    typename CopyB::Stage b;
  };
  static constexpr size_t kSharedBytes =
      greater(3 * sizeof(Stage), Tiles::sumAt(kRows + 1, 0) * sizeof(float));

  CopyA a;
  CopyB b;
  bool sumsColumn;  // thread i then also adds up column i of B, which is the bias's gradient
  int row = readyNow(ownRow()), col = readyNow(ownCol());

  // Leaves the sum of `terms`, `segment` at a time, in shared memory, each quad as finish(sums, column).
  // Column sums follow the last row.
  template <class Finish>
  __device__ __forceinline__ void multiply(TermRange terms, int segment, Finish finish) {
    Ring ring;
    fillFirstStage(ring);
    Factors factors = loadFactors(ring.now(), 0);
    Quad totals[kQuads] = {};
    float columnTotal = 0;
    MLP_NO_UNROLL
    for (int first = terms.first; first < terms.end; first += segment) {
      Quad sums[kQuads] = {};
      float columnSum = 0;
      int left = lesser(segment, terms.end - first);
      MLP_NO_UNROLL
      for (; left >= kWideStageTerms; left -= kWideStageTerms) {
        if (sumsColumn) columnSum = addColumn(columnSum, ring.now());
        addStage(sums, factors, ring);
        ring.advance();
      }
      MLP_NO_UNROLL
      for (int term = 0; term < left; ++term) {  // the last stage of a sum may be short
        addTerm(sums, loadFactors(ring.now(), term));
        if (sumsColumn) columnSum += *ring.now().b.at(term, threadIdx.x);
      }
      MLP_UNROLL
      for (int n = 0; n < 4 * kQuads; ++n) totals[n / 4][n % 4] += sums[n / 4][n % 4];
      columnTotal += columnSum;
    }
    cpAsyncWaitAll();
    __syncthreads();
    MLP_UNROLL
    for (int n = 0; n < kQuads; ++n) totals[n] = finish(totals[n], col + n % kAcross * 32);
    spill(totals);
    if (sumsColumn) dynamicShared<float>()[Tiles::sumAt(kRows, threadIdx.x)] = columnTotal;
  }

 private:
  // One term's entries for a thread's rows and columns.
  struct Factors {
    Quad left[kDown], right[kAcross];
  };

  // The stage that is being multiplied, and the two that are being filled.
  struct Ring {
    unsigned nowAt = 0, nextAt = sizeof(Stage), lastAt = 2 * sizeof(Stage);  // in bytes

    __device__ static Stage& at(unsigned offset) {
      return *reinterpret_cast<Stage*>(dynamicShared<char>() + offset);
    }
    __device__ Stage& now() const { return at(nowAt); }
    __device__ Stage& next() const { return at(nextAt); }
    __device__ Stage& last() const { return at(lastAt); }
    __device__ void advance() { *this = {nextAt, lastAt, nowAt}; }
  };

  // The first of a thread's quads. Those of rows are 16 apart, and those of columns 32.
  static constexpr int kWarpsAcross = kCols / Tiles::kWarpCols;
  __device__ static int ownRow() {
    return threadIdx.x / 32 / kWarpsAcross * Tiles::kWarpRows + 4 * LaneGrid(threadIdx.x % 32).across;
  }
  __device__ static int ownCol() {
    return threadIdx.x / 32 % kWarpsAcross * Tiles::kWarpCols + 4 * LaneGrid(threadIdx.x % 32).down;
  }

  // Starts those copies that are asynchronous, or those that are not.
  template <bool kAsync>
  __device__ __forceinline__ void startCopies(Stage& stage) {
    if (CopyA::kAsync == kAsync) a.start(stage.a);
    if (CopyB::kAsync == kAsync) b.start(stage.b);
    if (kAsync) cpAsyncCommit();
  }

  __device__ __forceinline__ void finishCopies(Stage& stage) {
    a.finish(stage.a);
    b.finish(stage.b);
  }

  // After this the oldest stage that was being filled is full, and every warp has left the one before it.
  __device__ static void awaitStage() {
    cpAsyncWait<1>();
    __syncthreads();
  }

  __device__ __forceinline__ void fillFirstStage(const Ring& ring) {
    startCopies<false>(ring.now());
    startCopies<true>(ring.now());
    startCopies<true>(ring.next());
    finishCopies(ring.now());
    startCopies<false>(ring.next());
    awaitStage();
  }

  // `factors` are those of a stage's first term: of this stage before, and of the next after.
  __device__ __forceinline__ void addStage(Quad (&sums)[kQuads], Factors& factors, const Ring& ring) {
    constexpr int kStoreAt = 13;  // early enough that multiply-adds fill the gaps between the stores
    startCopies<true>(ring.last());
    MLP_UNROLL
    for (int term = 1; term <= kWideStageTerms; ++term) {
      if (term == kStoreAt) {
        finishCopies(ring.next());
        startCopies<false>(ring.last());
      }
      const bool crosses = term == kWideStageTerms;
      if (crosses) awaitStage();
      const Factors ahead = crosses ? loadFactors(ring.next(), 0) : loadFactors(ring.now(), term);
      addTerm(sums, factors);
      factors = ahead;
    }
  }

  __device__ __forceinline__ static void addTerm(Quad (&sums)[kQuads], const Factors& factors) {
    addOuterProduct<4 * kDown, kAcross, true>(
        sums, [&](int i) { return factors.left[i / 4][i % 4]; }, factors.right);
  }

  __device__ __forceinline__ Factors loadFactors(Stage& stage, int term) const {
    Factors factors;
    MLP_UNROLL
    for (int i = 0; i < kDown; ++i) factors.left[i] = loadVolatile<4>(stage.a.at(term, 16 * i) + row);
    MLP_UNROLL
    for (int j = 0; j < kAcross; ++j) factors.right[j] = loadVolatile<4>(stage.b.at(term, 32 * j) + col);
    return factors;
  }

  __device__ __forceinline__ static float addColumn(float sum, Stage& stage) {
    MLP_UNROLL
    for (int term = 0; term < kWideStageTerms; ++term)
      sum += loadVolatile<1>(stage.b.at(term, threadIdx.x))[0];
    return sum;
  }

  __device__ __forceinline__ void spill(const Quad (&totals)[kQuads]) const {
    float* own = dynamicShared<float>() + Tiles::sumAt(row, col);
    MLP_UNROLL
    for (int n = 0; n < kQuads; ++n) {
      const int i = n / kAcross;
      storePacked(own + Tiles::sumAt(i / 4 * 16 + i % 4, n % kAcross * 32), totals[n]);
    }
  }
};

// x is the tile, y the model, and z the K split. The shared memory of sm_75 holds two blocks at the most.
template <Role kRole, class Tiles>
__global__ void __launch_bounds__(Tiles::kThreads, kCodeCapability >= 80 ? Tiles::kBlocksAtOnce : 2)
    multiplyWide(MLP_GRID_CONSTANT LargeProducts<kRole> all) {
  using Tile = WideTile<kRole, Tiles>;
  const auto [which, top, left] = placeOfTile<Tiles>(all, blockIdx.x);
  const Product& product = all.list[which];
  const int model = blockIdx.y;
  const Step<float> step = all.step.settings(model);
  // The shuffle tells the compiler that a warp stays together, so that it counts in uniform registers.
  const int depth = Tile::kGradient ? __shfl_sync(~0U, step.rows, 0) : product.depth;
  const TermRange terms = all.termsOfSplit(depth, blockIdx.z);
  if (terms.first >= terms.end) return;

  const int* order = kRole != Role::kDelta && product.a.gathered ? all.step.rows(model) : nullptr;
  const int biasCols =
      Tile::kGradient && product.bias && top == 0 ? lesser(int(Tiles::kCols), product.out.cols - left) : 0;
  Tile tile{typename Tile::CopyA({Rows(product.a, model), order, top, product.rows, terms}),
            typename Tile::CopyB({Rows(product.b, model), nullptr, left, product.out.cols, terms}),
            Tile::kGradient && int(threadIdx.x) < roundUp(biasCols, 4)};
  const Epilogue<kRole> epilogue{all, product, step, Rows(product.out, all.outputOf(model, blockIdx.z)),
                                 model};
  awaitInputs(Tile::kGradient && all.beside);
  // Medium tiles take the short sums. After a long one, what was prefetched would have left L2 again.
  if (std::is_same_v<Tiles, Medium>) epilogue.template prefetchState<Tiles>(top, left);
  tile.multiply(terms, segmentLength(product.depth), [](const Quad& sums, int /*col*/) { return sums; });
  __syncthreads();

  const float* sums = dynamicShared<float>();
  epilogue.template finishTile<Tiles>(top, left, sums);
  if (const int col = 4 * threadIdx.x; Tile::kGradient && col < biasCols) {
    epilogue.store(product.rows, left + col, loadQuad(sums + Tiles::sumAt(Tiles::kRows, col)),
                   epilogue.load(product.rows, left + col));
  }
  outlastPredecessor(Tile::kGradient && all.beside);
}

template <class Tiles, Role kRole>
void launchWideTiles(LargeProducts<kRole> products, Chain& chain) {
  for (int i = 0; kRole == Role::kGradient && i < products.count; ++i)
    products.list[i] = withBiasApart(products.list[i]);
  const dim3 grid(numberTiles<Tiles>(products), products.step.models, products.splits);
  if (kRole == Role::kGradient && chain.overlaps)
    preferSharedMemory<multiplyWide<kRole, Tiles>>();  // for a launch beside it
  launchEvenly<multiplyWide<kRole, Tiles>>("multiplyWide", chain, grid, Tiles::kThreads,
                                           WideTile<kRole, Tiles>::kSharedBytes, products);
}

}  // namespace mlp::graph
