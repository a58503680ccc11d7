// One operand of a sliced tile: its copy to shared memory, 16 terms at a time, and a thread's loads from
// there.
//
// A line is a row of the tile for A, and a column for B. Nothing is transposed, so cp.async does all the
// copying. Whatever lies past the sum's end or the product's edge becomes zeros. Copying the last line again
// would be simpler, but cp.async passes L1 by, and the many reads of one line would queue in L2.
#pragma once

#include "sliced_tiles.h"
#include "wide_operand.cuh"

namespace mlp::graph {

__device__ __forceinline__ const float* rowAfter(const float* first, unsigned rows, unsigned rowBytes) {
  return reinterpret_cast<const float*>(reinterpret_cast<const char*>(first) + uint64_t(rows) * rowBytes);
}

// A thread's lines lie in fours, this far apart.
constexpr int kOwnQuadStep = 16;

// A stage's entries for the kOwn lines of a thread. Only those between their load and their use take
// registers.
template <int kOwn>
using Factors = float[kSlicedStageTerms + 4][kOwn];  // with the next stage's first

// The source has a row for each line, and so has a stage. Four neighbouring threads copy a line.
template <int kLines, int kThreads, bool kAligned>
struct LineMajor {
  static constexpr int kLineStep = kThreads / 4, kCopies = kLines / kLineStep;

  // The gaps put the lines that a warp loads together in different banks.
  __device__ static constexpr int offset(unsigned line, int term) {
    return line * kSlicedStageTerms + line / 4 * 4 + term;
  }

  const float* lines[kCopies];
  int place;      // within a stage
  int end;        // of the sum, less this thread's first term
  int linesLeft;  // from its first line
  bool aligned;

  __device__ __forceinline__ explicit LineMajor(const OperandPart& part)
      : aligned(kAligned || part.source.wholeCols > 0) {
    const int own = threadIdx.x % 4 * (aligned ? 4 : 1);
    place = offset(threadIdx.x / 4, own);
    end = part.terms.end - own;
    linesLeft = part.endLine - part.firstLine - int(threadIdx.x / 4);
    MLP_UNROLL
    for (int i = 0; i < kCopies; ++i) {
      const int line = lesser(part.firstLine + int(threadIdx.x / 4) + i * kLineStep, part.endLine - 1);
      lines[i] = readyNow(part.source.at(part.order != nullptr ? part.order[line] : line, own));
    }
  }

  // `to` is the thread's place in a stage. kWhole says that the source is aligned.
  template <bool kWhole>
  __device__ __forceinline__ void copy(float* to, int term, int /*nextTerm*/) const {
    MLP_UNROLL
    for (int i = 0; i < kCopies; ++i) {
      const bool inside = i * kLineStep < linesLeft;
      if (kAligned || kWhole)
        cpAsync16OrZeros(to + offset(i * kLineStep, 0), lines[i] + term, inside && term < end);
      MLP_UNROLL
      for (int k = 0; !(kAligned || kWhole) && k < kSlicedStageTerms; k += 4)
        cpAsync4OrZeros(to + offset(i * kLineStep, k), lines[i] + term + k, inside && k < end - term);
    }
  }

  // Four terms of all a thread's lines take four turns to load.
  static constexpr int kTurnsAhead = 4;
  template <int kOwn>
  __device__ __forceinline__ static void load(Factors<kOwn>& factors, const float* own, int turn) {
    MLP_UNROLL
    for (int n = 0; n < kOwn / 4; ++n) {
      const int i = turn % 4 * (kOwn / 4) + n, term = turn / 4 * 4;
      const Quad terms =
          loadVolatile<4>(own + offset(i / 4 * kOwnQuadStep + i % 4, term % kSlicedStageTerms));
      MLP_UNROLL
      for (int k = 0; k < 4; ++k) factors[term + k][i] = terms[k];
    }
  }
};

// The source has a row for each term, and so has a stage. Neighbouring threads copy a term.
template <int kLines, int kThreads, bool kAligned, bool kMayGather>
struct TermMajor {
  static constexpr int kSharers = kLines / 4, kTermStep = kThreads / kSharers;
  static constexpr int kCopies = kSlicedStageTerms / kTermStep;

  __device__ static constexpr int offset(int line, int term) { return term * kLines + line; }

  const float* first;
  const int* order;
  unsigned rowBytes, rows[kCopies];  // for the next copy: a gathered row is looked up a stage early
  int end;                           // of the sum, or 0 if the thread has no line
  int linesLeft;
  int place;  // within a stage
  bool aligned;

  __device__ __forceinline__ explicit TermMajor(const OperandPart& part)
      : order(part.order), aligned(kAligned || part.source.wholeCols > 0) {
    const int own = threadIdx.x % kSharers * (aligned ? 4 : 1), line = part.firstLine + own;
    place = offset(own, ownTerm());
    first = readyNow(part.source.at(kMayGather ? 0 : ownTerm(), line));
    rowBytes = part.source.pitch * sizeof(float);
    linesLeft = part.endLine - line;
    end = linesLeft > 0 ? part.terms.end - ownTerm() : 0;
    if (kMayGather) findRows(part.terms.first);
  }

  template <bool kWhole>
  __device__ __forceinline__ void copy(float* to, int term, int nextTerm) {
    const float* ofTerm = rowAfter(first, term, rowBytes);
    const auto from = [&](int i) MLP_INLINE_LAMBDA {
      return kMayGather ? rowAfter(first, rows[i], rowBytes) : rowAfter(ofTerm, i * kTermStep, rowBytes);
    };
    const int left = end - term;
    if constexpr (kAligned || kWhole) {
      MLP_UNROLL
      for (int i = 0; i < kCopies; ++i)
        cpAsync16OrZeros(to + offset(0, i * kTermStep), from(i), i * kTermStep < left);
    } else {
      MLP_UNROLL
      for (int n = 0; n < 4 * kCopies; ++n) {
        const int line = n % 4 * kSharers;
        cpAsync4OrZeros(to + offset(line, n / 4 * kTermStep), from(n / 4) + line,
                        n / 4 * kTermStep < left && line < linesLeft);
      }
    }
    if (kMayGather) findRows(nextTerm);
  }

  // A turn loads one term of a thread's lines.
  static constexpr int kTurnsAhead = 1;
  template <int kOwn>
  __device__ __forceinline__ static void load(Factors<kOwn>& factors, const float* own, int turn) {
    MLP_UNROLL
    for (int quad = 0; quad < kOwn / 4; ++quad) {
      const Quad lines = loadVolatile<4>(own + offset(quad * kOwnQuadStep, turn % kSlicedStageTerms));
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) factors[turn][4 * quad + i] = lines[i];
    }
  }

 private:
  __device__ static int ownTerm() { return threadIdx.x / kSharers; }

  __device__ __forceinline__ void findRows(int term) {
    MLP_UNROLL
    for (int i = 0; i < kCopies; ++i) {
      rows[i] = term + ownTerm() + i * kTermStep;
      if (order != nullptr && term + i * kTermStep < end) rows[i] = order[rows[i]];
    }
  }
};

}  // namespace mlp::graph
