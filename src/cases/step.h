// Case 5: the update, alone and as the end of whole training steps.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "contract.h"

namespace mlp {

constexpr double kMovementTolerance = 1e-4;  // of a tensor's largest movement

inline std::string whyMovedWrongly(const std::string& tensor, const Array2d& movement) {
  if (largest(movement) == 0)
    return tensor + " is never updated; momentumStep must be called on every tensor";
  if (tensor == "W1")
    return "dH is computed after W2 has been updated; take every gradient before any update";
  return "";
}

// Takes a training step on each batch, and holds each tensor's whole movement to float64. A step moves a
// weight so little that comparing the weights themselves would pass almost anything.
inline void checkTrainingSteps(const Fixture& fixture, const Verdict& verdict, Path path,
                               const std::vector<int>& batches) {
  const std::vector<double> start = fixture.biasedWeights();
  AuditedPass pass(fixture, verdict, path, start);
  TrainingState want{start, {}, {}};
  std::vector<std::string> sizes;
  int first = 0;
  for (const int rows : batches) {
    const reference::Batch batch = reference::batchOf(fixture.shuffled, first, rows);
    pass.step(batch);
    reference::momentumStep(want, pass.referenceGradients(want.weights, batch), fixture.recipe.learningRate,
                            fixture.recipe.momentum, fixture.device.threads());
    first += rows;
    sizes.push_back(std::to_string(rows));
  }

  std::vector<double> moved = converted<double>(pass.weights());
  for (size_t i = 0; i < start.size(); ++i) {
    moved[i] -= start[i];
    want.weights[i] -= start[i];
  }
  // A tensor that never moves spoils the later steps of the others, so it is the one to name.
  std::vector<TensorPlace> tensors = tensorsOf(fixture.network());
  std::stable_partition(tensors.begin(), tensors.end(),
                        [&](const TensorPlace& tensor) { return largest(tensor.in(moved.data())) == 0; });
  double share = 0;
  Json measured = Json::object();
  for (const TensorPlace& tensor : tensors) {
    const Array2d got = tensor.in(moved.data());
    const Array2d right = tensor.in(want.weights.data());
    const Comparison comparison(
        got, within(right, 0, (kMovementTolerance + 8 * pass.operandError()) * largest(right)));
    pass.expect("the movement of " + tensor.name, comparison, whyMovedWrongly(tensor.name, got));
    measured.set(tensor.name, comparison.json());
    share = std::max(share, comparison.share);
  }
  verdict.note(format(" %s training step%s of %s rows: the worst movement used %.3f of its allowance",
                      pathName(path), batches.size() == 1 ? "" : "s", joined(sizes, ", ").c_str(), share));
  verdict.record("movement", measured);
  verdict.running("");
}

inline void checkThreeSteps(const Fixture& fixture, const Verdict& verdict, Path path) {
  checkTrainingSteps(fixture, verdict, path, {fixture.recipe.batch, fixture.recipe.batch, kOddRows});
}

inline void checkStep(Fixture& fixture, const Verdict& verdict) {
  constexpr int kClassicCount = 1024;
  constexpr int kOddCount = 1031;  // a prime, so it fills no block
  constexpr double kOtherRate = 0.3, kOtherMomentum = 0.6;
  const Comparison classic = checkUpdate(fixture, fixture.audit(verdict), kClassicCount,
                                         fixture.recipe.learningRate, fixture.recipe.momentum);
  verdict.note("case 5 step: " + classic.summary());
  verdict.note(
      format(" tolerance |got-ref| <= %.1e + %.1e*|ref|", audited::kStepAbsolute, audited::kStepRelative));
  verdict.record("classic", classic.json());
  verdict.record("odd_length",
                 checkUpdate(fixture, fixture.audit(verdict), kOddCount, kOtherRate, kOtherMomentum).json());
  checkThreeSteps(fixture, verdict, Path::kFused);
  checkUpdateContract(fixture, fixture.audit(verdict));
}

}  // namespace mlp
