// A block's float32 product, from shared memory to shared memory, in the order that base/rounding.h fixes.
//
// A thread owns kRows x 4 sums. A small tile has too few of those to keep the block busy, so it is split
// along K as well: each block of the sum then has threads of its own, and addSplits puts them together.
//
// With H the inputs, W the weights and D the deltas, the operands lie as
//   Form::kForward   H W     a[row][term]  b[term][col]
//   Form::kBackward  D W^T   a[row][term]  b[col][term]
//   Form::kGradient  H^T D   a[term][row]  b[term][col]
#pragma once

#include "context.cuh"

namespace mlp::persistent::generic {

template <Form kForm, int kRows>
struct FloatGemm {
  static constexpr bool kIsGradient = kForm == Form::kGradient, kIsBackward = kForm == Form::kBackward;

  const FloatProduct op;
  const int terms, blockTerms;

  // Lanes 1 apart share their rows, and lanes 2 apart their columns: see LaneGrid.
  __device__ __forceinline__ void run() const {
    awaitOperands();
    MLP_NO_UNROLL
    for (unsigned item = threadIdx.x; item < unsigned(op.items); item += kThreads) {
      const int line = op.quadPairs.quotient(item / 4);
      const int across = 2 * op.quadPairs.remainder(item / 4) + int(item % 2);
      const int down = 2 * op.rowPairs.remainder(line) + int(item / 2 % 2);
      if (across < op.quads && down < op.rowTiles) runItem(down, across, op.rowPairs.quotient(line));
    }
    if (kIsGradient) addColumns();
  }

 private:
  static constexpr int kWalksOfA = kIsGradient ? kRows / 4 : 1;

  // Where a thread finds an operand's next four terms, in bytes. It loads quads that lie `between` apart.
  struct Walk {
    const char* at;
    int between, stride;

    __device__ Quad load(int turn, int quad) const {
      return loadQuad(reinterpret_cast<const float*>(at + turn * stride + quad * between));
    }
  };

  __device__ static Walk alongRows(Place tile, int row, int rowsApart, int term) {
    return {sharedAt<char>(tile.offset(row, 4 * term)), rowsApart * tile.pitch, int(sizeof(Quad))};
  }
  __device__ static Walk downColumns(Place tile, int col, int term) {
    return {sharedAt<char>(tile.offset(term, 4 * col)), tile.pitch, 4 * tile.pitch};
  }

  // A thread's rows, and backward its columns, are spread out. Neighbouring threads then read neighbouring
  // rows or quads of an operand, which lie in different banks.
  __device__ int rowOf(int down, int i) const {
    return kIsGradient ? 4 * (down + i / 4 * op.rowTiles) + i % 4 : down + i * op.rowTiles;
  }
  __device__ int colOf(int across, int j) const {
    return kIsBackward ? across + j * op.quads : 4 * across + j;
  }

  // Without a split, the thread takes every block of the sum. A split that a short batch leaves empty gives
  // zeros.
  __device__ __forceinline__ void runItem(int down, int across, int split) const {
    int first = split * blockTerms;
    MLP_NO_UNROLL
    do {
      Quad sums[kRows] = {};
      addBlock(sums, down, across, first, lesser(blockTerms, terms - first));
      const Place to{op.sums.first.at + split * op.sums.splitBytes, op.sums.first.pitch};
      const auto at = [&](int i, int j) MLP_INLINE_LAMBDA {
        return sharedAt<float>(to.offset(rowOf(down, i), 4 * colOf(across, j)));
      };
      if (first > split * blockTerms) {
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
      first += op.sums.splits * blockTerms;
    } while (first < terms);
  }

  __device__ __forceinline__ void addBlock(Quad (&sums)[kRows], int down, int across, int first,
                                           int count) const {
    Walk a[kWalksOfA];
    MLP_UNROLL
    for (int w = 0; w < kWalksOfA; ++w)
      a[w] = kIsGradient ? downColumns(op.a, rowOf(down, 4 * w), first)
                         : alongRows(op.a, down, op.rowTiles, first);
    Walk b =
        kIsBackward ? alongRows(op.b, across, op.quads, first) : downColumns(op.b, colOf(across, 0), first);
    constexpr int kTurns =
        kRows == 8 ? 2 : 4;  // of four terms each, whose loads the compiler can start early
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
      for (int first = split * blockTerms; first < terms; first += op.sums.splits * blockTerms) {
        const char* at = sharedAt<char>(op.b.offset(first, byte));
        int count = lesser(blockTerms, terms - first);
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
  if constexpr (kForm != Form::kGradient) {
    FloatGemm<kForm, threadRowsOf(kVariant)> gemm{op, op.terms, op.blockTerms};
    gemm.run();
  } else if constexpr (kVariant > 0) {
    FloatGemm<kForm, threadRowsOf(kVariant)> gemm{op, ctx.rows, ctx.blockRows};
    gemm.run();
  }
}

}  // namespace mlp::persistent::generic
