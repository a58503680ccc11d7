// The corners of the kernels' contract (docs/kernels.md) that the capstone's network never visits: other
// sizes, every epilogue in every layout, and pointers that are out of alignment. Cases 2 to 5 end with these.
#pragma once

#include <cmath>
#include <vector>

#include "base/random.h"
#include "gemm.h"
#include "small.h"
#include "softmax.h"

namespace mlp::course {

// The streams of random inputs, counted from the seed as in mlp_train.cu.
enum class Draw : uint8_t { kWeights = 20, kGradients, kVelocity, kBiases, kLeft, kRight, kLogits };

struct Inputs {
  uint64_t seed;

  // From -1 to 1.
  std::vector<float> randoms(Draw stream, size_t count) const {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = uniform(seed + uint64_t(stream), i);
    return values;
  }
};

// Past what one block, or a 16-bit index, or a grid with a cap, can cover. 521 and 1,031 are primes.
constexpr int kLongSide = 1031;
constexpr int kShortSide = 521;

// Runs `check` with each operand in turn one element out of alignment, and then with all two elements out.
template <class Check>
void withEachSkew(Audit audit, size_t operands, Check check) {
  for (size_t skewed = 0; skewed <= operands; ++skewed) {
    audit.skews.assign(operands, skewed < operands ? 0 : 2);
    if (skewed < operands) audit.skews[skewed] = 1;
    check(audit);
  }
}

// Runs check(audit, rows, cols) on small shapes and then large, since a size may be kept from the first call.
template <class Check>
void onEachShape(const Audit& audit, size_t operands, int tallest, Check check) {
  const int shapes[][2] = {{1, 1}, {37, 20}, {3, 33}, {kLongSide, 3}, {tallest, kLongSide}};
  for (const auto& [rows, cols] : shapes) check(audit, rows, cols);
  withEachSkew(audit, operands, [&](const Audit& skewed) { check(skewed, 32, 128); });
}

// Small integers add up alike in every order, so no error is allowed. `epilogues` has a bit for each to try:
// none, ReLU, bias, both.
inline void checkIntegerProduct(const Inputs& inputs, const Audit& audit, Layout layout, int m, int n, int k,
                                unsigned epilogues) {
  const auto integers = [&](Draw stream, int count) {
    std::vector<float> values = inputs.randoms(stream, count);
    for (float& value : values) value = std::copysign(std::ceil(4 * std::fabs(value)), value);  // never 0
    return values;
  };
  const std::vector<float> a = integers(Draw::kLeft, m * k);
  const std::vector<float> b = integers(Draw::kRight, k * n);
  const std::vector<float> bias = integers(Draw::kBiases, n);
  std::vector<float> out(size_t(m) * n);
  using Operand = Matrix<const float>;
  for (int epilogue = 0; epilogue < 4; ++epilogue) {
    if ((epilogues >> epilogue & 1) == 0) continue;
    audited::gemm(audit, layout, layout == Layout::kAtB ? Operand(a.data(), k, m) : Operand(a.data(), m, k),
                  layout == Layout::kABt ? Operand(b.data(), n, k) : Operand(b.data(), k, n),
                  {out.data(), m, n}, {epilogue >= 2 ? bias.data() : nullptr, epilogue % 2 == 1});
  }
}

constexpr Layout kLayouts[] = {Layout::kAB, Layout::kAtB, Layout::kABt};
constexpr unsigned kEveryEpilogue = 0b1111, kBiasAlone = 0b0100;

inline void checkForwardContract(const Inputs& inputs, const Audit& audit) {
  for (const Layout layout : kLayouts) {
    checkIntegerProduct(inputs, audit, layout, 1, 1, 1, kBiasAlone);
    checkIntegerProduct(inputs, audit, layout, 2, 3, kLongSide, kEveryEpilogue);
    checkIntegerProduct(inputs, audit, layout, kLongSide, 2, 3, kBiasAlone);
    checkIntegerProduct(inputs, audit, layout, 3, kLongSide, 2, kBiasAlone);
    // Whole tiles, where a kernel may take a faster path, and then with one side ragged.
    checkIntegerProduct(inputs, audit, layout, 128, 128, 32, kEveryEpilogue);
    for (const int side : {0, 1, 2})
      checkIntegerProduct(inputs, audit, layout, 128 + (side == 0), 128 + (side == 1), 32 + (side == 2),
                          kBiasAlone);
    withEachSkew(audit, 4, [&](const Audit& skewed) {
      checkIntegerProduct(inputs, skewed, layout, 128, 128, 32, kBiasAlone);
    });
  }
  checkIntegerProduct(inputs, audit, Layout::kAB, kShortSide, kLongSide, 2, kBiasAlone);
  onEachShape(audit, 2, kShortSide, [&](const Audit& how, int rows, int cols) {
    std::vector<float> values = inputs.randoms(Draw::kLeft, size_t(rows) * cols);
    audited::addBias(how, {values.data(), rows, cols}, inputs.randoms(Draw::kBiases, cols).data());
    audited::reluForward(how, {values.data(), rows, cols});
  });
}

inline void checkLossContract(const Inputs& inputs, const Audit& audit) {
  onEachShape(audit, 4, 5, [&](const Audit& how, int rows, int classes) {
    std::vector<float> logits = inputs.randoms(Draw::kLogits, size_t(rows) * classes);
    std::vector<int> labels(rows);
    for (int row = 0; row < rows; ++row) labels[row] = classes - 1 - 7 * row % classes;
    std::vector<float> losses(rows);
    std::vector<float> gradients(logits.size());
    for (const float last : {1.0F, 1000.0F}) {  // a maximum that only the whole row shows, and only its own
      logits[classes - 1] = last;
      audited::softmaxCrossEntropy(how, {logits.data(), rows, classes}, labels.data(), losses.data(),
                                   {gradients.data(), rows, classes});
    }
  });
}

inline void checkBackwardContract(const Inputs& inputs, const Audit& audit) {
  onEachShape(audit, 2, kShortSide, [&](const Audit& how, int rows, int cols) {
    std::vector<float> activations = inputs.randoms(Draw::kLeft, size_t(rows) * cols);
    for (size_t i = 1; i < activations.size(); i += 3) activations[i] = i % 2 == 0 ? 0 : 1e-20F;
    std::vector<float> gradients = inputs.randoms(Draw::kGradients, activations.size());
    audited::reluBackward(how, {activations.data(), rows, cols}, {gradients.data(), rows, cols});
    audited::columnSum(how, {gradients.data(), rows, cols}, std::vector<float>(cols).data());
  });
}

inline void checkUpdate(const Inputs& inputs, const Audit& audit, int count, double rate, double momentum) {
  std::vector<float> weights = inputs.randoms(Draw::kWeights, count);
  std::vector<float> velocity = inputs.randoms(Draw::kVelocity, count);
  const std::vector<float> gradients = inputs.randoms(Draw::kGradients, count);
  audited::momentumStep(audit, weights.data(), velocity.data(), gradients.data(), count, float(rate),
                        float(momentum));
}

inline void checkUpdateContract(const Inputs& inputs, const Audit& audit) {
  for (const int count : {1, 2, 7, kShortSide * kLongSide}) checkUpdate(inputs, audit, count, 0.5, 0.25);
  checkUpdate(inputs, audit, kLongSide, 0, 0.25);
  checkUpdate(inputs, audit, kLongSide, 0.5, 0);
  withEachSkew(audit, 3, [&](const Audit& skewed) { checkUpdate(inputs, skewed, 4096, 0.5, 0.25); });
}

// The corners of the kernels that a case brings in.
inline void checkContract(const std::string& caseName, const Inputs& inputs, const Audit& audit) {
  if (caseName == "batch-forward") checkForwardContract(inputs, audit);
  if (caseName == "loss-extreme") checkLossContract(inputs, audit);
  if (caseName == "grad-check") checkBackwardContract(inputs, audit);
  if (caseName == "step") checkUpdateContract(inputs, audit);
}

}  // namespace mlp::course
