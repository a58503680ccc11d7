// The engines' own training step (training/textbook_pass.h), with every kernel call audited.
//
// Its tensors live on the host. Each call is judged by the operands that it was given, so the first
// wrong kernel is the one that is named, and not a later one that was handed its output.
#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "../../training/textbook_pass.h"
#include "gemm.h"
#include "small.h"
#include "softmax.h"
#include "../fixture.h"

namespace mlp {

enum class Path : uint8_t { kFused, kUnfused };

inline const char* pathName(Path path) { return path == Path::kFused ? "fused" : "unfused"; }

class AuditedPass {
 public:
  AuditedPass(const Fixture& fixture, const Verdict& verdict, Path path, const std::vector<double>& weights)
      : fixture_(fixture),
        path_(path),
        audit_(fixture.audit(verdict)),
        weights_(converted<float>(weights)),
        pass_(auditedKernels(), fixture.network(), path == Path::kFused,
              {weights_.data(),
               velocity_.data(),
               gradients_.data(),
               {hidden_.data(), logits_.data()},
               {hiddenDeltas_.data(), logitDeltas_.data()}}) {
    audit_.names = {{inputs_.data(), "X"},
                    {hidden_.data(), "H"},
                    {logits_.data(), "logits"},
                    {hiddenDeltas_.data(), "dH"},
                    {logitDeltas_.data(), "dlogits"}};
    for (const TensorPlace& tensor : tensorsOf(fixture.network())) {
      audit_.names[&weights_[tensor.first]] = tensor.name;
      audit_.names[&gradients_[tensor.first]] = "d" + tensor.name;
    }
  }

  void forward(const reference::Batch& batch) { pass_.forward(load(batch)); }

  void forwardAndBackward(const reference::Batch& batch) {
    const Matrix<const float> inputs = load(batch);
    pass_.forward(inputs);
    pass_.loss(rows_, batch.labels.data(), losses_.data());
    pass_.backward(inputs);
  }

  void step(const reference::Batch& batch) {
    const Recipe& recipe = fixture_.recipe;
    pass_.step(load(batch), batch.labels.data(), losses_.data(), float(recipe.learningRate),
               float(recipe.momentum));
  }

  Array2d hidden() const { return arrayOf(Matrix<const float>(hidden_.data(), rows_, width(1))); }
  Array2d logits() const { return arrayOf(Matrix<const float>(logits_.data(), rows_, width(2))); }
  double operandError() const { return audit_.operandError; }
  const std::vector<float>& weights() const { return weights_; }
  const std::vector<float>& gradients() const { return gradients_; }

  // The reference's gradients for the batch just run. Where a ReLU's input is within rounding of zero,
  // either side is right, so there the reference takes the side that the kernels took.
  std::vector<double> referenceGradients(const std::vector<double>& weights,
                                         const reference::Batch& batch) const {
    reference::Forward pass = fixture_.model.forward(weights, batch);
    std::vector<double>& sums = pass.sums.front().values;
    const double rounding = (sumTolerance(width(0)) + 2 * operandError()) * largest(pass.sums.front());
    for (size_t i = 0; i < sums.size(); ++i) {
      if (std::fabs(sums[i]) <= rounding) sums[i] = hidden_[i];
    }
    std::vector<double> gradients;
    fixture_.model.backward(weights, batch, pass, gradients);
    return gradients;
  }

  // For a result of the whole pass. Every call has passed its own audit by now.
  void expect(const std::string& tensor, const Comparison& comparison, const std::string& cause = "") const {
    if (comparison.passed()) return;
    const std::string usualCause = format(
        "gemm (%s) loses a little precision, or a kernel is handed the wrong tensor or called out of order",
        kernelPath("gemm.cuh").c_str());
    throw failure(format("the %s pass (src/training/textbook_pass.h) on %d rows is wrong, though each kernel "
                         "call was close",
                         pathName(path_), rows_) +
                  comparison.explain(tensor, cause.empty() ? usualCause : cause));
  }

 private:
  // The table holds plain functions, so they find their audit here.
  static inline const Audit* current_ = nullptr;

  template <auto kAudited, class... Arguments>
  static void call(Arguments... arguments) {
    kAudited(*current_, arguments...);
  }

  static Kernels<float> auditedKernels() {
    return {[](auto... all) { audited::gemm(*current_, all...); },
            call<audited::addBias>,
            call<audited::reluForward>,
            call<audited::reluBackward>,
            call<audited::softmaxCrossEntropy>,
            call<audited::columnSum>,
            call<audited::momentumStep>};
  }

  int width(int layer) const { return fixture_.network().widths[layer]; }
  std::vector<float> room(int cols) const {
    return std::vector<float>(size_t(fixture_.recipe.batch) * cols, NAN);
  }

  Matrix<const float> load(const reference::Batch& batch) {
    current_ = &audit_;
    rows_ = batch.inputs.rows;
    std::copy(batch.inputs.values.begin(), batch.inputs.values.end(), inputs_.begin());
    return {inputs_.data(), rows_, width(0)};
  }

  const Fixture& fixture_;
  Path path_;
  Audit audit_;
  int rows_ = 0;
  std::vector<float> weights_;
  std::vector<float> velocity_ = std::vector<float>(weights_.size(), 0);
  std::vector<float> gradients_ = std::vector<float>(weights_.size(), NAN);
  std::vector<float> inputs_ = room(width(0));
  std::vector<float> hidden_ = room(width(1));
  std::vector<float> hiddenDeltas_ = room(width(1));
  std::vector<float> logits_ = room(width(2));
  std::vector<float> logitDeltas_ = room(width(2));
  std::vector<float> losses_ = room(1);
  TextbookPass<float> pass_;
};

}  // namespace mlp
