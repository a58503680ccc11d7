// Case 3: softmax cross-entropy, on logits that break a careless one.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "contract.h"

namespace mlp {

// Audits every row's loss and every gradient. Returns the kernel's mean loss, and float64's.
template <class Logit>
std::pair<double, double> checkLosses(const Fixture& fixture, const Verdict& verdict, const char* name,
                                      const std::vector<int>& labels, Logit logit) {
  const int rows = int(labels.size());
  const int classes = fixture.network().outputs();
  const std::vector<float> logits = converted<float>(tabulate(rows, classes, logit).values);
  const Matrix<const float> given(logits.data(), rows, classes);
  std::vector<float> losses(rows);
  std::vector<float> gradients(logits.size());
  Audit audit = fixture.audit(verdict);
  audit.names[logits.data()] = name;
  audited::softmaxCrossEntropy(audit, given, labels.data(), losses.data(), {gradients.data(), rows, classes});
  return {std::accumulate(losses.begin(), losses.end(), 0.0) / rows,
          reference::classLosses(arrayOf(given), labels).mean()};
}

inline void checkClassicLoss(const Fixture& fixture, const Verdict& verdict) {
  const auto [got, want] = checkLosses(fixture, verdict, "logits of +-60", {0, 1, 2, 3},
                                       [](int row, int col) { return (row + col) % 2 == 0 ? 60 : -60; });
  const double tolerance = 4 * sumTolerance(fixture.network().outputs());
  const Comparison mean({1, 1, {got}}, within({1, 1, {want}}, tolerance, 0));
  verdict.note(format("case 3 loss-extreme: gpu %.6f, float64 %.6f, relative %.3e, tolerance %.3e", got, want,
                      mean.error() / want, tolerance));
  verdict.record("classic", Json::object({{"loss", got}, {"float64", want}, {"tolerance", tolerance}}));
  if (mean.passed()) return;
  throw failure("softmaxCrossEntropy (" + kernelPath("softmax.cuh") + ") is wrong on logits of +-60" +
                mean.explain("the mean loss", "precision is lost; keep the sum and its log in float32"));
}

inline void checkLossExtreme(Fixture& fixture, const Verdict& verdict) {
  const int classes = fixture.network().outputs();
  const auto noise = [&](int row, int col) {
    return 4 * fixture.random(Draw::kLogits, size_t(row) * classes + col);
  };
  const auto labelsFor = [&](int rows) {
    std::vector<int> labels(rows);
    for (int row = 0; row < rows; ++row)
      labels[row] = int(randomBits(fixture.recipe.seed + uint64_t(Draw::kLabels), row) % classes);
    return labels;
  };

  // The batch sizes that training meets, with a mean to take over each.
  const int lastBatch = fixture.shuffled.rows % fixture.recipe.batch;
  for (const int rows : {fixture.recipe.batch, lastBatch, kOddRows, 1}) {
    checkLosses(fixture, verdict, "ordinary logits", labelsFor(rows), noise);
  }
  checkClassicLoss(fixture, verdict);

  // exp(60) is finite in float32, so the classic rows prove little. These kinds of row take turns, so that
  // a maximum shared between neighbours fails too.
  const std::vector<int> labels = labelsFor(4 * classes + 3);
  checkLosses(fixture, verdict, "logits of up to +-1000", labels, [&](int row, int col) -> double {
    if (row % 4 == 0) return col == row / 4 % classes ? 1000 : noise(row, col);  // the maximum in each column
    if (row % 4 == 1) return noise(row, col) - 1000;                             // all negative
    if (row % 4 == 2) return col == labels[row] ? -1000 : 1000;  // the label's probability is 0
    return col == labels[row] ? -150 : noise(row, col);          // and here too, in float32
  });
  checkLossContract(fixture, fixture.audit(verdict));
  verdict.note(
      format(" each loss and dlogit is right on %d, %d, %d and 1 ordinary rows, and on %zu of up to +-1000",
             fixture.recipe.batch, lastBatch, kOddRows, labels.size()));
}

}  // namespace mlp
