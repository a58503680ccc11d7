// A float32 product by sliced K: a block has one tile, and several slices of warps that each cover all of it.
//
// The slices take the segments of the sum (ops/segments.h) in turn, each through its own two stages in
// shared memory. After a round of segments the block adds the slices' sums in order. So even a product with
// few results gives every scheduler of the chip several warps. It needs cp.async, which sm_75 lacks.
#pragma once

#include "epilogue.cuh"
#include "sliced_operand.cuh"

namespace mlp::graph {

template <int kIndex>
struct SlicedTiles {
  static constexpr SlicedShape kShape = kSlicedShapes[kIndex];
  static constexpr int kRows = kShape.rows(), kCols = kShape.cols(), kThreads = 32 * kShape.warps;

  __device__ static constexpr int sumAt(int row, int col) {
    constexpr SlicedShape kCopy = kShape;
    return kCopy.sumAt(row, col);
  }
};

template <Role kRole, class Tiles>
struct SlicedTile {
  static constexpr SlicedShape kShape = Tiles::kShape;
  static constexpr int kRows = Tiles::kRows, kCols = Tiles::kCols, kThreads = Tiles::kThreads;
  static constexpr int kOwnRows = 4, kOwnCols = kShape.ownCols;
  static constexpr int kStageFloats = kShape.stageFloats(), kFloatsOfA = kShape.stageFloatsOfA();
  static constexpr bool kGradient = kRole == Role::kGradient;

  static constexpr int kMostThreads = 32 * kShape.mostWarps(kRole);

  // Only weights can be out of alignment.
  using A =
      std::conditional_t<kGradient, TermMajor<kRows, kThreads, true, true>, LineMajor<kRows, kThreads, true>>;
  using B = std::conditional_t<kRole == Role::kDelta, LineMajor<kCols, kThreads, false>,
                               TermMajor<kCols, kThreads, kGradient, false>>;

  // A thread's share of the tile, and the sum of one of B's columns, which is a bias's gradient.
  struct Sums {
    float of[kOwnRows][kOwnCols], column;

    __device__ __forceinline__ void add(const Sums& other) {
      MLP_UNROLL
      for (int n = 0; n < kOwnRows * kOwnCols; ++n)
        of[n / kOwnCols][n % kOwnCols] += other.of[n / kOwnCols][n % kOwnCols];
      if (kGradient) column += other.column;
    }
  };

  const Slicing& slicing;
  A a;
  B b;
  TermRange terms;
  int segment, slice;
  int rows;      // of the tile that lie inside the product
  bool hasBias;  // as one more row after those

  // Waits for the launch before this one. The operand that it does not write is on its way by then.
  __device__ __forceinline__ void start(bool waitsForB, bool beside) {
    const int first = terms.first + slice * segment;
    const auto copyOne = [&](bool ofA) MLP_INLINE_LAMBDA {
      float* to = ring() + kFloatsOfA + b.place;
      if (ofA) return a.template copy<true>(ring() + a.place, first, first + kSlicedStageTerms);
      b.aligned ? b.template copy<true>(to, first, 0) : b.template copy<false>(to, first, 0);
    };
    copyOne(waitsForB);
    awaitInputs(beside);
    copyOne(!waitsForB);
  }

  // Leaves the tile's sums in shared memory, where a thread may read its own quads (TileShare) at once. It
  // calls `meanwhile` before it waits for the other slices.
  template <class Meanwhile>
  __device__ __forceinline__ void multiply(Meanwhile meanwhile) {
    const bool alone = kGradient && slicing.slices == 1;
    Pipeline pipeline{ring() + A::offset(ownRow(), 0), ring() + kFloatsOfA + B::offset(ownCol(), 0),
                      ring() + kStageFloats + a.place, ring() + kStageFloats + kFloatsOfA + b.place};
    awaitStage();
    loadAhead(pipeline, kSlicedStageTerms, kSlicedStageTerms + A::kTurnsAhead, kSlicedStageTerms,
              kSlicedStageTerms + B::kTurnsAhead);
    pipeline.carryOver();
    Sums totals{};
    int round = terms.first;
    MLP_NO_UNROLL
    for (;; round += slicing.slices * segment) {
      Sums sums{};
      const int first = round + slice * segment;
      if (first < terms.end)
        kGradient || b.aligned ? addSegment<true>(sums, pipeline, first)
                               : addSegment<false>(sums, pipeline, first);
      // Even the sums of a single segment go through an addition. Stored as they are, they would have to lie
      // in the same register banks as B's quads, and every multiply-add would wait for that.
      if (!kGradient) totals = {};
      totals.add(sums);
      if (round + slicing.slices * segment >= terms.end) break;
      if (alone) continue;
      addRound(totals, round > terms.first);
      totals = {};
    }
    meanwhile();
    addRound(totals, !alone && round > terms.first);
  }

  __device__ int thread() const { return slice * kThreads + threadIdx.x; }
  __device__ int threads() const { return slicing.slices * kThreads; }
  __device__ float* totals() const { return stage(slicing.totalsAt); }

