// Runs the learner's softmax cross-entropy on host arrays, and judges its losses and gradients.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "kernel_call.h"

namespace mlp::course::audited {

// The error allowed to a probability, or to a loss near 1. A right kernel may form max + log(sum) before it
// subtracts a logit, and that rounds at the size of the logits.
inline double softmaxTolerance(const Array2d& logits, int row) {
  const double size = largest(tabulate(1, logits.cols, [&](int, int col) { return logits(row, col); }));
  return 4 * sumTolerance(logits.cols) + 4 * FLT_EPSILON * size;
}

inline Diagnosis diagnoseLosses(const Array2d& logits, const Array2d& right) {
  const bool overflows = largest(logits) > 80;
  return {
      {{"the losses are divided by the rows; only the gradients are",
        [=] { return mapped(right, [&](double loss) { return loss / right.rows; }); }},
       {"the sign is wrong: the loss is log(sum) - (logit[label] - max)",
        [=] { return mapped(right, [](double loss) { return -loss; }); }}},
      overflows ? "exp overflowed or underflowed: subtract each row's own maximum first, over all its "
                  "classes, and take the loss as log(sum) - (logit[label] - max), not as -log(probability)"
                : "it read past the end of a row, or took the log of a sum that is not the whole row's",
      overflows
          ? "that the loss is not clamped, and is log(sum) - (logit[label] - max) with this row's own maximum"
          : "that the sum of exponentials is the whole row's, however many classes, and the label this "
            "row's"};
}

inline Diagnosis diagnoseSlopes(const Array2d& right, const Array2d& got) {
  const auto scaled = [=](double factor) {
    return [=] { return mapped(right, [&](double slope) { return slope * factor; }); };
  };
  Diagnosis diagnosis{{{"the sign is wrong: it is probability - 1 at the label", scaled(-1)},
                       {"they are all zero; 1 / rows is 0 in integers", scaled(0)}},
                      "exp overflowed, or a lane divided by a sum that it never got: subtract each row's own "
                      "maximum, and give every lane the row's sum",
                      "that every lane has the row's maximum and sum (__shfl_down_sync leaves them in lane 0 "
                      "alone), and that 1 is subtracted at the label"};
  const double divisor = std::round(right.rows * largest(right) / largest(got));
  if (!(divisor >= 1 && divisor < 1e6) || divisor == right.rows) return diagnosis;
  diagnosis.suspects.push_back(
      {format("the mean is taken over %.0f rows, but this batch has %d; divide by logits.rows", divisor,
              right.rows),
       scaled(right.rows / divisor)});
  return diagnosis;
}

// Whether a row of zeros gives a finite loss only when it is so long that every thread has a class.
inline bool needsAClassForEachThread(const Audit& audit, int classes) {
  const auto isFinite = [&](int count) {
    std::vector<float> logits(count), slopes(count);
    const int label = 0;
    float loss = NAN;
    KernelCall call(audit, "softmaxCrossEntropy", "softmax", "the loss of a row of zeros");
    call.run(audit.kernels.softmaxCrossEntropy, call.input("logits", {logits.data(), 1, count}),
             call.input("labels", &label, 1), call.output("losses", {&loss, 1, 1}).data,
             call.output("dlogits", {slopes.data(), 1, count}));
    return std::isfinite(loss);
  };
  try {
    return !isFinite(classes) && isFinite(1024);
  } catch (const Error&) {
    return false;
  }
}

inline void softmaxCrossEntropy(const Audit& audit, Matrix<const float> logits, const int* labels,
                                float* losses, Matrix<float> gradients) {
  const std::string logitsName = audit.nameOf(logits.data, "logits");
  const Matrix<float> lossColumn(losses, logits.rows, 1);
  KernelCall call(audit, "softmaxCrossEntropy", "softmax",
                  format("losses and dlogits from %d x %d %s", logits.rows, logits.cols, logitsName.c_str()));
  call.run(audit.kernels.softmaxCrossEntropy, call.input("logits", logits),
           call.input("labels", labels, logits.rows), call.output("losses", lossColumn).data,
           call.output("dlogits", gradients));

  const Array2d given = arrayOf(logits);
  const Losses right = crossEntropy(given, labels);
  Wanted wantedLosses = within(right.ofRows, 4 * sumTolerance(logits.cols), 0);
  for (int row = 0; row < logits.rows; ++row) wantedLosses.allowed(row, 0) += softmaxTolerance(given, row);
  Diagnosis diagnosis = diagnoseLosses(given, wantedLosses.values);
  // A read past the end of a row would find the next row, and spoil only the last.
  if (logits.rows > 1 && std::isnan(losses[0]) && needsAClassForEachThread(audit, logits.cols)) {
    diagnosis.ifNotFinite =
        "a thread with no class keeps -inf as its maximum, and -inf minus -inf is NaN; start from -FLT_MAX, "
        "or leave "
        "such threads out when the sums are rescaled";
  }
  call.expect("losses", lossColumn, wantedLosses, diagnosis);

  const Array2d allowed = tabulate(logits.rows, logits.cols,
                                   [&](int row, int) { return softmaxTolerance(given, row) / logits.rows; });
  call.expect("dlogits", gradients, {right.slopes, allowed},
              diagnoseSlopes(right.slopes, arrayOf(gradients)));
}

}  // namespace mlp::course::audited
