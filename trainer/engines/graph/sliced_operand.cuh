// One operand of a sliced tile: a warp's copy of it to shared memory, 16 terms at a time, and a thread's
// loads from there.
//
// A line is a row of the tile for A, and a column for B. Nothing is transposed, so cp.async does all the
// copying. A stage has no gaps, since cp.async is slower where its target is out of line with its source.
//
// Whatever lies past the sum's end or the product's edge becomes zeros. Copying the last line again would be
// simpler, but cp.async passes L1 by, and the many reads of one line would queue in L2.
#pragma once

#include "sliced_tiles.h"
#include "wide_operand.cuh"

namespace mlp::graph {

// A place in the block's shared memory, in bytes.
using SharedOffset = unsigned;
__device__ __forceinline__ float* sharedAt(SharedOffset at) {
  return reinterpret_cast<float*>(dynamicShared<char>() + at);
}

// A stage's entries for the kOwn lines of a thread. Only those between their load and their use take
// registers.
template <int kOwn>
using Factors = float[kSlicedStageTerms + 4][kOwn];  // with the next stage's first

// The source has a row for each line, and so has a stage. Four neighbouring lanes copy a line. A thread
// multiplies kOwn lines, and kLanes of the lanes have different ones.
template <int kOwn, int kLanes, bool kAligned>
struct LineMajor {
  static constexpr int kLineStep = 8, kCopies = kOwn * kLanes / kLineStep;

  // The lanes take the lines in turn.
  __device__ static constexpr int lineOf(int lane, int i) { return lane + i * kLanes; }

  // A swizzle puts the lines that a warp loads together in different banks.
  __device__ static constexpr SharedOffset offset(unsigned line, unsigned term) {
    return sizeof(float) * (line * kSlicedStageTerms + (term ^ line / 2 % 4 * 4));
  }

  const float* lines[kCopies];
  int linesLeft;  // from this thread's first
  bool aligned;

  __device__ __forceinline__ explicit LineMajor(const OperandPart& part)
      : linesLeft(part.endLine - part.firstLine - int(threadIdx.x / 4)),
        aligned(kAligned || part.source.wholeCols > 0) {
    MLP_UNROLL
    for (int i = 0; i < kCopies; ++i) {
      const int line = lesser(part.firstLine + int(threadIdx.x / 4) + i * kLineStep, part.endLine - 1);
      lines[i] = readyNow(part.source.at(part.order != nullptr ? part.order[line] : line, ownTerm()));
    }
  }

  __device__ SharedOffset place() const { return offset(threadIdx.x / 4, ownTerm()); }
  __device__ void seek(TermRange /*terms*/) {}

  // The first stage of `terms`. `to` is the thread's place in a stage.
  __device__ __forceinline__ void copy(SharedOffset to, TermRange terms) const {
    const int left = terms.end - terms.first - ownTerm();
    if (kAligned || aligned) {
      MLP_UNROLL
      for (int i = 0; i < kCopies; ++i)
        cpAsync16OrZeros(moved(to, i * kLineStep, 0), lines[i] + terms.first,
                         i * kLineStep < linesLeft && left > 0);
    } else {
      MLP_UNROLL
      for (int n = 0; n < 4 * kCopies; ++n) {
        const int line = n / 4 * kLineStep, term = n % 4 * 4;
        cpAsync4OrZeros(moved(to, line, term), lines[n / 4] + terms.first + term,
                        line < linesLeft && term < left);
      }
    }
  }

  // Four terms of all a thread's lines take four turns to load.
  static constexpr int kTurnsAhead = 4;
  __device__ __forceinline__ static void load(Factors<kOwn>& factors, SharedOffset own, int turn) {
    MLP_UNROLL
    for (int n = 0; n < kOwn / 4; ++n) {
      const int i = turn % 4 * (kOwn / 4) + n, term = turn / 4 * 4;
      const Quad terms = loadVolatile<4>(moved(own, lineOf(0, i), term % kSlicedStageTerms));
      MLP_UNROLL
      for (int k = 0; k < 4; ++k) factors[term + k][i] = terms[k];
    }
  }

 private:
  __device__ int ownTerm() const { return threadIdx.x % 4 * (aligned ? 4 : 1); }