 private:
  __device__ static float* stage(int at) { return dynamicShared<float>() + at; }
  __device__ float* ring() const { return stage(slice * slicing.ringFloats); }

  // A slice multiplies one of its two stages while it fills the other. Each pointer is to a thread's own
  // place.
  struct Pipeline {
    const float *fromA, *fromB;
    float *toA, *toB;
    int toOther = kStageFloats;  // from the stage that is multiplied
    Factors<kOwnRows> left = {};
    Factors<kOwnCols> right = {};

    // Makes the next stage's first factors those of this one.
    __device__ __forceinline__ void carryOver() {
      MLP_UNROLL
      for (int term = 0; term < 4; ++term) {
        MLP_UNROLL
        for (int i = 0; term < A::kTurnsAhead && i < kOwnRows; ++i)
          left[term][i] = left[kSlicedStageTerms + term][i];
        MLP_UNROLL
        for (int j = 0; term < B::kTurnsAhead && j < kOwnCols; ++j)
          right[term][j] = right[kSlicedStageTerms + term][j];
      }
    }
  };

  // The first of a thread's rows, and of its columns.
  __device__ static int ownRow() {
    const LaneGrid lane(threadIdx.x % 32);
    return 4 * (kRows == 32 ? lane.down : lane.across);
  }
  __device__ static int ownCol() {
    const LaneGrid lane(threadIdx.x % 32);
    return threadIdx.x % kThreads / 32 * 32 + 4 * (kRows == 32 ? lane.across : lane.down);
  }

  __device__ void syncSlice() const { kThreads == 32 ? __syncwarp() : namedBarrierSync(1 + slice, kThreads); }

  // After this the stage that was being filled is full, and no warp loads any more from the other.
  __device__ void awaitStage() const {
    cpAsyncWaitAll();
    syncSlice();
  }

  // Takes these turns of loading factors, for A and for B.
  __device__ __forceinline__ static void loadAhead(Pipeline& pipeline, int firstA, int endA, int firstB,
                                                   int endB) {
    MLP_UNROLL
    for (int turn = firstA; turn < endA; ++turn) A::load(pipeline.left, pipeline.fromA, turn);
    MLP_UNROLL
    for (int turn = firstB; turn < endB; ++turn) B::load(pipeline.right, pipeline.fromB, turn);
  }

  // A stage is one run of code, so that multiply-adds fill the gaps between its copies and loads. The first
  // factors of the next stage are loaded before its end, at the crossing.
  template <bool kAligned>
  __device__ __forceinline__ void addSegment(Sums& sums, Pipeline& pipeline, int first) {
    constexpr int kTerms = kSlicedStageTerms, kCrossing = kTerms - lesser(A::kTurnsAhead, B::kTurnsAhead);
    const int end = first + segment, skip = (slicing.slices - 1) * segment, last = lesser(end, terms.end);
    int next = first;
    MLP_NO_UNROLL
    do {
      next += kTerms;
      if (kGradient && hasBias) {
        MLP_UNROLL
        for (int term = 0; term < kTerms; ++term)
          sums.column += pipeline.fromB[B::offset(int(threadIdx.x) - ownCol(), term)];
      }
      MLP_UNROLL
      for (int term = 0; term < kTerms; ++term) {
        if (term == kCrossing) {
          awaitStage();
          pipeline.fromA += pipeline.toOther, pipeline.fromB += pipeline.toOther;
          pipeline.toA -= pipeline.toOther, pipeline.toB -= pipeline.toOther;
          pipeline.toOther = -pipeline.toOther;
        }
        // How many turns of an operand are loaded before a term: the next stage's wait for the crossing.
        const auto loaded = [](int ahead, int at) MLP_INLINE_LAMBDA {
          return at < kCrossing ? lesser(at + ahead + 1, int(kTerms)) : at + ahead + 1;
        };
        loadAhead(pipeline, loaded(A::kTurnsAhead, term - 1), loaded(A::kTurnsAhead, term),
                  loaded(B::kTurnsAhead, term - 1), loaded(B::kTurnsAhead, term));
        const int fetched = next + (next >= end ? skip : 0);  // a slice skips the segments of the others
        if (term == 0)
          a.template copy<true>(pipeline.toA, fetched, next + kTerms + (next + kTerms >= end ? skip : 0));
        if (term == 1) b.template copy<kAligned>(pipeline.toB, fetched, 0);
        MLP_UNROLL
        for (int n = 0; n < kOwnRows * kOwnCols; ++n) {  // it snakes, as addOuterProduct does
          constexpr int kRun = kGradient ? kOwnRows : kOwnCols;
          const int across = n / kRun, along = across % 2 == 0 ? n % kRun : kRun - 1 - n % kRun;
          const int i = kGradient ? along : across, j = kGradient ? across : along;
          sums.of[i][j] = exact::fma(pipeline.left[term][i], pipeline.right[term][j], sums.of[i][j]);
        }
      }
      pipeline.carryOver();
    } while (next < last);
  }

