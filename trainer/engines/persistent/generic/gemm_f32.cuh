// A block's float32 product, from shared memory to shared memory, in the order that ops/segments.h fixes.
//
// A thread owns kRows x 4 sums. A small tile has too few of those to keep the block busy, so it is split
// along K as well: each segment of the sum then has threads of its own, and addSplits puts them together.
// thin_layer.cuh serves the smallest.
//
// With H the inputs, W the weights and D the deltas, the operands lie as
//   Form::kForward   H W     a[row][term]  b[term][col]
//   Form::kBackward  D W^T   a[row][term]  b[col][term]
//   Form::kGradient  H^T D   a[term][row]  b[term][col]
#pragma once

#include "exchange.cuh"

namespace mlp::persistent::generic {

template <Form kForm, int kRows>
struct FloatGemm {
  static constexpr bool kIsGradient = kForm == Form::kGradient, kIsBackward = kForm == Form::kBackward;

  const BlockContext<float>& ctx;
  const FloatProduct op;
  const int terms = kIsGradient ? ctx.rows : op.terms;
  const int segmentTerms = kIsGradient ? ctx.segmentRows : op.segmentTerms;

  __device__ __forceinline__ void run() const {
    Item item = itemAt(threadIdx.x);
    awaitOperands();
    MLP_NO_UNROLL
    for (int first = 32 * ctx.warp; first < op.items; first += kThreads) {
      if (first >= kThreads) item = itemAt(first + threadIdx.x % 32);
      if (item.exists) runItem(item);
    }
    if (kIsGradient) addColumns();
  }

 private:
  static constexpr int kWalksOfA = kIsGradient ? kRows / 4 : 1;

  // A thread's share of one K split, with where its operands and its sums begin.
  struct Item {
    bool exists;
    int firstTerm;
    int a, b, sums;
  };

  // Where a thread finds an operand's next four terms, in bytes. It loads quads that lie `between` apart.
  struct Walk {
    const char* at;
    int between, stride;

    __device__ Quad load(int turn, int quad) const {
      return loadQuad(reinterpret_cast<const float*>(at + turn * stride + quad * between));
    }
  };

  __device__ static Walk alongRows(Place tile, int at, int rowsApart, int termsOn) {
    return {sharedAt<char>(at + 4 * termsOn), rowsApart * tile.pitch, int(sizeof(Quad))};
  }
  __device__ static Walk downColumns(Place tile, int at, int termsOn) {
    return {sharedAt<char>(at + termsOn * tile.pitch), tile.pitch, 4 * tile.pitch};
  }

  // A thread's rows, and backward its columns, are spread out. Neighbouring threads then read neighbouring
  // rows or quads of an operand, which lie in different banks.
  __device__ int rowOf(int down, int i) const {
    return kIsGradient ? 4 * (down + i / 4 * op.rowTiles) + i % 4 : down + i * op.rowTiles;
  }
  __device__ int colOf(int across, int j) const {
    return kIsBackward ? across + j * op.quads : 4 * across + j;
  }

  // Lanes 1 apart share their rows, and lanes 2 apart their columns: see LaneGrid.
  __device__ __forceinline__ Item itemAt(unsigned index) const {
    const int line = op.quadPairs.quotient(index / 4), split = op.rowPairs.quotient(line);
    const int across = 2 * op.quadPairs.remainder(index / 4) + int(index % 2);
    const int down = 2 * op.rowPairs.remainder(line) + int(index / 2 % 2);
    const int row = rowOf(down, 0), col = colOf(across, 0), first = split * segmentTerms;
    const int a = kIsGradient ? op.a.offset(first, 4 * row) : op.a.offset(row, 4 * first);
    return {index < unsigned(op.items) && across < op.quads && down < op.rowTiles, first,
            readyNow(a + ctx.version() * op.versionBytes),
            readyNow(kIsBackward ? op.b.offset(col, 4 * first) : op.b.offset(first, 4 * col)),
            readyNow(op.sums.first.offset(row, 4 * col + split * op.sums.splitBytes))};
  }

  // Without a split, the thread takes every segment of the sum. A split that a short batch leaves empty gives
  // zeros.
  __device__ __forceinline__ void runItem(const Item& item) const {
    const auto at = [&](int i, int j) MLP_INLINE_LAMBDA {
      return sharedAt<float>(item.sums + rowOf(0, i) * op.sums.first.pitch + 4 * colOf(0, j));
    };
    int termsOn = 0;
    MLP_NO_UNROLL
    do {
      Quad sums[kRows] = {};
      addSegment(sums, item, termsOn, lesser(segmentTerms, terms - item.firstTerm - termsOn));
      if (kForm == Form::kForward && op.publishes) return publish(sums, item);
      if (termsOn > 0) {
        MLP_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const Quad before =
              kIsBackward ? Quad{{*at(i, 0), *at(i, 1), *at(i, 2), *at(i, 3)}} : loadQuad(at(i, 0));
          MLP_UNROLL
          for (int j = 0; j < 4; ++j) sums[i][j] += before[j];
        }
      }
      MLP_UNROLL
      for (int n = 0; n < 4 * kRows; ++n) {
        if (kIsBackward) *at(n / 4, n % 4) = sums[n / 4][n % 4];
        if (!kIsBackward && n % 4 == 0) storePacked(at(n / 4, 0), sums[n / 4]);
      }
      termsOn += op.sums.splits * segmentTerms;
    } while (termsOn < terms);
  }

