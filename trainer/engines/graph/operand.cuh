// Brings 16 terms of one operand of a narrow tile from global memory, through registers, to shared memory.
// fetch and stash are apart so that the next terms are on their way while the present ones are multiplied.
//
// Terms past the sum's end must be zeros. Rows and columns past the product's edge may hold anything, since
// their results are never stored, so they read some valid place instead and need no test in the loop.
#pragma once

#include "views.cuh"

namespace mlp::graph {

// An operand that has a row of its source for each row or column of the tile.
template <class WarpGemm, int kExtent, int kThreads>
struct LineOperand {
  static constexpr int kPitch = kExtent + WarpGemm::kPadding;
  static constexpr int kQuads = 4 * kExtent / kThreads;

  const float* lines[kQuads];
  int cols, wholeCols;
  Quad held[kQuads];

  // `order`, if not null, gives the dataset's row for each line.
  __device__ __forceinline__ LineOperand(const Rows& source, const int* order, int first, int end)
      : cols(source.cols - offset()), wholeCols(source.wholeCols - offset()) {
    MLP_UNROLL
    for (int i = 0; i < kQuads; ++i) {
      const int line = lesser(first + self() / 4 + i * (kThreads / 4), end - 1);
      lines[i] = source.at(order != nullptr ? order[line] : line, offset());
    }
  }

  __device__ __forceinline__ void fetch(int term, int /*depth*/) {
    if (term < wholeCols) {
      MLP_UNROLL
      for (int i = 0; i < kQuads; ++i) held[i] = loadQuad(lines[i] + term);
    } else {
      MLP_UNROLL
      for (int n = 0; n < 4 * kQuads; ++n)
        held[n / 4][n % 4] = term + n % 4 < cols ? lines[n / 4][term + n % 4] : 0.0F;
    }
  }

  __device__ __forceinline__ void stash(typename WarpGemm::Element* shared, float scale) const {
    shared += offset() * kPitch + self() / 4;
    MLP_UNROLL
    for (int n = 0; n < 4 * kQuads; ++n)
      WarpGemm::put(shared + n % 4 * kPitch + n / 4 * (kThreads / 4), held[n / 4][n % 4], scale);
  }

  __device__ static int self() { return threadIdx.x % kThreads; }
  __device__ static int offset() { return threadIdx.x % 4 * 4; }
};

// An operand that has a row of its source for each term. If `end` is past the source's last column, one
// more column reads as ones: that makes the bias's gradient a row of the weights'.
template <class WarpGemm, int kExtent, int kThreads>
struct TermOperand {
  static constexpr int kPitch = kExtent + WarpGemm::kPadding;
  static constexpr int kQuads = 4 * kExtent / kThreads;
  static constexpr int kTermStep = 16 / kQuads;

  const float* column;
  const int* order;
  unsigned pitch;
  int cols;  // that are left, from this thread's first
  bool whole;
  Quad held[kQuads];

  __device__ __forceinline__ TermOperand(const Rows& source, const int* termOrder, int first, int end)
      : order(termOrder), pitch(source.pitch) {
    const int col = first + offset() < end ? first + offset() : 0;
    column = source.data + col;
    cols = source.cols - col;
    whole = col < source.wholeCols && (cols >= 4 || end == source.cols);
  }

  __device__ __forceinline__ void fetch(int term, int depth) {
    const float* from[kQuads];
    MLP_UNROLL
    for (int i = 0; i < kQuads; ++i) {
      const int row = lesser(term + firstTerm() + i * kTermStep, depth - 1);
      from[i] = column + uint64_t(unsigned(order != nullptr ? order[row] : row)) * pitch;
    }
    if (whole && term + 16 <= depth) {
      MLP_UNROLL
      for (int i = 0; i < kQuads; ++i) held[i] = loadQuad(from[i]);
      return;
    }
    MLP_UNROLL
    for (int n = 0; n < 4 * kQuads; ++n) {
      const bool real = term + firstTerm() + n / 4 * kTermStep < depth;
      held[n / 4][n % 4] = real && n % 4 < cols ? from[n / 4][n % 4] : float(real && n % 4 == cols);
    }
  }

  __device__ __forceinline__ void stash(typename WarpGemm::Element* shared, float scale) const {
    MLP_UNROLL
    for (int i = 0; i < kQuads; ++i)
      WarpGemm::put(shared + (firstTerm() + i * kTermStep) * kPitch + offset(), held[i], scale);
  }

  __device__ static int firstTerm() { return threadIdx.x % kThreads / (kExtent / 4); }
  __device__ static int offset() { return threadIdx.x % (kExtent / 4) * 4; }
};

}  // namespace mlp::graph