  // Adds the slices' sums in order to the totals, or with no `earlier` round to zeros.
  __device__ __forceinline__ void addRound(const Sums& sums, bool earlier) const {
    earlier ? __syncthreads() : syncSlice();  // nobody still reads what the sums replace
    float* part = stage(slicing.partsAt + slice * slicing.partFloats);
    MLP_UNROLL
    for (int n = 0; n < kOwnRows * kOwnCols / 4; ++n) {
      const int i = n / (kOwnCols / 4), j = n % (kOwnCols / 4) * 4;
      storePacked(part + Tiles::sumAt(ownRow(), ownCol()) + Tiles::sumAt(i, j / 4 * kOwnQuadStep),
                  Quad{{sums.of[i][j], sums.of[i][j + 1], sums.of[i][j + 2], sums.of[i][j + 3]}});
    }
    if (kGradient && hasBias) {
      syncSlice();  // the row may be one of those
      part[Tiles::sumAt(rows, threadIdx.x)] = sums.column;
    }
    __syncthreads();
    if (kGradient && slicing.slices == 1) return;
    MLP_NO_UNROLL
    for (unsigned quad = thread(); int(quad) < (rows + hasBias) * (kCols / 4); quad += threads()) {
      const int at = Tiles::sumAt(quad / (kCols / 4), quad % (kCols / 4) * 4);
      Quad total = earlier ? loadQuad(totals() + at) : Quad{};
      const float* from = stage(slicing.partsAt) + at;
      MLP_UNROLL_BY(4)
      for (int i = 0; i < slicing.slices; ++i, from += slicing.partFloats) {
        const Quad ofSlice = loadQuad(from);
        MLP_UNROLL
        for (int j = 0; j < 4; ++j) total[j] += ofSlice[j];
      }
      storePacked(totals() + at, total);
    }
  }
};

// x is the tile, y the model, and z the K split. In a block, y is the slice.
template <Role kRole, class Tiles>
__global__ void __launch_bounds__((SlicedTile<kRole, Tiles>::kMostThreads), 1)
    multiplySliced(MLP_GRID_CONSTANT SlicedProducts<kRole> all) {
  if constexpr (kHasCpAsync) {
    using Tile = SlicedTile<kRole, Tiles>;
    const auto [which, top, left] = placeOfTile<Tiles>(all, blockIdx.x);
    const Product& product = all.list[which];
    const int model = blockIdx.y;
    // A shuffle tells the compiler that a warp stays together, so that it counts in uniform registers.
    const int depth = Tile::kGradient ? __shfl_sync(~0U, all.step.settings(model).rows, 0) : product.depth;
    const int slice = __shfl_sync(~0U, int(threadIdx.y), 0);
    const TermRange terms = all.termsOfSplit(depth, blockIdx.z);
    if (terms.first >= terms.end) return;

    const int segment = segmentLength(product.depth), rows = lesser(int(Tiles::kRows), product.rows - top);
    const TermRange own{terms.first + slice * segment, terms.end};
    const int* order = kRole != Role::kDelta && product.a.gathered ? all.step.rows(model) : nullptr;
    const bool hasBias = Tile::kGradient && product.bias && top + rows == product.rows;
    Tile tile{all.slicing,
              typename Tile::A({Rows(product.a, model), order, top, product.rows, own}),
              typename Tile::B({Rows(product.b, model), nullptr, left, product.out.cols, own}),
              terms,
              segment,
              slice,
              rows,
              hasBias};
    Step<float> step;  // loaded late, or it would hold registers all along
    const Epilogue<kRole> epilogue{all, product, step, Rows(product.out, all.outputOf(model, blockIdx.z)),
                                   model};
    const TileShare<Tiles> share{top, left, rows + hasBias, tile.thread(), tile.threads(), tile.totals()};
    tile.start(Tile::kGradient || (kRole == Role::kForward && product.layer == 0),
               Tile::kGradient && all.beside);
    typename Epilogue<kRole>::Loaded loaded;
    tile.multiply([&]() MLP_INLINE_LAMBDA {
      step = all.step.settings(model);
      loaded = epilogue.loadFirst(share);
    });
    epilogue.finishShare(share, loaded);
    outlastPredecessor(Tile::kGradient && all.beside);
  }
}

template <Role kRole, int kIndex = 0>
void launchSlicedTiles(SlicedProducts<kRole> products, const GpuInfo& gpu, bool overlap) {
  if constexpr (kIndex + 1 < kSlicedShapeCount) {
    if (products.slicing.shape != kIndex) return launchSlicedTiles<kRole, kIndex + 1>(products, gpu, overlap);
  }
  using Tiles = SlicedTiles<kIndex>;
  for (int i = 0; kRole == Role::kGradient && i < products.count; ++i)
    products.list[i] = withBiasApart(products.list[i]);
  const dim3 grid(numberTiles<Tiles>(products), products.step.models, products.splits);
  if (kRole == Role::kGradient && overlap)
    preferSharedMemory<multiplySliced<kRole, Tiles>>();  // for a launch beside it
  launchEvenly<multiplySliced<kRole, Tiles>>(
      "multiplySliced", overlap, grid, dim3(Tiles::kThreads, products.slicing.slices),
      products.slicing.floats * sizeof(float), gpu, products, products.beside ? kAnySpare : 0);
}

}  // namespace mlp::graph
