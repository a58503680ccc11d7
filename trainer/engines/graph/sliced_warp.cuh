// One slice of the sliced kernel: a warp that multiplies a whole tile over some of the terms, through two
// stages of its own in shared memory.
#pragma once

#include "sliced_operand.cuh"

namespace mlp::graph {

template <int kIndex>
struct SlicedTiles {
  static constexpr SlicedShape kShape = kSlicedShapes[kIndex];
  static constexpr Role kRole = kShape.role;
  static constexpr int kOwnRows = kShape.ownRows, kOwnCols = kShape.ownCols, kRows = kShape.rows(),
                       kCols = kShape.cols();
  static constexpr int kSumsPitch = kShape.sumsPitch(), kSliceFloats = kShape.sliceFloats(),
                       kStageFloats = kShape.stageFloats();
  static constexpr bool kKeepsTotals = kShape.keepsTotals;
  static constexpr int kTilesOfBlock = kShape.tilesOfBlock();
  static constexpr int kBlocksAtOnce = kKeepsTotals ? kShape.mostWarps / kTilesOfBlock : 1;
  static constexpr int kMostThreads = 32 * kShape.mostWarps / kBlocksAtOnce;

  __device__ static constexpr int sumAt(int row, int col) { return row * kSumsPitch + col; }
};

template <class Tiles>
struct SlicedWarp {
  static constexpr Role kRole = Tiles::kRole;
  static constexpr bool kGradient = kRole == Role::kGradient;
  static constexpr int kOwnRows = Tiles::kOwnRows, kOwnCols = Tiles::kOwnCols, kBiasCols = Tiles::kCols / 32;
  static constexpr SharedOffset kStageBytes = sizeof(float) * Tiles::kStageFloats;
  static constexpr SharedOffset kBytesOfA = sizeof(float) * Tiles::kRows * kSlicedStageTerms;

  // Only weights can be out of alignment.
  using A = std::conditional_t<kGradient, TermMajor<kOwnRows, 4, true, true>, LineMajor<kOwnRows, 4, true>>;
  using B = std::conditional_t<kRole == Role::kDelta, LineMajor<kOwnCols, 8, false>,
                               TermMajor<kOwnCols, 8, kGradient, false>>;

  A a;
  B b;
  SharedOffset stages;
  int segment;
  int rows;      // of the tile that lie inside the product
  bool hasBias;  // as one more row after those: the sums of B's columns

  // Each starts to fill the first stage. A must have sought those terms.
  __device__ __forceinline__ void startA(TermRange terms) { a.copy(stages + a.place(), terms); }
  __device__ __forceinline__ void startB(TermRange terms) { b.copy(stages + kBytesOfA + b.place(), terms); }

  // Leaves the sums in the place of the stages. Unless it keeps totals, the terms are one segment at the
  // most.
  __device__ __forceinline__ void multiply(TermRange terms) {
    constexpr int kTerms = kSlicedStageTerms;
    Pipeline pipeline{stages + A::offset(ownRow(), 0), stages + kBytesOfA + B::offset(ownCol(), 0),
                      stages + kStageBytes + a.place(), stages + kStageBytes + kBytesOfA + b.place()};
    awaitStage();
    pipeline.load(kTerms, kTerms + A::kTurnsAhead, kTerms, kTerms + B::kTurnsAhead);
    pipeline.carryOver();
    Sums totals{};
    MLP_NO_UNROLL
    do {
      Sums sums{};
      const int end = Tiles::kKeepsTotals ? lesser(terms.first + segment, terms.end) : terms.end;
      MLP_NO_UNROLL
      while (terms.first < end) {
        terms.first += kTerms;
        addStage(sums, pipeline, terms);
      }
      MLP_UNROLL
      for (int n = 0; kRole == Role::kForward && n < kOwnRows * kOwnCols; n += 4)
        keepInOtherBanks(sums.template run<4>(n), segment);
      // Even the sums of a single segment go through an addition. Stored as they are, they would have to lie
      // in the same register banks as B's quads, and every multiply-add would wait for that.
      totals.add(sums);
    } while (Tiles::kKeepsTotals && terms.first < terms.end);
    spill(totals);
  }

 private:
  // A thread's share of the tile, row by row, and of a bias's row.
  struct Sums {
    float of[kOwnRows * kOwnCols];
    Packed<float, kBiasCols> columns;

    __device__ __forceinline__ void add(const Sums& other) {
      MLP_UNROLL
      for (int n = 0; n < kOwnRows * kOwnCols; ++n) of[n] += other.of[n];
      MLP_UNROLL
      for (int i = 0; kGradient && i < kBiasCols; ++i) columns[i] += other.columns[i];
    }