  // The entry so many lines and terms on. Neither may carry into the bits that gave the swizzle.
  __device__ static float* moved(SharedOffset at, unsigned line, unsigned term) {
    constexpr unsigned kLineBytes = sizeof(float) * kSlicedStageTerms;
    return sharedAt(at ^ offset(line, term) % kLineBytes) + line * kSlicedStageTerms;
  }
};

// The source has a row for each term, and so has a stage. Neighbouring lanes copy a run of its lines.
template <int kOwn, int kLanes, bool kAligned, bool kMayGather>
struct TermMajor {
  static constexpr int kLines = kOwn * kLanes;
  static constexpr int kRun = kLines & -kLines;  // the greatest power of two that divides them
  static constexpr int kSharers = kRun / 4;
  static constexpr int kTermStep = 32 / kSharers, kTerms = kSlicedStageTerms / kTermStep;  // of a thread

  // The lanes take the lines in fours.
  __device__ static constexpr int lineOf(int lane, int i) { return 4 * (lane + i / 4 * kLanes) + i % 4; }
  __device__ static constexpr SharedOffset offset(int line, int term) {
    return sizeof(float) * (term * kLines + line);
  }

  const int* order;
  unsigned rowBytes, rows[kTerms];  // for the next copy: a gathered row is looked up a stage early
  bool aligned;
  int ownLine = threadIdx.x % kSharers * (aligned ? 4 : 1);
  int linesLeft;
  const float* first;

  __device__ __forceinline__ explicit TermMajor(const OperandPart& part)
      : order(part.order),
        rowBytes(part.source.pitch * sizeof(float)),
        aligned(kAligned || part.source.wholeCols > 0),
        linesLeft(part.endLine - part.firstLine - ownLine),
        first(readyNow(part.source.at(kMayGather ? 0 : ownTerm(), part.firstLine + ownLine))) {}

  __device__ SharedOffset place() const { return offset(ownLine, ownTerm()); }

  // Goes before a copy that does not follow on from the last.
  __device__ __forceinline__ void seek(TermRange terms) {
    MLP_UNROLL
    for (int i = 0; kMayGather && i < kTerms; ++i) {
      const int term = terms.first + ownTerm() + i * kTermStep;
      rows[i] = term;
      if (order != nullptr && term < terms.end) rows[i] = order[term];
    }
  }

  __device__ __forceinline__ void copy(SharedOffset to, TermRange terms) {
    const float* ofTerm = rowAfter(first, terms.first);
    const auto from = [&](int i) MLP_INLINE_LAMBDA {
      return kMayGather ? rowAfter(first, rows[i]) : rowAfter(ofTerm, i * kTermStep);
    };
    const int left = linesLeft > 0 ? terms.end - terms.first - ownTerm() : 0;
    if (kAligned || aligned) {
      MLP_UNROLL
      for (int n = 0; n < kTerms * kLines / kRun; ++n) {
        const int i = n % kTerms, line = n / kTerms * kRun;
        cpAsync16OrZeros(sharedAt(to) + i * kTermStep * kLines + line, from(i) + line,
                         i * kTermStep < left && (line == 0 || line < linesLeft));
      }
    } else {
      MLP_UNROLL
      for (int n = 0; n < kTerms * kLines / kSharers; ++n) {
        const int i = n % kTerms, line = n / kTerms * kSharers;
        cpAsync4OrZeros(sharedAt(to) + i * kTermStep * kLines + line, from(i) + line,
                        i * kTermStep < left && line < linesLeft);
      }
    }
    seek({terms.first + kSlicedStageTerms, terms.end});
  }

  // A turn loads one term of a thread's lines.
  static constexpr int kTurnsAhead = 1;
  __device__ __forceinline__ static void load(Factors<kOwn>& factors, SharedOffset own, int turn) {
    MLP_UNROLL
    for (int quad = 0; quad < kOwn; quad += 4) {
      const Quad lines = loadVolatile<4>(sharedAt(own) + turn % kSlicedStageTerms * kLines + lineOf(0, quad));
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) factors[turn][quad + i] = lines[i];
    }
  }

 private:
  __device__ static int ownTerm() { return threadIdx.x / kSharers; }

  __device__ const float* rowAfter(const float* row, unsigned count) const {
    return reinterpret_cast<const float*>(reinterpret_cast<const char*>(row) + uint64_t(count) * rowBytes);
  }
};

}  // namespace mlp::graph
