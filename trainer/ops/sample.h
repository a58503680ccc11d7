// Draws a class for each row from softmax(logits / temperature), by inverting its distribution function.
#pragma once

#include "base/arithmetic.h"
#include "base/random.h"
#include "../model/streams.h"

namespace mlp {

struct Sampling {
  double temperature = 1;  // above 0
  uint64_t seed = 0;
  int64_t firstRow = 0;  // the number of row 0, where the rows come in pieces

  // The first class whose running sum of weights passes a random share of their total. The sums are
  // double at every precision: in float a class below 1e-7 could never be drawn.
  template <class T>
  MLP_HOST_DEVICE int draw(int row, int classes, const T* logits) const {
    int likeliest = 0;
    for (int c = 1; c < classes; ++c) likeliest = logits[c] > logits[likeliest] ? c : likeliest;
    const double top = logits[likeliest];
    double total = 0;
    for (int c = 0; c < classes; ++c) total += exact::exp((logits[c] - top) / temperature);
    const double mark =
        exact::mul(total, randomFraction(streamFor(seed, Purpose::kSampling), firstRow + row));
    double running = 0;
    for (int c = 0; c < classes; ++c) {
      running += exact::exp((logits[c] - top) / temperature);
      if (running > mark) return c;
    }
    return likeliest;  // a logit is infinite or NaN
  }
};

}  // namespace mlp