    template <int kCount>
    __device__ __forceinline__ Packed<float, kCount> run(int first) const {
      Packed<float, kCount> values;
      MLP_UNROLL
      for (int i = 0; i < kCount; ++i) values[i] = of[first + i];
      return values;
    }
  };

  // The warp multiplies one stage while it fills the other. Each offset is that of a thread's own place.
  struct Pipeline {
    SharedOffset fromA, fromB, toA, toB;
    SharedOffset toOther = kStageBytes;  // from the stage that is multiplied
    Factors<kOwnRows> left = {};
    Factors<kOwnCols> right = {};

    // Takes these turns of loading factors, for A and for B. With those as the loops' bounds, the compiler
    // may not unroll them, and then keeps the factors in memory.
    __device__ __forceinline__ void load(int firstA, int endA, int firstB, int endB) {
      MLP_UNROLL
      for (int turn = 0; turn < kSlicedStageTerms + 4; ++turn) {
        if (turn >= firstA && turn < endA) A::load(left, fromA, turn);
      }
      MLP_UNROLL
      for (int turn = 0; turn < kSlicedStageTerms + 4; ++turn) {
        if (turn >= firstB && turn < endB) B::load(right, fromB, turn);
      }
    }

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
  __device__ static int ownRow() { return A::lineOf(LaneGrid(threadIdx.x % 32).across, 0); }
  __device__ static int ownCol() { return B::lineOf(LaneGrid(threadIdx.x % 32).down, 0); }

  // After this the stage that was being filled is full, and no lane loads any more from the other.
  __device__ static void awaitStage() {
    cpAsyncWaitAll();
    __syncwarp();
  }

  // A stage is one run of code, so that multiply-adds fill the gaps between its copies and loads; what
  // branches goes before it. The next stage begins the `rest`. Its first factors are loaded before this one's
  // end, at the crossing.
  __device__ __forceinline__ void addStage(Sums& sums, Pipeline& pipeline, TermRange rest) {
    constexpr int kTerms = kSlicedStageTerms, kCrossing = kTerms - lesser(A::kTurnsAhead, B::kTurnsAhead);
    if (!kGradient) b.copy(pipeline.toB, rest);
    if (kGradient && hasBias) {
      const float* own = sharedAt(pipeline.fromB) + (int(threadIdx.x) * kBiasCols - ownCol());
      MLP_UNROLL
      for (int term = 0; term < kTerms; ++term) {
        const auto values = loadPacked<kBiasCols>(own + term * Tiles::kCols);
        MLP_UNROLL
        for (int i = 0; i < kBiasCols; ++i) sums.columns[i] += values[i];
      }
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
      pipeline.load(loaded(A::kTurnsAhead, term - 1), loaded(A::kTurnsAhead, term),
                    loaded(B::kTurnsAhead, term - 1), loaded(B::kTurnsAhead, term));
      if (term == 0) a.copy(pipeline.toA, rest);
      if (term == 1 && kGradient) b.copy(pipeline.toB, rest);
      MLP_UNROLL
      for (int n = 0; n < kOwnRows * kOwnCols; ++n) {  // it snakes, as addOuterProduct does
        constexpr bool kByColumn = kRole != Role::kForward;
        constexpr int kRun = kByColumn ? kOwnRows : kOwnCols;
        const int across = n / kRun, along = across % 2 == 0 ? n % kRun : kRun - 1 - n % kRun;
        const int i = kByColumn ? along : across, j = kByColumn ? across : along;
        float& sum = sums.of[i * kOwnCols + j];
        sum = exact::fma(pipeline.left[term][i], pipeline.right[term][j], sum);
      }
    }
    pipeline.carryOver();
  }

  __device__ __forceinline__ void spill(const Sums& sums) const {
    constexpr int kRun = kRole == Role::kDelta ? 1 : 4;  // of neighbouring columns
    __syncwarp();                                        // no lane still reads the stages
    float* own = sharedAt(stages) + Tiles::sumAt(ownRow(), ownCol());
    MLP_UNROLL
    for (int n = 0; n < kOwnRows * kOwnCols; n += kRun)
      storePacked(own + Tiles::sumAt(A::lineOf(0, n / kOwnCols), B::lineOf(0, n % kOwnCols)),
                  sums.template run<kRun>(n));
    if (!kGradient || !hasBias) return;
    __syncwarp();  // its row may be one of those
    storePacked(sharedAt(stages) + Tiles::sumAt(rows, threadIdx.x * kBiasCols), sums.columns);
  }
};

}  // namespace mlp::graph
