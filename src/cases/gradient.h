// Case 4: the three-way gradient check. Central differences vouch for float64, and float64 for the kernels.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "../reference/differences.h"
#include "contract.h"

namespace mlp {

constexpr int kGradientRows = 32;
constexpr int kProbesPerTensor = 50;
constexpr double kDifferenceTolerance = 1e-4;

// Errors are relative to the gradient, but to no less than 1% of the tensor's largest.
inline Wanted nearGradients(const Array2d& gradients, double tolerance, double operandError = 0) {
  const double top = largest(gradients);
  return {gradients, mapped(gradients, [&](double value) {
            return tolerance * std::max(std::fabs(value), top / 100) + 8 * operandError * top;
          })};
}

struct Probe {
  size_t at;  // within its tensor
  double difference;
};

struct Probes {
  std::vector<Probe> taken;
  int replaced = 0;  // because they crossed a ReLU's kink
};

// Central differences at seeded places in tensor number `index`.
inline Probes probeTensor(const reference::Model& model, std::vector<double> weights,
                          const reference::Batch& batch, size_t index, uint64_t seed) {
  const TensorPlace tensor = tensorsOf(model.network)[index];
  Probes probes;
  for (uint64_t draw = 0; probes.taken.size() < kProbesPerTensor; ++draw) {
    const size_t at = mix(seed + 101 * index + draw) % tensor.size();
    if (const auto difference = reference::centralDifference(model, weights, batch, tensor.first + at)) {
      probes.taken.push_back({at, *difference});
    } else if (++probes.replaced > 10 * kProbesPerTensor) {
      throw failure("nearly every probe of " + tensor.name + " crosses a ReLU's kink; are the images blank?");
    }
  }
  return probes;
}

// The classic check. Its lines say "gpu" for the kernels, wherever they ran.
inline void checkProbes(const Fixture& fixture, const Verdict& verdict, const std::vector<float>& got,
                        const std::vector<double>& want, double tolerance) {
  const std::vector<double> weights = fixture.classicWeights();
  const reference::Batch batch = fixture.firstRows(kGradientRows);
  std::vector<double> exact;
  fixture.model.backward(weights, batch, fixture.model.forward(weights, batch), exact);

  const std::vector<TensorPlace> tensors = tensorsOf(fixture.network());
  double differenceError = 0;
  double kernelError = 0;
  int replaced = 0;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const TensorPlace& tensor = tensors[index];
    const Probes probes = probeTensor(fixture.model, weights, batch, index, fixture.recipe.seed);
    const Array2d scale = nearGradients(tensor.in(exact.data()), 1).allowed;
    for (const auto [at, difference] : probes.taken) {
      const size_t i = tensor.first + at;
      const double error = std::fabs(difference - exact[i]) / scale.values[at];
      if (!(error <= kDifferenceTolerance)) {
        throw failure(format(
            "the float64 reference (src/reference/model.h) is wrong, whatever the kernels do\n  d%s[%zu]: "
            "%.9g, but the central difference is %.9g",
            tensor.name.c_str(), at, exact[i], difference));
      }
      differenceError = std::max(differenceError, error);
      kernelError = std::max(kernelError, std::fabs(got[i] - want[i]) / scale.values[at]);
    }
    const Probe& first = probes.taken.front();
    verdict.note(format(" d%s[%zu]: gpu %.6e float64 %.6e finite diff %.6e", tensor.name.c_str(), first.at,
                        got[tensor.first + first.at], exact[tensor.first + first.at], first.difference));
    replaced += probes.replaced;
  }
  const size_t coordinates = tensors.size() * kProbesPerTensor;
  verdict.note(format(
      "case 4 grad-check: %zu coordinates, float64 vs finite difference %.3e (tol %.3e), gpu vs float64 "
      "%.3e (tol %.3e)",
      coordinates, differenceError, kDifferenceTolerance, kernelError, tolerance));
  verdict.note(format(" probes replaced because they crossed a ReLU kink: %d", replaced));
  verdict.record("classic", Json::object({{"coordinates", coordinates},
                                          {"float64_vs_difference", differenceError},
                                          {"kernels_vs_float64", kernelError},
                                          {"probes_replaced", replaced}}));
}

inline void checkGradients(Fixture& fixture, const Verdict& verdict) {
  const double tolerance = sumTolerance(fixture.network().inputs() * kGradientRows);
  for (const bool classic : {true, false}) {
    const std::vector<double> weights = classic ? fixture.classicWeights() : fixture.biasedWeights();
    const reference::Batch batch = fixture.firstRows(classic ? kGradientRows : kOddRows);
    AuditedPass pass(fixture, verdict, Path::kFused, weights);
    pass.forwardAndBackward(batch);
    const std::vector<double> want = pass.referenceGradients(weights, batch);
    if (classic) checkProbes(fixture, verdict, pass.gradients(), want, tolerance);

    double share = 0;
    Json measured = Json::object();
    for (const TensorPlace& tensor : tensorsOf(fixture.network())) {
      const Comparison comparison(tensor.in(pass.gradients().data()),
                                  nearGradients(tensor.in(want.data()), tolerance, pass.operandError()));
      pass.expect("d" + tensor.name, comparison);
      measured.set("d" + tensor.name, comparison.json());
      share = std::max(share, comparison.share);
    }
    verdict.note(format(" all %zu gradients, %d rows, %s biases: the worst used %.3f of its allowance",
                        want.size(), batch.inputs.rows, classic ? "zero" : "non-zero", share));
    verdict.record(format("all_gradients_%d_rows", batch.inputs.rows), measured);
  }
  checkBackwardContract(fixture, fixture.audit(verdict));
}

}  // namespace mlp