  // The bias is the row after the weights.
  __device__ __forceinline__ void publish(const Quad (&sums)[kRows], const Item& item) const {
    const Publisher out(ctx, {item.sums, op.sums.first.pitch}, 0, 0);
    MLP_UNROLL
    for (int i = 0; i < kRows; ++i) out.publish(rowOf(0, i), 0, toWords<float>(sums[i]));
    if (op.biasCols.value == 0) return;
    const Quad bias = loadQuad(sharedAt<float>(item.b + terms * op.b.pitch));
    MLP_NO_UNROLL
    for (int i = 0; i < kRows; ++i) out.publish(rowOf(0, i), op.sums.splitBytes, toWords<float>(bias));
  }

  __device__ __forceinline__ void addSegment(Quad (&sums)[kRows], const Item& item, int termsOn,
                                             int count) const {
    Walk a[kWalksOfA];
    MLP_UNROLL
    for (int w = 0; w < kWalksOfA; ++w)
      a[w] = kIsGradient ? downColumns(op.a, item.a + 4 * rowOf(0, 4 * w), termsOn)
                         : alongRows(op.a, item.a, op.rowTiles, termsOn);
    Walk b = kIsBackward ? alongRows(op.b, item.b, op.quads, termsOn) : downColumns(op.b, item.b, termsOn);
    // A turn is four terms. With several unrolled, the compiler can start their loads early.
    constexpr int kTurns = kRows == 8 ? 2 : 4;
    MLP_NO_UNROLL
    for (; count >= 4 * kTurns; count -= 4 * kTurns) addTerms<kTurns>(sums, a, b);
    MLP_NO_UNROLL
    for (; count > 0; count -= 4) addTerms<1>(sums, a, b);
  }

  template <int kTurns>
  __device__ __forceinline__ static void addTerms(Quad (&sums)[kRows], Walk (&a)[kWalksOfA], Walk& b) {
    MLP_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      Quad left[kRows], right[4];
      MLP_UNROLL
      for (int i = 0; i < kRows; ++i)
        left[i] = kIsGradient ? a[i / 4 % kWalksOfA].load(turn, i % 4) : a[0].load(turn, i);
      MLP_UNROLL
      for (int j = 0; j < 4; ++j) right[j] = b.load(turn, j);
      MLP_UNROLL
      for (int k = 0; k < 4; ++k) {
        const Quad factors =
            kIsBackward ? Quad{{right[0][k], right[1][k], right[2][k], right[3][k]}} : right[k];
        addOuterProduct<kRows, 1>(
            sums, [&](int i) { return kIsGradient ? left[(i / 4 * 4 + k) % kRows][i % 4] : left[i][k]; },
            &factors);
      }
    }
    MLP_UNROLL
    for (Walk& walk : a) walk.at += kTurns * walk.stride;
    b.at += kTurns * b.stride;
  }

  // The bias's gradient. The last warps are the least likely to have had items.
  __device__ __forceinline__ void addColumns() const {
    MLP_NO_UNROLL
    for (int item = kThreads - 1 - threadIdx.x; item < op.biasCols.value * op.sums.splits; item += kThreads) {
      const int split = op.biasCols.quotient(item), byte = 4 * op.biasCols.remainder(item);
      float total = 0;
      MLP_NO_UNROLL
      for (int first = split * segmentTerms; first < terms; first += op.sums.splits * segmentTerms) {
        const char* at = sharedAt<char>(op.b.offset(first, byte));
        int count = lesser(segmentTerms, terms - first);
        float sum = 0;
        MLP_NO_UNROLL
        for (; count >= 16; count -= 16) addDown<16>(sum, at);
        MLP_NO_UNROLL
        for (; count > 0; count -= 4) addDown<4>(sum, at);
        total += sum;
      }
      *sharedAt<float>(op.sums.first.offset(kRows * op.rowTiles, split * op.sums.splitBytes + byte)) = total;
    }
  }

  template <int kCount>
  __device__ __forceinline__ void addDown(float& sum, const char*& at) const {
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) sum += *reinterpret_cast<const float*>(at + n * op.b.pitch);
    at += kCount * op.b.pitch;
  }
};

template <Form kForm, int kVariant>
__device__ __forceinline__ void multiply(const BlockContext<float>& ctx, const FloatProduct& op) {
  FloatGemm<kForm, threadRowsOf(kVariant)> gemm{ctx, op};
  gemm.run();
}

}  // namespace mlp::persistent::generic
