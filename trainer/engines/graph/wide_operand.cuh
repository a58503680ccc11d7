// Copies one operand of a medium or wide tile to shared memory, in stages of 16 terms that lie term by term.
//
// Each `start` takes the next 16 terms. A copy that is kAsync goes straight to the stage that `start` is
// given. Any other waits in registers, until `finish` stores it.
//
// Terms past the sum's end are never multiplied. Lines (the tile's rows for A, its columns for B) past the
// product's edge reach only results that are never stored. So a stage may hold anything for either.
#pragma once

#include "../../device/ptx/cp_async.cuh"
#include "views.cuh"

namespace mlp::graph {

constexpr int kWideStageTerms = 16;

// Gaps after each term, and after each eight, put a warp's transposing stores in 32 different banks. But they
// would slow cp.async.
template <int kLines, bool kGaps>
struct OperandStage {
  MLP_HOST_DEVICE static constexpr int offset(unsigned term, int line) {
    return term * kLines + (kGaps ? term * 4 + term / 8 * 8 : 0) + line;
  }

  float values[offset(kWideStageTerms, 0)];

  __device__ float* at(int term, int line) { return values + offset(term, line); }
};

// The part of an operand that a tile needs.
struct OperandPart {
  Rows source;
  const int* order;  // if not null, the dataset's row for each of the source's
  int firstLine, endLine;
  TermRange terms = {};
};

// From a source that has a row for each line. Four neighbouring threads share a line, a quad each.
template <int kLines, int kThreads, bool kAligned>
struct TransposingCopy {
  using Stage = OperandStage<kLines, true>;
  static constexpr bool kAsync = false;
  static constexpr int kLineStep = kThreads / 4, kQuads = kLines / kLineStep;

  const float* lines[kQuads];
  int terms;  // from this thread's first
  int done = 0;
  bool aligned;
  int place = readyNow(Stage::offset(ownTerm(), ownLine()));  // within a stage
  Quad held[kQuads] = {};

  __device__ __forceinline__ explicit TransposingCopy(const OperandPart& part)
      : terms(part.terms.end - part.terms.first - ownTerm()), aligned(kAligned || part.source.wholeCols > 0) {
    MLP_UNROLL
    for (int i = 0; i < kQuads; ++i) {
      const int line = lesser(part.firstLine + ownLine() + i * kLineStep, part.endLine - 1);
      lines[i] =
          part.source.at(part.order != nullptr ? part.order[line] : line, part.terms.first + ownTerm());
    }
  }

  __device__ __forceinline__ void start(Stage& /*stage*/) {
    if (aligned) {
      MLP_UNROLL
      for (int i = 0; i < kQuads; ++i) {
        if (done < terms) held[i] = loadQuad(lines[i] + unsigned(done));
      }
    } else {
      MLP_UNROLL
      for (int n = 0; n < 4 * kQuads; ++n) {
        if (done + n % 4 < terms) held[n / 4][n % 4] = lines[n / 4][done + n % 4];
      }
    }
    done += kWideStageTerms;
  }

  __device__ __forceinline__ void finish(Stage& stage) const {
    MLP_UNROLL
    for (int n = 0; n < 4 * kQuads; ++n) stage.at(n % 4, n / 4 * kLineStep)[place] = held[n / 4][n % 4];
  }

 private:
  __device__ static int ownLine() { return threadIdx.x / 4; }
  __device__ static int ownTerm() { return threadIdx.x % 4 * 4; }
};

// From a source that has a row for each term. A thread keeps to one term, and so to one row.
template <int kLines, int kThreads, bool kAligned, bool kMayGather>
struct StraightCopy {
  using Stage = OperandStage<kLines, false>;
  static constexpr bool kAsync = kHasCpAsync;
  static constexpr int kSharers = kThreads / kWideStageTerms, kLineStep = 4 * kSharers;
  static constexpr int kQuads = kLines / kLineStep;

  const char* column;
  const int* order;
  unsigned rowBytes;
  int linesLeft;  // from this thread's first
  int term, end;
  unsigned row = 0;  // of the source, for `term`: a gathered row is looked up a stage early
  bool aligned;
  int place = readyNow(Stage::offset(ownTerm(), ownLine()));  // within a stage
  Quad held[kQuads] = {};

  __device__ __forceinline__ explicit StraightCopy(const OperandPart& part)
      : column(reinterpret_cast<const char*>(part.source.data + part.firstLine + ownLine())),
        order(part.order),
        rowBytes(part.source.pitch * sizeof(float)),
        linesLeft(part.endLine - part.firstLine - ownLine()),
        term(part.terms.first + ownTerm()),
        end(part.terms.end),
        aligned(kAligned || part.source.wholeCols > 0) {
    findRow();
  }

  __device__ __forceinline__ void start([[maybe_unused]] Stage& stage) {
    const auto* from = reinterpret_cast<const float*>(column + uint64_t(row) * rowBytes);
    const int lines = term < end ? linesLeft : 0;
    if (aligned) {
      MLP_UNROLL
      for (int i = 0; i < kQuads; ++i) {
        const int line = i * kLineStep;
        if constexpr (kAsync) {
          cpAsync16OrZeros(own(stage) + line, from + line, line < lines);
        } else if (line < lines) {
          held[i] = loadQuad(from + line);
        }
      }
    } else {
      MLP_UNROLL
      for (int n = 0; n < 4 * kQuads; ++n) {
        const int line = n / 4 * kLineStep + n % 4;
        if constexpr (kAsync) {
          cpAsync4OrZeros(own(stage) + line, from + line, line < lines);
        } else if (line < lines) {
          held[n / 4][n % 4] = from[line];
        }
      }
    }
    term += kWideStageTerms;
    findRow();
  }

  __device__ __forceinline__ void finish([[maybe_unused]] Stage& stage) const {
    if constexpr (!kAsync) {
      MLP_UNROLL
      for (int i = 0; i < kQuads; ++i) storePacked(own(stage) + i * kLineStep, held[i]);
    }
  }

 private:
  __device__ static int ownTerm() { return threadIdx.x / kSharers; }
  __device__ static int ownLine() { return threadIdx.x % kSharers * 4; }
  __device__ float* own(Stage& stage) const { return stage.values + place; }

  __device__ void findRow() { row = kMayGather && order != nullptr && term < end ? order[term] : term; }
};

}  // namespace mlp::graph
