// Cases 1 and 2: the forward pass, and the GEMM in all its layouts.
#pragma once

#include <string>
#include <vector>

#include "contract.h"

namespace mlp {

// Runs the first rows forward, and holds the hidden activations and the logits to float64. The classic
// check is the one with a `classicTitle`: it has zero biases.
inline void checkForward(const Fixture& fixture, const Verdict& verdict, Path path, int rows,
                         const char* classicTitle = nullptr) {
  const std::vector<double> weights =
      classicTitle != nullptr ? fixture.classicWeights() : fixture.biasedWeights();
  const reference::Batch batch = fixture.firstRows(rows);
  const reference::Forward want = fixture.model.forward(weights, batch);
  AuditedPass pass(fixture, verdict, path, weights);
  pass.forward(batch);

  const int depth = fixture.network().inputs();
  const double relative = sumTolerance(depth) + 2 * pass.operandError();
  const auto near = [&](const Array2d& values) {
    return within(values, relative, relative * largest(values));
  };
  const Comparison hidden(pass.hidden(), near(want.hidden.front()));
  const Comparison logits(pass.logits(), near(want.outputs()));
  if (classicTitle != nullptr) {
    const double size = largest(want.outputs());
    verdict.note(format("%s: %s", classicTitle, logits.summary().c_str()));
    verdict.note(format(" tolerance |got-ref| <= %.3e + %.3e*|ref| (depth %d, max |ref| %.3e)",
                        relative * size, relative, depth, size));
  } else {
    verdict.note(format(" %s, %d row%s, non-zero biases: H used %.3f of its allowance, logits %.3f",
                        pathName(path), rows, rows == 1 ? "" : "s", hidden.share, logits.share));
  }
  verdict.record(classicTitle != nullptr ? "classic" : format("%s_%d_rows", pathName(path), rows),
                 Json::object({{"hidden", hidden.json()}, {"logits", logits.json()}}));
  pass.expect("H", hidden);
  pass.expect("logits", logits);
}

// No side is a multiple of any tile, and no two are equal, so every edge and every stride counts.
inline void checkIntegerProducts(const Fixture& fixture, const Verdict& verdict, int m, int n, int k) {
  for (const Layout layout : kLayouts)
    checkIntegerProduct(fixture, fixture.audit(verdict), layout, m, n, k, kEveryEpilogue);
  verdict.note(format(" %d x %d x %d product of small integers: exact in all three layouts", m, n, k));
}

inline void checkOneBatchForward(Fixture& fixture, const Verdict& verdict) {
  checkForward(fixture, verdict, Path::kFused, 1, "case 1 onebatch-forward");
  checkForward(fixture, verdict, Path::kFused, 1);
}

inline void checkBatchForward(Fixture& fixture, const Verdict& verdict) {
  checkForward(fixture, verdict, Path::kFused, fixture.recipe.batch, "case 2 batch-forward");
  checkIntegerProducts(fixture, verdict, kOddRows, 19, 21);
  checkIntegerProducts(fixture, verdict, 5, kOddRows, 69);  // a sum that runs to m or n, not k, stops short
  for (const Path path : {Path::kFused, Path::kUnfused}) {
    for (const int rows : {fixture.recipe.batch, kOddRows}) checkForward(fixture, verdict, path, rows);
  }
  checkForwardContract(fixture, fixture.audit(verdict));
}

}  // namespace mlp
