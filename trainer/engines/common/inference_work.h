// What a prediction does on the GPU before and after the forward products, as pieces like step_work.h's.
//
// Both mark the rows that the host must look at. Those are rare, so `marks` can lie in pinned host memory.
// Every thread that writes a mark writes the same 1, so they need no atomics.
#pragma once

#include <cstdint>

#include "base/matrix.h"
#include "../../ops/activation.h"
#include "../../ops/softmax_row.h"

namespace mlp {

// Marks each row with a cell that is NaN, or beyond its column's bounds. It takes the cells as one long row,
// so that short rows fill the blocks too.
template <class Stored>
struct MarkRowsBeyond {
  const Stored* cells;
  int width;
  const double *lows, *highs;
  uint8_t* marks;

  MLP_HOST_DEVICE void operator()(int /*row*/, int index) const {
    const double cell = cells[index];
    if (!(cell >= lows[index % width] && cell <= highs[index % width])) marks[index / width] = 1;
  }
};

// What makes probabilities of a network's outputs, if they are logits.
enum class Link : uint8_t { kNone, kSoftmax, kSigmoid };

// answers = link(outputs), in float64 with the host's bits. Marks each row with an output that is not finite.
struct AnswerRows {
  Link link;
  Matrix<const float> outputs;  // its rows end in padding
  Matrix<double> answers;
  uint8_t* marks;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int row) const {
    double* own = answers.row(row);
    team.each(answers.cols, [&](int col) MLP_INLINE_LAMBDA {
      const double output = outputs(row, col);
      if (!(exact::abs(output) < exact::infinity<double>())) marks[row] = 1;
      own[col] = link == Link::kSigmoid ? sigmoid(output) : output;
    });
    if (link == Link::kSoftmax) softmaxRow(team, answers.cols, own, own);
  }
};

// The same with a thread for each row, where rows are so short that most of a warp would idle.
struct AnswerShortRows {
  static constexpr int kMostOutputs = 8;
  AnswerRows rows;

  MLP_HOST_DEVICE void operator()(int /*row*/, int index) const { rows(SerialTeam(), index); }
};

}  // namespace mlp
